package oci

import (
	"cmp"
	"net/netip"
	"slices"
)

const (
	reserved  = "RESERVED"
	ephemeral = "EPHEMERAL"
)

// PublicIP is a reserved address, or the ephemeral one of an instance. A load balancer's ephemeral address is Oracle's,
// and is not a PublicIP.
type PublicIP struct {
	Meta
	Address netip.Addr `api:"ipAddress"`
	// Lifetime is RESERVED, with the scope REGION, or EPHEMERAL, with the scope AVAILABILITY_DOMAIN.
	Lifetime           string `api:"lifetime"`
	Scope              string `api:"scope"`
	AvailabilityDomain string `api:"availabilityDomain,omit"`
	// AssignedTo is the id of a private IP.
	AssignedTo string `api:"assignedEntityId,omit"`
}

// AddReservedIP reserves a public address in a compartment, or with "" in the default one.
func (c *Cloud) AddReservedIP(compartmentID string) (PublicIP, error) {
	return locked(c, func() (PublicIP, error) {
		ip, err := c.newPublicIP(compartmentID)
		if err == nil {
			c.publicIPs.put(ip, c.listLag)
		}
		return ip, err
	})
}

// AssignReservedIP assigns a reserved address to an instance's primary VNIC, and takes it from the instance that has it.
func (c *Cloud) AssignReservedIP(id, instanceID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ip, err := c.publicIPs.need(id)
	i, instanceErr := c.needWithoutPublicIP(instanceID)
	if err = cmp.Or(err, instanceErr, check(ip.Lifetime == reserved, "An ephemeral address cannot be moved.")); err != nil {
		return err
	}
	for _, holder := range c.instances.all() {
		if holder.State != Terminated && holder.PublicAddress == ip.Address {
			c.setPublicAddress(holder, netip.Addr{})
			ip.AssignedTo = ""
		}
	}
	if ip.AssignedTo != "" {
		return invalid("%s is not assigned to an instance's primary VNIC, and cannot be moved.", ip.Address)
	}
	c.assign(ip, i.VNICs[0])
	c.setPublicAddress(i, ip.Address)
	return nil
}

// AssignEphemeralIP gives an instance's primary VNIC a new ephemeral address.
func (c *Cloud) AssignEphemeralIP(instanceID string) (netip.Addr, error) {
	return locked(c, func() (netip.Addr, error) {
		i, err := c.needWithoutPublicIP(instanceID)
		if err != nil {
			return netip.Addr{}, err
		}
		ip, err := c.newPublicIP(i.VNICs[0].CompartmentID)
		if err != nil {
			return netip.Addr{}, err
		}
		ip.Lifetime, ip.Scope, ip.AvailabilityDomain = ephemeral, "AVAILABILITY_DOMAIN", i.AvailabilityDomain
		c.assign(ip, i.VNICs[0])
		c.setPublicAddress(i, ip.Address)
		return ip.Address, nil
	})
}

// UnassignPublicIP takes the public address off an instance's primary VNIC. An ephemeral one is deleted.
func (c *Cloud) UnassignPublicIP(instanceID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.instances.need(instanceID)
	if err = cmp.Or(err, check(i.State != Terminated && i.PublicAddress.IsValid(), "Instance %s has no public address.", instanceID)); err != nil {
		return err
	}
	c.release(i.PublicAddress)
	c.setPublicAddress(i, netip.Addr{})
	return nil
}

// needWithoutPublicIP returns an instance whose primary VNIC can take a public address.
func (c *Cloud) needWithoutPublicIP(id string) (Instance, error) {
	i, err := c.instances.need(id)
	if err != nil {
		return i, err
	}
	subnet := c.subnets.rows[i.VNICs[0].SubnetID]
	return i, cmp.Or(
		check(i.State != Terminated, "Instance %s is terminated.", id),
		check(!subnet.Private, "Subnet %s is private.", subnet.Name),
		check(!i.PublicAddress.IsValid(), "Instance %s already has a public address.", id),
	)
}

func (c *Cloud) setPublicAddress(i Instance, addr netip.Addr) {
	i.VNICs = slices.Clone(i.VNICs)
	i.PublicAddress, i.VNICs[0].PublicAddress = addr, addr
	i.VNICs[0].revision++
	c.instances.put(i, c.listLag)
}

func (c *Cloud) newPublicIP(compartmentID string) (ip PublicIP, err error) {
	ip = PublicIP{Meta: c.newMeta("publicip", compartmentID, "publicip", Available), Lifetime: reserved, Scope: "REGION"}
	if err := c.checkCompartment(ip.CompartmentID); err != nil {
		return PublicIP{}, err
	}
	ip.Address, err = c.allocate(publicRange, netip.Addr{})
	return ip, err
}

func (c *Cloud) assign(ip PublicIP, to VNIC) {
	ip.State, ip.AssignedTo = Assigned, to.addressID(to.Address)
	ip.revision++
	c.publicIPs.put(ip, c.listLag)
}

// release frees a reserved address and deletes an ephemeral one.
func (c *Cloud) release(addr netip.Addr) {
	switch ip, err := c.publicIPAt(addr); {
	case err != nil:
	case ip.Lifetime == ephemeral:
		c.publicIPs.remove(ip.ID, c.listLag)
	default:
		ip.State, ip.AssignedTo = Available, ""
		ip.revision++
		c.publicIPs.put(ip, c.listLag)
	}
}

func (c *Cloud) publicIPAt(addr netip.Addr) (PublicIP, error) {
	for _, ip := range c.publicIPs.rows {
		if ip.Address == addr {
			return ip, nil
		}
	}
	return PublicIP{}, errNotFound
}

type publicIPView struct {
	PublicIP
	EntityType  string `api:"assignedEntityType,omit"`
	PrivateIPID string `api:"privateIpId,omit"`
}

func (ip PublicIP) view() publicIPView {
	if ip.AssignedTo == "" {
		return publicIPView{PublicIP: ip}
	}
	return publicIPView{ip, "PRIVATE_IP", ip.AssignedTo}
}

func (c *Cloud) getPublicIP(r *request) (any, error) {
	ip, err := get(r, &c.publicIPs)
	return ip.view(), err
}

func (c *Cloud) getPublicIPByAddress(r *request) (any, error) {
	asked, err := decode[struct {
		Address netip.Addr `api:"ipAddress,need"`
	}](r)
	if err != nil {
		return nil, err
	}
	ip, err := c.publicIPAt(asked.Address)
	return ip.view(), err
}

func (c *Cloud) listPublicIPs(r *request) (any, error) {
	required := []string{"compartmentId", "scope"}
	if r.query.Get("scope") == "AVAILABILITY_DOMAIN" {
		required = append(required, "availabilityDomain")
	}
	return list(c, r, mapped(c.publicIPs.listed(r.lag), PublicIP.view), filters[publicIPView]{
		"compartmentId":      func(ip publicIPView) string { return ip.CompartmentID },
		"scope":              func(ip publicIPView) string { return ip.Scope },
		"lifetime":           func(ip publicIPView) string { return ip.Lifetime },
		"availabilityDomain": func(ip publicIPView) string { return ip.AvailabilityDomain },
	}, required...)
}
