package huawei

import (
	"cmp"
	"net/netip"
	"slices"
)

type ipGroupView struct {
	IPGroup
	stamps
	Listeners []link `json:"listeners"`
}

func (c *Cloud) listenersUsingIPGroup(groupID string) []Listener {
	return c.db.listeners.where(func(l *Listener) bool { return slices.Contains(l.AccessList.groupIDs(), groupID) })
}

func (c *Cloud) ipGroupView(r *request, g IPGroup) ipGroupView {
	return ipGroupView{g, c.stamps(r, g.Meta), links(c.listenersUsingIPGroup(g.ID))}
}

func (c *Cloud) needIPGroup(id string) (IPGroup, error) {
	return c.db.ipGroups.need(id, codeELBMissing, "Ipgroup")
}

func (c *Cloud) createIPGroup(r *request) (reply, error) {
	var body struct {
		IPGroup
		projectFields
	}
	sent, err := r.unwrap("ipgroup", &body)
	project, projectErr := c.enterpriseProject(sent, body.EnterpriseProjectID)
	if err = cmp.Or(err, sent.forbid("is read-only", "id"), sent.require("ip_list"), projectErr, c.checkProject(body.projectFields),
		checkELBQuota("ipgroup", c.quotas.IPGroups, c.db.ipGroups.size()+1),
	); err != nil {
		return nil, err
	}
	body.Meta, body.EnterpriseProjectID = c.newMeta(r.signed), project
	return c.storeIPGroup(r, body.IPGroup)
}

func (c *Cloud) updateIPGroup(r *request) (reply, error) {
	g, missing := c.needIPGroup(r.id())
	entries := g.Entries
	g.Entries = nil
	sent, err := r.unwrap("ipgroup", &g)
	if err = cmp.Or(missing, err, sent.only("name", "description", "ip_list")); err != nil {
		return nil, err
	}
	if !sent.has("ip_list") {
		g.Entries = entries
	}
	g.touch()
	return c.storeIPGroup(r, g)
}

// storeIPGroup keeps the first of entries that mean the same, such as an address and its /32.
func (c *Cloud) storeIPGroup(r *request, g IPGroup) (reply, error) {
	seen, distinct := map[netip.Prefix]bool{}, []IPEntry{}
	for _, entry := range g.Entries {
		prefix, err := parseRange(entry.IP)
		if err = cmp.Or(err, maxLength("description", entry.Description, 255)); err != nil {
			return nil, err
		}
		if !seen[prefix] {
			seen[prefix], distinct = true, append(distinct, entry)
		}
	}
	g.Entries = distinct
	if err := cmp.Or(checkTexts(g.Name, g.Description), checkELBQuota("ipgroup_max_length", c.quotas.IPGroupEntries, len(distinct))); err != nil {
		return nil, err
	}
	c.db.ipGroups.put(g)
	return reply{"ipgroup": c.ipGroupView(r, g)}, nil
}

func (c *Cloud) listIPGroups(r *request) (reply, error) {
	return list(c, r, listing[IPGroup]{
		key: "ipgroups", fields: "id name description", derived: map[string]func(IPGroup) []string{"ip_list": IPGroup.IPs},
	}, c.db.ipGroups.inIDOrder(), c.ipGroupView)
}

func (c *Cloud) showIPGroup(r *request) (reply, error) {
	g, err := c.needIPGroup(r.id())
	return reply{"ipgroup": c.ipGroupView(r, g)}, err
}

func (c *Cloud) deleteIPGroup(r *request) (reply, error) {
	g, err := c.needIPGroup(r.id())
	if err != nil {
		return nil, err
	}
	if users := c.listenersUsingIPGroup(g.ID); len(users) > 0 {
		return nil, conflict(codeELBConflict, "Ipgroup %s is used by listeners %v.", g.ID, idsOf(users))
	}
	c.db.ipGroups.remove(g.ID)
	return nil, nil
}
