package cloud

import (
	"context"
	"net/netip"
)

// Route sends a pod CIDR to a Node's server.
type Route struct {
	Node        Node
	Destination netip.Prefix
}

// RouteState is how the cloud compares with the routes that the Nodes need. A needed route that is
// not Complete is to be created, which also repairs one that is partly there or points elsewhere.
type RouteState struct {
	// Complete holds the needed routes that want no change.
	Complete []Route
	// Stale holds the destinations of this cluster's routes that no Node has.
	Stale []netip.Prefix
}

// Routes is a provider's side of pod routes. Create and Delete follow a call of Observe, and may
// run many at once.
type Routes interface {
	// Observe writes nothing.
	Observe(ctx context.Context, needed []Route) (RouteState, error)
	Create(ctx context.Context, route Route) error
	// Delete removes a stale route if it is still as Observe saw it.
	Delete(ctx context.Context, destination netip.Prefix) error
}
