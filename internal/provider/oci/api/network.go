package api

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
)

// Subnet is a range of a VCN.
type Subnet struct {
	ID          string `json:"id"`
	Compartment string `json:"compartmentId"`
	VCN         string `json:"vcnId"`
	// AvailabilityDomain is empty for a regional subnet.
	AvailabilityDomain string `json:"availabilityDomain"`
	// CIDR is the text "<null>" in a subnet that has only IPv6.
	CIDR          string   `json:"cidrBlock"`
	IPv4CIDRs     []string `json:"ipv4CidrBlocks"`
	IPv6CIDR      string   `json:"ipv6CidrBlock"`
	IPv6CIDRs     []string `json:"ipv6CidrBlocks"`
	NoPublicIPs   bool     `json:"prohibitPublicIpOnVnic"`
	SecurityLists []string `json:"securityListIds"`
}

// Key returns the OCID.
func (s Subnet) Key() string { return s.ID }

// Ranges returns the subnet's ranges of one family.
func (s Subnet) Ranges(ipv6 bool) (ranges []netip.Prefix) {
	for _, text := range slices.Concat([]string{s.CIDR, s.IPv6CIDR}, s.IPv4CIDRs, s.IPv6CIDRs) {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is6() == ipv6 && !slices.Contains(ranges, prefix) {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// Contains reports whether the address lies in the subnet.
func (s Subnet) Contains(address netip.Addr) bool {
	return slices.ContainsFunc(s.Ranges(address.Is6()), func(p netip.Prefix) bool { return p.Contains(address) })
}

// Subnet reads one subnet.
func (c *Client) Subnet(ctx context.Context, id string) (Subnet, error) {
	return one[Subnet](ctx, c, coreAPI.get("GetSubnet", "subnets", id), nil)
}

// PublicIP is a public address.
type PublicIP struct {
	ID          string `json:"id"`
	Compartment string `json:"compartmentId"`
	// Lifetime is RESERVED or EPHEMERAL.
	Lifetime string     `json:"lifetime"`
	State    string     `json:"lifecycleState"`
	Address  netip.Addr `json:"ipAddress"`
	// AssignedTo is the id of a private IP or a NAT gateway, or empty.
	AssignedTo string `json:"assignedEntityId"`
}

// Key returns the OCID.
func (p PublicIP) Key() string { return p.ID }

// PublicIPs lists a compartment's ephemeral addresses in an availability domain, or without a domain its reserved ones.
func (c *Client) PublicIPs(ctx context.Context, compartment, availabilityDomain string) ([]PublicIP, error) {
	r := coreAPI.get("ListPublicIps", "publicIps").in(compartment)
	if availabilityDomain == "" {
		return list[PublicIP](ctx, c, r.where("scope", "REGION").where("lifetime", "RESERVED"))
	}
	return list[PublicIP](ctx, c, r.where("scope", "AVAILABILITY_DOMAIN").where("availabilityDomain", availabilityDomain).where("lifetime", "EPHEMERAL"))
}

type publicIPQuery struct {
	Address netip.Addr `json:"ipAddress"`
}

// PublicIP finds a public IP by address.
func (c *Client) PublicIP(ctx context.Context, address netip.Addr) (PublicIP, error) {
	r := coreAPI.call(http.MethodPost, "GetPublicIpByIpAddress", "publicIps", "actions", "getByIpAddress")
	r.readsByPost = true
	return one[PublicIP](ctx, c, r, publicIPQuery{address})
}
