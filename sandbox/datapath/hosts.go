package datapath

import (
	"net/netip"
	"slices"
)

// Hosts are the addresses that have security rules. An address that is not among them, such as a pod's, is unfiltered.
type Hosts map[netip.Addr]Host

// Host is a server's power state and security rules.
type Host struct {
	Down bool
	// Groups are the security groups that it is in.
	Groups []string
	// Rules are tried in order. The first that matches decides, and without one traffic is dropped.
	Rules []Rule
	// Egress does the same for what the host sends, if it FiltersEgress.
	Egress        []Rule
	FiltersEgress bool
}

// Rule is a security rule.
type Rule struct {
	Deny bool
	// Protocol is tcp, udp, icmp or empty for all. Empty Ports means all.
	Protocol string
	Ports    Spans
	// Peers are the sources of an ingress rule, and the destinations of an egress rule.
	Peers []netip.Prefix
	// PeerGroup, if set, narrows Peers to the hosts in that group.
	PeerGroup string
}

// only returns a copy that holds just these addresses.
func (h Hosts) only(addresses ...netip.Addr) Hosts {
	few := Hosts{}
	for _, addr := range addresses {
		if host, known := h[addr]; known {
			few[addr] = host
		}
	}
	return few
}

func (h Hosts) admit(protocol string, f flow) bool {
	if sender := h[f.sender]; sender.FiltersEgress && !h.allow(sender.Egress, protocol, f.to.Addr(), f.to.Port()) {
		return false
	}
	host, known := h[f.to.Addr()]
	if !known || host.Down || !f.filtered {
		return !host.Down
	}
	return h.allow(host.Rules, protocol, f.from, f.to.Port())
}

func (h Hosts) allow(rules []Rule, protocol string, peer netip.Addr, port uint16) bool {
	for _, rule := range rules {
		if (rule.Protocol == "" || rule.Protocol == protocol) && (rule.Ports == nil || rule.Ports.contain(int(port))) &&
			within(rule.Peers, peer) && (rule.PeerGroup == "" || slices.Contains(h[peer].Groups, rule.PeerGroup)) {
			return !rule.Deny
		}
	}
	return false
}

// flow is traffic on its way to an address.
type flow struct {
	// sender is the address of the sending host. from is the source address in the packets, which may be a client's.
	sender, from  netip.Addr
	to            netip.AddrPort
	udp, filtered bool
}

func (f flow) protocol() string {
	if f.udp {
		return "udp"
	}
	return "tcp"
}
