package lb

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
)

type setKey struct{ balancer, set string }

type health struct {
	balancers *cache.Keyed[scope, []api.Health]
	sets      *cache.Keyed[setKey, api.SetHealth]
}

func newHealth(client *api.Client) health {
	return health{
		cache.NewKeyed(time.Hour, func(ctx context.Context, s scope) ([]api.Health, error) {
			return client.ListHealth(ctx, s.kind, s.compartment)
		}),
		cache.NewKeyed(time.Hour, func(ctx context.Context, k setKey) (api.SetHealth, error) {
			return client.SetHealth(ctx, k.balancer, k.set)
		}),
	}
}

// countHealth fills in the plan's health, unless a reading fails or predates the last write to the balancer.
//
// A drift check lists the health of a compartment's balancers in one call. That says only whether all backends pass, so
// the sets of any other balancer take a call each. Other plans make no call, unless the snapshot asks for a reading.
func (p *planner) countHealth(ctx context.Context) {
	if p.snapshot.Release || !p.exists() && p.whyMissing != "" {
		return
	}
	if !p.exists() {
		p.plan.Health, p.plan.HealthAt = p.portHealth(nil), time.Now()
		return
	}
	// The cloud lists only the backends that do not pass, so an older reading would show a new backend as healthy.
	changed := p.cache.Touched(p.balancer.ID)
	due, listingDue := p.snapshot.HealthNotBefore, p.snapshot.NotBefore
	if !due.IsZero() && listingDue.IsZero() && p.cache.CountTouched(time.Minute) > 2 {
		// Balancers that changed together are read at about the same time, so one listing serves many.
		due = due.Add(-2 * p.timing.Poll)
		listingDue = cache.Latest(due, changed)
	}
	allPass, listedAt := p.listedHealth(ctx, listingDue)
	allPass = allPass && !listedAt.Before(changed)
	if !p.snapshot.NotBefore.IsZero() && !listedAt.Before(p.snapshot.NotBefore) {
		due = cache.Latest(due, p.snapshot.NotBefore)
	}
	readAt, sets := time.Now(), map[*portPlan]api.SetHealth{}
	for _, port := range p.ports {
		if !port.hasListener || !port.hasSet || len(port.set.Backends) == 0 {
			continue
		}
		value := p.health.sets.Of(setKey{p.balancer.ID, port.set.Name})
		if !due.IsZero() && (!allPass || listedAt.Before(due)) {
			if _, _, err := value.Within(ctx, cache.Latest(due, changed), p.healthTimeout()); err != nil {
				return
			}
		}
		set, at, known := value.Peek()
		switch {
		case allPass && !listedAt.Before(at):
			set, at = api.SetHealth{}, listedAt
		case !known || at.Before(changed):
			return
		}
		sets[port], readAt = set, slices.MinFunc([]time.Time{readAt, at}, time.Time.Compare)
	}
	p.plan.Health, p.plan.HealthAt = p.portHealth(sets), readAt
}

// listedHealth reports whether the compartment's listing shows every backend of the balancer as healthy, and when it did.
// It makes no call if notBefore is zero.
func (p *planner) listedHealth(ctx context.Context, notBefore time.Time) (allPass bool, at time.Time) {
	listing := p.health.balancers.Of(scopeOf(p.balancer))
	if !notBefore.IsZero() {
		// A failure shows in the age of the listing.
		_, _, _ = listing.Within(ctx, notBefore, p.healthTimeout())
	}
	all, at, _ := listing.Peek()
	return slices.ContainsFunc(all, func(h api.Health) bool { return h.LB+h.NLB == p.balancer.ID && h.Status == "OK" }), at
}

// healthTimeout is short for the controller, which asks again later and may have backends to change.
func (p *planner) healthTimeout() time.Duration {
	if p.snapshot.Preview {
		return cloud.HealthReadTimeout
	}
	return slowReadTimeout
}

// portHealth adds up the backend sets of each port of the Service, of which there is one for each IP family.
func (p *planner) portHealth(sets map[*portPlan]api.SetHealth) (ports []cloud.PortHealth) {
	for _, asked := range p.snapshot.Service.Spec.Ports {
		health := cloud.PortHealth{Port: cloud.PortOf(asked)}
		for port, set := range sets {
			if !slices.ContainsFunc(port.Entries, func(entry corev1.ServicePort) bool { return cloud.PortOf(entry) == health.Port }) {
				continue
			}
			failing := p.failing(port, set)
			for _, b := range port.set.Backends {
				mayPass := p.shouldPass(b) || p.snapshot.EndpointsUnknown && !set.Fails(b)
				if !b.OutOfService() && (set.Passes(b) || mayPass || slices.Contains(failing, b)) {
					health.Count(set.Passes(b), set.Fails(b))
				}
			}
		}
		ports = append(ports, health)
	}
	return ports
}

// shouldPass is false for a node without a ready pod under the policy Local, which is meant to fail the health check.
func (p *planner) shouldPass(b api.Backend) bool {
	if !p.spec.Backends.Local {
		return true
	}
	node := p.labelOf(b)
	return slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool { return e.State == cloud.EndpointReady && e.Node == node })
}

// failing omits the nodes that fail only because they have no pod, unless all fail.
func (p *planner) failing(port *portPlan, set api.SetHealth) []api.Backend {
	failing := without(port.set.Backends, func(b api.Backend) bool { return !set.Fails(b) })
	if len(failing) == len(port.set.Backends) {
		return failing
	}
	return slices.DeleteFunc(failing, func(b api.Backend) bool { return !p.shouldPass(b) })
}
