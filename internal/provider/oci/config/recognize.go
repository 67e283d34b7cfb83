package config

import (
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting/textfile"
)

// ownKeys appear in no other cloud's file.
const ownKeys = `tenancy|fingerprint|compartment|vcn|subnet1|use[_-]?instance[_-]?principals|use[_-]?workload[_-]?identity`

var (
	comments = regexp.MustCompile(`(?m)^\s*[#;].*$`)
	iniBlock = regexp.MustCompile(`(?m)^\s*\[[A-Za-z]+\]`)
	flowKey  = regexp.MustCompile(`(?i)[{,]\s*["']?(` + ownKeys + `)["']?\s*:`)
	blockKey = regexp.MustCompile(`(?im)^[\s\x{a0}]*["']?(` + ownKeys + `|auth|load[_-]?balancer)["']?\s*:`)
)

// Recognizes reports whether a file is meant for OCI, valid or not.
func Recognizes(data []byte) bool {
	text, err := textfile.Decode(data[:min(len(data), cloudconfig.MaxSize)])
	if err != nil {
		return false
	}
	text = strings.TrimSpace(comments.ReplaceAllString(text, ""))
	if strings.HasPrefix(text, "{") {
		// JSON is YAML too, and other clouds' JSON has blocks named auth and loadBalancer as well.
		return flowKey.MatchString(text)
	}
	return cliConfig.MatchString(text) || blockKey.MatchString(text) && !iniBlock.MatchString(text)
}
