package huawei

import (
	"cmp"
	"encoding/json"
	"net/netip"
)

// balancerRequest is the body of a create, in either version of the API.
type balancerRequest struct {
	LoadBalancerSettings
	projectFields
	VIP                 netip.Addr `json:"vip_address"`
	SubnetID            string     `json:"vip_subnet_cidr_id"`
	SharedSubnetID      string     `json:"vip_subnet_id"`
	VPCID               string     `json:"vpc_id"`
	Provider            string     `json:"provider"`
	Guaranteed          bool       `json:"guaranteed"`
	Zones               []string   `json:"availability_zone_list"`
	EnterpriseProjectID string     `json:"enterprise_project_id"`
	Tags                []tag      `json:"tags"`
	EIPIDs              []string   `json:"publicip_ids"`
	EIP                 *struct {
		Type        string          `json:"network_type"`
		IPVersion   int             `json:"ip_version"`
		Description string          `json:"description"`
		Bandwidth   json.RawMessage `json:"bandwidth"`
	} `json:"publicip"`
}

// readBalancer decodes a create request, and checks the fields that shared and dedicated load balancers have in common.
func (c *Cloud) readBalancer(r *request) (LoadBalancer, balancerRequest, fields, error) {
	body := balancerRequest{LoadBalancerSettings: LoadBalancerSettings{AdminStateUp: true}, Provider: "vlb", Guaranteed: true}
	sent, err := r.unwrap("loadbalancer", &body, "tenant_id", "name", "description", "vip_subnet_id", "vip_address", "provider",
		"admin_state_up", "enterprise_project_id", "protection_status", "protection_reason")
	project, projectErr := c.enterpriseProject(sent, body.EnterpriseProjectID)
	lb := LoadBalancer{
		Meta: c.newMeta(r.signed), LoadBalancerSettings: body.LoadBalancerSettings, Dedicated: r.v3(), VPCID: body.VPCID,
		SubnetID: cmp.Or(body.SubnetID, body.SharedSubnetID), Zones: body.Zones, EnterpriseProjectID: project,
	}
	return lb, body, sent, cmp.Or(err, withCode("ELB.1202", projectErr), c.checkProject(body.projectFields),
		sent.nonEmpty("vip_address", "vip_subnet_cidr_id", "vip_subnet_id", "vpc_id", "ipv6_vip_virsubnet_id", "l4_flavor_id", "l7_flavor_id"),
		checkTexts(lb.Name, lb.Description), lb.checkProtection(), oneOf("provider", body.Provider, "vlb"),
		checkELBQuota("loadbalancer", c.quotas.LoadBalancers, c.db.balancers.size()+1))
}

func (c *Cloud) createShared(r *request) (reply, error) {
	lb, body, sent, err := c.readBalancer(r)
	if err = cmp.Or(err, sent.require("vip_subnet_id"), checkAdminState(lb.AdminStateUp)); err != nil {
		return nil, err
	}
	plan := portPlan{cloud: c}
	if err := c.planVIP(&plan, &lb, body.VIP); err != nil {
		return nil, err
	}
	source, vip := c.opts.SharedSource.Addr().As4(), lb.VIP.As4()
	lb.Source = netip.AddrFrom4([4]byte{source[0], source[1], vip[2], vip[3]})
	plan.commit()
	c.db.balancers.put(lb)
	return reply{"loadbalancer": c.balancerView(r, lb)}, nil
}

func (c *Cloud) createDedicated(r *request) (reply, error) {
	lb, body, sent, err := c.readBalancer(r)
	tags, tagsErr := c.tagRules(c.traits.maxTagValueAtCreate).add(nil, body.Tags)
	if err = cmp.Or(err, tagsErr, sent.forbid("belongs to v2: use vip_subnet_cidr_id", "vip_subnet_id"),
		check(body.Guaranteed, "Parameter guaranteed can only be true."), c.checkZones(lb.Zones),
		check(lb.VPCID+lb.SubnetID+lb.IPv6NetworkID != "", "One of vpc_id, vip_subnet_cidr_id and ipv6_vip_virsubnet_id is required."),
		check(lb.SubnetID != "" || !body.VIP.IsValid(), "Parameter vip_address needs vip_subnet_cidr_id."),
		c.checkFlavor("L4", lb.L4FlavorID), c.checkFlavor("L7", lb.L7FlavorID), c.checkIPv6Bandwidth(lb),
	); err != nil {
		return nil, err
	}
	if lb.Tags = tags; lb.L4FlavorID+lb.L7FlavorID == "" {
		lb.L4FlavorID, lb.L7FlavorID = c.FlavorID(c.traits.defaultFlavors[0]), c.FlavorID(c.traits.defaultFlavors[1])
	}
	plan := portPlan{cloud: c}
	if err := cmp.Or(c.planVIP(&plan, &lb, body.VIP), c.planIPv6VIP(&plan, &lb), c.planSource(&plan, &lb)); err != nil {
		return nil, err
	}
	eip, err := c.planBalancerEIP(r, body)
	if err != nil {
		return nil, err
	}
	plan.commit()
	c.db.balancers.put(lb)
	if eip != nil {
		c.storeEIP(*eip, c.primaryPortID(lb.ID))
	}
	return reply{"loadbalancer": c.balancerView(r, lb), "loadbalancer_id": lb.ID}, nil
}

// planBalancerEIP returns the EIP to bind, which is new or free, or nil.
func (c *Cloud) planBalancerEIP(r *request, body balancerRequest) (*EIP, error) {
	switch {
	case body.EIP != nil && body.EIPIDs != nil:
		return nil, invalid("Only one of publicip and publicip_ids may be given.")
	case body.EIP != nil:
		eip, err := c.planEIP(r, body.EIP.Type, body.EIP.Bandwidth)
		eip.EnterpriseProjectID = cmp.Or(body.EnterpriseProjectID, "0")
		return &eip, cmp.Or(err, check(cmp.Or(body.EIP.IPVersion, 4) == 4, "Parameter ip_version must be 4."))
	case len(body.EIPIDs) > 0:
		eip, err := c.needEIP(body.EIPIDs[0])
		eip.Bandwidth = c.db.bandwidths.at(eip.BandwidthID)
		return &eip, cmp.Or(err, c.checkFree(eip))
	}
	return nil, nil
}

func (c *Cloud) checkIPv6Bandwidth(lb LoadBalancer) error {
	if lb.IPv6Bandwidth.ID == "" {
		return nil
	}
	_, err := c.needSharedBandwidth(lb.IPv6Bandwidth.ID)
	return cmp.Or(err, check(lb.IPv6NetworkID != "", "Parameter ipv6_bandwidth needs ipv6_vip_virsubnet_id."))
}

// subnetKind reads one of a subnet's three ids.
type subnetKind func(*Subnet) string

func networkID(s *Subnet) string    { return s.ID }
func ipv4SubnetID(s *Subnet) string { return s.IPv4SubnetID }
func ipv6SubnetID(s *Subnet) string { return s.IPv6SubnetID }

// subnetFor finds a subnet by one kind of id. It sets the VPC of lb if that is empty, and otherwise checks that they match.
func (c *Cloud) subnetFor(lb *LoadBalancer, kind subnetKind, id string) (Subnet, error) {
	subnet, ok := c.db.subnets.find(func(s *Subnet) bool { return kind(s) == id })
	if !ok {
		return subnet, invalid("Subnet %s could not be found.", id)
	}
	lb.VPCID = cmp.Or(lb.VPCID, subnet.VPCID)
	return subnet, check(subnet.VPCID == lb.VPCID, "Subnet %s is not in VPC %s.", id, lb.VPCID)
}

func (lb *LoadBalancer) port() Port { return Port{DeviceID: lb.ID, DeviceOwner: ownerLoadBalancer} }

func (c *Cloud) planVIP(plan *portPlan, lb *LoadBalancer, wanted netip.Addr) error {
	if lb.SubnetID == "" {
		return nil
	}
	subnet, err := c.subnetFor(lb, ipv4SubnetID, lb.SubnetID)
	if err != nil {
		return err
	}
	port, err := plan.reserve(subnet, wanted, lb.port())
	lb.VIP, lb.VIPPortID = port.Address, port.ID
	return err
}

func (c *Cloud) planIPv6VIP(plan *portPlan, lb *LoadBalancer) error {
	if lb.IPv6VIP, lb.IPv6PortID = (netip.Addr{}), ""; lb.IPv6NetworkID == "" {
		return nil
	}
	subnet, err := c.subnetFor(lb, networkID, lb.IPv6NetworkID)
	if err = cmp.Or(err, check(subnet.IPv6CIDR.IsValid(), "Subnet %s has no IPv6.", subnet.ID)); err != nil {
		return err
	}
	port, err := plan.reserveDual(subnet, netip.Addr{}, lb.port())
	lb.IPv6VIP, lb.IPv6PortID = port.IPv6Address, port.ID
	return err
}

// planSource occupies an address in the first backend subnet, which by default is the VIP's.
func (c *Cloud) planSource(plan *portPlan, lb *LoadBalancer) error {
	if len(lb.BackendNetworkIDs) == 0 {
		subnet, ok := c.db.subnets.find(func(s *Subnet) bool {
			return s.VPCID == lb.VPCID && (len(plan.ports) == 0 || s.ID == plan.ports[0].NetworkID)
		})
		if !ok {
			return invalid("VPC %s could not be found, or has no subnet.", lb.VPCID)
		}
		lb.BackendNetworkIDs = one(subnet.ID)
	}
	if err := c.checkBackendSubnets(lb); err != nil {
		return err
	}
	port, err := plan.reserveDual(c.db.subnets.at(lb.BackendNetworkIDs[0]), netip.Addr{}, lb.port())
	lb.Source, lb.IPv6Source = port.Address, port.IPv6Address
	return err
}

func (c *Cloud) checkBackendSubnets(lb *LoadBalancer) error {
	for _, id := range lb.BackendNetworkIDs {
		if _, err := c.subnetFor(lb, networkID, id); err != nil {
			return err
		}
	}
	return nil
}
