package model

import (
	"encoding/json"
	"net/netip"
)

// Flavor is a size of dedicated load balancer, for one layer.
type Flavor struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	SoldOut bool   `json:"flavor_sold_out"`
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

// Unlimited is the value of a quota that sets no limit.
const Unlimited = -1

// NoQuotas stands in for quotas that the cloud does not tell.
var NoQuotas = Quotas{
	Balancers: Unlimited, Listeners: Unlimited, Pools: Unlimited, Monitors: Unlimited, IPGroups: Unlimited, Certificates: Unlimited,
	Members: Unlimited, MembersPerPool: Unlimited, ListenersPerBalancer: Unlimited,
}

// UnmarshalJSON treats a missing quota as unlimited, since zero allows nothing.
func (q *Quotas) UnmarshalJSON(data []byte) error {
	type plain Quotas
	*q = NoQuotas
	return json.Unmarshal(data, (*plain)(q))
}

// Subnet is a VPC subnet with its three ids. Each field of the other APIs takes only one of them.
type Subnet struct {
	NetworkID, IPv4SubnetID, IPv6SubnetID, VPCID, Name string
	// CIDRv6 is the zero value, and IPv6SubnetID is empty, where IPv6 is off.
	CIDR, CIDRv6 netip.Prefix
}
