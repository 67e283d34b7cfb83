package oci

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// VCN is a virtual cloud network.
type VCN struct {
	Meta
	CIDR             netip.Prefix   `api:"cidrBlock"`
	CIDRs            []netip.Prefix `api:"cidrBlocks"`
	IPv6CIDRs        []netip.Prefix `api:"ipv6CidrBlocks"`
	PrivateIPv6CIDRs []netip.Prefix `api:"ipv6PrivateCidrBlocks"`
}

// Subnet is a range of a VCN.
type Subnet struct {
	Meta
	VCNID string `api:"vcnId"`
	// Either range may be missing.
	CIDR     netip.Prefix
	IPv6CIDR netip.Prefix `api:"ipv6CidrBlock,omit"`
	// MoreIPv6CIDRs are the prefixes after the first.
	MoreIPv6CIDRs []netip.Prefix
	// AvailabilityDomain is empty for a regional subnet.
	AvailabilityDomain string   `api:"availabilityDomain,omit"`
	Private            bool     `api:"prohibitPublicIpOnVnic"`
	SecurityListIDs    []string `api:"securityListIds"`
}

// SubnetSpec describes a subnet to add. It needs at least one range.
type SubnetSpec struct {
	Name string
	// CompartmentID and VCNID are the default ones unless set.
	CompartmentID, VCNID string
	CIDR, IPv6CIDR       netip.Prefix
	MoreIPv6CIDRs        []netip.Prefix
	// AvailabilityDomain, with or without its prefix, ties the subnet to one.
	AvailabilityDomain string
	// Private forbids public addresses.
	Private bool
	// SecurityListIDs is a new list without rules if nil.
	SecurityListIDs []string
}

const maxListsPerSubnet = 5

// createDefaults adds the default VCN and subnets. Nodes get unique local IPv6 addresses, which count as internal, and
// load balancers global ones.
func (c *Cloud) createDefaults() (err error) {
	c.vcn = c.AddVCN("vcn-default", netip.MustParsePrefix("10.0.0.0/16"))
	add := func(name, cidr, ipv6CIDR string, egress []SecurityRule) (Subnet, error) {
		list, err := c.AddSecurityList(SecurityListSpec{Name: name, Ingress: defaultIngress(), Egress: egress})
		if err != nil {
			return Subnet{}, err
		}
		return c.AddSubnet(SubnetSpec{
			Name: name, CIDR: netip.MustParsePrefix(cidr), IPv6CIDR: netip.MustParsePrefix(ipv6CIDR), SecurityListIDs: []string{list.ID},
		})
	}
	if c.balancerSubnet, err = add("balancers", "10.0.0.0/22", "2001:db8:c1::/64", nil); err != nil {
		return err
	}
	c.nodeSubnet, err = add("nodes", "10.0.16.0/20", "fd0c:1:0:16::/64", allowAll(Egress))
	if err != nil || !c.opts.DefaultSecurityList {
		return err
	}
	return c.shareDefaultList()
}

func defaultIngress() []SecurityRule {
	return []SecurityRule{
		{Protocol: "6", Source: "0.0.0.0/0", TCP: &PortOptions{Destination: &PortRange{22, 22}}, Description: "ssh"},
		{Protocol: "1", Source: "0.0.0.0/0", ICMP: &ICMPOptions{Type: 3, Code: new(4)}},
	}
}

func (c *Cloud) shareDefaultList() error {
	fromVCN := SecurityRule{Protocol: "1", Source: c.vcn.CIDR.String(), ICMP: &ICMPOptions{Type: 3}}
	list, err := c.AddSecurityList(SecurityListSpec{Name: "default", Ingress: append(defaultIngress(), fromVCN), Egress: allowAll(Egress)})
	for _, subnet := range []*Subnet{&c.balancerSubnet, &c.nodeSubnet} {
		subnet.SecurityListIDs = []string{list.ID}
		err = cmp.Or(err, c.SetSecurityLists(subnet.ID, list.ID))
	}
	return err
}

// DefaultVCN is the VCN that the cloud starts with, 10.0.0.0/16.
func (c *Cloud) DefaultVCN() VCN { return copyOf(c.vcn) }

// BalancerSubnet is the public regional subnet for load balancers that the cloud starts with, 10.0.0.0/22.
func (c *Cloud) BalancerSubnet() Subnet { return copyOf(c.balancerSubnet) }

// NodeSubnet is the public regional subnet for instances that the cloud starts with, 10.0.16.0/20.
func (c *Cloud) NodeSubnet() Subnet { return copyOf(c.nodeSubnet) }

// AddVCN adds a VCN to the default compartment. All VCNs share one virtual network, so addresses that carry traffic must differ between them.
func (c *Cloud) AddVCN(name string, cidr netip.Prefix) VCN {
	c.mu.Lock()
	defer c.mu.Unlock()
	vcn := VCN{
		Meta: c.newMeta("vcn", "", name, Available), CIDR: cidr, CIDRs: []netip.Prefix{cidr},
		IPv6CIDRs: []netip.Prefix{netip.MustParsePrefix("2001:db8:c1::/48")}, PrivateIPv6CIDRs: []netip.Prefix{netip.MustParsePrefix("fd0c:1::/48")},
	}
	c.vcns.put(vcn, 0)
	return copyOf(vcn)
}

// AddSubnet adds a subnet.
func (c *Cloud) AddSubnet(spec SubnetSpec) (Subnet, error) {
	if spec.SecurityListIDs == nil {
		list, err := c.AddSecurityList(SecurityListSpec{Name: spec.Name, CompartmentID: spec.CompartmentID, VCNID: spec.VCNID})
		if err != nil {
			return Subnet{}, err
		}
		spec.SecurityListIDs = []string{list.ID}
	}
	return locked(c, func() (Subnet, error) {
		subnet := Subnet{
			Meta: c.newMeta("subnet", spec.CompartmentID, spec.Name, Available), VCNID: cmp.Or(spec.VCNID, c.vcn.ID),
			CIDR: spec.CIDR, IPv6CIDR: spec.IPv6CIDR, MoreIPv6CIDRs: slices.Clone(spec.MoreIPv6CIDRs),
			Private: spec.Private, SecurityListIDs: slices.Clone(spec.SecurityListIDs),
		}
		vcn, err := c.vcns.related(subnet.VCNID)
		if err == nil && spec.AvailabilityDomain != "" {
			subnet.AvailabilityDomain, err = c.availabilityDomain(spec.AvailabilityDomain)
		}
		overlaps := func(other Subnet) bool {
			return other.VCNID == subnet.VCNID && other.CIDR.Overlaps(spec.CIDR) || other.IPv6CIDR.Overlaps(spec.IPv6CIDR)
		}
		if err = cmp.Or(err, c.checkCompartment(subnet.CompartmentID), c.checkLists(spec.SecurityListIDs),
			check(vcn.CIDR.Contains(spec.CIDR.Addr()) || !spec.CIDR.IsValid() && spec.IPv6CIDR.IsValid(), "A subnet needs a range in %s.", vcn.CIDR),
			check(!slices.ContainsFunc(c.subnets.all(), overlaps), "Subnet %s overlaps another.", spec.Name),
		); err != nil {
			return Subnet{}, err
		}
		c.subnets.put(subnet, c.listLag)
		return copyOf(subnet), nil
	})
}

// SetSecurityLists replaces the security lists of a subnet.
func (c *Cloud) SetSecurityLists(subnetID string, listIDs ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	subnet, err := c.subnets.need(subnetID)
	if err = cmp.Or(err, c.checkLists(listIDs)); err != nil {
		return err
	}
	subnet.SecurityListIDs = slices.Clone(listIDs)
	subnet.revision++
	c.subnets.put(subnet, c.listLag)
	c.enforceRules()
	return nil
}

func (c *Cloud) checkLists(ids []string) error {
	for _, id := range ids {
		if _, err := c.lists.related(id); err != nil {
			return err
		}
	}
	return check(len(ids) <= maxListsPerSubnet, "A subnet can have at most %d security lists.", maxListsPerSubnet)
}

func (c *Cloud) availabilityDomain(name string) (string, error) {
	name = adPrefix + strings.TrimPrefix(name, adPrefix)
	return name, oneOf("The availability domain", name, c.AvailabilityDomains()...)
}

func (c *Cloud) getVCN(r *request) (any, error) { return get(r, &c.vcns) }

type subnetView struct {
	Subnet
	CIDRText   string         `api:"cidrBlock"`
	IPv6CIDRs  []netip.Prefix `api:"ipv6CidrBlocks"`
	NoInternet bool           `api:"prohibitInternetIngress"`
	RouteTable string         `api:"routeTableId"`
	RouterMAC  string         `api:"virtualRouterMac"`
}

func (s Subnet) view() subnetView {
	view := subnetView{
		Subnet: s, CIDRText: "<null>", IPv6CIDRs: s.ipv6Ranges(), NoInternet: s.Private,
		RouteTable: derivedID(s.VCNID, "routetable"), RouterMAC: "00:00:5E:00:53:01",
	}
	if s.CIDR.IsValid() {
		view.CIDRText = s.CIDR.String()
	}
	return view
}

// derivedID returns the id of a resource that belongs to exactly one other, such as the attachment of a VNIC.
func derivedID(id, kind string) string {
	_, rest, _ := strings.Cut(strings.TrimPrefix(id, "ocid1."), ".")
	return "ocid1." + kind + "." + rest
}

func (c *Cloud) getSubnet(r *request) (any, error) {
	subnet, err := get(r, &c.subnets)
	return subnet.view(), err
}

func (c *Cloud) listSubnets(r *request) (any, error) {
	by := withCommonFilters(filters[subnetView]{"vcnId": func(s subnetView) string { return s.VCNID }})
	return list(c, r, mapped(c.subnets.listed(r.lag), Subnet.view), by, "compartmentId")
}

type availabilityDomain struct {
	Name          string `api:"name"`
	CompartmentID string `api:"compartmentId"`
}

func (c *Cloud) listAvailabilityDomains(r *request) (any, error) {
	id := r.query.Get("compartmentId")
	if id == "" {
		return nil, missing("compartmentId")
	}
	return mapped(c.AvailabilityDomains(), func(name string) availabilityDomain { return availabilityDomain{name, id} }), c.checkCompartment(id)
}
