package chaos

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/traffic"
)

// entry is one cloud object. Its owner is whoever was acting when it appeared, so no mark is trusted.
type entry struct {
	kind string
	// settings points to the object without its children, and without what changes by itself.
	settings any
	owner    *service
	// common is set for the cluster's security group, and the rules in it that no one Service holds.
	common bool
	// leftBy is the deleted Service whose load balancer or address it was, if that has become common to its sharers.
	leftBy *service
}

// recordFunc enters an object into the cloudState.
type recordFunc func(id, kind string, settings any, common bool)

// tally counts objects by their kind.
type tally map[string]int

// balancer is a load balancer of any cloud.
type balancer struct {
	id, name, mark  string
	class           class
	private, public netip.Addr
	ipv6            netip.Addr
	listeners       []listener
}

type listener struct {
	id, mark            string
	port                int
	protocol, algorithm string
	// family is set if the listener answers in that one only, and the port may have another.
	family corev1.IPFamily
	// certificate is in PEM.
	certificate string
	// admitted holds, in order, the ranges that can connect.
	admitted []string
	// probedFast is set while the health check has the pace of a new pool.
	probed, probedFast bool
	members            []member
}

type member struct {
	address netip.Addr
	port    int
	// active is set if it takes new connections.
	active bool
	// proven is set if it passes its probe.
	proven bool
}

func (l listener) takesTraffic() bool {
	return slices.ContainsFunc(l.members, func(m member) bool { return m.active })
}

func (l listener) sendsTo(m member) bool {
	return slices.ContainsFunc(l.members, func(other member) bool { return other.active && other.address == m.address && other.port == m.port })
}

// cloudState is the cloud at one moment.
type cloudState struct {
	entries   map[string]entry
	balancers []balancer
	frontends []frontend
	eips      []netip.Addr
}

// frontend is an address and port on which a listener or a DNAT rule takes traffic.
type frontend struct {
	// id is that of the listener or rule.
	id       string
	at       netip.AddrPort
	protocol traffic.Protocol
	// target is where a DNAT rule leads.
	target netip.Addr
}

func frontendsAt(id string, number int, protocol string, addresses ...netip.Addr) (frontends []frontend) {
	for _, address := range where(addresses, netip.Addr.IsValid) {
		frontends = append(frontends, frontend{id: id, at: netip.AddrPortFrom(address, uint16(number)), protocol: spoken[protocol]})
	}
	return frontends
}

// spoken is what a client speaks to a listener of each protocol.
var spoken = map[string]traffic.Protocol{"TCP": traffic.HTTP, "HTTP": traffic.HTTP, "HTTPS": traffic.HTTPS, "UDP": traffic.UDP}

func (l cloudState) hasEIP(address netip.Addr) bool { return slices.Contains(l.eips, address) }

func (l cloudState) frontendsOf(s *service) []frontend {
	return where(l.frontends, func(e frontend) bool { return l.entries[e.id].owner == s })
}

func (l cloudState) ownedBy(s *service) tally {
	kinds := tally{}
	for _, e := range l.entries {
		if e.owner == s {
			kinds[e.kind]++
		}
	}
	return kinds
}

// hasBalancer reports whether the Service has one that has got an address.
func (l cloudState) hasBalancer(s *service) bool {
	return slices.ContainsFunc(l.balancers, func(b balancer) bool {
		return l.entries[b.id].owner == s && (b.private.IsValid() || b.public.IsValid() || b.ipv6.IsValid())
	})
}

// targetsOf returns where the Service's listeners and DNAT rules send traffic.
func (l cloudState) targetsOf(s *service) (targets []netip.Addr) {
	for _, e := range l.frontendsOf(s) {
		targets = append(targets, e.target)
	}
	for _, one := range l.listenersOf(s) {
		for _, m := range one.members {
			targets = append(targets, m.address)
		}
	}
	return where(targets, netip.Addr.IsValid)
}

func (l cloudState) balancerAt(address netip.Addr) (balancer, bool) {
	return first(l.balancers, func(b balancer) bool {
		return address.IsValid() && (b.private == address || b.public == address || b.ipv6 == address)
	})
}

// listenersOf returns a Service's listeners by their id.
func (l cloudState) listenersOf(s *service) map[string]listener {
	listeners := map[string]listener{}
	for _, b := range l.balancers {
		for _, one := range b.listeners {
			if l.entries[one.id].owner == s {
				listeners[one.id] = one
			}
		}
	}
	return listeners
}

// credit gives a Service the new objects that name it. Only a write that Services share needs their marks to be believed.
func (l cloudState) credit(s *service, before cloudState) {
	for id, e := range l.entries {
		if _, known := before.entries[id]; !known && strings.Contains(id, string(s.UID)) {
			e.owner = s
			l.entries[id] = e
		}
	}
}

// readCloud reads the cloud. What has appeared is the owner's, or foreign if the owner is nil.
func (w *world) readCloud(owner *service) (before cloudState) {
	before, w.cloudState = w.cloudState, cloudState{entries: make(map[string]entry, len(w.cloudState.entries))}
	w.cloudState.balancers = w.provider.read(func(id, kind string, settings any, common bool) {
		e, known := before.entries[id]
		if !known && common {
			e.common = true
		} else if !known {
			e.owner = owner
		}
		e.kind, e.settings = kind, settings
		w.cloudState.entries[id] = e
	})
	w.cloudState.frontends, w.cloudState.eips = w.provider.addresses()
	return before
}
