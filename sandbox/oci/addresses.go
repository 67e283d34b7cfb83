package oci

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// publicRange is reserved for benchmarks by RFC 2544, so no real host has these addresses.
var publicRange = netip.MustParsePrefix("198.18.0.0/15")

// allocateIn is allocate for a VNIC, which may ask for an IPv4 address that an instance in another VCN has.
func (c *Cloud) allocateIn(subnet Subnet, in netip.Prefix, wanted netip.Addr) (netip.Addr, error) {
	var holders []string
	for _, i := range c.instances.rows {
		for _, vnic := range i.liveVNICs() {
			if wanted.Is4() && slices.Contains(vnic.addresses(), wanted) {
				holders = append(holders, c.subnets.rows[vnic.SubnetID].VCNID)
			}
		}
	}
	if len(holders) > 0 && in.Contains(wanted) && !slices.Contains(holders, subnet.VCNID) {
		return wanted, nil
	}
	return c.allocate(in, wanted)
}

// allocate returns wanted, or else the next free address. Addresses are not reused at once, so that a test notices a
// replaced resource.
func (c *Cloud) allocate(in netip.Prefix, wanted netip.Addr) (netip.Addr, error) {
	taken := c.takenAddresses()
	if wanted.IsValid() {
		return wanted, check(in.Contains(wanted) && !taken[wanted], "%s is taken or outside %s.", wanted, in)
	}
	// The first two addresses of a subnet are the network's and the gateway's.
	first := in.Addr().Next().Next()
	for _, addr := range []netip.Addr{cmp.Or(c.cursors[in].Next(), first), first} {
		for taken[addr] {
			addr = addr.Next()
		}
		if in.Contains(addr.Next()) {
			c.cursors[in] = addr
			return addr, nil
		}
	}
	return netip.Addr{}, refuse(http.StatusBadRequest, "LimitExceeded", "The range %s has no free address.", in)
}

func (c *Cloud) takenAddresses() map[netip.Addr]bool {
	taken := map[netip.Addr]bool{}
	for _, i := range c.instances.rows {
		for _, vnic := range i.liveVNICs() {
			for _, addr := range vnic.addresses() {
				taken[addr] = true
			}
		}
	}
	for _, lb := range c.balancers.rows {
		taken[lb.PrivateAddress], taken[lb.IPv6Address], taken[lb.PublicAddress] = true, true, true
	}
	for _, ip := range c.publicIPs.rows {
		taken[ip.Address] = true
	}
	for _, a := range c.reservedAddresses.rows {
		taken[a.Address] = true
	}
	delete(taken, netip.Addr{})
	return taken
}

// privateIP is an address in a subnet, of either family.
type privateIP struct {
	ID            string     `api:"id"`
	CompartmentID string     `api:"compartmentId"`
	Name          string     `api:"displayName"`
	State         string     `api:"lifecycleState,omit"`
	Created       time.Time  `api:"timeCreated"`
	Address       netip.Addr `api:"ipAddress"`
	SubnetID      string     `api:"subnetId"`
	VNICID        string     `api:"vnicId,omit"`
	Primary       *bool      `api:"isPrimary,omit"`
	HostnameLabel string     `api:"hostnameLabel,omit"`
	Lifetime      string     `api:"lifetime"`
	IPState       string     `api:"ipState"`
}

func (ip privateIP) key() string { return ip.ID }

func (v VNIC) privateIPs() []privateIP {
	return mapped(v.addresses(), func(addr netip.Addr) privateIP {
		ip := privateIP{
			ID: v.addressID(addr), CompartmentID: v.CompartmentID, Name: v.Name, Created: v.Created, Address: addr, SubnetID: v.SubnetID, VNICID: v.ID,
			Lifetime: ephemeral, IPState: Assigned,
		}
		switch {
		case addr.Is6():
			ip.State = Available
		case addr == v.Address:
			ip.Primary, ip.HostnameLabel = new(true), v.HostnameLabel
		default:
			ip.Primary = new(false)
		}
		return ip
	})
}

func (v VNIC) addressID(addr netip.Addr) string {
	kind := "privateip"
	if addr.Is6() {
		kind = "ipv6"
	}
	return derivedID(v.ID, kind) + string(rune('a'+slices.Index(v.addresses(), addr)))
}

// vnic returns the VNIC that OCI manages for a load balancer. It holds addresses in the subnet, but GetVnic does not find it.
func (lb Balancer) vnic() VNIC {
	vnic := VNIC{Meta: lb.Meta, SubnetID: lb.SubnetID, Address: lb.PrivateAddress, NSGIDs: lb.NSGIDs}
	vnic.ID, vnic.IPv6Addresses = derivedID(lb.ID, "vnic"), where([]netip.Addr{lb.IPv6Address}, netip.Addr.IsValid)
	return vnic
}

func (c *Cloud) listPrivateIPs(r *request) (any, error) { return c.listAddresses(r, netip.Addr.Is4) }

func (c *Cloud) listIPv6s(r *request) (any, error) { return c.listAddresses(r, netip.Addr.Is6) }

func (c *Cloud) listAddresses(r *request, ofFamily func(netip.Addr) bool) (any, error) {
	if !r.query.Has("vnicId") {
		if !r.query.Has("subnetId") {
			return nil, missing("subnetId or vnicId")
		}
		if _, err := c.subnets.need(r.query.Get("subnetId")); err != nil {
			return nil, err
		}
	}
	vnics := mapped(c.balancers.listed(r.lag), Balancer.vnic)
	for _, i := range c.instances.listed(r.lag) {
		vnics = append(vnics, i.liveVNICs()...)
	}
	ips := c.withReserved(slices.Concat(mapped(vnics, VNIC.privateIPs)...))
	return list(c, r, where(ips, func(ip privateIP) bool { return ofFamily(ip.Address) }), filters[privateIP]{
		"subnetId":  func(ip privateIP) string { return ip.SubnetID },
		"vnicId":    func(ip privateIP) string { return ip.VNICID },
		"ipAddress": func(ip privateIP) string { return ip.Address.String() },
	})
}
