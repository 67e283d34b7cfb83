// Package firewall keeps the security groups and rules through which load balancers reach nodes.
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

// Path is one kind of packet that must get through to a Service's backends: its traffic, or its probes.
type Path struct {
	Protocol Protocol
	// Port is 0 for ICMP.
	Port int
	From netip.Prefix
	// FromBalancer is set if From is a range of the load balancer itself, and not of its clients.
	FromBalancer bool
	// NICs holds the ids of the interfaces (ports) that receive it.
	NICs []string
	// Unmatched holds the addresses of the nodes that receive it too, and whose interfaces are not known. They keep the groups that they have.
	Unmatched []netip.Addr
	// Groups holds the ids of their security groups by interface, as far as the listing of servers shows them.
	Groups map[string][]string
}

func (p Path) opening() opening { return opening{p.Protocol, p.Port, p.From.Masked()} }

// Wanted is what a planner says about a Service's paths. A nil *Wanted means that they are unknown,
// as when a look-up has failed. The rules then stay, except those for node ports that the Service gave up.
type Wanted struct {
	Paths []Path
	// Frozen is set while the Service's settings cannot be applied. Its rules then admit no new source.
	Frozen bool
	// FollowsPods is set when the paths lead to the pods' own ports, which change without an edit of the Service.
	FollowsPods bool
	// Isolated asks for a group of the Service's own, which only the paths' interfaces have. It is for rules
	// that admit clients, which the cluster's group would carry to every node.
	Isolated bool
	// Ports holds the paths port by port, to be compared with the nodes' own groups.
	Ports []Port
}

// Port is a port of the Service with its paths.
type Port struct {
	corev1.ServicePort
	Paths []Path
	// Answers is set if the port has a member that has passed its health check, or has none to pass. Unprobed is set if it has none.
	Answers, Unprobed bool
	// ToPods is set if the members are pods. A pod may have an interface of its own, with other groups than its node.
	ToPods bool
}
