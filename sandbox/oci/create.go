package oci

import (
	"cmp"
	"net/netip"
)

// createRequest is the body of a create: a load balancer with all its parts.
type createRequest struct {
	Balancer
	AssignedIPv4 netip.Addr `nlb:"assignedPrivateIpv4"`
	ipv6Choice
}

// createBalancer stores a load balancer without parts or addresses. It gets those when its work request succeeds.
func (c *Cloud) createBalancer(r *request) (any, error) {
	asked, err := decode[createRequest](r)
	if err != nil {
		return nil, err
	}
	lb := asked.Balancer
	lb.Kind, lb.Listeners, lb.BackendSets, lb.Certificates, lb.RuleSets, lb.Hostnames = r.kind(), nil, nil, nil, nil, nil
	resourceType := "loadbalancer"
	if lb.Kind == NLB {
		lb.SubnetIDs, resourceType = []string{lb.SubnetID}, "networkloadbalancer"
	}
	lb.SubnetID = lb.SubnetIDs[0]
	if lb.Name == "" {
		return nil, missing("body.displayName")
	}
	if err := cmp.Or(c.checkCompartment(lb.CompartmentID), lb.check(), c.checkShape(lb), c.checkSubnets(lb), c.checkAccount(lb)); err != nil {
		return nil, err
	}
	build := func(lb *Balancer) error {
		return cmp.Or(
			certificates.putAll(c, lb, asked.Balancer), ruleSets.putAll(c, lb, asked.Balancer), hostnames.putAll(c, lb, asked.Balancer),
			backendSets.putAll(c, lb, asked.Balancer), listeners.putAll(c, lb, asked.Balancer), c.checkConsistency(Balancer{}, *lb), c.checkAddresses(*lb, asked),
		)
	}
	if err := c.dryRun(r, lb, build); err != nil {
		return nil, err
	}
	lb.Meta = c.newMeta(resourceType, lb.CompartmentID, lb.Name, Creating)
	lb.Tagging, lb.ByAPI = asked.Tagging, r.byAPI
	c.start(r, lb, Creating, func(lb *Balancer) error {
		if err := build(lb); err != nil {
			return err
		}
		return c.giveAddresses(lb, asked)
	})
	switch {
	case !r.signed:
		return c.balancers.rows[lb.ID], nil
	case lb.Kind == NLB:
		return lb, nil
	}
	return nil, nil
}

func (lb Balancer) hasIPv4() bool { return lb.Kind == LB || lb.IPVersion != IPv6 }

func (c *Cloud) checkSubnets(lb Balancer) error {
	var subnets []Subnet
	for _, id := range lb.SubnetIDs {
		subnet, err := c.subnets.related(id)
		if err = cmp.Or(err,
			check(lb.Private || !subnet.Private, "A public load balancer cannot be in the private subnet %s.", id),
			check(!lb.hasIPv4() || subnet.CIDR.IsValid(), "Subnet %s has no IPv4.", id),
			check(lb.IPVersion == IPv4 || subnet.IPv6CIDR.IsValid(), "Subnet %s has no IPv6.", id),
		); err != nil {
			return err
		}
		subnets = append(subnets, subnet)
	}
	first, last := subnets[0], subnets[len(subnets)-1]
	fits := len(subnets) == 1
	if lb.Kind == LB && !lb.Private && first.AvailabilityDomain != "" {
		fits = last.AvailabilityDomain != "" && last.AvailabilityDomain != first.AvailabilityDomain && last.VCNID == first.VCNID
	}
	return cmp.Or(
		check(fits, "A public load balancer needs one regional subnet or two in different availability domains, and a private one a single subnet."),
		c.checkGroups(lb.NSGIDs, first.VCNID),
	)
}

func (c *Cloud) checkAddresses(lb Balancer, asked createRequest) error {
	subnet := c.subnets.rows[lb.SubnetID]
	for _, wanted := range lb.ReservedIPs {
		if err := c.checkReservedIP(lb, wanted); err != nil {
			return err
		}
	}
	if asked.AssignedIPv4.IsValid() {
		if _, err := c.allocate(subnet.CIDR, asked.AssignedIPv4); err != nil {
			return err
		}
	}
	if lb.IPVersion == IPv4 {
		return check(asked.ipv6Choice == ipv6Choice{}, "A load balancer without IPv6 takes no address or prefix of it.")
	}
	choice := asked.ipv6Choice
	choice.AssignedIPv6 = cmp.Or(c.reservedAddressOf(lb, "ipv6"), choice.AssignedIPv6)
	in, err := c.ipv6Range(lb, choice)
	if err == nil && asked.AssignedIPv6.IsValid() {
		_, err = c.allocate(in, asked.AssignedIPv6)
	}
	return err
}

func (c *Cloud) giveAddresses(lb *Balancer, asked createRequest) (err error) {
	lb.PrivateAddress, lb.IPv6Address = c.reservedAddressOf(*lb, "privateip"), c.reservedAddressOf(*lb, "ipv6")
	if lb.hasIPv4() && !lb.PrivateAddress.IsValid() {
		lb.PrivateAddress, err = c.allocate(c.subnets.rows[lb.SubnetID].CIDR, asked.AssignedIPv4)
	}
	ip, isReserved := c.publicIPs.rows[lb.reservedIP("publicip").ID]
	if lb.PublicAddress = ip.Address; err == nil && !isReserved && !lb.Private && lb.hasIPv4() {
		lb.PublicAddress, err = c.allocate(publicRange, netip.Addr{})
	}
	if err = cmp.Or(err, c.syncAddresses(lb, asked.ipv6Choice)); err == nil && isReserved {
		c.assign(ip, lb.vnic())
	}
	return err
}

// syncAddresses allocates or frees the IPv6 address to match the IP version, and rebuilds lb.Addresses.
func (c *Cloud) syncAddresses(lb *Balancer, asked ipv6Choice) (err error) {
	if lb.IPVersion == IPv4 {
		lb.IPv6Address = netip.Addr{}
	} else if !lb.IPv6Address.IsValid() {
		lb.IPv6Address, err = c.allocateIPv6(*lb, asked)
	}
	lb.Addresses = where([]Address{
		{IP: lb.PublicAddress, Public: true, IPVersion: IPv4, Reserved: lb.reservedIP("publicip")},
		{IP: lb.PrivateAddress, IPVersion: IPv4, Reserved: lb.reservedIP("privateip")},
		{IP: lb.IPv6Address, Public: !lb.Private, IPVersion: IPv6, Reserved: lb.reservedIP("ipv6")},
	}, func(a Address) bool { return a.IP.IsValid() && (a.Public || lb.Private || lb.Kind == NLB) })
	return err
}
