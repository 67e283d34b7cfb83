package huawei

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
)

const maxBatch = 200

type memberHealth struct {
	ListenerID string `json:"listener_id"`
	Health     string `json:"operating_status"`
}

type memberView struct {
	Member
	stamps
	AdminStateUp   bool           `json:"admin_state_up"`
	SharedSubnetID string         `json:"subnet_id,omitempty"`
	IPVersion      string         `json:"ip_version,omitempty"`
	Type           string         `json:"member_type,omitempty"`
	Statuses       []memberHealth `json:"status,omitempty"`
	LoadBalancerID string         `json:"loadbalancer_id,omitempty"`
	Outcome        string         `json:"ret_status,omitempty"`
}

func (c *Cloud) memberView(r *request, m Member) memberView {
	server, exists := c.db.servers.get(m.ServerID)
	view := memberView{Member: c.describeMember(m), stamps: c.stamps(r, m.Meta), AdminStateUp: m.ServerID == "" || exists && server.Status != statusDeleted}
	if !r.v3() {
		view.SharedSubnetID, view.SubnetID, view.ServerID = m.SubnetID, "", ""
		return view
	}
	view.IPVersion, view.Type, view.LoadBalancerID = "v4", "instance", c.db.pools.at(m.PoolID).LoadBalancerID
	if m.Address.Is6() {
		view.IPVersion = "v6"
	}
	if m.SubnetID == "" {
		view.Type = "ip"
	}
	view.Statuses = mapped(c.db.listeners.idsWith(onPool(m.PoolID)), func(id string) memberHealth { return memberHealth{id, view.Health} })
	return view
}

func (c *Cloud) needMember(r *request, id string) (Member, error) {
	pool, err := c.needPool(r, r.params["pool"])
	m, ok := c.db.members.get(id)
	if err == nil && (!ok || m.PoolID != pool.ID) {
		err = notFound(codeELBMissing, "Member", id)
	}
	return m, err
}

// planMember validates a new member, apart from its uniqueness and the quotas.
func (c *Cloud) planMember(r *request, pool Pool, data json.RawMessage) (Member, error) {
	body := struct {
		projectFields
		Name           string     `json:"name"`
		Address        netip.Addr `json:"address"`
		Port           int        `json:"protocol_port"`
		Weight         int        `json:"weight"`
		SubnetID       string     `json:"subnet_cidr_id"`
		SharedSubnetID string     `json:"subnet_id"`
		AdminStateUp   bool       `json:"admin_state_up"`
	}{Weight: 1}
	sent, err := decode(data, &body)
	otherVersion := "subnet_cidr_id"
	if r.v3() {
		otherVersion = "subnet_id"
	}
	m := Member{
		Meta: c.newMeta(r.signed), PoolID: pool.ID, Name: body.Name, Address: body.Address, Port: body.Port, Weight: body.Weight,
		SubnetID: cmp.Or(body.SubnetID, body.SharedSubnetID),
	}
	if err = cmp.Or(err, sent.require("address", "protocol_port"), sent.nonEmpty("address", "subnet_cidr_id", "subnet_id"),
		sent.forbid("belongs to another version of the API", otherVersion), c.checkProject(body.projectFields), m.check(),
	); err != nil {
		return m, err
	}
	lb := c.db.balancers.at(pool.LoadBalancerID)
	if m.SubnetID == "" {
		return m, cmp.Or(
			withCode("ELB.8939", check(lb.IPTargets, "A member without a subnet needs ip_target_enable on a dedicated load balancer.")),
			check(m.Address.Is4() && m.Address.IsPrivate(), "An IP backend must be a private IPv4 address, which %s is not.", m.Address),
			check(pool.Protocol != protocolUDP || c.traits.udpIPBackends, "A UDP pool cannot have IP backends."),
			check(pool.Type != "instance", "Pool %s takes no IP backends.", pool.ID),
		)
	}
	m.ServerID, err = c.checkMemberSubnet(lb, pool, m)
	return m, err
}

// checkMemberSubnet checks a member against its subnet, and returns the server that has its address, if any.
func (c *Cloud) checkMemberSubnet(lb LoadBalancer, pool Pool, m Member) (string, error) {
	kind := ipv4SubnetID
	if m.Address.Is6() {
		kind = c.traits.ipv6MemberSubnet
	}
	subnet, err := c.subnetFor(&lb, kind, m.SubnetID)
	port, _ := c.db.ports.findWith(atAddress(m.Address), func(p *Port) bool { return p.NetworkID == subnet.ID && p.ofServer() })
	return port.DeviceID, cmp.Or(err,
		check(subnet.CIDR.Contains(m.Address) || subnet.IPv6CIDR.Contains(m.Address), "Address %s is not in subnet %s.", m.Address, m.SubnetID),
		check(m.Address.Is4() || pool.IPVersion == "dualstack" && lb.IPv6VIP.IsValid(), "An IPv6 member needs a dualstack pool on a load balancer with IPv6."),
		check(port.Primary || lb.Dedicated && !c.traits.primaryNICOnly, "Address %s is not on the primary NIC of a server.", m.Address),
		check(pool.Type != "ip", "Pool %s takes only IP backends.", pool.ID),
	)
}

func (m Member) check() error {
	return cmp.Or(maxLength("name", m.Name, 255), inRange("protocol_port", m.Port, 1, 65535), inRange("weight", m.Weight, 0, 100))
}

// isDuplicate tells whether other is another member with the same address and port.
func (m *Member) isDuplicate(other *Member) bool {
	return other.Address == m.Address && other.Port == m.Port && other.ID != m.ID
}

// indexOfDuplicate returns the index of another member with the same address and port, or -1.
func (m Member) indexOfDuplicate(members []Member) int {
	return slices.IndexFunc(members, func(other Member) bool { return m.isDuplicate(&other) })
}

func (c *Cloud) checkUnique(m Member) error {
	if _, taken := c.db.members.findWith(onPool(m.PoolID), m.isDuplicate); taken {
		return conflict(codeELBConflict, "Member with address %s and protocol_port %d already present in pool %s.", m.Address, m.Port, m.PoolID)
	}
	return nil
}

func (c *Cloud) checkMemberQuotas(poolID string, added int) error {
	if added == 0 {
		return nil
	}
	return cmp.Or(checkELBQuota("member", c.quotas.Members, c.db.members.size()+added),
		checkELBQuota("members_per_pool", c.quotas.MembersPerPool, len(c.db.members.under(onPool(poolID)))+added))
}

func (c *Cloud) createMember(r *request) (reply, error) {
	var data json.RawMessage
	pool, missing := c.needPool(r, r.params["pool"])
	_, err := r.unwrap("member", &data)
	if err = cmp.Or(missing, err); err != nil {
		return nil, err
	}
	m, err := c.planMember(r, pool, data)
	if err = cmp.Or(err, c.checkUnique(m), c.checkMemberQuotas(pool.ID, 1)); err != nil {
		return nil, err
	}
	c.db.members.put(m)
	return reply{"member": c.memberView(r, m)}, nil
}

// editMember returns the member with the changes in data, without storing it.
func (c *Cloud) editMember(r *request, id string, data json.RawMessage) (Member, error) {
	m, missing := c.needMember(r, id)
	body := struct {
		ID           string `json:"id"`
		Name         string `json:"name"`
		Port         int    `json:"protocol_port"`
		Weight       int    `json:"weight"`
		AdminStateUp bool   `json:"admin_state_up"`
	}{ID: id, Name: m.Name, Port: m.Port, Weight: m.Weight}
	sent, err := decode(data, &body)
	if err == nil && (!r.v3() || !c.traits.sdkOnlyAPIs) {
		err = sent.forbid("cannot be updated", "protocol_port")
	}
	m.Name, m.Port, m.Weight = body.Name, body.Port, body.Weight
	m.touch()
	return m, cmp.Or(missing, err, check(body.ID == id, "Parameter id cannot be updated."), m.check(), c.checkUnique(m))
}

func (c *Cloud) updateMember(r *request) (reply, error) {
	var data json.RawMessage
	_, err := r.unwrap("member", &data)
	m, editErr := c.editMember(r, r.id(), data)
	if err = cmp.Or(err, editErr); err != nil {
		return nil, err
	}
	c.db.members.put(m)
	return c.showMember(r)
}

func (c *Cloud) memberListing() listing[Member] {
	return listing[Member]{
		key: "members", fields: "id name address protocol_port weight subnet_cidr_id instance_id",
		derived: map[string]func(Member) []string{"operating_status": func(m Member) []string { return one(c.describeMember(m).Health) }},
	}
}

func (c *Cloud) listMembers(r *request) (reply, error) {
	pool, err := c.needPool(r, r.params["pool"])
	if err != nil {
		return nil, err
	}
	return list(c, r, c.memberListing(), sortedByID(c.db.members.under(onPool(pool.ID))), c.memberView)
}

func (c *Cloud) listAllMembers(r *request) (reply, error) {
	l := c.memberListing()
	l.fields += " pool_id"
	l.derived["loadbalancer_id"] = func(m Member) []string { return one(c.db.pools.at(m.PoolID).LoadBalancerID) }
	inPool := func(id string) []*entry[Member] { return c.db.members.under(onPool(id)) }
	l.indexed = map[string]func(string) []*entry[Member]{
		"pool_id": inPool,
		"loadbalancer_id": func(id string) []*entry[Member] {
			return slices.Concat(mapped(c.db.pools.idsWith(onBalancer(id)), inPool)...)
		},
	}
	return list(c, r, l, c.db.members.inIDOrder(), c.memberView)
}

func (c *Cloud) showMember(r *request) (reply, error) {
	m, err := c.needMember(r, r.id())
	return reply{"member": c.memberView(r, m)}, err
}

func (c *Cloud) deleteMember(r *request) (reply, error) {
	m, err := c.needMember(r, r.id())
	if err = cmp.Or(err, c.db.pools.at(m.PoolID).checkUnprotected()); err == nil {
		c.db.members.remove(m.ID)
	}
	return nil, err
}

// readBatch returns the pool and the items of a batch call. One bad item fails the whole batch.
func readBatch[T any](c *Cloud, r *request) (Pool, []T, error) {
	var body struct {
		Members []T `json:"members"`
	}
	pool, missing := c.needPool(r, r.params["pool"])
	_, err := decode(r.body, &body)
	return pool, body.Members, cmp.Or(missing, err, inRange("members", len(body.Members), 1, maxBatch))
}

func (c *Cloud) batchCreateMembers(r *request) (reply, error) {
	pool, items, err := readBatch[json.RawMessage](c, r)
	if err != nil {
		return nil, err
	}
	members := c.membersOf(pool.ID)
	before := len(members)
	var views []memberView
	for _, item := range items {
		m, err := c.planMember(r, pool, item)
		if err != nil {
			return nil, err
		}
		outcome := "successful"
		if i := m.indexOfDuplicate(members); i >= 0 {
			m, outcome = members[i], "existed"
		} else {
			members = append(members, m)
		}
		views = append(views, c.memberView(r, m))
		views[len(views)-1].Outcome = outcome
	}
	if err := c.checkMemberQuotas(pool.ID, len(members)-before); err != nil {
		return nil, err
	}
	for _, m := range members[before:] {
		c.db.members.put(m)
	}
	return reply{"members": views}, nil
}

func (c *Cloud) batchUpdateMembers(r *request) (reply, error) {
	_, items, err := readBatch[json.RawMessage](c, r)
	if err != nil {
		return nil, err
	}
	var edited []Member
	for _, item := range items {
		var target link
		unreadable := json.Unmarshal(item, &target)
		m, err := c.editMember(r, target.ID, item)
		if err = cmp.Or(check(unreadable == nil && target.ID != "", "Parameter id is required."), err,
			check(m.indexOfDuplicate(edited) < 0, "Two members would share %s.", m.addrPort()),
		); err != nil {
			return nil, err
		}
		edited = append(edited, m)
	}
	return reply{"members": mapped(edited, func(m Member) memberView {
		c.db.members.put(m)
		return c.memberView(r, m)
	})}, nil
}

type memberSelector struct {
	ID      string     `json:"id"`
	Address netip.Addr `json:"address"`
	Port    int        `json:"protocol_port"`
}

func (s memberSelector) check() error {
	byID := s.ID != ""
	return check(byID != s.Address.IsValid() && byID != (s.Port != 0), "Give either id, or address and protocol_port.")
}

func (c *Cloud) batchDeleteMembers(r *request) (reply, error) {
	pool, items, err := readBatch[memberSelector](c, r)
	if err = cmp.Or(err, cmp.Or(mapped(items, memberSelector.check)...), pool.checkUnprotected()); err != nil {
		return nil, err
	}
	type outcome struct {
		ID      string `json:"id"`
		Outcome string `json:"ret_status"`
	}
	return reply{"members": mapped(items, func(s memberSelector) outcome {
		m, ok := c.db.members.findWith(onPool(pool.ID), func(m *Member) bool {
			return m.ID == s.ID || m.Address == s.Address && m.Port == s.Port
		})
		if !ok {
			return outcome{s.ID, "not found"}
		}
		c.db.members.remove(m.ID)
		return outcome{m.ID, "successful"}
	})}, nil
}
