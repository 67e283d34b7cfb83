package chaos

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// requireServed compares the cloud with the intent. It asks the controller nothing.
func (w *world) requireServed(s *service) {
	owned := w.cloudState.ownedBy(s)
	expected := w.provider.expect(s)
	maps.DeleteFunc(expected, func(_ string, n int) bool { return n == 0 })
	require.Equal(w.T, expected, owned, "%s has so many of each kind, and nothing else", s.Name)
}

func (w *world) requireBalancer(s *service) (expected tally, targets []netip.Addr) {
	b, ok := w.cloudState.balancerAt(s.published())
	require.True(w.T, ok, "a load balancer answers on the address of %s", s.Name)
	listeners := len(s.ports)
	if s.class.forwardsPackets() {
		listeners *= len(s.families.list())
	}
	expected = tally{"listener": listeners, "pool": listeners}
	if s.class.usesExistingBalancer() {
		require.Equal(w.T, w.balancerOf(s), b.id)
	} else {
		expected["load balancer"] = 1
		name, _ := w.provider.names(s, s.ports[0])
		require.Same(w.T, s, w.cloudState.entries[b.id].owner)
		require.Equal(w.T, s.class, b.class)
		require.Contains(w.T, b.mark, "uid="+s.UID)
		require.Equal(w.T, name, b.name)
		require.Equal(w.T, (s.public || s.named) && s.families != ipv6Only, b.public.IsValid(), "%s is public", s.Name)
	}
	published, _ := first(s.addresses(), netip.Addr.Is4)
	if b.public.IsValid() {
		require.Equal(w.T, b.public, published)
	}
	if s.named {
		require.Equal(w.T, w.lent[s.slot], published)
	}
	if !s.unprobed {
		expected["monitor"] = listeners
	}
	if s.endsTLS() && !s.mapsCertificate() {
		expected["certificate"] = 1
	}
	for _, p := range s.ports {
		var members []member
		onPort := where(b.listeners, func(l listener) bool { return l.port == s.number(p) })
		require.Len(w.T, onPort, listeners/len(s.ports), "the listeners of %s on port %d", s.Name, s.number(p))
		for _, l := range onPort {
			w.requireListener(s, p, l)
			members = append(members, l.members...)
		}
		targets = append(targets, w.requireMembers(s, p, members)...)
		expected["member"] += len(members)
	}
	return expected, targets
}

func (w *world) requireListener(s *service, p port, l listener) {
	require.Equal(w.T, s.protocol(p), l.protocol)
	switch {
	case w.leavesShut(s.intent):
		require.Empty(w.T, l.admitted)
	case !w.platform.rulesAdmit:
		require.Equal(w.T, s.clients(), l.admitted)
	case l.family != "":
		require.Equal(w.T, s.clientsOver(l.family), l.admitted)
	default:
		require.Equal(w.T, s.clientsOver(s.families.list()...), l.admitted)
	}
	_, mark := w.provider.names(s, p)
	require.Contains(w.T, l.mark, mark)
	if s.protocol(p) == "HTTPS" {
		require.Equal(w.T, strings.TrimSpace(string(w.certificate(s).Chain)), strings.TrimSpace(l.certificate))
	}
	require.Equal(w.T, s.algorithm(), l.algorithm)
	require.Equal(w.T, !s.unprobed, l.probed, "port %d of %s is probed", l.port, s.Name)
	require.False(w.T, l.probedFast, "port %d of %s is still probed fast", l.port, s.Name)
}

func (w *world) requireMembers(s *service, p port, members []member) (targets []netip.Addr) {
	serving, leaving := w.targets(s, p)
	for _, m := range members {
		require.Equal(w.T, s.memberPort(p), m.port)
		// A member whose pods terminate may stay, and takes new traffic only while no other can.
		if !slices.Contains(leaving, m.address) || len(serving) > 0 && m.active {
			require.True(w.T, m.active, "%s takes traffic", m.address)
			targets = append(targets, m.address)
		}
	}
	require.ElementsMatch(w.T, serving, targets, "the members of port %d of %s", s.number(p), s.Name)
	return targets
}
