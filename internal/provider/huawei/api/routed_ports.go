package api

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

var listPorts = vpc.get("ListPorts", "/v2.0/ports")

func showPort(id string) call   { return vpc.get("ShowPort", "/v2.0/ports/{}", id) }
func updatePort(id string) call { return vpc.put("UpdatePort", "/v2.0/ports/{}", id) }

// anySource is the special address pair that turns the source/destination check off. The cloud refuses 0.0.0.0/0.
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
	port, err := one[RoutedPort](ctx, c, showPort(id), "port", nil)
	return port, needsAction(err, "vpc:ports:get")
}

// RoutedPorts lists the ports of a subnet, which is named by its network id.
func (c *Client) RoutedPorts(ctx context.Context, networkID string) ([]RoutedPort, error) {
	r := listPorts.filtered("network_id", networkID)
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
	_, err := one[RoutedPort](ctx, c, updatePort(port.ID), "port", port.addressPairs)
	return needsAction(err, "vpc:ports:update")
}

// DevicePort is a [RoutedPort] with its server's id.
type DevicePort struct {
	RoutedPort
	DeviceID string `json:"device_id"`
}

// DevicePorts lists the project's ports.
func (c *Client) DevicePorts(ctx context.Context) ([]DevicePort, error) {
	ports, err := list(ctx, c, listPorts, "ports", func(p DevicePort) string { return p.ID })
	return ports, needsAction(err, "vpc:ports:get")
}
