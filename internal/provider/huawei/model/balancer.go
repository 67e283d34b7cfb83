package model

import "strings"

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

// Prepaid reports whether it is billed by the month or year. Only unsubscribing in the console deletes it.
func (b Balancer) Prepaid() bool { return b.BillingInfo != "" }

// Busy reports whether the cloud is working on the load balancer, and takes no write to it.
func (b Balancer) Busy() bool { return strings.HasPrefix(b.ProvisioningStatus, "PENDING_") }

// BusyWith describes a busy load balancer, to follow "waiting for".
func (b Balancer) BusyWith() string {
	return "load balancer " + b.ID + ", which is " + b.ProvisioningStatus
}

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
