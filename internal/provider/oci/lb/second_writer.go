package lb

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/provider/oci/api"
)

// keepSecondWriters keeps the backends that came back after their removal, for as long as one of them serves.
func (p *planner) keepSecondWriters(ctx context.Context, port *portPlan, room int) {
	returned := without(port.set.Backends, func(b api.Backend) bool {
		return port.backendFor(b) != nil || !p.mayAnswer(port, b) || !p.snapshot.Returned(b.At())
	})
	if len(returned) == 0 {
		return
	}
	// If their health cannot be read, they may serve.
	health, err := p.healthOf(ctx, port)
	mayServe := func(b api.Backend) bool { return err != nil || !health.Fails(b) || p.snapshot.JustReturned(b.At()) }
	if !slices.ContainsFunc(returned, mayServe) {
		return
	}
	var members []netip.AddrPort
	for _, b := range returned {
		members = append(members, b.At())
		if len(port.backends) < room {
			port.backends = append(port.backends, p.labelled(b))
		}
	}
	p.plan.ReportSecondWriter(port.String(), members)
}

// hasBackend implements [cloud.Plan.HasMember].
func (p *planner) hasBackend(at netip.AddrPort) bool {
	return slices.ContainsFunc(p.own.sets, func(name string) bool {
		return slices.ContainsFunc(p.balancer.Sets[name].Backends, func(b api.Backend) bool { return b.At() == at })
	})
}

// onlyIn returns the addresses of the backends that only the first set has.
func onlyIn(set, other api.BackendSet) (members []netip.AddrPort) {
	for _, b := range set.Backends {
		if !slices.ContainsFunc(other.Backends, func(o api.Backend) bool { return o.Port == b.Port && sameHost(o, b) }) {
			members = append(members, b.At())
		}
	}
	return members
}
