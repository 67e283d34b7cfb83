package api

import (
	"context"
	"net/http"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// Balancer is a shared or a dedicated load balancer.
type Balancer struct {
	Created Time `json:"created_at"`
	// Enabled is nil where the cloud does not say.
	Enabled             *bool      `json:"admin_state_up"`
	ID                  string     `json:"id"`
	Name                string     `json:"name"`
	Description         string     `json:"description"`
	Tags                []Tag      `json:"tags"`
	Dedicated           bool       `json:"guaranteed"`
	ProvisioningStatus  string     `json:"provisioning_status"`
	OperatingStatus     string     `json:"operating_status"`
	VPCID               string     `json:"vpc_id"`
	SubnetID            string     `json:"vip_subnet_cidr_id"`
	Address             string     `json:"vip_address"`
	PortID              string     `json:"vip_port_id"`
	AddressV6           string     `json:"ipv6_vip_address"`
	NetworkIDV6         string     `json:"ipv6_vip_virsubnet_id"`
	BackendNetworkIDs   []string   `json:"elb_virsubnet_ids"`
	Zones               []string   `json:"availability_zone_list"`
	L4FlavorID          string     `json:"l4_flavor_id"`
	L7FlavorID          string     `json:"l7_flavor_id"`
	IPTargets           bool       `json:"ip_target_enable"`
	EnterpriseProjectID string     `json:"enterprise_project_id"`
	DeletionProtection  bool       `json:"deletion_protection_enable"`
	BillingInfo         string     `json:"billing_info"`
	EIPs                []BoundEIP `json:"eips"`
	Listeners           []Ref      `json:"listeners"`
	Pools               []Ref      `json:"pools"`
}

// BoundEIP is a public address as its load balancer shows it.
type BoundEIP struct {
	ID        string `json:"eip_id"`
	Address   string `json:"eip_address"`
	IPVersion int    `json:"ip_version"`
}

// Key returns the id.
func (b Balancer) Key() string { return b.ID }

// Prepaid reports whether it is billed by the month or year. It then goes only by unsubscribing in the console.
func (b Balancer) Prepaid() bool { return b.BillingInfo != "" }

// BalancerFields creates a dedicated load balancer, or updates one of either kind.
type BalancerFields struct {
	Enabled             bool     `json:"admin_state_up,omitzero"`
	Name                string   `json:"name,omitzero"`
	Description         string   `json:"description,omitzero"`
	Tags                []Tag    `json:"tags,omitempty"`
	VPCID               string   `json:"vpc_id,omitzero"`
	SubnetID            string   `json:"vip_subnet_cidr_id,omitzero"`
	Address             string   `json:"vip_address,omitzero"`
	NetworkIDV6         string   `json:"ipv6_vip_virsubnet_id,omitzero"`
	BandwidthV6         Ref      `json:"ipv6_bandwidth,omitzero"`
	BackendNetworkIDs   []string `json:"elb_virsubnet_ids,omitempty"`
	Zones               []string `json:"availability_zone_list,omitempty"`
	L4FlavorID          string   `json:"l4_flavor_id,omitzero"`
	L7FlavorID          string   `json:"l7_flavor_id,omitzero"`
	IPTargets           bool     `json:"ip_target_enable,omitzero"`
	EnterpriseProjectID string   `json:"enterprise_project_id,omitzero"`
	EIPIDs              []string `json:"publicip_ids,omitempty"`
}

// Balancers is the collection of load balancers.
func (c *Client) Balancers() Collection[Balancer, BalancerFields] {
	return Collection[Balancer, BalancerFields]{c, "LoadBalancer", "loadbalancers", "loadbalancer"}
}

type sharedBalancer struct {
	Name                string `json:"name"`
	Description         string `json:"description"`
	SubnetID            string `json:"vip_subnet_id"`
	Address             string `json:"vip_address,omitzero"`
	EnterpriseProjectID string `json:"enterprise_project_id,omitzero"`
}

// CreateSharedBalancer uses ELB v2, since v3 cannot create one. That call takes no tags, zones or EIP.
func (c *Client) CreateSharedBalancer(ctx context.Context, f BalancerFields) (b Balancer, err error) {
	paths := []string{"/v2/{project}/elb/loadbalancers", "/v2.0/lbaas/loadbalancers"}
	if c.Capabilities().NeutronPaths {
		slices.Reverse(paths)
	}
	body := sharedBalancer{f.Name, f.Description, f.SubnetID, f.Address, f.EnterpriseProjectID}
	for _, path := range paths {
		request := call{service: elb, op: "CreateSharedLoadBalancer", method: http.MethodPost, path: path}
		if b, err = one[Balancer](ctx, c, request, "loadbalancer", body); !cloud.Is(err, cloud.NotOffered) {
			break
		}
	}
	b.SubnetID, b.VPCID = f.SubnetID, f.VPCID
	return b, err
}

// TagAction is what a call does with the tags that it names.
type TagAction string

// The actions on tags. Creating one that exists overwrites it.
const (
	CreateTags TagAction = "create"
	DeleteTags TagAction = "delete"
)

// TagBalancer adds tags to a load balancer or removes them.
func (c *Client) TagBalancer(ctx context.Context, id string, action TagAction, tags []Tag) error {
	request := call{service: elb, op: "TagLoadBalancer", method: http.MethodPost, path: "/v2.0/{project}/loadbalancers/{}/tags/action", args: []string{id}}
	return c.do(ctx, request, struct {
		Action TagAction `json:"action"`
		Tags   []Tag     `json:"tags"`
	}{action, tags}, nil)
}
