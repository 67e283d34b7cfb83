package huawei

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
)

// SubnetSpec describes a subnet to add. An empty VPCID means the default VPC.
type SubnetSpec struct {
	Name, VPCID string
	CIDR        netip.Prefix
	IPv6        bool
}

// AddVPC adds a VPC. All VPCs share one virtual network, so addresses that carry traffic must differ between them.
func (c *Cloud) AddVPC(name string, cidr netip.Prefix) (VPC, error) {
	return change(c, func() (VPC, error) {
		if !cidr.Addr().Is4() {
			return VPC{}, invalid("VPC %q has the range %s, but needs an IPv4 one such as 10.1.0.0/16.", name, cidr)
		}
		vpc := VPC{Meta: c.newMeta(false), Name: name, CIDR: cidr.Masked()}
		c.db.vpcs.put(vpc)
		c.addDefaultRouteTable(vpc)
		return vpc, nil
	})
}

// AddSubnet adds a subnet.
func (c *Cloud) AddSubnet(spec SubnetSpec) (Subnet, error) {
	return change(c, func() (Subnet, error) {
		vpc, err := c.needVPC(cmp.Or(spec.VPCID, c.vpc.ID))
		if err != nil {
			return Subnet{}, err
		}
		if !vpc.CIDR.Contains(spec.CIDR.Addr()) || spec.CIDR.Bits() < vpc.CIDR.Bits() || spec.CIDR.Bits() > 29 {
			return Subnet{}, invalid("Subnet range %s must lie in the VPC's %s and be /29 or wider.", spec.CIDR, vpc.CIDR)
		}
		if other, ok := c.db.subnets.find(func(s *Subnet) bool { return s.VPCID == vpc.ID && s.CIDR.Overlaps(spec.CIDR) }); ok {
			return Subnet{}, invalid("Subnet range %s overlaps %s.", spec.CIDR, other.CIDR)
		}
		subnet := Subnet{Meta: c.newMeta(false), Name: spec.Name, VPCID: vpc.ID, CIDR: spec.CIDR.Masked(), IPv4SubnetID: c.newID()}
		if spec.IPv6 {
			subnet.IPv6SubnetID = c.newID()
			subnet.IPv6CIDR = netip.MustParsePrefix(fmt.Sprintf("2001:db8:0:%x::/64", c.db.subnets.size()+1))
		}
		c.db.subnets.put(subnet)
		return subnet, nil
	})
}

func (c *Cloud) needVPC(id string) (VPC, error) { return c.db.vpcs.need(id, "VPC.0003", "VPC") }

func (c *Cloud) needSubnet(id string) (Subnet, error) {
	return c.db.subnets.need(id, "VPC.0202", "Subnet")
}

// capacity is the number of addresses that a subnet hands out. The cloud keeps the first two and the last three.
func (s Subnet) capacity() int { return 1<<(32-s.CIDR.Bits()) - 5 }

func (s Subnet) firstAddress() netip.Addr { return s.CIDR.Addr().Next().Next() }

func (s Subnet) isAllocatable(addr netip.Addr) bool {
	return !addr.Less(s.firstAddress()) && s.CIDR.Contains(addr) && s.CIDR.Contains(addr.Next().Next().Next())
}

func (c *Cloud) freeAddresses(subnet Subnet) int {
	free := subnet.capacity()
	for _, port := range c.db.ports.entries {
		if port.row.NetworkID == subnet.ID {
			free--
		}
	}
	return free
}

// ipv6For is the IPv6 address that goes with an IPv4 address of the subnet, or zero without IPv6.
func (s Subnet) ipv6For(addr netip.Addr) netip.Addr {
	if !s.IPv6CIDR.IsValid() {
		return netip.Addr{}
	}
	bytes := s.IPv6CIDR.Addr().As16()
	copy(bytes[12:], addr.AsSlice())
	return netip.AddrFrom16(bytes)
}

func publishVPC(under func(service, prefix string) api, t traits) {
	v1 := under(serviceVPC, "/v1/{p}")
	v1.get("/vpcs", "ListVpcs", (*Cloud).listVPCs)
	v1.get("/vpcs/{id}", "ShowVpc", (*Cloud).showVPC)
	v1.get("/subnets", "ListSubnets", (*Cloud).listSubnets)
	v1.get("/subnets/{id}", "ShowSubnet", (*Cloud).showSubnet)

	portAPIs := []api{under(serviceVPC, "/v2.0")}
	if t.sdkOnlyAPIs {
		portAPIs = append(portAPIs, v1)
		v3 := under(serviceVPC, "/v3/{p}/ports/{id}")
		v3.put("/insert-security-groups", "AddSecurityGroups", editPortGroups(withGroups))
		v3.put("/remove-security-groups", "RemoveSecurityGroups", editPortGroups(withoutGroups))
	} else {
		under(serviceVPC, "/v2.0/{p}").post("/security-groups/{id}/instance/action", http.StatusOK, "BindSecurityGroup", (*Cloud).bindGroup)
	}
	for _, ports := range portAPIs {
		ports.get("/ports", "ListPorts", (*Cloud).listPorts)
		ports.get("/ports/{id}", "ShowPort", (*Cloud).showPort)
		ports.put("/ports/{id}", "UpdatePort", (*Cloud).updatePort)
	}
}

type vpcView struct {
	VPC
	stamps
	Status string `json:"status"`
}

func (c *Cloud) vpcView(r *request, vpc VPC) vpcView {
	return vpcView{vpc, c.stamps(r, vpc.Meta), "OK"}
}

func (c *Cloud) listVPCs(r *request) (reply, error) {
	return list(c, r, listing[VPC]{key: "vpcs", fields: "id"}, c.db.vpcs.inIDOrder(), c.vpcView)
}

func (c *Cloud) showVPC(r *request) (reply, error) {
	vpc, err := c.needVPC(r.id())
	return reply{"vpc": c.vpcView(r, vpc)}, err
}

type subnetView struct {
	Subnet
	stamps
	Status    string     `json:"status"`
	NetworkID string     `json:"neutron_network_id"`
	Gateway   netip.Addr `json:"gateway_ip"`
	IPv6      bool       `json:"ipv6_enable"`
	Available int        `json:"available_ip_address_count"`
}

func (c *Cloud) subnetView(r *request, s Subnet) subnetView {
	return subnetView{s, c.stamps(r, s.Meta), statusActive, s.ID, s.CIDR.Addr().Next(), s.IPv6CIDR.IsValid(), c.freeAddresses(s)}
}

func (c *Cloud) listSubnets(r *request) (reply, error) {
	return list(c, r, listing[Subnet]{key: "subnets", fields: "vpc_id"}, c.db.subnets.inIDOrder(), c.subnetView)
}

func (c *Cloud) showSubnet(r *request) (reply, error) {
	subnet, err := c.needSubnet(r.id())
	return reply{"subnet": c.subnetView(r, subnet)}, err
}
