package lb

import (
	"context"
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// This file holds the reads that a change of backends can do without when they hang.

const (
	// slowReadTimeout is how long such a read may take. It leaves time for the fallback within two seconds.
	slowReadTimeout = 2 * cache.SlowAfter
	// healthAge is how old a set's health may be when a newer answer is slow to come.
	healthAge = time.Minute
)

// slowCalls remembers the calls about work requests that have outlasted the patience, so that only one Service waits for each.
type slowCalls struct{ lists, reading cache.Refusal }

// unlessSlow returns [cache.ErrSlow] if the call takes too long, or one of its kind has done so lately.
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

// refreshForBackends is refresh for writes that only change backends. Those change for many Services at once, so they share a listing.
func (p *planner) refreshForBackends(ctx context.Context) error {
	unlisted := p.cache.SyncWithin(ctx, scopeOf(p.balancer), p.fresh(), slowReadTimeout) != nil
	for _, b := range p.found {
		if p.mayHaveUnknownWork(b) {
			err := unlessSlow(ctx, &p.slow.lists, func(ctx context.Context) error { return p.findWorkRequests(ctx, b) })
			if api.Hidden(err) {
				return err
			}
			if err != nil {
				// An LB queues this write behind any other, and the next plan repairs what they undo of each other.
				return p.reread(ctx, b.ID)
			}
		}
		if err := p.readIfUnsure(ctx, b, unlisted); err != nil {
			return err
		}
	}
	return nil
}

// readProgress is ask, except that a hurried plan looks at the balancer if the work request cannot be read.
func (p *planner) readProgress(ctx context.Context, target string, w workRequest) (ended bool, _ error) {
	if !listing.IsUrgent(ctx) || p.snapshot.Release || w.shows == nil || target == w.uid {
		return p.readWorkRequest(ctx, target, w)
	}
	askErr := unlessSlow(ctx, &p.slow.reading, func(ctx context.Context) (err error) {
		ended, err = p.readWorkRequest(ctx, target, w)
		return err
	})
	if askErr == nil {
		return ended, nil
	}
	if err := p.reread(ctx, target); err != nil {
		return false, err
	}
	if b, known := p.cache.One(target); known && w.shows(b) {
		p.finish(target, w, target, nil)
		return true, nil
	}
	if errors.Is(askErr, cache.ErrSlow) {
		return false, nil
	}
	return false, askErr
}

// healthOf reads the health of a port's backends.
func (p *planner) healthOf(ctx context.Context, port *portPlan) (api.SetHealth, error) {
	value := p.health.sets.Of(setKey{p.balancer.ID, port.set.Name})
	// A report names only the backends that do not pass, so one from before a backend was added would pass it.
	changed := p.cache.Touched(p.balancer.ID)
	health, _, err := value.Within(ctx, listing.Latest(p.fresh(), changed), slowReadTimeout)
	if older, at, known := value.Peek(); errors.Is(err, cache.ErrSlow) && known && time.Since(at) < healthAge && !at.Before(changed) {
		return older, nil
	}
	return health, err
}

// This file lets Nodes leave a balancer while a controller that has just started still waits for its listing of instances.

// boundedInventory is an inventory whose first listing holds up no hurried plan for long.
type boundedInventory struct {
	*inventory.Inventory
	slow cache.Refusal
}

// Lookup returns [cache.ErrSlow] in place of such a wait. The listing goes on.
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

// dropRemovedNodes follows the Nodes as far as their own addresses allow. It adds no backend, and empties no set.
func (p *planner) dropRemovedNodes(ctx context.Context, port *portPlan, selected []backends.Backend, room int) {
	isSelected, present := map[string]bool{}, map[string]bool{}
	for _, b := range selected {
		isSelected[b.Node.Name] = true
	}
	var staying, unexplained []backend
	for _, b := range port.set.Backends {
		nodes := p.snapshot.Nodes.At(b.IP)
		i := slices.IndexFunc(nodes, func(n *cloud.Node) bool { return isSelected[n.Name] })
		switch {
		case i >= 0:
			present[nodes[i].Name] = true
			staying = append(staying, backend{Backend: b, label: nodes[i].Name})
		case len(nodes) == 0:
			unexplained = append(unexplained, backend{Backend: b, label: p.labelOf(b)})
		}
	}
	if len(present) < len(isSelected) {
		// The cloud may know a Node by another address than its InternalIP.
		staying = append(staying, unexplained...)
	}
	if len(staying) > 0 {
		port.backends, port.chosen = staying, true
		p.keepUntilReplaced(ctx, port, room)
	}
}
