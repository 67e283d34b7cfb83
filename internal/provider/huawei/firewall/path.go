// Package firewall keeps the security groups and rules through which load balancers reach nodes.
package firewall

import "net/netip"

// Protocol is the protocol of a rule.
type Protocol string

// The protocols, as the cloud spells them.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
)

// Path is one kind of packet that must get through to a Service's backends: its traffic, or its probes.
type Path struct {
	Protocol Protocol
	// Port is 0 for ICMP.
	Port int
	From netip.Prefix
	// NICs holds the ids of the interfaces (ports) that receive it.
	NICs []string
}

// Wanted is what a planner says about a Service's paths. A nil *Wanted means that they are unknown,
// as when a setting is invalid, and the rules then stay as they are.
type Wanted struct {
	Paths []Path
}
