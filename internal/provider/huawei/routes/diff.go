package routes

import (
	"errors"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// diff compares the hosts with the tables. It makes no call.
type diff struct {
	Options
	ranges     cloud.PodRanges
	tables     []table
	extraPorts map[string]portResult
	// holders maps each pod CIDR to the host that gets its route.
	holders   map[netip.Prefix]*host
	serverIDs sets.Set[string]
	// recorded maps each port whose pair Hawser added to the next hop of the route that records it.
	recorded map[string]string
	// room counts the free entries of each table.
	room map[string]int

	plan *cloud.RoutePlan
	// edits is keyed by table. Deletions come first, to make room.
	edits map[string][]edit
	// addPairs is keyed by port. removePairs is sorted.
	addPairs    map[string]newPair
	removePairs []string
	// newRecords holds the ports that the edits record for the first time.
	newRecords sets.Set[string]
}

func newDiff(o Options, ranges cloud.PodRanges, hosts []*host, tables []table, extraPorts map[string]portResult) *diff {
	d := &diff{
		Options: o, ranges: ranges, tables: tables, extraPorts: extraPorts,
		holders: map[netip.Prefix]*host{}, serverIDs: sets.New[string](), recorded: map[string]string{}, room: map[string]int{},
		plan: &cloud.RoutePlan{Nodes: map[string]*cloud.RouteStatus{}}, edits: map[string][]edit{}, addPairs: map[string]newPair{},
		newRecords: sets.New[string](),
	}
	for _, h := range hosts {
		d.assignCIDRs(h)
	}
	for _, t := range tables {
		d.checkTable(t)
		d.deleteUnwanted(t)
	}
	for _, h := range hosts {
		d.plan.Nodes[h.Name] = d.routeHost(h)
	}
	d.findUnneededPairs(hosts)
	d.plan.Steps = d.steps()
	return d
}

// assignCIDRs fills in holders. If two Nodes share a pod CIDR, the one with the route keeps it.
func (d *diff) assignCIDRs(h *host) {
	if errors.Is(h.err, inventory.ErrMismatch) {
		return
	}
	if h.server != nil {
		d.serverIDs.Insert(h.server.ID)
	}
	for _, cidr := range h.PodCIDRs {
		routed := slices.ContainsFunc(d.tables, func(t table) bool { return d.leadsTo(t.routes[cidr], h) })
		// An uninitialised Node may stay so for ever, so it must not keep a deleted Node's route alive.
		if routed || d.holders[cidr] == nil && !h.Uninitialized {
			d.holders[cidr] = h
		}
	}
}

// leadsTo reports whether a route is the host's. If the server is unknown, it compares the Node name in the mark.
func (d *diff) leadsTo(route api.Route, h *host) bool {
	if h.server != nil {
		return h.isNextHopOf(route)
	}
	mark, _ := cloud.ParseRouteMark(route.Description)
	wanted, _ := cloud.ParseRouteMark(describe(d.ClusterID, h.Name, recordedPort(route)))
	return mark == wanted
}

// deleteUnwanted plans to delete the routes that no Node needs, and collects the table's records of pairs.
func (d *diff) deleteUnwanted(t table) {
	for _, cidr := range t.destinations {
		route := t.routes[cidr]
		if !owns(d.ClusterID, route) {
			continue
		}
		port := recordedPort(route)
		if port != "" {
			d.recorded[port] = route.NextHop
		}
		_, inRange := d.ranges.Containing(cidr)
		h := d.holders[cidr]
		// Kubernetes gives the pod CIDR of a deleted Node to the next one.
		nodeGone := h == nil || h.isUnrelatedTo(route) && !d.leadsTo(route, h)
		if inRange && (nodeGone || h.cannotKeep(route, t)) {
			d.edits[t.id] = append(d.edits[t.id], edit{destination: cidr, from: route})
			d.room[t.id]++
		}
	}
}

func (d *diff) routeHost(h *host) *cloud.RouteStatus {
	status := &cloud.RouteStatus{State: cloud.RouteComplete}
	switch {
	case errors.Is(h.err, inventory.ErrMismatch):
		status.Limit(cloud.RouteMissing, noRoute("%s", cloud.Describe(h.err)))
		return status
	case h.err != nil:
		status.Limit(cloud.RouteUnknown, cloud.Warning(cloud.ReasonRouteFailed, "%s", cloud.Describe(h.err)))
		return status
	}
	for _, cidr := range h.PodCIDRs {
		holder := d.holders[cidr]
		if holder != h {
			status.Limit(cloud.RouteMissing, noRoute("the Node %s has the pod CIDR %s too; delete one of the two Nodes", holder.Name, cidr))
			continue
		}
		d.routeCIDR(h, cidr, status)
	}
	return status
}

// routeCIDR plans the route to one pod CIDR in every table of the host's VPC.
func (d *diff) routeCIDR(h *host, cidr netip.Prefix, status *cloud.RouteStatus) {
	var present, lacking, unread int
	for _, t := range d.tables {
		switch {
		case t.absent() || t.vpcID != "" && t.vpcID != h.vpcID:
			continue
		case t.err != nil:
			unread++
		case !t.used:
			if owns(d.ClusterID, t.routes[cidr]) {
				d.repair(t, h, cidr, status)
			}
		case d.routeIn(t, h, cidr, status):
			present++
		default:
			lacking++
		}
	}
	switch {
	case lacking > 0 && present+unread == 0:
		status.Limit(cloud.RouteMissing)
	case lacking > 0:
		status.Limit(cloud.RoutePartial)
	case unread > 0, present == 0 && d.plan.Unreadable > 0:
		status.Limit(cloud.RouteUnknown)
	case present == 0 && len(d.TableIDs) > 0:
		// The tables that were named before may still hold the route.
		status.Limit(cloud.RoutePartial, noRoute("[Routes] route-table-id names no table of VPC %s, which server %s is in; add one", h.vpcID, h.server.ID))
	case present == 0:
		status.Limit(cloud.RoutePartial, noRoute("the cloud lists no route table for subnet %s; name one in [Routes] route-table-id", h.port.NetworkID))
	}
}

// routeIn plans the route in a table that is in use, and reports whether it leads to the host already.
func (d *diff) routeIn(t table, h *host, cidr netip.Prefix, status *cloud.RouteStatus) bool {
	route, exists := t.routes[cidr]
	mayAdd := d.checkOverlaps(t, h, cidr, status)
	switch {
	case owns(d.ClusterID, route):
		d.repair(t, h, cidr, status)
	case h.isNextHopOf(route):
		// Someone else's route works too, and is left unchanged.
		d.needPair(h, h.port, true, status)
		d.needExtraPair(h, route, status)
	case !mayAdd:
	case exists:
		status.Limit(cloud.RoutePartial, noRoute("%s, so it is left alone; delete it, or give this cluster another pod range", d.describeRoute(t, route)))
	case d.room[t.id] <= 0:
		status.Limit(cloud.RoutePartial, noRoute("route table %s is full, at %d routes; %s", t.id, capacity, makeRoom))
	default:
		d.room[t.id]--
		d.repair(t, h, cidr, status)
	}
	return h.isNextHopOf(route)
}

// repair makes this cluster's route, which may not exist yet, lead to the host and record its pair.
func (d *diff) repair(t table, h *host, cidr netip.Prefix, status *cloud.RouteStatus) {
	route := t.routes[cidr]
	recorded := d.recordOf(h) == h.port.ID
	record := ""
	if recorded || !h.port.Forwards() {
		record = h.port.ID
	}
	d.needPair(h, h.port, h.isNextHopOf(route), status)
	if h.isNextHopOf(route) && recordedPort(route) == record {
		return
	}
	wanted := api.Route{Type: api.RouteToServer, Destination: cidr.String(), NextHop: h.server.ID, Description: describe(d.ClusterID, h.Name, record)}
	d.edits[t.id] = append(d.edits[t.id], edit{destination: cidr, from: route, to: wanted, node: h.Name})
	if record != "" && !recorded {
		d.newRecords.Insert(record)
	}
}

func noRoute(format string, args ...any) cloud.Problem {
	return cloud.Blocker(cloud.ReasonRouteFailed, format, args...)
}
