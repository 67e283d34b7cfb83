package api

import (
	"cmp"
	"context"
	"net/netip"

	"hawser.io/hawser/internal/provider/huawei/model"
)

type wireSubnet struct {
	ID           string       `json:"id"`
	NetworkID    string       `json:"neutron_network_id"`
	IPv4SubnetID string       `json:"neutron_subnet_id"`
	IPv6SubnetID string       `json:"neutron_subnet_id_v6"`
	VPCID        string       `json:"vpc_id"`
	Name         string       `json:"name"`
	CIDR         netip.Prefix `json:"cidr"`
	CIDRv6       netip.Prefix `json:"cidr_v6"`
}

// Subnets lists the subnets of every VPC in the project.
func (c *Client) Subnets(ctx context.Context) ([]model.Subnet, error) {
	r := vpc.get("ListSubnets", "/v1/{project}/subnets")
	listed, err := list(ctx, c, r, "subnets", func(s wireSubnet) string { return s.ID })
	if err != nil {
		return nil, err
	}
	subnets := make([]model.Subnet, len(listed))
	for i, s := range listed {
		subnets[i] = model.Subnet{
			NetworkID: cmp.Or(s.NetworkID, s.ID), IPv4SubnetID: s.IPv4SubnetID, IPv6SubnetID: s.IPv6SubnetID,
			VPCID: s.VPCID, Name: s.Name, CIDR: s.CIDR, CIDRv6: s.CIDRv6,
		}
	}
	return subnets, nil
}
