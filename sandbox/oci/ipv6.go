package oci

import (
	"cmp"
	"net/netip"
	"slices"
)

// ipv6Choice is what a request says of a load balancer's IPv6 address.
type ipv6Choice struct {
	AssignedIPv6 netip.Addr   `nlb:"assignedIpv6"`
	IPv6Range    netip.Prefix `lb:"ipv6SubnetCidr" nlb:"subnetIpv6Cidr"`
}

func (s Subnet) ipv6Ranges() []netip.Prefix {
	return where(slices.Concat([]netip.Prefix{s.IPv6CIDR}, s.MoreIPv6CIDRs), netip.Prefix.IsValid)
}

// AddIPv6Prefix gives a subnet that has IPv6 a further prefix.
func (c *Cloud) AddIPv6Prefix(subnetID string, prefix netip.Prefix) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	subnet, err := c.subnets.need(subnetID)
	if err != nil {
		return err
	}
	subnet.MoreIPv6CIDRs = append(slices.Clip(subnet.MoreIPv6CIDRs), prefix)
	subnet.revision++
	c.subnets.put(subnet, c.listLag)
	return nil
}

// ipv6Range returns the prefix that a load balancer gets its IPv6 address from. Of several, the request must choose one.
func (c *Cloud) ipv6Range(lb Balancer, asked ipv6Choice) (netip.Prefix, error) {
	subnet := c.subnets.rows[lb.SubnetID]
	ranges := where(subnet.ipv6Ranges(), func(r netip.Prefix) bool {
		return cmp.Or(asked.IPv6Range, r) == r && (!asked.AssignedIPv6.IsValid() || r.Contains(asked.AssignedIPv6))
	})
	if len(ranges) != 1 {
		return netip.Prefix{}, invalid("The request must match one IPv6 prefix of subnet %s, and matches %d.", subnet.ID, len(ranges))
	}
	// Oracle documents this for an LB only.
	exposed := lb.Kind == LB && lb.Private && !subnet.Private && !ranges[0].Addr().IsPrivate()
	return ranges[0], check(!exposed || c.opts.PrivateGlobalIPv6, "A private load balancer in a public subnet takes only a ULA prefix, and %s is none.", ranges[0])
}

func (c *Cloud) allocateIPv6(lb Balancer, asked ipv6Choice) (netip.Addr, error) {
	in, err := c.ipv6Range(lb, asked)
	if err != nil {
		return netip.Addr{}, err
	}
	return c.allocate(in, asked.AssignedIPv6)
}
