package huawei

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/netip"
	"strings"
)

// AddNATGateway adds an active gateway in the subnet with the given network id, or in the default one if that is empty.
func (c *Cloud) AddNATGateway(name, subnetID string) (NATGateway, error) {
	return change(c, func() (NATGateway, error) {
		subnet, err := c.needSubnet(cmp.Or(subnetID, c.subnet.ID))
		if err != nil {
			return NATGateway{}, err
		}
		gateway := NATGateway{Meta: c.newMeta(false), Name: name, Status: statusActive, VPCID: subnet.VPCID, NetworkID: subnet.ID}
		c.db.gateways.put(gateway)
		return gateway, nil
	})
}

// SetNATGatewayStatus sets a status such as INACTIVE. Only an ACTIVE gateway takes rules and forwards.
func (c *Cloud) SetNATGatewayStatus(id, status string) error {
	return c.changeOnly(func() error {
		gateway, err := c.needGateway(id)
		if err = cmp.Or(err, oneOf("status", status, statusActive, "INACTIVE", statusPending, "PENDING_UPDATE", "PENDING_DELETE")); err == nil {
			gateway.Status = status
			c.db.gateways.put(gateway)
		}
		return err
	})
}

func publishNAT(under func(service, prefix string) api, t traits) {
	nat := under(serviceNAT, "/v2/{p}")
	if t.neutronPaths {
		nat = under(serviceNAT, "/v2.0")
		nat.delete("/dnat_rules/{id}", "DeleteDnatRule", (*Cloud).deleteDNAT)
	} else {
		nat.put("/dnat_rules/{id}", "UpdateDnatRule", (*Cloud).updateDNAT)
		nat.delete("/nat_gateways/{gateway}/dnat_rules/{id}", "DeleteDnatRule", (*Cloud).deleteDNAT)
	}
	nat.get("/nat_gateways", "ListNatGateways", (*Cloud).listGateways)
	nat.get("/nat_gateways/{id}", "ShowNatGateway", (*Cloud).showGateway)
	nat.post("/dnat_rules", http.StatusCreated, "CreateDnatRule", (*Cloud).createDNAT)
	nat.get("/dnat_rules", "ListDnatRules", (*Cloud).listDNAT)
	nat.get("/dnat_rules/{id}", "ShowDnatRule", (*Cloud).showDNAT)
}

// beginNATWrite occupies a gateway for the latency of a write, and refuses one that arrives meanwhile. Open Telekom Cloud's error table
// says "Concurrent operations on the NAT gateway conflict". No source says that a rule which is still pending holds up others.
func (c *Cloud) beginNATWrite(r *request) (finish func(), _ error) {
	if r.route.service != serviceNAT || !r.route.writes() || c.opts.Latency == 0 {
		return func() {}, nil
	}
	var sent struct {
		Rule DNATSettings `json:"dnat_rule"`
	}
	// The handler refuses a bad body.
	_ = json.Unmarshal(r.body, &sent)
	c.mu.Lock()
	id := cmp.Or(sent.Rule.GatewayID, c.db.dnat.at(r.id()).GatewayID)
	c.mu.Unlock()
	if _, busy := c.natWrites.LoadOrStore(id, nil); busy && id != "" {
		return func() {}, refuse(http.StatusBadRequest, "NAT.0106", "Concurrent conflict requests found")
	}
	return func() { c.natWrites.Delete(id) }, nil
}

type natStamps struct {
	TenantID     string `json:"tenant_id"`
	CreatedAt    string `json:"created_at"`
	AdminStateUp bool   `json:"admin_state_up"`
}

func (c *Cloud) natStamps(m Meta) natStamps {
	return natStamps{c.opts.ProjectID, m.Created.Format(timeMicro), true}
}

type gatewayView struct {
	NATGateway
	natStamps
	Spec string `json:"spec"`
}

func (c *Cloud) gatewayView(_ *request, g NATGateway) gatewayView {
	return gatewayView{g, c.natStamps(g.Meta), "1"}
}

func (c *Cloud) needGateway(id string) (NATGateway, error) {
	return c.db.gateways.need(id, "NAT.0105", "NAT gateway")
}

func (c *Cloud) listGateways(r *request) (reply, error) {
	return list(c, r, listing[NATGateway]{key: "nat_gateways", fields: "id name status router_id internal_network_id"}, c.db.gateways.inIDOrder(), c.gatewayView)
}

func (c *Cloud) showGateway(r *request) (reply, error) {
	gateway, err := c.needGateway(r.id())
	return reply{"nat_gateway": c.gatewayView(r, gateway)}, err
}

type dnatView struct {
	DNATRule
	natStamps
}

func (c *Cloud) describeDNAT(rule DNATRule) DNATRule {
	rule.Status = c.provisioningStatus(rule.Meta)
	return rule
}

func (c *Cloud) dnatView(_ *request, rule DNATRule) dnatView {
	rule.Protocol = strings.ToLower(rule.Protocol)
	return dnatView{c.describeDNAT(rule), c.natStamps(rule.Meta)}
}

func (c *Cloud) needDNAT(id string) (DNATRule, error) {
	return c.db.dnat.need(id, "NAT.0319", "DNAT rule")
}

func (c *Cloud) createDNAT(r *request) (reply, error) {
	rule := DNATRule{Meta: c.newMeta(r.signed)}
	sent, err := r.unwrap("dnat_rule", &rule.DNATSettings)
	siblings := c.db.dnat.where(func(other *DNATRule) bool { return other.GatewayID == rule.GatewayID })
	if err = cmp.Or(err, sent.require("nat_gateway_id", "floating_ip_id", "protocol", "external_service_port", "internal_service_port"),
		sent.nonEmpty("nat_gateway_id", "floating_ip_id", "port_id", "private_ip"),
		withCode("NAT.0309", check(!exceeds(c.quotas.DNATRulesPerGateway, len(siblings)+1), "The gateway has reached its limit of DNAT rules.")),
	); err != nil {
		return nil, err
	}
	if err := c.storeDNAT(rule); err != nil {
		return nil, err
	}
	view := c.dnatView(r, c.db.dnat.at(rule.ID))
	view.Status = statusPending
	return reply{"dnat_rule": view}, nil
}

func (c *Cloud) updateDNAT(r *request) (reply, error) {
	old, missing := c.needDNAT(r.id())
	rule := old
	sent, err := r.unwrap("dnat_rule", &rule.DNATSettings)
	if err = cmp.Or(missing, err, sent.require("nat_gateway_id"), check(rule.GatewayID == old.GatewayID, "A rule cannot move to another gateway."),
		withCode("NAT.0106", check(!c.pending(old.Meta), "DNAT rule %s is being changed.", old.ID)),
	); err != nil {
		return nil, err
	}
	if !sent.has("port_id") && sent.has("private_ip") {
		rule.PortID = ""
	} else if !sent.has("private_ip") && sent.has("port_id") {
		rule.PrivateIP = netip.Addr{}
	}
	if err := c.storeDNAT(rule); err != nil {
		return nil, err
	}
	return c.showDNAT(r)
}

func (c *Cloud) storeDNAT(rule DNATRule) error {
	rule.Protocol = strings.ToUpper(rule.Protocol)
	gateway, gatewayErr := c.needGateway(rule.GatewayID)
	eip, eipErr := c.needEIP(rule.EIPID)
	low, high := 1, 65535
	if rule.Protocol == "ANY" {
		low, high = 0, 0
	}
	if err := cmp.Or(gatewayErr, eipErr, oneOf("protocol", rule.Protocol, "TCP", "UDP", "ANY"),
		inRange("external_service_port", rule.ExternalPort, low, high), inRange("internal_service_port", rule.InternalPort, low, high),
		checkPlainDescription(rule.Description),
		check((rule.PortID != "") != rule.PrivateIP.IsValid(), "Exactly one of port_id and private_ip is required."),
		withCode("NAT.0103", check(gateway.Status == statusActive, "NAT gateway %s is not active.", gateway.ID)),
		check(eip.PortID == "" && !c.pending(eip.Meta), "Floating IP %s is in use or not ready.", eip.ID),
	); err != nil {
		return err
	}
	rule.PublicAddress, rule.Target = eip.Address, rule.PrivateIP
	if rule.PortID != "" {
		port, err := c.needPort(rule.PortID)
		if err = cmp.Or(err, withCode("NAT.0312", check(port.ofServer(), "Port %s is not a server's.", port.ID)),
			check(c.db.subnets.at(port.NetworkID).VPCID == gateway.VPCID, "Port %s is not in the gateway's VPC.", port.ID),
		); err != nil {
			return err
		}
		rule.Target = port.Address
	}
	for _, other := range c.db.dnat.entries {
		if err := rule.checkAgainst(&other.row); err != nil {
			return err
		}
	}
	rule.touch()
	c.db.dnat.put(rule)
	return nil
}

func (rule DNATRule) checkAgainst(other *DNATRule) error {
	if other.ID == rule.ID {
		return nil
	}
	clash := func(mine, theirs int) bool {
		return rule.Protocol == "ANY" || other.Protocol == "ANY" || rule.Protocol == other.Protocol && mine == theirs
	}
	sameEIP := other.EIPID == rule.EIPID
	return cmp.Or(
		check(!sameEIP || other.GatewayID == rule.GatewayID, "Floating IP %s is used by another gateway.", rule.EIPID),
		withCode("NAT.0305", check(!sameEIP || !clash(rule.ExternalPort, other.ExternalPort),
			"Rule %s has the same floating IP, external port and protocol.", other.ID)),
		withCode("NAT.0304", check(other.Target != rule.Target || !clash(rule.InternalPort, other.InternalPort),
			"Rule %s has the same target, internal port and protocol.", other.ID)),
	)
}

func (c *Cloud) listDNAT(r *request) (reply, error) {
	return list(c, r, listing[DNATRule]{
		key: "dnat_rules",
		fields: `id nat_gateway_id floating_ip_id floating_ip_address protocol external_service_port internal_service_port
			port_id private_ip description status`,
	}, asEntries(mapped(c.db.dnat.all(), c.describeDNAT)), c.dnatView)
}

func (c *Cloud) showDNAT(r *request) (reply, error) {
	rule, err := c.needDNAT(r.id())
	return reply{"dnat_rule": c.dnatView(r, rule)}, err
}

func (c *Cloud) deleteDNAT(r *request) (reply, error) {
	rule, err := c.needDNAT(r.id())
	if err != nil || cmp.Or(r.params["gateway"], rule.GatewayID) != rule.GatewayID {
		return nil, notFound("NAT.0319", "DNAT rule", r.id())
	}
	c.db.dnat.remove(rule.ID)
	return nil, nil
}
