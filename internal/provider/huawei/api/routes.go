package api

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"hawser.io/hawser/internal/cloud"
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

// RouteTable steers what leaves its subnets.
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

func (p addressPair) isAnySource() bool { return p.IP == anySource }

// Forwards reports whether the port's source/destination check is off.
func (p RoutedPort) Forwards() bool {
	return slices.ContainsFunc(p.Pairs, addressPair.isAnySource)
}

// RoutedPort reads one port.
func (c *Client) RoutedPort(ctx context.Context, id string) (RoutedPort, error) {
	r := call{service: vpc, op: "ShowPort", method: http.MethodGet, path: "/v2.0/ports/{}", args: []string{id}}
	port, err := one[RoutedPort](ctx, c, r, "port", nil)
	return port, needsAction(err, "vpc:ports:get")
}

// RoutedPorts lists the ports of a subnet, which is named by its network id.
func (c *Client) RoutedPorts(ctx context.Context, networkID string) ([]RoutedPort, error) {
	r := call{service: vpc, op: "ListPorts", method: http.MethodGet, path: "/v2.0/ports", query: url.Values{"network_id": {networkID}}}
	ports, err := list(ctx, c, r, "ports", func(p RoutedPort) string { return p.ID })
	return ports, needsAction(err, "vpc:ports:get")
}

// Forward switches a port's source/destination check off. An update replaces all address pairs, so
// it reads them first.
func (c *Client) Forward(ctx context.Context, portID string) (RoutedPort, error) {
	port, err := c.RoutedPort(ctx, portID)
	if err != nil || port.Forwards() {
		return port, err
	}
	port.Pairs = append(port.Pairs, addressPair{IP: anySource})
	return port, c.setPairs(ctx, port)
}

// StopForwarding switches a port's source/destination check on again. Other address pairs stay, and the port may be gone.
func (c *Client) StopForwarding(ctx context.Context, portID string) error {
	port, err := c.RoutedPort(ctx, portID)
	if err == nil && port.Forwards() {
		port.Pairs = slices.DeleteFunc(port.Pairs, addressPair.isAnySource)
		err = c.setPairs(ctx, port)
	}
	return cloud.Ignore(err, cloud.NotFound)
}

func (c *Client) setPairs(ctx context.Context, port RoutedPort) error {
	r := call{service: vpc, op: "UpdatePort", method: http.MethodPut, path: "/v2.0/ports/{}", args: []string{port.ID}}
	_, err := one[RoutedPort](ctx, c, r, "port", port.addressPairs)
	return needsAction(err, "vpc:ports:update")
}

func needsAction(err error, action string) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind == cloud.Forbidden {
		failure.Remedy = "allow the IAM action " + action
	}
	return err
}
