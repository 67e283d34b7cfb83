package cloud

import (
	"context"
	"net/netip"
	"regexp"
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

// RouteMark is the description of a pod route, cut to 255 characters. The cluster id alone decides
// ownership. Like the marks of an [Owner], every later release must read it.
func RouteMark(cluster, node string) string {
	mark := markPrefix + " cluster=" + cluster + " node=" + node
	return mark[:min(len(mark), 255)]
}

var routeMarkPattern = regexp.MustCompile(`(?:^|\s)(` + markPrefix + ` cluster=(` + idPattern + `) node=\S+)`)

// ParseRouteMark finds the mark in a description, which may hold a note too, and the cluster id in
// the mark. Both are empty if there is none.
func ParseRouteMark(description string) (mark, cluster string) {
	if m := routeMarkPattern.FindStringSubmatch(description); m != nil {
		return m[1], m[2]
	}
	return "", ""
}
