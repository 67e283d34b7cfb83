package api

import (
	"context"
	"net/http"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Balancers returns the load balancer API.
func (c *Client) Balancers() Collection[model.Balancer, model.BalancerFields] {
	return Collection[model.Balancer, model.BalancerFields]{c, "LoadBalancer", "loadbalancer"}
}

type sharedBalancer struct {
	Name                string `json:"name"`
	Description         string `json:"description"`
	SubnetID            string `json:"vip_subnet_id"`
	Address             string `json:"vip_address,omitzero"`
	EnterpriseProjectID string `json:"enterprise_project_id,omitzero"`
}

// CreateSharedBalancer uses ELB v2, since v3 cannot create one. That call takes no tags, zones or EIP.
func (c *Client) CreateSharedBalancer(ctx context.Context, f model.BalancerFields) (b model.Balancer, err error) {
	paths := []string{"/v2/{project}/elb/loadbalancers", "/v2.0/lbaas/loadbalancers"}
	if c.Capabilities().NeutronPaths {
		slices.Reverse(paths)
	}
	body := sharedBalancer{f.Name, f.Description, f.SubnetID, f.Address, f.EnterpriseProjectID}
	for _, path := range paths {
		r := elb.post("CreateSharedLoadBalancer", path)
		b, err = one[model.Balancer](ctx, c, r, "loadbalancer", body)
		if !cloud.Is(err, cloud.NotOffered) {
			break
		}
	}
	b.SubnetID, b.VPCID = f.SubnetID, f.VPCID
	return b, err
}

type withoutIPv6Bandwidth struct {
	Description string `json:"description"`
	Bandwidth   struct {
		ID *string `json:"id"`
	} `json:"ipv6_bandwidth"`
}

// DetachIPv6Bandwidth takes a load balancer's IPv6 address off the internet, and sets the description in the same call.
// The SDK cannot say that. Huawei's Terraform provider sends a null id for it.
func (c *Client) DetachIPv6Bandwidth(ctx context.Context, id, description string) (model.Balancer, error) {
	return one[model.Balancer](ctx, c, c.Balancers().item(http.MethodPut, "Update", id), "loadbalancer", withoutIPv6Bandwidth{Description: description})
}

// TagAction says whether to create or delete tags.
type TagAction string

// The actions on tags. Creating one that exists overwrites it.
const (
	CreateTags TagAction = "create"
	DeleteTags TagAction = "delete"
)

type tagRequest struct {
	Action TagAction   `json:"action"`
	Tags   []model.Tag `json:"tags"`
}

// TagBalancer adds tags to a load balancer or removes them.
func (c *Client) TagBalancer(ctx context.Context, id string, action TagAction, tags []model.Tag) error {
	r := elb.post("TagLoadBalancer", "/v2.0/{project}/loadbalancers/{}/tags/action", id)
	return needsAction(c.do(ctx, r, tagRequest{action, tags}, nil), "elb:loadbalancerTags:create")
}

// TagListener adds tags to a listener or removes them.
func (c *Client) TagListener(ctx context.Context, id string, action TagAction, tags []model.Tag) error {
	r := elb.post("TagListener", "/v2.0/{project}/listeners/{}/tags/action", id)
	return needsAction(c.do(ctx, r, tagRequest{action, tags}, nil), "elb:listenerTags:create")
}
