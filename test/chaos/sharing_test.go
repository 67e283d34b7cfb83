package chaos

import (
	"slices"

	"github.com/stretchr/testify/require"
)

// A Service may share the load balancer of another by naming it. The last of them to go deletes it.

// canHost reports whether the model can tell what a sharer on the Service's load balancer gets.
func (w *world) canHost(s *service) bool {
	plain := s.public && !s.named && !s.everKept && !s.everIPv6 && s.members != routedPods
	// A load balancer for HTTPS alone may lack the flavor for a sharer's TCP and UDP.
	hasLayer4 := slices.ContainsFunc(s.ports, func(p port) bool { return s.protocol(p) != "HTTPS" })
	return w.platform.servicesHost && s.class.ownsBalancer() && plain && hasLayer4 && !s.deleted && s.inForce()
}

// sharerOf is the intent for a place on the owner's load balancer.
func (w *world) sharerOf(owner *service) intent {
	b, ok := w.cloudState.balancerAt(owner.published())
	require.True(w.T, ok, "%s has a load balancer", owner)
	owner.hosts = true
	return intent{class: onExistingELB, host: b.id, hostClass: owner.class}
}

// balancerOf returns the id of the load balancer that the Service has or names. It is empty for none.
func (w *world) balancerOf(s *service) string {
	if s.class.usesExistingBalancer() && s.host == "" {
		return w.hosts[s.class]
	}
	if b, ok := first(w.cloudState.balancers, func(b balancer) bool { return w.cloudState.entries[b.id].owner == s }); ok {
		return b.id
	}
	return s.host
}

func (w *world) shareBalancer(s, other *service) bool {
	id := w.balancerOf(s)
	return id != "" && id == w.balancerOf(other)
}

// leaveToSharers gives up a deleted Service's claim to its load balancer and address, while sharers may need them.
func (w *world) leaveToSharers(s *service) {
	s.host = w.balancerOf(s)
	for id, e := range w.cloudState.entries {
		if e.owner == s && (e.kind == "load balancer" || e.kind == "EIP") {
			e.owner, e.common, e.leftBy = nil, true, s
			w.cloudState.entries[id] = e
		}
	}
}

// leaveToSweep makes an orphan of a load balancer whose last user could not delete it:
// that one never got a finalizer, or has misspelt the key that names it.
func (w *world) leaveToSweep(last *service) {
	unable := len(last.Finalizers) == 0 || last.mistake.hides(w.platform.hostKey)
	if last.host == "" || !unable || slices.ContainsFunc(w.present(), func(s *service) bool { return s.host == last.host && !s.deleted }) {
		return
	}
	for _, e := range w.cloudState.entries {
		if e.leftBy != nil && e.leftBy.host == last.host {
			e.leftBy.orphaned = true
		}
	}
}

// lostHost reports whether the load balancer that a sharer names has gone with its owner, before the sharer had a listener there.
func (w *world) lostHost(s *service) bool {
	return s.host != "" && !slices.ContainsFunc(w.cloudState.balancers, func(b balancer) bool { return b.id == s.host })
}

// requireNoDesertedBalancer requires that a shared load balancer has gone with the last Service that named it.
func (w *world) requireNoDesertedBalancer() {
	for _, b := range where(w.cloudState.balancers, func(b balancer) bool { return w.cloudState.entries[b.id].common }) {
		used := slices.ContainsFunc(w.present(), func(s *service) bool { return s.host == b.id })
		require.True(w.T, used || w.cloudState.entries[b.id].leftBy.orphaned, "the load balancer %s has gone with its last user", b.name)
	}
}
