// Package firewall manages the security groups through which load balancers and NAT gateways reach nodes.
package firewall

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// Protocol is the protocol of a rule.
type Protocol string

// The protocols, as the cloud spells them.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
)

// Path is one kind of packet that must reach a Service's backends: its traffic, or its health checks.
type Path struct {
	Protocol Protocol
	// Port is 0 for ICMP.
	Port int
	From netip.Prefix
	// FromBalancer is set if From is a range of the load balancer itself, and not of its clients.
	FromBalancer bool
	// NICs holds the ids of the interfaces (ports) that receive it.
	NICs []string
	// Unmatched holds the addresses of nodes whose interfaces are unknown. Their groups are left alone.
	Unmatched []netip.Addr
	// Groups holds the group ids by interface, where the listing of servers shows them.
	Groups map[string][]string
}

func (p Path) flow() flow { return flow{p.Protocol, p.Port, p.From.Masked()} }

// Wanted holds a Service's paths. Nil means that they are unknown, as after a failed look-up.
// The rules then stay, except those for node ports that the Service gave up.
type Wanted struct {
	Paths []Path
	// Frozen is set while the Service's settings cannot be applied. Its rules then admit no new source.
	Frozen bool
	// FollowsPods is set when the paths lead to the pods' own ports, which change without an edit of the Service.
	FollowsPods bool
	// Isolated asks for a group of the Service's own, on the paths' interfaces only.
	// Rules that admit clients need that, since the cluster's group would open every node to them.
	Isolated bool
	// Ports holds the paths by port, for comparison with the nodes' own groups.
	Ports []Port
	// FormerOwner is the note from= of a transferred load balancer. Moving is set while that has members of its former owner.
	FormerOwner string
	Moving      bool
}

// Port is a port of the Service with its paths.
type Port struct {
	corev1.ServicePort
	Paths []Path
	// Answers is set if a member has passed its health check, or needs none. Unprobed is set if the port has no health check.
	Answers, Unprobed bool
	// ToPods is set if the members are pods. A pod may have an interface of its own, with other groups than its node.
	ToPods bool
}
