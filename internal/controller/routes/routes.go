// Package routes answers the framework's route controller from a provider's [cloud.Routes].
package routes

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/panics"
)

const (
	// reasonFailed is the framework's own reason for a Node without its route.
	reasonFailed = "FailedToCreateRoute"
	// quiet is how long a Node is not told again that the routes cannot be read.
	quiet = 5 * time.Minute
)

// Routes implements [cloudprovider.Routes] for any cloud. It ignores the cluster's name, which two
// clusters can share.
type Routes struct {
	cloud   cloud.Routes
	nodes   corelisters.NodeLister
	ranges  []netip.Prefix
	events  record.EventRecorder
	told    *cache.Expiring
	changes changes
}

// New serves the pod CIDRs that lie in the cluster's ranges.
func New(provider cloud.Routes, nodes corelisters.NodeLister, ranges []netip.Prefix, events record.EventRecorder) *Routes {
	return &Routes{cloud: provider, nodes: nodes, ranges: ranges, events: events, told: cache.NewExpiring()}
}

// ParseRanges reads --cluster-cidr. It refuses all that the framework would, which does so only once it leads.
func ParseRanges(flag string) (ranges []netip.Prefix, err error) {
	for text := range strings.SplitSeq(strings.TrimSpace(flag), ",") {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || slices.ContainsFunc(ranges, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }) {
			return nil, fmt.Errorf("--cluster-cidr=%q is not valid; give one CIDR, or an IPv4 and an IPv6 one, as in 172.16.0.0/16,fd00:16::/48", flag)
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}

// parse refuses a pod CIDR outside the cluster's ranges, whose route the framework would create but never delete.
func (r *Routes) parse(podCIDR string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(podCIDR)
	if err != nil || !slices.ContainsFunc(r.ranges, func(p netip.Prefix) bool { return p.Bits() <= prefix.Bits() && p.Contains(prefix.Addr()) }) {
		return prefix, fmt.Errorf("the pod CIDR %s is not within --cluster-cidr %v; give Hawser the value that kube-controller-manager has", podCIDR, r.ranges)
	}
	return prefix.Masked(), nil
}

// ListRoutes leaves out a route that needs repair, so that the framework creates it again without
// deleting it first.
func (r *Routes) ListRoutes(ctx context.Context, _ string) ([]*cloudprovider.Route, error) {
	nodes, err := r.nodes.List(labels.Everything())
	if err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	type claim struct {
		node string
		to   netip.Prefix
	}
	var needed []cloud.Route
	// The framework compares destinations as text.
	spelling := map[claim]string{}
	for _, node := range nodes {
		for _, podCIDR := range node.Spec.PodCIDRs {
			if to, err := r.parse(podCIDR); err == nil {
				needed = append(needed, cloud.Route{Node: cloud.NodeOf(node), Destination: to})
				spelling[claim{node.Name, to}] = podCIDR
			}
		}
	}
	var state cloud.RouteState
	err = panics.Catch(ctx, func() (err error) {
		state, err = r.cloud.Observe(ctx, needed)
		return err
	})
	if err != nil {
		r.explain(ctx, nodes, err)
		return nil, err
	}
	var routes []*cloudprovider.Route
	for _, route := range state.Complete {
		name := route.Node.Name
		routes = append(routes, &cloudprovider.Route{Name: name, TargetNode: types.NodeName(name), DestinationCIDR: spelling[claim{name, route.Destination}]})
	}
	for _, to := range state.Stale {
		routes = append(routes, &cloudprovider.Route{DestinationCIDR: to.String(), Blackhole: true})
	}
	return routes, nil
}

// explain tells the Nodes that wait for a route, since the framework only logs a failed listing.
func (r *Routes) explain(ctx context.Context, nodes []*corev1.Node, err error) {
	for _, node := range nodes {
		routed := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeNetworkUnavailable && c.Reason == "RouteCreated"
		})
		if _, told := r.told.Get(node.UID); !told && !routed && len(node.Spec.PodCIDRs) > 0 && ctx.Err() == nil {
			r.told.Set(node.UID, nil, quiet)
			r.events.Eventf(node, corev1.EventTypeWarning, reasonFailed, "Could not read the routes: %s", cloud.Describe(err))
		}
	}
}

// CreateRoute returns errors that the framework shows in an event on the Node.
func (r *Routes) CreateRoute(ctx context.Context, _, _ string, route *cloudprovider.Route) error {
	to, err := r.parse(route.DestinationCIDR)
	if err != nil {
		return err
	}
	node, err := r.nodes.Get(string(route.TargetNode))
	if err != nil {
		return fmt.Errorf("looking up the Node: %w", err)
	}
	return r.changes.run(ctx, to, func() error {
		return r.cloud.Create(cloud.Because(ctx, "a Node lacks its pod route"), cloud.Route{Node: cloud.NodeOf(node), Destination: to})
	})
}

// DeleteRoute spares a destination that a Node has taken since the listing: that route is the Node's to take over.
func (r *Routes) DeleteRoute(ctx context.Context, _ string, route *cloudprovider.Route) error {
	to, err := netip.ParsePrefix(route.DestinationCIDR)
	if err != nil {
		return fmt.Errorf("reading the destination: %w", err)
	}
	to = to.Masked()
	nodes, err := r.nodes.List(labels.Everything())
	if err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	for _, node := range nodes {
		for _, podCIDR := range node.Spec.PodCIDRs {
			if held, _ := netip.ParsePrefix(podCIDR); held.Masked() == to {
				return nil
			}
		}
	}
	return r.changes.run(ctx, to, func() error {
		return r.cloud.Delete(cloud.Because(ctx, "no Node has the route's pod CIDR"), to)
	})
}
