package huawei

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	ownerServer       = "compute:"
	ownerLoadBalancer = "neutron:LOADBALANCERV2"
)

// portPlan reserves addresses without storing them, so that a call that fails half-way leaves nothing behind.
type portPlan struct {
	cloud *Cloud
	ports []Port
}

// reserve picks wanted, or the next free address if that is zero.
func (p *portPlan) reserve(subnet Subnet, wanted netip.Addr, port Port) (Port, error) {
	addr, ok := p.pick(subnet, wanted)
	switch {
	case ok:
	case !wanted.IsValid():
		return port, refuse(http.StatusBadRequest, "ELB.8934", "Subnet %s has too few free addresses.", subnet.ID)
	case !subnet.CIDR.Contains(wanted):
		return port, invalid("Address %s is not in subnet %s.", wanted, subnet.CIDR)
	default:
		return port, conflict(codeELBConflict, "Address %s is already allocated in subnet %s.", wanted, subnet.ID)
	}
	port.Meta, port.NetworkID, port.Address = p.cloud.newMeta(false), subnet.ID, addr
	port.MAC = "fa:16:3e:" + port.ID[0:2] + ":" + port.ID[2:4] + ":" + port.ID[4:6]
	p.ports = append(p.ports, port)
	return port, nil
}

// pick searches from the address after the one last handed out, and wraps around.
func (p *portPlan) pick(subnet Subnet, wanted netip.Addr) (netip.Addr, bool) {
	if wanted.IsValid() {
		return wanted, subnet.isAllocatable(wanted) && p.isFree(subnet, wanted)
	}
	addr := p.cloud.cursors[subnet.ID]
	for range subnet.capacity() {
		if addr = addr.Next(); !subnet.isAllocatable(addr) {
			addr = subnet.firstAddress()
		}
		if p.isFree(subnet, addr) {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

func (p *portPlan) isFree(subnet Subnet, addr netip.Addr) bool {
	_, used := p.cloud.db.ports.findWith(atAddress(addr), func(port *Port) bool { return port.NetworkID == subnet.ID })
	return !used && !slices.ContainsFunc(p.ports, func(other Port) bool { return other.Address == addr })
}

// reserveDual is reserve with an IPv6 address too, if the subnet has IPv6.
func (p *portPlan) reserveDual(subnet Subnet, wanted netip.Addr, port Port) (Port, error) {
	port, err := p.reserve(subnet, wanted, port)
	if err == nil {
		port.IPv6Address = subnet.ipv6For(port.Address)
		p.ports[len(p.ports)-1] = port
	}
	return port, err
}

func (p *portPlan) commit() {
	for _, port := range p.ports {
		p.cloud.db.ports.put(port)
		p.cloud.cursors[port.NetworkID] = port.Address
	}
}

// releasePorts removes a device's ports. Their EIPs are unbound and stay.
func (c *Cloud) releasePorts(deviceID string) {
	for _, port := range c.portsOf(deviceID) {
		if eip, ok := c.eipOn(port.ID); ok {
			eip.PortID = ""
			c.db.eips.put(eip)
		}
		c.db.ports.remove(port.ID)
	}
}

func (c *Cloud) portsOf(deviceID string) []Port {
	return c.db.ports.with(onDevice(deviceID))
}

func (c *Cloud) needPort(id string) (Port, error) { return c.db.ports.need(id, "VPC.9904", "Port") }

func (p Port) ofServer() bool { return strings.HasPrefix(p.DeviceOwner, ownerServer) }

func (p Port) addresses() []netip.Addr { return validAddresses(p.Address, p.IPv6Address) }

func validAddresses(addresses ...netip.Addr) []netip.Addr {
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsValid() })
}

func (p Port) clone() Port {
	p.SecurityGroupIDs, p.AddressPairs = append([]string{}, p.SecurityGroupIDs...), append([]AddressPair{}, p.AddressPairs...)
	return p
}

type fixedIP struct {
	Address  netip.Addr `json:"ip_address"`
	SubnetID string     `json:"subnet_id"`
}

func (c *Cloud) fixedIPs(port Port) []fixedIP {
	subnet := c.db.subnets.at(port.NetworkID)
	return mapped(port.addresses(), func(addr netip.Addr) fixedIP {
		if addr.Is6() {
			return fixedIP{addr, subnet.IPv6SubnetID}
		}
		return fixedIP{addr, subnet.IPv4SubnetID}
	})
}

type portView struct {
	Port
	projectFields
	Status   string    `json:"status"`
	FixedIPs []fixedIP `json:"fixed_ips"`
	Binding  binding   `json:"binding:vif_details"`
}

type binding struct {
	Primary bool `json:"primary_interface,omitempty"`
}

func (c *Cloud) portView(_ *request, port Port) portView {
	return portView{port.clone(), c.project(), statusActive, c.fixedIPs(port), binding{port.Primary}}
}

func (c *Cloud) listPorts(r *request) (reply, error) {
	return list(c, r, listing[Port]{
		key: "ports", fields: "id name network_id device_id device_owner mac_address security_groups",
		derived: map[string]func(Port) []string{"fixed_ips": func(p Port) (values []string) {
			for _, ip := range c.fixedIPs(p) {
				values = append(values, "ip_address="+ip.Address.String(), "subnet_id="+ip.SubnetID)
			}
			return values
		}},
	}, c.db.ports.inIDOrder(), c.portView)
}

func (c *Cloud) showPort(r *request) (reply, error) {
	port, err := c.needPort(r.id())
	return reply{"port": c.portView(r, port)}, err
}

func (c *Cloud) updatePort(r *request) (reply, error) {
	port, err := c.needPort(r.id())
	if err != nil {
		return nil, err
	}
	port = port.clone()
	sent, err := r.unwrap("port", &port)
	if err = cmp.Or(err, sent.only("name", "security_groups", "allowed_address_pairs")); err != nil {
		return nil, err
	}
	for _, pair := range port.AddressPairs {
		if _, err := parseRange(pair.IPAddress); err != nil || pair.IPAddress == "0.0.0.0/0" {
			return nil, invalid("Allowed address pair %q is not valid.", pair.IPAddress)
		}
	}
	return reply{"port": c.portView(r, port)}, c.setGroups(port, port.SecurityGroupIDs)
}

// setGroups stores a server's port with the given security groups.
func (c *Cloud) setGroups(port Port, ids []string) error {
	if err := cmp.Or(
		check(port.ofServer(), "Port %s does not belong to a server.", port.ID),
		check(len(ids) > 0, "Port %s must keep at least one security group.", port.ID),
		c.checkGroups(ids),
	); err != nil {
		return err
	}
	port.SecurityGroupIDs = ids
	c.db.ports.put(port)
	return nil
}

func withGroups(have, ids []string) []string { return append(withoutGroups(have, ids), ids...) }

func withoutGroups(have, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(have), func(id string) bool { return slices.Contains(ids, id) })
}

type groupEdit func(have, ids []string) []string

func (c *Cloud) editGroups(portID string, edit groupEdit, ids []string) error {
	port, err := c.needPort(portID)
	if err != nil {
		return err
	}
	return c.setGroups(port, edit(port.SecurityGroupIDs, ids))
}

func editPortGroups(edit groupEdit) handler {
	return func(c *Cloud, r *request) (reply, error) {
		var body struct {
			Groups []string `json:"security_groups"`
			Index  int      `json:"index"`
		}
		sent, err := r.unwrap("port", &body)
		if err = cmp.Or(err, sent.require("security_groups"), c.checkGroups(body.Groups)); err != nil {
			return nil, err
		}
		err = c.editGroups(r.id(), edit, body.Groups)
		return reply{"port": c.portView(r, c.db.ports.at(r.id()))}, err
	}
}

// bindGroup is OTC's way to add a group to ports or take it off. It reports failures inside a 200.
func (c *Cloud) bindGroup(r *request) (reply, error) {
	var body struct {
		Ports  []link `json:"ports"`
		Action string `json:"action"`
	}
	_, err := decode(r.body, &body)
	if err = cmp.Or(err, oneOf("action", body.Action, "add", "remove"), inRange("ports", len(body.Ports), 1, 20), c.checkGroups(one(r.id()))); err != nil {
		return nil, err
	}
	type failure struct {
		ID      string `json:"id"`
		Code    string `json:"error_code"`
		Message string `json:"error_msg"`
	}
	failures := []failure{}
	edit := map[string]groupEdit{"add": withGroups, "remove": withoutGroups}[body.Action]
	for _, port := range body.Ports {
		if err := c.editGroups(port.ID, edit, one(r.id())); err != nil {
			failures = append(failures, failure{port.ID, "VPC.0608", err.Error()})
		}
	}
	return reply{"fail": failures}, nil
}

// parseRange reads a CIDR or a single address.
func parseRange(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), check(err == nil, "%q is neither an address nor a CIDR.", text)
}
