package routes

import (
	"fmt"
	"net/netip"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

const (
	// capacity is the number of routes in a table, according to the SDK and Open Telekom Cloud's reference.
	capacity = 200
	// nearlyFull matches the threshold of `hawser doctor` for other quotas.
	nearlyFull = capacity * 4 / 5

	narrowIt = "narrow it, or give this cluster another pod range"
	makeRoom = "delete routes that nothing needs, or keep to fewer Nodes, or use a network plugin with an overlay and set [Routes] enabled = false"
)

// checkTable counts the free entries of a table, and warns if it is unreadable or nearly full.
func (d *diff) checkTable(t table) {
	if t.err != nil {
		d.plan.Unreadable++
		d.plan.Problems = append(d.plan.Problems, d.unreadable(t))
		return
	}
	used := 0
	for _, route := range t.routes {
		if route.Type != api.RouteLocal {
			used++
		}
	}
	d.room[t.id] = capacity - used
	if !t.used {
		return
	}
	if used >= d.plan.Fullest.Used {
		d.plan.Fullest = cloud.Quota{Resource: "route table " + t.id, Used: used, Limit: capacity}
	}
	if used >= nearlyFull {
		d.plan.Problems = append(d.plan.Problems, cloud.Warning(cloud.ReasonRouteQuota,
			"route table %s holds %d of %d routes, and a Node that finds it full gets no pods; %s", t.id, used, capacity, makeRoom))
	}
}

func (d *diff) unreadable(t table) cloud.Problem {
	if t.absent() && len(d.TableIDs) > 0 {
		return noRoute("[Routes] route-table-id names %q, which is no route table of this project; correct or remove it: %s", t.id, cloud.Describe(t.err))
	}
	return noRoute("reading route table %s: %s", t.id, cloud.Describe(t.err))
}

// checkOverlaps reports routes that overlap a pod CIDR and lead elsewhere, and returns whether the CIDR's route may be added. The narrower
// route wins, so the wider one loses those addresses. An existing route is never removed for an overlap.
func (d *diff) checkOverlaps(t table, h *host, cidr netip.Prefix, status *cloud.RouteStatus) (mayAdd bool) {
	mayAdd = true
	_, exists := t.routes[cidr]
	for _, to := range t.destinations {
		if !to.Overlaps(cidr) {
			continue
		}
		other := t.routes[to]
		switch {
		case other.Type == api.RouteLocal:
			status.Limit(cloud.RoutePartial, noRoute(
				"the pod CIDR %s overlaps %s, a range of the VPC itself; choose a --cluster-cidr that overlaps no subnet", cidr, to))
			mayAdd = false
		case to == cidr || h.isNextHopOf(other) || d.holders[to] == nil && owns(d.ClusterID, other):
			continue
		case to.Bits() > cidr.Bits():
			status.Limit(cloud.RoutePartial, cloud.Blocker(cloud.ReasonRouteOverlap,
				"%s, and takes those addresses from the pod CIDR %s; delete it, or give this Node another pod range", d.describeRoute(t, other), cidr))
		case d.isHarmlessCover(other, cidr):
			continue
		case exists || other.Type != api.RouteToServer && other.Type != api.RouteToNIC:
			status.Limit(cloud.RouteComplete, cloud.Warning(cloud.ReasonRouteOverlap,
				"%s, and loses the addresses of the pod CIDR %s to this Node; "+narrowIt, d.describeRoute(t, other), cidr))
		default:
			status.Limit(cloud.RoutePartial, noRoute(
				"%s, and a route for the pod CIDR %s would overlap it and cut off what is there; "+narrowIt, d.describeRoute(t, other), cidr))
			mayAdd = false
		}
	}
	return mayAdd
}

// isHarmlessCover reports whether a route around a pod CIDR is one that narrower routes are meant to override:
// a default route, one for the cluster's whole range or more, or one to a server of this cluster.
func (d *diff) isHarmlessCover(route api.Route, cidr netip.Prefix) bool {
	_, cluster := cloud.ParseRouteMark(route.Description)
	if cluster != "" && cluster != d.ClusterID {
		return false
	}
	podRange, _ := d.ranges.Containing(cidr)
	return route.Prefix().Bits() <= podRange.Bits() || d.serverIDs.Has(route.NextHop)
}

func (d *diff) describeRoute(t table, route api.Route) string {
	whose := "is not this cluster's"
	_, cluster := cloud.ParseRouteMark(route.Description)
	switch {
	case owns(d.ClusterID, route):
		whose = "is for the Node " + d.holders[route.Prefix()].Name
	case cluster != "" && route.Type == api.RouteToServer:
		whose = "belongs to cluster " + cluster
	}
	return fmt.Sprintf("in route table %s, the route to %s through %s %s %s", t.id, route.Destination, route.Type, route.NextHop, whose)
}
