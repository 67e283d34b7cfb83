package api

import (
	"context"
	"net/netip"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// The types of route that Hawser tells apart.
const (
	// RouteToServer has a server's id as its next hop, and delivers to the primary NIC.
	RouteToServer = "ecs"
	// RouteToNIC has the id of a server's extra NIC as its next hop.
	RouteToNIC = "eni"
	// RouteLocal is a range that the cloud reserves.
	RouteLocal = "local"
)

// RouteTable routes the traffic that leaves its subnets.
type RouteTable struct {
	ID      string `json:"id"`
	VPCID   string `json:"vpc_id"`
	Default bool   `json:"default"`
	// Subnets holds network ids.
	Subnets []model.Ref `json:"subnets"`
	// Routes is empty in a listing.
	Routes []Route `json:"routes"`
}

// Route has no id. Its destination is unique in its table.
type Route struct {
	Type string `json:"type"`
	// Destination is text, so that someone else's malformed route cannot make a table unreadable.
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
	Description string `json:"description,omitempty"`
}

// Prefix is the destination, or the zero value if that is no CIDR.
func (r Route) Prefix() netip.Prefix {
	prefix, _ := netip.ParsePrefix(r.Destination)
	return prefix.Masked()
}

// RouteEdits is one update of a table. The cloud matches Mod and Del by destination alone.
type RouteEdits struct {
	Add []Route `json:"add,omitempty"`
	Mod []Route `json:"mod,omitempty"`
	Del []Route `json:"del,omitempty"`
}

type routeTableFields struct {
	Routes RouteEdits `json:"routes"`
}

const routeTablesPath = "/v1/{project}/routetables"

// RouteTables lists the tables of every VPC in the project, without their routes.
func (c *Client) RouteTables(ctx context.Context) ([]RouteTable, error) {
	r := vpc.get("ListRouteTables", routeTablesPath)
	tables, err := list(ctx, c, r, "routetables", func(t RouteTable) string { return t.ID })
	return tables, needsAction(err, "vpc:routeTables:list")
}

// RouteTable reads one table with its routes.
func (c *Client) RouteTable(ctx context.Context, id string) (RouteTable, error) {
	r := vpc.get("ShowRouteTable", routeTablesPath+"/{}", id)
	table, err := one[RouteTable](ctx, c, r, "routetable", nil)
	return table, needsAction(err, "vpc:routeTables:get")
}

// EditRoutes changes a table.
func (c *Client) EditRoutes(ctx context.Context, tableID string, edits RouteEdits) error {
	r := vpc.put("UpdateRouteTable", routeTablesPath+"/{}", tableID)
	_, err := one[RouteTable](ctx, c, r, "routetable", routeTableFields{edits})
	return needsAction(err, "vpc:routeTables:update")
}
