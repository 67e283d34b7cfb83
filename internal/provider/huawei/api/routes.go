package api

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// The types of route that Hawser tells apart.
const (
	// RouteToServer has a server's id as its next hop, and delivers to the primary NIC.
	RouteToServer = "ecs"
	// RouteLocal is a range that the cloud reserves.
	RouteLocal = "local"
)

// RouteTable steers what leaves its subnets.
type RouteTable struct {
	ID      string `json:"id"`
	VPCID   string `json:"vpc_id"`
	Default bool   `json:"default"`
	// Subnets holds network ids.
	Subnets []Ref `json:"subnets"`
	// Routes is empty in a listing.
	Routes []Route `json:"routes"`
}

// Route has no id. Its destination is unique in its table.
type Route struct {
	Type string `json:"type"`
	// Destination stays text, so that a foreign route in an odd form cannot make a table unreadable.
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

// RouteTables lists the tables of every VPC in the project, without their routes.
func (c *Client) RouteTables(ctx context.Context) ([]RouteTable, error) {
	r := call{service: vpc, op: "ListRouteTables", method: http.MethodGet, path: "/v1/{project}/routetables"}
	tables, err := list(ctx, c, r, "routetables", func(t RouteTable) string { return t.ID })
	return tables, needsAction(err, "vpc:routeTables:list")
}

// RouteTable reads one table with its routes.
func (c *Client) RouteTable(ctx context.Context, id string) (RouteTable, error) {
	r := call{service: vpc, op: "ShowRouteTable", method: http.MethodGet, path: "/v1/{project}/routetables/{}", args: []string{id}}
	table, err := one[RouteTable](ctx, c, r, "routetable", nil)
	return table, needsAction(err, "vpc:routeTables:get")
}

// EditRoutes changes a table.
func (c *Client) EditRoutes(ctx context.Context, tableID string, edits RouteEdits) error {
	r := call{service: vpc, op: "UpdateRouteTable", method: http.MethodPut, path: "/v1/{project}/routetables/{}", args: []string{tableID}}
	_, err := one[RouteTable](ctx, c, r, "routetable", routeTableFields{edits})
	return needsAction(err, "vpc:routeTables:update")
}

// anySource is the address pair that switches the source/destination check off. It is no ordinary
// CIDR: the cloud refuses 0.0.0.0/0.
const anySource = "1.1.1.1/0"

// RoutedPort is a network interface as the next hop of routes.
type RoutedPort struct {
	ID        string `json:"id"`
	NetworkID string `json:"network_id"`
	Binding   struct {
		Primary bool `json:"primary_interface"`
	} `json:"binding:vif_details"`
	addressPairs
}

type addressPairs struct {
	Pairs []addressPair `json:"allowed_address_pairs"`
}

type addressPair struct {
	IP  string `json:"ip_address"`
	MAC string `json:"mac_address,omitempty"`
}

// Forwards reports whether the port's source/destination check is off.
func (p RoutedPort) Forwards() bool {
	return slices.ContainsFunc(p.Pairs, func(pair addressPair) bool { return pair.IP == anySource })
}

// RoutedPort reads one port.
func (c *Client) RoutedPort(ctx context.Context, id string) (RoutedPort, error) {
	r := call{service: vpc, op: "ShowPort", method: http.MethodGet, path: "/v2.0/ports/{}", args: []string{id}}
	port, err := one[RoutedPort](ctx, c, r, "port", nil)
	return port, needsAction(err, "vpc:ports:get")
}

// Forward switches a port's source/destination check off. An update replaces all address pairs, so
// it reads them first.
func (c *Client) Forward(ctx context.Context, portID string) (RoutedPort, error) {
	port, err := c.RoutedPort(ctx, portID)
	if err != nil || port.Forwards() {
		return port, err
	}
	port.Pairs = append(port.Pairs, addressPair{IP: anySource})
	r := call{service: vpc, op: "UpdatePort", method: http.MethodPut, path: "/v2.0/ports/{}", args: []string{portID}}
	_, err = one[RoutedPort](ctx, c, r, "port", port.addressPairs)
	return port, needsAction(err, "vpc:ports:update")
}

func needsAction(err error, action string) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind == cloud.Forbidden {
		failure.Remedy = "allow the IAM action " + action
	}
	return err
}
