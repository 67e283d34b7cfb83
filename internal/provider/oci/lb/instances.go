package lb

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// This file lets Nodes leave a balancer while a controller that has just started still waits for its listing of instances.

// promptInventory is an inventory whose first listing holds up no hurried plan for long.
type promptInventory struct {
	*inventory.Inventory
	slow cache.Refusal
}

// Lookup returns [cache.ErrSlow] in place of such a wait. The listing goes on.
func (inv *promptInventory) Lookup(ctx context.Context, nodes []cloud.Node) ([]inventory.Result, error) {
	if !listing.IsUrgent(ctx) {
		return inv.Inventory.Lookup(ctx, nodes)
	}
	wait := patience
	if inv.slow.Recent() {
		// This is long enough to begin another listing, if the last has failed.
		wait = 10 * time.Millisecond
	}
	limited, cancel := context.WithTimeoutCause(ctx, wait, cloud.ErrYielded)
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

// dropDeparted follows the Nodes as far as their own addresses allow. It adds no backend, and empties no set.
func (p *planner) dropDeparted(ctx context.Context, one *port, selected []backends.Backend, room int) {
	isSelected, present := map[string]bool{}, map[string]bool{}
	for _, b := range selected {
		isSelected[b.Node.Name] = true
	}
	var staying, unexplained []backend
	for _, b := range one.set.Backends {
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
		one.backends, one.chosen = staying, true
		p.holdOn(ctx, one, room)
	}
}
