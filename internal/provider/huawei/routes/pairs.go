package routes

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// newPair is an address pair that a Node's port lacks.
type newPair struct {
	node string
	// routed is set if a route leads to the Node already. A server without a route keeps its source/destination check.
	routed bool
}

// recordOf returns the host's port if Hawser added its pair, or else the port last recorded for the Node.
func (d *diff) recordOf(h *host) string {
	if _, recorded := d.recorded[h.port.ID]; recorded {
		return h.port.ID
	}
	return h.lastRecord
}

// recordsOf returns the recorded ports that remain after this plan, by Node name.
func (d *diff) recordsOf(hosts []*host) map[string]string {
	records := map[string]string{}
	for _, h := range hosts {
		port := d.recordOf(h)
		_, removed := slices.BinarySearch(d.removePairs, port)
		if !removed {
			records[h.Name] = port
		}
	}
	return records
}

func (d *diff) needPair(h *host, port api.RoutedPort, routed bool, status *cloud.RouteStatus) {
	if port.Forwards() {
		return
	}
	status.Limit(cloud.RouteMissing)
	if _, known := d.addPairs[port.ID]; !known || routed {
		d.addPairs[port.ID] = newPair{node: h.Name, routed: routed}
	}
}

// needExtraPair handles a route to a secondary NIC. Packets arrive there, and replies leave by the primary one.
func (d *diff) needExtraPair(h *host, route api.Route, status *cloud.RouteStatus) {
	if route.Type != api.RouteToNIC {
		return
	}
	port := d.extraPorts[route.NextHop]
	if port.err != nil {
		status.Limit(cloud.RouteUnknown, cloud.Warning(cloud.ReasonRouteFailed, "%s", cloud.Describe(port.err)))
		return
	}
	d.needPair(h, port.RoutedPort, true, status)
}

// findUnneededPairs finds the recorded pairs that no route, of any owner, needs after the edits.
func (d *diff) findUnneededPairs(hosts []*host) {
	// Ids of servers and of ports are UUIDs, so one set holds both.
	needed := sets.New[string]()
	for _, t := range d.tables {
		after := map[netip.Prefix]api.Route{}
		maps.Copy(after, t.routes)
		for _, e := range d.edits[t.id] {
			after[e.destination] = e.to
		}
		for _, route := range after {
			needed.Insert(route.NextHop, recordedPort(route))
		}
	}
	for _, h := range hosts {
		if needed.HasAny(h.nics()...) {
			needed.Insert(h.server.ID)
		}
	}
	for _, port := range slices.Sorted(maps.Keys(d.recorded)) {
		if !needed.HasAny(port, d.recorded[port]) {
			d.removePairs = append(d.removePairs, port)
		}
	}
}

// An address pair has no field for a mark, so the routes to a server record that Hawser added it, as "pair=<port id>" after their own
// mark. The record is written before the pair is added and deleted after it is removed, so a crash leaks nothing. It names the port,
// because someone may point the route at another server and keep the description.
var pairRecord = regexp.MustCompile(` node=\S+ pair=([0-9A-Za-z-]+)(?:\s|$)`)

func recordedPort(route api.Route) string {
	m := pairRecord.FindStringSubmatch(route.Description)
	if m == nil {
		return ""
	}
	return m[1]
}

// describe returns a route's description. port is empty unless Hawser added its address pair.
func describe(cluster, node, port string) string {
	if port == "" {
		return cloud.RouteMark(cluster, node, "")
	}
	return cloud.RouteMark(cluster, node, "pair="+port)
}

func owns(cluster string, route api.Route) bool {
	mark, marked := cloud.ParseRouteMark(route.Description)
	// A route that a later release has marked as well is no longer ours.
	beside, _ := cloud.OwnerOf(strings.Replace(route.Description, mark, "", 1))
	return marked == cluster && !beside.Unknown() && route.Type == api.RouteToServer && route.Prefix().IsValid()
}
