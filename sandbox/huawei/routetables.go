package huawei

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

const (
	routesPerTable = 200
	tablesPerVPC   = 10

	hopServer = "ecs"
	hopNIC    = "eni"
	hopLocal  = "local"
)

// RouteTable steers what leaves its subnets.
type RouteTable struct {
	Meta
	Name        string `json:"name"`
	Description string `json:"description"`
	VPCID       string `json:"vpc_id"`
	Default     bool   `json:"default"`
	// Routes leaves out the local ones, which the cloud derives from the subnets.
	Routes []Route `json:"-"`
	// movedSubnetIDs are the subnets that were moved to this table. The default table has all others.
	movedSubnetIDs []string
}

// Route has no id. Its destination is unique in its table.
type Route struct {
	Type        string       `json:"type"`
	Destination netip.Prefix `json:"destination"`
	NextHop     string       `json:"nexthop"`
	Description string       `json:"description,omitempty"`
}

// RouteTables returns a copy of every table, in order of creation. The first is the default VPC's default table.
func (c *Cloud) RouteTables() []RouteTable {
	c.mu.Lock()
	defer c.mu.Unlock()
	return mapped(c.db.routeTables.all(), func(t RouteTable) RouteTable {
		t.Routes = slices.Clone(t.Routes)
		return t
	})
}

// AddRouteTable adds an empty table to the default VPC, and moves subnets to it from the default table.
func (c *Cloud) AddRouteTable(name string, subnetIDs ...string) (RouteTable, error) {
	return change(c, func() (RouteTable, error) {
		siblings := c.db.routeTables.where(func(t *RouteTable) bool { return t.VPCID == c.vpc.ID })
		if err := cmp.Or(checkPlainName("name", name), checkQuota("VPC.9905", "routetable", tablesPerVPC, len(siblings)+1)); err != nil {
			return RouteTable{}, err
		}
		for _, id := range subnetIDs {
			if t := c.routeTableOf(id); !t.Default || t.VPCID != c.vpc.ID {
				return RouteTable{}, invalid("Subnet %s does not use the default route table of VPC %s.", id, c.vpc.ID)
			}
		}
		t := RouteTable{Meta: c.newMeta(false), Name: name, VPCID: c.vpc.ID, movedSubnetIDs: slices.Clone(subnetIDs)}
		c.db.routeTables.put(t)
		return t, nil
	})
}

func (c *Cloud) addDefaultRouteTable(vpc VPC) {
	c.db.routeTables.put(RouteTable{Meta: c.newMeta(false), Name: "rtb-" + vpc.Name, VPCID: vpc.ID, Default: true})
}

func (c *Cloud) routeTableOf(subnetID string) RouteTable {
	t, ok := c.db.routeTables.find(func(t *RouteTable) bool { return slices.Contains(t.movedSubnetIDs, subnetID) })
	if !ok {
		vpcID := c.db.subnets.at(subnetID).VPCID
		t, _ = c.db.routeTables.find(func(t *RouteTable) bool { return t.Default && t.VPCID == vpcID })
	}
	return t
}

func (c *Cloud) subnetsUsing(t RouteTable) []Subnet {
	return c.db.subnets.where(func(s *Subnet) bool { return c.routeTableOf(s.ID).ID == t.ID })
}

func (c *Cloud) localRoutes(vpcID string) (routes []Route) {
	for _, s := range c.db.subnets.where(func(s *Subnet) bool { return s.VPCID == vpcID }) {
		for _, cidr := range []netip.Prefix{s.CIDR, s.IPv6CIDR} {
			if cidr.IsValid() {
				routes = append(routes, Route{Type: hopLocal, Destination: cidr, NextHop: "-"})
			}
		}
	}
	return routes
}

func publishRouteTables(under func(service, prefix string) api, _ traits) {
	v1 := under(serviceVPC, "/v1/{p}/routetables")
	v1.get("", "ListRouteTables", (*Cloud).listRouteTables)
	v1.get("/{id}", "ShowRouteTable", (*Cloud).showRouteTable)
	v1.put("/{id}", "UpdateRouteTable", (*Cloud).updateRouteTable)
}

type routeTableView struct {
	RouteTable
	stamps
	Subnets []link  `json:"subnets"`
	Routes  []Route `json:"routes,omitempty"`
}

// routeTableEntry is an entry of a list, which has no routes.
func (c *Cloud) routeTableEntry(r *request, t RouteTable) routeTableView {
	return routeTableView{RouteTable: t, stamps: c.stamps(r, t.Meta), Subnets: links(c.subnetsUsing(t))}
}

func (c *Cloud) listRouteTables(r *request) (reply, error) {
	return list(c, r, listing[RouteTable]{
		key: "routetables", fields: "id vpc_id",
		derived: map[string]func(RouteTable) []string{"subnet_id": func(t RouteTable) []string { return idsOf(c.subnetsUsing(t)) }},
	}, c.db.routeTables.inIDOrder(), c.routeTableEntry)
}

// The references give no codes for route tables, so the general ones of VPC stand in.
func (c *Cloud) needRouteTable(id string) (RouteTable, error) {
	return c.db.routeTables.need(id, "VPC.9904", "Route table")
}

func (c *Cloud) showRouteTable(r *request) (reply, error) {
	t, err := c.needRouteTable(r.id())
	view := c.routeTableEntry(r, t)
	view.Routes = append(c.localRoutes(t.VPCID), t.Routes...)
	return reply{"routetable": view}, err
}

type routeEdits struct {
	Add []Route `json:"add"`
	Mod []Route `json:"mod"`
	Del []Route `json:"del"`
}

// updateRouteTable is all or nothing: one bad route refuses the whole call.
func (c *Cloud) updateRouteTable(r *request) (reply, error) {
	t, err := c.needRouteTable(r.id())
	if err != nil {
		return nil, err
	}
	body := struct {
		Name        string     `json:"name"`
		Description string     `json:"description"`
		Routes      routeEdits `json:"routes"`
	}{Name: t.Name, Description: t.Description}
	_, err = r.unwrap("routetable", &body)
	if err = cmp.Or(err, maxLength("name", body.Name, 64), checkPlainDescription(body.Description)); err != nil {
		return nil, err
	}
	if t.Routes, err = c.editRoutes(t, body.Routes); err != nil {
		return nil, err
	}
	t.Name, t.Description = body.Name, body.Description
	t.touch()
	c.db.routeTables.put(t)
	return c.showRouteTable(r)
}

func (c *Cloud) editRoutes(t RouteTable, edits routeEdits) ([]Route, error) {
	named := map[netip.Prefix]bool{}
	for i, route := range slices.Concat(edits.Add, edits.Mod, edits.Del) {
		to := route.Destination
		exists := slices.ContainsFunc(t.Routes, func(other Route) bool { return other.Destination == to })
		if err := cmp.Or(
			check(to.IsValid() && to == to.Masked(), "Destination %s is not a CIDR.", to),
			check(!named[to], "Destination %s is in the request twice.", to),
			check(i >= len(edits.Add) || !exists, "A route to %s exists already.", to),
			check(i < len(edits.Add) || exists, "There is no route to %s.", to),
		); err != nil {
			return nil, err
		}
		named[to] = true
	}
	written := slices.Concat(edits.Mod, edits.Add)
	for _, route := range written {
		if err := c.checkRoute(t.VPCID, route); err != nil {
			return nil, err
		}
	}
	// A deletion goes by destination alone, whatever next hop it names.
	routes := append(slices.DeleteFunc(slices.Clone(t.Routes), func(route Route) bool { return named[route.Destination] }), written...)
	return routes, check(len(routes) <= routesPerTable, "A route table holds at most %d routes.", routesPerTable)
}

func (c *Cloud) checkRoute(vpcID string, route Route) error {
	for _, local := range c.localRoutes(vpcID) {
		// The default route is how a VPC reaches a NAT gateway.
		if route.Destination.Bits() > 0 && route.Destination.Overlaps(local.Destination) {
			return invalid("Destination %s overlaps the subnet %s.", route.Destination, local.Destination)
		}
	}
	return cmp.Or(
		oneOf("type", route.Type, strings.Fields("ecs eni vip nat peering vpn dc cc egw er subeni")...),
		check(c.isNextHop(vpcID, route), "Next hop %q is no %s of VPC %s.", route.NextHop, route.Type, vpcID),
		checkPlainDescription(route.Description),
	)
}

func (c *Cloud) isNextHop(vpcID string, route Route) bool {
	switch route.Type {
	case hopServer, hopNIC:
		port, ok := c.nextHopPort(route)
		return ok && c.db.subnets.at(port.NetworkID).VPCID == vpcID
	case "vip":
		addr, _ := netip.ParseAddr(route.NextHop)
		return slices.ContainsFunc(c.localRoutes(vpcID), func(local Route) bool { return local.Destination.Contains(addr) })
	case "nat":
		return c.db.gateways.at(route.NextHop).VPCID == vpcID
	}
	// Peerings, VPNs and the like are not simulated, so any id names one.
	return route.NextHop != ""
}

// nextHopPort finds the NIC that a route delivers to. For a server that is the primary one.
func (c *Cloud) nextHopPort(route Route) (Port, bool) {
	return c.db.ports.find(func(p *Port) bool {
		return route.Type == hopServer && p.Primary && p.DeviceID == route.NextHop ||
			route.Type == hopNIC && p.ofServer() && !p.Primary && p.ID == route.NextHop
	})
}
