package cloudconfig

import (
	"regexp"
	"strings"
)

const label = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`

var (
	// LabelShape matches one DNS label, such as a region.
	LabelShape = regexp.MustCompile(`(?i)^` + label + `$`)
	// HostShape matches a host name with an optional port.
	HostShape = regexp.MustCompile(`(?i)^` + label + `(\.` + label + `)*(:[0-9]{1,5})?$`)
)

// WithoutDefaultPort drops ":443", because a proxy may drop it from the Host header, which is signed.
func WithoutDefaultPort(host string) string { return strings.TrimSuffix(host, ":443") }
