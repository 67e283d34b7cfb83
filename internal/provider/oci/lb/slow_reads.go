package lb

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// These timeouts keep a hanging, optional read from delaying a change of backends.

const (
	// slowReadTimeout leaves time for the fallback, so that backends change within two seconds.
	slowReadTimeout = 2 * cache.SlowAfter
	// healthAge is the maximum age of a set's cached health when a read is slow.
	healthAge = time.Minute
)

// unlessSlow returns [cache.ErrSlow] if the call times out, or one like it did recently.
func unlessSlow(ctx context.Context, slow *cache.Refusal, call func(context.Context) error) error {
	if slow.Recent() {
		return cache.ErrSlow
	}
	limited, cancel := context.WithTimeout(ctx, slowReadTimeout)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		slow.Record()
		return cache.ErrSlow
	}
	return err
}

// refreshForBackends is refresh for changes of backends, which hit many Services at once and so share a listing.
func (p *planner) refreshForBackends(ctx context.Context) error {
	unlisted := p.cache.SyncWithin(ctx, scopeOf(p.balancer), p.fresh(), slowReadTimeout) != nil
	for _, b := range p.found {
		if p.mayHaveUnknownWork(b) {
			// After a restart, every Service makes these reads of its own.
			cloud.FreeWorker(ctx)
			err := unlessSlow(ctx, &p.slowList, func(ctx context.Context) error { return p.findWorkRequests(ctx, b) })
			if api.Hidden(err) {
				return err
			}
			if err != nil {
				// Writing anyway is safe: an LB queues the write behind any other, and the next plan repairs what was overwritten.
				return p.reread(ctx, b.ID)
			}
		}
		if err := p.readIfUnsure(ctx, b, unlisted); err != nil {
			return err
		}
	}
	return nil
}

// readProgress is readWorkRequest, except that an urgent plan looks at the balancer if the work request cannot be read.
func (p *planner) readProgress(ctx context.Context, target string, w workRequest) (ended bool, _ error) {
	if !listing.IsUrgent(ctx) || p.snapshot.Release || w.appliedTo == nil || target == w.uid {
		return p.readWorkRequest(ctx, target, w)
	}
	readErr := unlessSlow(ctx, &p.slowGet, func(ctx context.Context) (err error) {
		ended, err = p.readWorkRequest(ctx, target, w)
		return err
	})
	if readErr == nil {
		return ended, nil
	}
	if err := p.reread(ctx, target); err != nil {
		return false, err
	}
	if b, known := p.cache.One(target); known && w.appliedTo(b) {
		p.finish(target, w, target, nil)
		return true, nil
	}
	if errors.Is(readErr, cache.ErrSlow) {
		return false, nil
	}
	return false, readErr
}

func (p *planner) healthOf(ctx context.Context, port *portPlan) (api.SetHealth, error) {
	value := p.health.sets.Of(setKey{p.balancer.ID, port.set.Name})
	// The cloud lists only the backends that do not pass, so an answer from before a backend was added would show it as healthy.
	changed := p.cache.Touched(p.balancer.ID)
	health, _, err := value.Within(ctx, cache.Latest(p.fresh(), changed), slowReadTimeout)
	if older, at, known := value.Peek(); errors.Is(err, cache.ErrSlow) && known && time.Since(at) < healthAge && !at.Before(changed) {
		return older, nil
	}
	return health, err
}

// boundedInventory lets Nodes leave a balancer while the first listing of instances is still running.
type boundedInventory struct {
	*inventory.Inventory
	slow cache.Refusal
}

// Lookup returns [cache.ErrSlow] if an urgent plan would wait long for that listing, which goes on in the background.
func (inv *boundedInventory) Lookup(ctx context.Context, nodes []cloud.Node) ([]inventory.Result, error) {
	if !listing.IsUrgent(ctx) {
		return inv.Inventory.Lookup(ctx, nodes)
	}
	wait := slowReadTimeout
	if inv.slow.Recent() {
		// This is long enough to begin another listing, if the last has failed.
		wait = 10 * time.Millisecond
	}
	limited, cancel := context.WithTimeoutCause(ctx, wait, cloud.ErrPreempted)
	defer cancel()
	_, err := inv.Inventory.Lookup(limited, nil)
	switch {
	case err == nil:
		return inv.Inventory.Lookup(ctx, nodes)
	case limited.Err() != nil && ctx.Err() == nil:
		inv.slow.Record()
		return nil, cache.ErrSlow
	}
	return nil, err
}

// dropRemovedNodes works from the Nodes' own addresses, when the instances are unknown. It adds no backend, and empties no set.
func (p *planner) dropRemovedNodes(ctx context.Context, port *portPlan, selected []backends.Backend, room int) {
	wanted, present := sets.New[string](), sets.New[string]()
	for _, b := range selected {
		wanted.Insert(b.Node.Name)
	}
	var staying, unmatched []backend
	for _, b := range port.set.Backends {
		nodes := p.snapshot.Nodes.At(b.IP)
		i := slices.IndexFunc(nodes, func(n *cloud.Node) bool { return wanted.Has(n.Name) })
		switch {
		case i >= 0:
			present.Insert(nodes[i].Name)
			staying = append(staying, backend{Backend: b, label: nodes[i].Name})
		case len(nodes) == 0:
			unmatched = append(unmatched, p.labelled(b))
		}
	}
	if len(present) < len(wanted) {
		// The cloud may know a Node by another address than its InternalIP.
		staying = append(staying, unmatched...)
	}
	if len(staying) > 0 && !p.moving() {
		port.backends, port.chosen = staying, true
		p.keepUntilReplaced(ctx, port, room)
	}
}
