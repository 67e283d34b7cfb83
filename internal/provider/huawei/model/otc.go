package model

import "strings"

// Open Telekom Cloud's own controller finds a load balancer and its parts by these names.

const otcPrefix = "kube_service_"

// OTCName is that controller's name for a Service's load balancer. Each part of a port adds _<protocol>_<port> to it.
func OTCName(cluster, namespace, name string) string {
	return Truncate(otcPrefix+cluster+"_"+namespace+"_"+name, MaxName)
}

// IsOTCName reports whether the text is [OTCName] of that Service under any cluster name.
func IsOTCName(text, namespace, name string) bool {
	return HasOTCPrefix(text) && strings.HasSuffix(text, "_"+namespace+"_"+name)
}

// HasOTCPrefix reports whether an object is named as that controller names its own.
func HasOTCPrefix(name string) bool { return strings.HasPrefix(name, otcPrefix) }
