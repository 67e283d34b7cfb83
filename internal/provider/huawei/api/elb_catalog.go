package api

import (
	"context"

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
	r := elb.get("ListAvailabilityZones", elbPath+"availability-zones")
	return one[[][]Zone](ctx, c, r, "availability_zones", nil)
}

// Flavors lists the flavors of the region.
func (c *Client) Flavors(ctx context.Context) ([]model.Flavor, error) {
	r := elb.get("ListFlavors", elbPath+"flavors")
	return list(ctx, c, r, "flavors", func(f model.Flavor) string { return f.ID })
}

// Quotas reads the account's live ELB quotas.
func (c *Client) Quotas(ctx context.Context) (model.Quotas, error) {
	r := elb.get("ShowQuota", elbPath+"quotas")
	return one[model.Quotas](ctx, c, r, "quota", nil)
}

// SecurityPolicy reads a custom security policy, of which only the id is needed.
func (c *Client) SecurityPolicy(ctx context.Context, id string) (model.Ref, error) {
	r := elb.get("ShowSecurityPolicy", elbPath+"security-policies/{}", id)
	return one[model.Ref](ctx, c, r, "security_policy", nil)
}
