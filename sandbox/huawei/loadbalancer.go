package huawei

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

type eipRef struct {
	ID        string `json:"eip_id"`
	Address   string `json:"eip_address"`
	IPVersion int    `json:"ip_version"`
}

// balancerCommon is what both versions show besides the stored fields.
type balancerCommon struct {
	stamps
	Provider        string        `json:"provider"`
	OperatingStatus string        `json:"operating_status"`
	ListenerLinks   []link        `json:"listeners"`
	PoolLinks       []link        `json:"pools"`
	PublicIPs       []publicIPRef `json:"publicips"`
}

type balancerViewV3 struct {
	LoadBalancer
	balancerCommon
	TagList []tag    `json:"tags"`
	EIPs    []eipRef `json:"eips"`
}

type balancerViewV2 struct {
	balancerCommon
	Protection
	ID                  string   `json:"id"`
	Name                string   `json:"name"`
	Description         string   `json:"description"`
	AdminStateUp        bool     `json:"admin_state_up"`
	Status              string   `json:"provisioning_status"`
	SubnetID            string   `json:"vip_subnet_id"`
	VIP                 string   `json:"vip_address"`
	VIPPortID           string   `json:"vip_port_id"`
	EnterpriseProjectID string   `json:"enterprise_project_id"`
	Tags                []string `json:"tags"`
}

func (c *Cloud) publicIPsOf(lb LoadBalancer) []publicIPRef {
	if eip, ok := c.eipOn(c.primaryPortID(lb.ID)); ok {
		return []publicIPRef{refToEIP(eip)}
	}
	return []publicIPRef{}
}

func (c *Cloud) balancerView(r *request, lb LoadBalancer) any {
	lb.Status = c.provisioningStatus(lb.Meta)
	on := onBalancer(lb.ID)
	common := balancerCommon{c.stamps(r, lb.Meta), "vlb", HealthOnline, c.db.listeners.linksWith(on), c.db.pools.linksWith(on), c.publicIPsOf(lb)}
	if r.v3() {
		return balancerViewV3{lb, common, lb.Tags.list(), mapped(common.PublicIPs, func(ref publicIPRef) eipRef { return eipRef(ref) })}
	}
	return balancerViewV2{
		common, lb.Protection, lb.ID, lb.Name, lb.Description, lb.AdminStateUp, lb.Status, lb.SubnetID, lb.VIP.String(), lb.VIPPortID,
		lb.EnterpriseProjectID, lb.Tags.pairs(),
	}
}

func (c *Cloud) needBalancer(r *request, id string) (LoadBalancer, error) {
	return needELB(c, r, &c.db.balancers, "Loadbalancer", id, func(lb LoadBalancer) string { return lb.ID })
}

func (c *Cloud) listBalancers(r *request) (reply, error) {
	l := listing[LoadBalancer]{
		key: "loadbalancers", fields: "id name description admin_state_up vip_address vip_port_id vpc_id",
		derived: map[string]func(LoadBalancer) []string{
			"provisioning_status": func(lb LoadBalancer) []string { return one(c.provisioningStatus(lb.Meta)) },
		},
	}
	if r.v3() {
		l.fields += " guaranteed vip_subnet_cidr_id ipv6_vip_address availability_zone_list l4_flavor_id l7_flavor_id deletion_protection_enable"
		for filter, prefix := range map[string]string{"eips": "eip", "publicips": "publicip"} {
			l.derived[filter] = func(lb LoadBalancer) (values []string) {
				for _, ref := range c.publicIPsOf(lb) {
					values = append(values, prefix+"_id="+ref.ID, prefix+"_address="+ref.Address)
				}
				return values
			}
		}
	} else {
		l.derived["vip_subnet_id"] = func(lb LoadBalancer) []string { return one(lb.SubnetID) }
	}
	l.visible = func(lb *LoadBalancer) bool { return c.visible(r, lb.ID) }
	return list(c, r, l, c.db.balancers.inIDOrder(), c.balancerView)
}

func (c *Cloud) showBalancer(r *request) (reply, error) {
	lb, err := c.needBalancer(r, r.id())
	return reply{"loadbalancer": c.balancerView(r, lb)}, err
}

func (c *Cloud) updateBalancer(r *request) (reply, error) {
	old, missing := c.needBalancer(r, r.id())
	lb := old
	lb.BackendNetworkIDs = slices.Clone(lb.BackendNetworkIDs)
	body := struct {
		LoadBalancerSettings
		SubnetID string `json:"vip_subnet_cidr_id"`
	}{LoadBalancerSettings: lb.LoadBalancerSettings}
	sent, err := r.unwrap("loadbalancer", &body, "name", "description", "admin_state_up", "protection_status", "protection_reason")
	lb.LoadBalancerSettings = body.LoadBalancerSettings
	if sent.null("ipv6_vip_virsubnet_id") {
		lb.IPv6NetworkID, lb.IPv6Bandwidth = "", BandwidthLink{}
	}
	// Huawei's Terraform provider detaches the bandwidth with a null id.
	if link, _ := decode(sent["ipv6_bandwidth"], &BandwidthLink{}); link.null("id") {
		lb.IPv6Bandwidth = BandwidthLink{}
	}
	if err == nil && !lb.Dedicated {
		err = cmp.Or(checkAdminState(lb.AdminStateUp), sent.forbid("applies to dedicated load balancers only",
			"l4_flavor_id", "l7_flavor_id", "ipv6_vip_virsubnet_id", "ipv6_bandwidth", "elb_virsubnet_ids", "ip_target_enable"))
	}
	if err = cmp.Or(missing, err, sent.nonEmpty("l4_flavor_id", "l7_flavor_id", "ipv6_vip_virsubnet_id", "vip_subnet_cidr_id"),
		check(!sent.has("vip_subnet_cidr_id") || lb.Dedicated && old.SubnetID == "",
			"The sandbox takes vip_subnet_cidr_id only for a dedicated load balancer that has none."),
		checkTexts(lb.Name, lb.Description), lb.checkProtection(), c.checkFlavor("L4", lb.L4FlavorID), c.checkFlavor("L7", lb.L7FlavorID),
		c.checkFlavorUpdate(old, lb),
		check(lb.IPTargets || !old.IPTargets, "Parameter ip_target_enable cannot be turned off."),
		check(!lb.Dedicated || len(lb.BackendNetworkIDs) > 0, "Parameter elb_virsubnet_ids must not be empty."),
		c.checkIPv6Bandwidth(lb), c.checkBackendSubnets(&lb),
	); err != nil {
		return nil, err
	}
	if c.traits.fixedLayers && (old.L4FlavorID == "" && lb.L4FlavorID != "" || old.L7FlavorID == "" && lb.L7FlavorID != "") {
		return nil, refuse(http.StatusBadRequest, "ELB.8959", "A flavor cannot be updated from null.")
	}
	if lb.IPv6NetworkID != old.IPv6NetworkID {
		plan := portPlan{cloud: c}
		if err := cmp.Or(check(c.primaryPortID(lb.ID) != old.IPv6PortID, "The only address of a load balancer cannot be changed."),
			c.planIPv6VIP(&plan, &lb)); err != nil {
			return nil, err
		}
		c.db.ports.remove(old.IPv6PortID)
		plan.commit()
	}
	if body.SubnetID != "" {
		lb.SubnetID = body.SubnetID
		plan := portPlan{cloud: c}
		if err := c.planVIP(&plan, &lb, netip.Addr{}); err != nil {
			return nil, err
		}
		plan.commit()
	}
	lb.touch()
	c.db.balancers.put(lb)
	return c.showBalancer(r)
}

func (c *Cloud) deleteBalancer(r *request) (reply, error) {
	lb, err := c.needBalancer(r, r.id())
	if children := slices.Concat(idsOf(c.listenersOf(lb.ID)), idsOf(c.poolsOf(lb.ID))); err == nil && len(children) > 0 {
		return nil, conflict(codeELBConflict, "Loadbalancer %s still has listeners or pools: %v.", lb.ID, children)
	}
	return c.forceDeleteBalancer(r)
}

func (c *Cloud) forceDeleteBalancer(r *request) (reply, error) {
	return nil, c.removeBalancer(r, true)
}

func (c *Cloud) cascadeDeleteBalancer(r *request) (reply, error) {
	options := struct {
		Pools bool `json:"unbounded_pool"`
		EIP   bool `json:"public_ip"`
	}{Pools: true}
	if _, err := r.unwrap("loadbalancer", &options); err != nil {
		return nil, err
	}
	eip, bound := c.eipOn(c.primaryPortID(r.id()))
	err := c.removeBalancer(r, options.Pools)
	if err == nil && bound && options.EIP {
		c.releaseEIP(eip)
	}
	return nil, err
}

// removeBalancer also deletes the listeners, and the pools if asked to. The EIP is unbound and stays.
func (c *Cloud) removeBalancer(r *request, poolsToo bool) error {
	lb, err := c.needBalancer(r, r.id())
	if err != nil {
		return err
	}
	if lb.DeletionProtection {
		return conflict(codeELBConflict, "Loadbalancer %s is protected from deletion.", lb.ID)
	}
	if lb.BillingInfo != "" {
		return refusePrepaid(inputCodes[serviceELB], lb.ID)
	}
	pools := c.poolsOf(lb.ID)
	if err := cmp.Or(mapped(pools, Pool.checkUnprotected)...); err != nil {
		return err
	}
	for _, pool := range pools {
		pool.LoadBalancerID = ""
		if c.db.pools.put(pool); poolsToo {
			c.removePool(pool.ID)
		}
	}
	c.db.listeners.remove(c.db.listeners.idsWith(onBalancer(lb.ID))...)
	c.releasePorts(lb.ID)
	c.db.balancers.remove(lb.ID)
	return nil
}
