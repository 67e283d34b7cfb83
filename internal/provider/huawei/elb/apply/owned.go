package apply

import (
	"context"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Every call that deletes, unbinds or releases something, or gives a mark away, goes through ifOwned, since the mark
// may have changed after planning.

// guard says how to prove that an object is still the owner's.
type guard[T model.Object] struct {
	kind   string
	read   func(ctx context.Context, id string) (latest T, exists bool, err error)
	markOn func(T) mark.Mark
	// adoptable reports whether the object has the previous controller's name for this Service. It may be nil.
	adoptable func(T) bool
}

// ifOwned makes the call only if a fresh read shows that the object is the owner's. One that is gone is no error.
func (g guard[T]) ifOwned(ctx context.Context, owner cloud.Owner, planned T, call func(latest T) error) error {
	latest, exists, err := g.read(ctx, planned.Key())
	if err != nil || !exists {
		return err
	}
	neverMarked := !g.markOn(latest).Present && !g.markOn(planned).Present
	if g.markOn(latest).Of(owner) || neverMarked && g.adoptable != nil && g.adoptable(latest) {
		return call(latest)
	}
	return fmt.Errorf("%s %s no longer has the mark of the Service %s, and is left alone", g.kind, latest.Key(), owner)
}

func (r *run) balancerGuard() guard[model.Balancer] {
	return guard[model.Balancer]{"load balancer", r.Balancers.Reread, mark.OnBalancer, r.service.NamesBalancer}
}

func (r *run) poolGuard() guard[model.Pool] {
	return guard[model.Pool]{"pool", r.Pools.Reread, mark.OnPool, r.service.NamesPool}
}

func (r *run) eipGuard() guard[model.EIP] {
	return guard[model.EIP]{"EIP", r.EIPs.Reread, mark.OnEIP, r.service.NamesBandwidth}
}

// deleteIfOwned is for the kinds that always have their mark by then.
func deleteIfOwned[T model.Object, F any](
	ctx context.Context, owner cloud.Owner, kind string, from observe.Collection[T, F], planned T, markOn func(T) mark.Mark,
) error {
	return guard[T]{kind, from.Reread, markOn, nil}.ifOwned(ctx, owner, planned, func(T) error { return from.Delete(ctx, planned.Key()) })
}
