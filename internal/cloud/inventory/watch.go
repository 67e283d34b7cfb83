package inventory

import (
	"sync"

	"hawser.io/hawser/internal/cloud"
)

// watchers are told of each listing. The zero value is ready for use.
type watchers struct {
	mu    sync.Mutex
	calls []func()
}

// OnListing calls listed after each listing, once [Inventory.Known] answers from it. It must not block.
func (inv *Inventory) OnListing(listed func()) {
	inv.watchers.mu.Lock()
	defer inv.watchers.mu.Unlock()
	inv.watchers.calls = append(inv.watchers.calls, listed)
}

func (inv *Inventory) announce(x *index) {
	inv.latest.Store(x)
	inv.watchers.mu.Lock()
	defer inv.watchers.mu.Unlock()
	for _, listed := range inv.watchers.calls {
		listed()
	}
}

// Known is [Inventory.Lookup] for one Node, without a call to the cloud. Before the first listing it knows only [ErrOutside].
func (inv *Inventory) Known(node cloud.Node) Result {
	x := inv.latest.Load()
	switch {
	case x != nil:
		return inv.lookUp(x, node)
	case inv.Outside(node):
		return Result{Err: ErrOutside}
	}
	return Result{Err: ErrNoServer}
}
