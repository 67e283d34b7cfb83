package cloud

import (
	"context"
	"net/netip"
	"slices"
)

// Reasons of the events about pod routes. The first is the framework's own.
const (
	ReasonRouteFailed     Reason = "FailedToCreateRoute"
	ReasonRouteNotDeleted Reason = "FailedToDeleteRoute"
	ReasonRouteOverlap    Reason = "RouteOverlap"
	ReasonRouteQuota      Reason = "RouteTableNearlyFull"
)

// Routes is a provider's side of pod routes.
type Routes interface {
	// Plan compares the Nodes with the cloud. It writes nothing, and calls must not overlap.
	// Routes outside the ranges are left alone.
	Plan(ctx context.Context, nodes []RoutedNode, ranges PodRanges) (*RoutePlan, error)
}

// RoutedNode is a Node whose pod CIDRs need routes.
type RoutedNode struct {
	Node
	PodCIDRs []netip.Prefix
}

// PodRanges is the value of --cluster-cidr: at most one range for each IP family.
type PodRanges []netip.Prefix

// Containing returns the range that holds the whole of a CIDR.
func (r PodRanges) Containing(cidr netip.Prefix) (netip.Prefix, bool) {
	i := slices.IndexFunc(r, func(p netip.Prefix) bool { return p.Bits() <= cidr.Bits() && p.Contains(cidr.Addr()) })
	if i < 0 {
		return netip.Prefix{}, false
	}
	return r[i], true
}

// RouteState says whether a Node's pods can be reached. The values go from worst to best.
type RouteState int

const (
	// RouteMissing means that a pod CIDR cannot be reached from anywhere.
	RouteMissing RouteState = iota
	// RoutePartial means that some pods cannot be reached, or not from every subnet.
	RoutePartial
	// RouteUnknown means that the cloud did not show the Node's server or a route table.
	RouteUnknown
	// RouteComplete means that all pods can be reached.
	RouteComplete
)

// RouteStatus describes one Node's routes.
type RouteStatus struct {
	State    RouteState
	Problems []Problem
}

// Limit lowers the state to at most the one given, and records why.
func (s *RouteStatus) Limit(state RouteState, why ...Problem) {
	s.State = min(s.State, state)
	for _, problem := range why {
		if !slices.Contains(s.Problems, problem) {
			s.Problems = append(s.Problems, problem)
		}
	}
}

// RoutePlan is like [Plan], for pod routes.
type RoutePlan struct {
	// Steps are for display. Apply makes the changes, so that it can merge calls.
	Steps []Step
	// Apply returns the errors by Node name, and those of the cleanup.
	Apply func(ctx context.Context) (failed map[string]error, cleanup error)
	// Nodes is keyed by name.
	Nodes map[string]*RouteStatus
	// Problems concern a whole route table.
	Problems []Problem
	// Unreadable counts the tables in use that could not be read.
	Unreadable int
	// Fullest is the table in use that has the least room.
	Fullest Quota
}
