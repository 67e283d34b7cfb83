package api

import (
	"context"
	"net/http"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// Zone is an availability zone in which dedicated load balancers can run.
type Zone struct {
	Code  string `json:"code"`
	State string `json:"state"`
	// Layers holds "L4" and "L7" while they are on sale.
	Layers []string `json:"protocol"`
}

// Zones returns sets of zones. The zones of one load balancer must all come from one set.
func (c *Client) Zones(ctx context.Context) ([][]Zone, error) {
	request := call{service: elb, op: "ListAvailabilityZones", method: http.MethodGet, path: "/v3/{project}/elb/availability-zones"}
	return one[[][]Zone](ctx, c, request, "availability_zones", nil)
}

// Flavors lists the flavors of the region.
func (c *Client) Flavors(ctx context.Context) ([]model.Flavor, error) {
	request := call{service: elb, op: "ListFlavors", method: http.MethodGet, path: "/v3/{project}/elb/flavors"}
	return list(ctx, c, request, "flavors", func(f model.Flavor) string { return f.ID })
}

// Quotas reads the account's live ELB quotas.
func (c *Client) Quotas(ctx context.Context) (model.Quotas, error) {
	request := call{service: elb, op: "ShowQuota", method: http.MethodGet, path: "/v3/{project}/elb/quotas"}
	return one[model.Quotas](ctx, c, request, "quota", nil)
}
