package huawei

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
)

// EIPSpec describes an EIP to add. The zero value works.
type EIPSpec struct {
	// Address is the next one of 198.18.0.0/15 unless set.
	Address netip.Addr
	Alias   string
}

// AddEIP adds an unbound EIP, as a user would in the console.
func (c *Cloud) AddEIP(spec EIPSpec) (EIP, error) {
	return change(c, func() (EIP, error) {
		if err := c.checkPublicAddress(spec.Address); err != nil {
			return EIP{}, err
		}
		return c.describeEIP(c.storeEIP(c.plainEIP(spec), "")), nil
	})
}

// BindEIP binds an EIP to a port, to a server's primary NIC or to a load balancer, whichever targetID names.
func (c *Cloud) BindEIP(id, targetID string) error {
	return c.changeOnly(func() error { return c.bind(id, cmp.Or(c.primaryPortID(targetID), targetID)) })
}

// UnbindEIP frees an EIP and keeps it.
func (c *Cloud) UnbindEIP(id string) error {
	return c.changeOnly(func() error { return c.bind(id, "") })
}

// primaryPortID is the port of a server or load balancer that its EIP binds to.
func (c *Cloud) primaryPortID(deviceID string) string {
	if lb, _ := c.db.balancers.get(deviceID); lb.VIPPortID != "" {
		return lb.VIPPortID
	}
	port, _ := c.db.ports.firstWith(onDevice(deviceID))
	return port.ID
}

func (c *Cloud) plainEIP(spec EIPSpec) EIP {
	eip := EIP{Meta: c.newMeta(false), Address: spec.Address, Alias: spec.Alias, Type: "5_bgp", EnterpriseProjectID: "0"}
	eip.Bandwidth = Bandwidth{Meta: c.newMeta(false), Name: "bandwidth-" + eip.ID[:4], Size: 5, ShareType: shareOwn, ChargeMode: "traffic"}
	return eip
}

// storeEIP stores an EIP with the bandwidth that it carries, and gives it an address if it has none.
func (c *Cloud) storeEIP(eip EIP, portID string) EIP {
	for !eip.Address.IsValid() {
		if c.lastPublic = c.lastPublic.Next(); c.checkPublicAddress(c.lastPublic) == nil {
			eip.Address = c.lastPublic
		}
	}
	c.db.bandwidths.put(eip.Bandwidth)
	eip.PortID, eip.BandwidthID, eip.Bandwidth = portID, eip.Bandwidth.ID, Bandwidth{}
	c.db.eips.put(eip)
	return eip
}

func (c *Cloud) checkPublicAddress(addr netip.Addr) error {
	if len(c.db.eips.under(atAddress(addr))) > 0 {
		return conflict("VPC.0531", "Public address %s is already allocated.", addr)
	}
	return check(!addr.Is6(), "Public address %s is not IPv4.", addr)
}

func (c *Cloud) needEIP(id string) (EIP, error) { return c.db.eips.need(id, "VPC.0504", "Publicip") }

func (c *Cloud) eipOn(portID string) (EIP, bool) {
	if portID == "" {
		return EIP{}, false
	}
	return c.db.eips.firstWith(onPort(portID))
}

func (c *Cloud) usedByNAT(eipID string) bool {
	return c.db.dnat.has(func(rule *DNATRule) bool { return rule.EIPID == eipID })
}

func (c *Cloud) describeEIP(eip EIP) EIP {
	eip.Bandwidth, eip.Tags = c.db.bandwidths.at(eip.BandwidthID), maps.Clone(eip.Tags)
	switch {
	case c.pending(eip.Meta):
		eip.Status = statusPending
	case c.db.ports.at(eip.PortID).DeviceOwner == ownerLoadBalancer:
		eip.Status = "ELB"
	case eip.PortID != "" || c.usedByNAT(eip.ID):
		eip.Status = statusActive
	default:
		eip.Status = "DOWN"
	}
	return eip
}

// checkFree refuses an EIP that cannot be bound now.
func (c *Cloud) checkFree(eip EIP) error {
	if c.pending(eip.Meta) {
		return conflict("VPC.0512", "Publicip %s is busy.", eip.ID)
	}
	return c.checkUnbound(eip)
}

func (c *Cloud) checkUnbound(eip EIP) error {
	if eip.PortID != "" || c.usedByNAT(eip.ID) {
		return conflict("VPC.0510", "Publicip %s is already bound to another instance.", eip.ID)
	}
	return nil
}

func (c *Cloud) checkPortFree(portID string) error {
	if _, taken := c.eipOn(portID); taken {
		return conflict("VPC.0511", "Port %s already has a publicip.", portID)
	}
	port, err := c.needPort(portID)
	return cmp.Or(err, check(port.ofServer() || c.primaryPortID(port.DeviceID) == portID, "Port %s cannot take a publicip.", portID))
}

// bind binds an EIP to a port, or unbinds it if portID is empty. It accepts an EIP that is still being created:
// kubernetes-sigs/cloud-provider-huaweicloud binds one without waiting, and works on the real cloud.
func (c *Cloud) bind(id, portID string) error {
	eip, err := c.needEIP(id)
	if err == nil && portID != "" && portID != eip.PortID {
		err = cmp.Or(c.checkUnbound(eip), c.checkPortFree(portID))
	}
	if err != nil {
		return err
	}
	eip.PortID = portID
	eip.touch()
	c.db.eips.put(eip)
	return nil
}

func (c *Cloud) releaseEIP(eip EIP) {
	c.db.eips.remove(eip.ID)
	if c.db.bandwidths.at(eip.BandwidthID).ShareType == shareOwn {
		c.db.bandwidths.remove(eip.BandwidthID)
	}
}

func publishEIP(under func(service, prefix string) api, _ traits) {
	v1 := under(serviceVPC, "/v1/{p}")
	v1.collection("/publicips", "Publicip", http.StatusOK, (*Cloud).createEIP, (*Cloud).listEIPs, (*Cloud).showEIP, (*Cloud).updateEIP, (*Cloud).deleteEIP)
	v1.get("/quotas", "ListQuotas", (*Cloud).listVPCQuotas)
	v1.get("/bandwidths", "ListBandwidths", (*Cloud).listBandwidths)
	v1.get("/bandwidths/{id}", "ShowBandwidth", (*Cloud).showBandwidth)
	v1.put("/bandwidths/{id}", "UpdateBandwidth", (*Cloud).updateBandwidth)
	under(serviceVPC, "/v2.0").get("/floatingips", "ListFloatingIps", (*Cloud).listFloatingIPs)
	v3 := under(serviceVPC, "/v3/{p}/eip/publicips/{id}")
	v3.get("", "ShowPublicip", (*Cloud).showEIPv3)
	v3.post("/associate-instance", http.StatusOK, "AssociatePublicip", (*Cloud).associateEIP)
	v3.post("/disassociate-instance", http.StatusOK, "DisassociatePublicip", (*Cloud).disassociateEIP)
}

// listVPCQuotas simulates only the type publicIp, and so requires that filter.
func (c *Cloud) listVPCQuotas(r *request) (reply, error) {
	const kind = "publicIp"
	query, err := r.filters("type")
	resource := reply{"type": kind, "used": c.db.eips.size(), "quota": c.quotas.EIPs, "min": 0}
	return reply{"quotas": reply{"resources": []reply{resource}}}, cmp.Or(err, oneOf("type", query.Get("type"), kind))
}

type eipView struct {
	EIP
	TenantID       string     `json:"tenant_id"`
	CreateTime     string     `json:"create_time"`
	IPVersion      int        `json:"ip_version"`
	PrivateAddress netip.Addr `json:"private_ip_address,omitzero"`
	BandwidthName  string     `json:"bandwidth_name"`
	ShareType      string     `json:"bandwidth_share_type"`
	BandwidthSize  int        `json:"bandwidth_size"`
}

func (c *Cloud) boundByInstance(eip EIP) bool {
	return c.traits.bindsByInstance && c.db.balancers.at(c.db.ports.at(eip.PortID).DeviceID).Dedicated
}

func (c *Cloud) eipView(_ *request, eip EIP) eipView {
	eip = c.describeEIP(eip)
	if c.traits.unlistedFields["publicip"] == "alias" {
		eip.Alias = ""
	}
	if c.boundByInstance(eip) {
		eip.PortID = ""
	}
	return eipView{
		eip, c.opts.ProjectID, eip.Created.Format(timeSpaced), 4, c.db.ports.at(eip.PortID).Address,
		eip.Bandwidth.Name, eip.Bandwidth.ShareType, eip.Bandwidth.Size,
	}
}

// planEIP validates a request for an EIP, and returns the EIP without storing it.
func (c *Cloud) planEIP(r *request, kind string, bandwidth json.RawMessage) (EIP, error) {
	eip := EIP{Meta: c.newMeta(r.signed), Type: kind}
	var err error
	eip.Bandwidth, err = c.planBandwidth(r, bandwidth)
	return eip, cmp.Or(oneOf("type", kind, c.traits.eipTypes...), err, checkQuota("VPC.0521", "publicip", c.quotas.EIPs, c.db.eips.size()+1))
}

func (c *Cloud) createEIP(r *request) (reply, error) {
	var body struct {
		PublicIP            json.RawMessage `json:"publicip"`
		Bandwidth           json.RawMessage `json:"bandwidth"`
		EnterpriseProjectID string          `json:"enterprise_project_id"`
	}
	envelope, err := decode(r.body, &body)
	if err = cmp.Or(err, envelope.require("publicip", "bandwidth")); err != nil {
		return nil, err
	}
	option := struct {
		Type      string     `json:"type"`
		Address   netip.Addr `json:"ip_address"`
		IPVersion int        `json:"ip_version"`
		Alias     string     `json:"alias"`
		PortID    string     `json:"port_id"`
	}{IPVersion: 4}
	sent, err := decode(body.PublicIP, &option)
	if err = cmp.Or(err, r.checkListed("publicip", sent), sent.nonEmpty("ip_address", "port_id", "alias"),
		check(option.IPVersion == 4, "Parameter ip_version must be 4."), checkAlias(option.Alias), c.checkPublicAddress(option.Address),
	); err == nil && option.PortID != "" {
		err = c.checkPortFree(option.PortID)
	}
	eip, planErr := c.planEIP(r, option.Type, body.Bandwidth)
	project, projectErr := c.enterpriseProject(envelope, body.EnterpriseProjectID)
	if err = cmp.Or(err, projectErr, planErr); err != nil {
		return nil, err
	}
	eip.Address, eip.Alias, eip.EnterpriseProjectID = option.Address, option.Alias, project
	view := c.eipView(r, c.storeEIP(eip, option.PortID))
	view.Status = statusPending
	return reply{"publicip": view}, nil
}

func checkAlias(alias string) error {
	if alias == "" {
		return nil
	}
	return checkPlainName("alias", alias)
}

func (c *Cloud) listEIPs(r *request) (reply, error) {
	return list(c, r, listing[EIP]{
		key: "publicips", fields: "id port_id public_ip_address",
		derived: map[string]func(EIP) []string{
			"ip_version":         func(EIP) []string { return one("4") },
			"private_ip_address": func(e EIP) []string { return one(c.db.ports.at(e.PortID).Address.String()) },
		},
	}, c.db.eips.inIDOrder(), c.eipView)
}

// floatingIPView is an EIP in the OpenStack form.
type floatingIPView struct {
	ID       string     `json:"id"`
	TenantID string     `json:"tenant_id"`
	Status   string     `json:"status"`
	Address  netip.Addr `json:"floating_ip_address"`
	PortID   string     `json:"port_id,omitempty"`
	Private  netip.Addr `json:"fixed_ip_address,omitzero"`
}

func (c *Cloud) listFloatingIPs(r *request) (reply, error) {
	return list(c, r, listing[EIP]{
		key: "floatingips", fields: "id port_id",
		derived: map[string]func(EIP) []string{"floating_ip_address": func(e EIP) []string { return one(e.Address.String()) }},
	}, c.db.eips.inIDOrder(), func(_ *request, e EIP) floatingIPView {
		status := "DOWN"
		if c.checkUnbound(e) != nil {
			status = statusActive
		}
		return floatingIPView{e.ID, c.opts.ProjectID, status, e.Address, e.PortID, c.db.ports.at(e.PortID).Address}
	})
}

func (c *Cloud) showEIP(r *request) (reply, error) {
	eip, err := c.needEIP(r.id())
	return reply{"publicip": c.eipView(r, eip)}, err
}

// updateEIP applies an alias and nothing else if one is sent. Otherwise a missing port_id unbinds.
func (c *Cloud) updateEIP(r *request) (reply, error) {
	var option struct {
		PortID string `json:"port_id"`
		Alias  string `json:"alias"`
	}
	eip, missing := c.needEIP(r.id())
	sent, err := r.unwrap("publicip", &option)
	if err = cmp.Or(missing, err, checkAlias(option.Alias)); err != nil {
		return nil, err
	}
	switch {
	case sent.has("alias"):
		eip.Alias = option.Alias
		c.db.eips.put(eip)
	case option.PortID == "" && c.boundByInstance(eip):
		// The reference says that the EIP stays bound, and names no error.
	default:
		if err := c.bind(eip.ID, option.PortID); err != nil {
			return nil, err
		}
	}
	return c.showEIP(r)
}

func (c *Cloud) deleteEIP(r *request) (reply, error) {
	eip, err := c.needEIP(r.id())
	switch {
	case err != nil:
		return nil, err
	case eip.Order.ID != "":
		return nil, refusePrepaid("VPC.0525", eip.ID)
	case c.db.ports.at(eip.PortID).DeviceOwner == ownerLoadBalancer:
		return nil, refuse(http.StatusInternalServerError, "VPC.0516", "Publicip %s is used by a load balancer.", eip.ID)
	case eip.PortID != "" || c.usedByNAT(eip.ID):
		return nil, conflict("VPC.0517", "Publicip %s is bound and cannot be released.", eip.ID)
	}
	c.releaseEIP(eip)
	return nil, nil
}

type eipViewV3 struct {
	Meta
	stamps
	Address      netip.Addr `json:"public_ip_address"`
	Status       string     `json:"status"`
	Type         string     `json:"type"`
	Alias        string     `json:"alias,omitempty"`
	Bandwidth    Bandwidth  `json:"bandwidth"`
	InstanceType string     `json:"associate_instance_type,omitempty"`
	InstanceID   string     `json:"associate_instance_id,omitempty"`
}

func (c *Cloud) showEIPv3(r *request) (reply, error) {
	stored, err := c.needEIP(r.id())
	eip := c.eipView(r, stored).EIP
	view := eipViewV3{eip.Meta, c.stamps(r, eip.Meta), eip.Address, eip.Status, "EIP", eip.Alias, eip.Bandwidth, "", eip.PortID}
	if port, ok := c.db.ports.get(stored.PortID); ok && port.ofServer() {
		view.InstanceType = "PORT"
	} else if ok {
		view.InstanceType, view.InstanceID = "ELB", port.DeviceID
	}
	return reply{"publicip": view}, err
}

func (c *Cloud) associateEIP(r *request) (reply, error) {
	var option struct {
		Type string `json:"associate_instance_type"`
		ID   string `json:"associate_instance_id"`
	}
	_, err := r.unwrap("publicip", &option)
	if err = cmp.Or(err, oneOf("associate_instance_type", option.Type, "ELB", "PORT"),
		check(option.ID != "", "Parameter associate_instance_id is required.")); err != nil {
		return nil, err
	}
	if option.Type == "ELB" {
		if _, err := c.db.balancers.need(option.ID, "VPC.9904", "Loadbalancer"); err != nil {
			return nil, err
		}
		option.ID = c.primaryPortID(option.ID)
	}
	if err := c.bind(r.id(), option.ID); err != nil {
		return nil, err
	}
	return c.showEIPv3(r)
}

func (c *Cloud) disassociateEIP(r *request) (reply, error) {
	if err := c.bind(r.id(), ""); err != nil {
		return nil, err
	}
	return c.showEIPv3(r)
}
