package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// Leftovers finds a cluster's routes and address pairs in every table of the project, even if routes are switched off.
type Leftovers struct {
	Client *api.Client
	Config *config.Config
}

type tableRoute struct {
	api.Route
	table string
}

// nextHop is a server with all the routes that lead to it.
type nextHop struct {
	own []tableRoute
	// forwarding holds the ids of its ports that have the address pair.
	forwarding []string
	// remaining counts the undeleted routes of any owner.
	remaining int
	// failed holds our routes that could not be deleted.
	failed sets.Set[tableRoute]
}

// Scan implements [cloud.Scanner]. It records read errors in the scan and continues.
func (l Leftovers) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	found, unlisted := l.readTables(ctx)
	hops := map[string]*nextHop{}
	servers := sets.New[string]()
	for _, route := range found {
		_, cluster := cloud.ParseRouteMark(route.Description)
		if cluster != "" && owns(cluster, route.Route) {
			s.Owners = append(s.Owners, cloud.Owner{Cluster: cluster})
		}
		hop := cmp.Or(hops[route.NextHop], &nextHop{failed: sets.New[tableRoute]()})
		hops[route.NextHop] = hop
		hop.remaining++
		if cluster != "" && owns(s.Cluster, route.Route) {
			hop.own = append(hop.own, route)
			servers.Insert(route.NextHop)
		}
	}
	inUse := l.Config.Routes || len(servers) > 0
	for _, u := range unlisted {
		u.Needed = u.Needed || inUse
		s.Unlisted = append(s.Unlisted, u)
	}
	for _, server := range sets.List(servers) {
		l.addRoutes(s, hops[server])
	}
	// Only all tables together show who added a pair, and whether a route needs it.
	if !inUse || s.Cluster == "" || len(unlisted) > 0 {
		return nil
	}
	err := l.addPairs(ctx, s, hops)
	if err != nil {
		s.NoteFailure("address pairs", err)
	}
	return nil
}

func (l Leftovers) readTables(ctx context.Context) (found []tableRoute, unlisted []cloud.Unlisted) {
	note := func(kind string, err error) {
		if cloud.Ignore(err, cloud.NotFound, cloud.NotOffered) != nil {
			unlisted = append(unlisted, cloud.Unlisted{Kind: kind, Error: cloud.Describe(err), Needed: !cloud.Is(err, cloud.Forbidden, cloud.Invalid)})
		}
	}
	listed, err := l.Client.RouteTables(ctx)
	note("route tables", err)
	ids := sets.New(l.Config.RouteTableIDs...)
	for _, t := range listed {
		ids.Insert(t.ID)
	}
	for _, id := range sets.List(ids) {
		t, err := l.Client.RouteTable(ctx, id)
		note("routes in table "+id, err)
		for _, route := range t.Routes {
			found = append(found, tableRoute{route, id})
		}
	}
	return found, unlisted
}

func (l Leftovers) configured(route tableRoute) bool {
	named := l.Config.RouteTableIDs
	return l.Config.Routes && (len(named) == 0 || slices.Contains(named, route.table))
}

func (l Leftovers) addRoutes(s *cloud.OrphanScan, hop *nextHop) {
	// Delete the routes that record the address pair last, so that an interruption never loses the record.
	slices.SortStableFunc(hop.own, func(a, b tableRoute) int { return cmp.Compare(recordedPort(a.Route), recordedPort(b.Route)) })
	for _, route := range hop.own {
		s.Links = append(s.Links, cloud.Link{Role: "is the next hop of the route to " + route.Destination, Server: route.NextHop})
		s.Leftovers = append(s.Leftovers, cloud.Leftover{
			Kind: "route", ID: route.table + "/" + route.Destination, Server: route.NextHop, Destination: route.Prefix(),
			Feature: cloud.FeatureRoutes, Configured: l.configured(route),
			Remove: func(ctx context.Context) error { return l.remove(ctx, hop, route) },
		})
	}
}

// remove deletes a route. Before the last route to a server, it removes the address pair.
func (l Leftovers) remove(ctx context.Context, hop *nextHop, route tableRoute) (err error) {
	hop.failed.Delete(route)
	port := recordedPort(route.Route)
	// A route that someone has pointed at another server still records the port of the first.
	hasPair := slices.Contains(hop.forwarding, port)
	if hasPair && len(hop.failed) > 0 {
		return cloud.StillNeeded("it records an address pair that another route to the server still needs; run the command again")
	}
	if hasPair && hop.remaining == 1 {
		err = l.Client.StopForwarding(ctx, port)
	}
	if err == nil {
		deletion := edit{destination: route.Prefix(), from: route.Route}
		err = editTable(ctx, l.Client, route.table, []edit{deletion})[deletion.destination]
	}
	if err != nil {
		hop.failed.Insert(route)
		return err
	}
	hop.remaining--
	return nil
}

// addPairs adds the pairs on the next hops of the cluster's routes, on the ports that those record, and on the Nodes' servers.
func (l Leftovers) addPairs(ctx context.Context, s *cloud.OrphanScan, hops map[string]*nextHop) error {
	ports, err := l.Client.DevicePorts(ctx)
	if err != nil {
		return err
	}
	recorded := sets.New[string]()
	for _, hop := range hops {
		for _, route := range hop.own {
			recorded.Insert(recordedPort(route.Route))
		}
	}
	for _, port := range ports {
		hop := cmp.Or(hops[port.DeviceID], &nextHop{})
		if port.Forwards() && (len(hop.own) > 0 || recorded.Has(port.ID) || s.NodeOf[port.DeviceID] != "") {
			hop.forwarding = append(hop.forwarding, port.ID)
			s.Leftovers = append(s.Leftovers, l.pair(port, hop))
		}
	}
	return nil
}

func (l Leftovers) pair(port api.DevicePort, hop *nextHop) cloud.Leftover {
	const remedy = "if nothing needs it, switch the source/destination check of the interface on in the console"
	pair := cloud.Leftover{
		Kind: "address pair", ID: port.ID, Server: port.DeviceID, Detail: "switches off the source/destination check of this interface",
		Feature: cloud.FeatureRoutes, Configured: l.Config.Routes,
	}
	switch foreign := hop.remaining - len(hop.own); {
	case !slices.ContainsFunc(hop.own, func(r tableRoute) bool { return recordedPort(r.Route) == port.ID }):
		pair.KeepReason = "no route records that Hawser added it; " + remedy
	case foreign > 0:
		pair.KeepReason = fmt.Sprintf("%d routes that are not this cluster's lead to the server; %s", foreign, remedy)
	default:
		pair.Remove = func(ctx context.Context) error {
			if hop.remaining > 0 {
				return cloud.StillNeeded("a route still leads to the server, and it goes with the last one")
			}
			return l.Client.StopForwarding(ctx, port.ID)
		}
	}
	return pair
}
