package api

import (
	"context"
	"net/http"
)

// DevicePort is a [RoutedPort] with the id of the server that it is on.
type DevicePort struct {
	RoutedPort
	DeviceID string `json:"device_id"`
}

// DevicePorts lists the project's ports.
func (c *Client) DevicePorts(ctx context.Context) ([]DevicePort, error) {
	r := call{service: vpc, op: "ListPorts", method: http.MethodGet, path: "/v2.0/ports"}
	ports, err := list(ctx, c, r, "ports", func(p DevicePort) string { return p.ID })
	return ports, needsAction(err, "vpc:ports:get")
}
