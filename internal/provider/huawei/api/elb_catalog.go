package api

import (
	"context"
	"net/http"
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

// Flavor is a size of dedicated load balancer, for one layer.
type Flavor struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	SoldOut bool   `json:"flavor_sold_out"`
}

// Flavors lists the flavors of the region.
func (c *Client) Flavors(ctx context.Context) ([]Flavor, error) {
	request := call{service: elb, op: "ListFlavors", method: http.MethodGet, path: "/v3/{project}/elb/flavors"}
	return list(ctx, c, request, "flavors", func(f Flavor) string { return f.ID })
}

// Quotas holds the account's limits. The zero value means that they are unknown.
type Quotas struct {
	Balancers      int `json:"loadbalancer"`
	Listeners      int `json:"listener"`
	Pools          int `json:"pool"`
	Monitors       int `json:"healthmonitor"`
	IPGroups       int `json:"ipgroup"`
	Certificates   int `json:"certificate"`
	Members        int `json:"member"`
	MembersPerPool int `json:"members_per_pool"`

	ListenersPerBalancer int `json:"listeners_per_loadbalancer"`
}

// Quotas reads the account's live ELB quotas.
func (c *Client) Quotas(ctx context.Context) (Quotas, error) {
	request := call{service: elb, op: "ShowQuota", method: http.MethodGet, path: "/v3/{project}/elb/quotas"}
	return one[Quotas](ctx, c, request, "quota", nil)
}
