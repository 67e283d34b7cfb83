package lb

import (
	"context"
	"slices"
	"time"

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

// countUnhealthy calls the cloud only during a drift check, and reads single sets only if the listing shows trouble.
// It only feeds a metric, so it ignores errors.
func (p *planner) countUnhealthy(ctx context.Context) {
	notBefore, healths := p.snapshot.NotBefore, p.health.balancers.Of(scopeOf(p.balancer))
	if !notBefore.IsZero() {
		_, _, _ = healths.Within(ctx, notBefore, slowReadTimeout)
	}
	all, _, _ := healths.Peek()
	i := slices.IndexFunc(all, func(h api.Health) bool { return h.LB+h.NLB == p.balancer.ID })
	// Under the policy Local, the nodes without a pod are meant to fail.
	if i < 0 || all[i].Status == "OK" || p.spec.Backends.Local && all[i].Status != "CRITICAL" {
		return
	}
	for _, port := range p.ports {
		value := p.health.sets.Of(setKey{p.balancer.ID, port.set.Name})
		if port.hasSet && !notBefore.IsZero() {
			_, _, _ = value.Within(ctx, notBefore, slowReadTimeout)
		}
		set, _, _ := value.Peek()
		p.plan.Unhealthy += len(p.failing(port, set))
	}
}

// failing omits the nodes that fail only because they have no pod.
func (p *planner) failing(port *portPlan, set api.SetHealth) []api.Backend {
	failing := without(port.set.Backends, func(b api.Backend) bool { return !set.Fails(b) })
	if !p.spec.Backends.Local || len(failing) == len(port.set.Backends) {
		return failing
	}
	return slices.DeleteFunc(failing, func(b api.Backend) bool {
		return !slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool { return e.State == cloud.EndpointReady && e.Node == p.labelOf(b) })
	})
}
