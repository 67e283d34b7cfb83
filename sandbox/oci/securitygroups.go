package oci

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	maxGroupsPerVNIC = 5
	maxRulesPerCall  = 25
)

// SecurityGroup is a network security group, or NSG.
type SecurityGroup struct {
	Meta
	VCNID string `api:"vcnId,need"`
	Rules []SecurityRule
}

// AddSecurityGroup adds an NSG to the default compartment and VCN. Each rule needs its Direction.
func (c *Cloud) AddSecurityGroup(name string, rules ...SecurityRule) (SecurityGroup, error) {
	return locked(c, func() (SecurityGroup, error) {
		group := SecurityGroup{Meta: c.newMeta("networksecuritygroup", "", name, Available), VCNID: c.vcn.ID}
		_, err := c.addRules(group, copyOf(rules), false)
		return copyOf(c.groups.rows[group.ID]), err
	})
}

// checkGroups checks the NSGs of one VNIC or load balancer.
func (c *Cloud) checkGroups(ids []string, vcnID string) error {
	for i, id := range ids {
		group, err := c.groups.related(id)
		if err = cmp.Or(err, check(group.VCNID == vcnID, "%s is in another VCN.", id), check(slices.Index(ids, id) == i, "%s is named twice.", id)); err != nil {
			return err
		}
	}
	return check(len(ids) <= maxGroupsPerVNIC, "A VNIC can be in at most %d network security groups.", maxGroupsPerVNIC)
}

func (c *Cloud) getGroup(r *request) (any, error) { return get(r, &c.groups) }

func (c *Cloud) listGroups(r *request) (any, error) {
	by := withCommonFilters(filters[SecurityGroup]{"vcnId": func(g SecurityGroup) string { return g.VCNID }})
	return list(c, r, c.groups.listed(r.lag), by, "compartmentId")
}

func (c *Cloud) createGroup(r *request) (any, error) {
	group, err := decode[SecurityGroup](r)
	_, vcnErr := c.vcns.related(group.VCNID)
	count := len(c.groups.rows)
	if err = cmp.Or(err, c.checkCompartment(group.CompartmentID), vcnErr, group.check(), c.checkLimit(CountGroups, count, count+1)); err != nil {
		return nil, err
	}
	tagging := group.Tagging
	group.Meta = c.newMeta("networksecuritygroup", group.CompartmentID, cmp.Or(group.Name, "nsg"), Available)
	group.Tagging, group.ByAPI, r.subject = tagging, r.byAPI, group.ID
	c.groups.put(group, c.listLag)
	r.answer.Set("Etag", group.etag())
	return group, nil
}

func (c *Cloud) updateGroup(r *request) (any, error) {
	group, err := c.groups.need(r.params[0])
	if err != nil {
		return nil, err
	}
	update, err := decode[metaUpdate](r)
	if err = cmp.Or(err, group.matches(r), update.apply(&group.Meta)); err != nil {
		return nil, err
	}
	group.revision++
	c.groups.put(group, c.listLag)
	return get(r, &c.groups)
}

// deleteGroup leaves the rules of other groups that name this one.
func (c *Cloud) deleteGroup(r *request) (any, error) {
	group, err := c.groups.need(r.params[0])
	if err != nil {
		return nil, err
	}
	if err := group.matches(r); err != nil {
		return nil, err
	}
	vnics := mapped(c.balancers.all(), Balancer.vnic)
	for _, i := range c.instances.rows {
		vnics = append(vnics, i.liveVNICs()...)
	}
	if slices.ContainsFunc(vnics, func(v VNIC) bool { return slices.Contains(v.NSGIDs, group.ID) }) {
		return nil, refuse(http.StatusPreconditionFailed, "PreconditionFailed", "%s cannot be deleted since it still has VNICs attached to it.", group.ID)
	}
	c.groups.remove(group.ID, c.listLag)
	return nil, nil
}

func (c *Cloud) describeGroup(group SecurityGroup) SecurityGroup {
	group.Rules = mapped(group.Rules, func(rule SecurityRule) SecurityRule {
		rule.Valid = rule.peerType() != OtherGroup || c.exists(rule.Peer())
		return rule
	})
	return group
}

func (c *Cloud) listGroupRules(r *request) (any, error) {
	group, err := c.groups.need(r.params[0])
	if err != nil {
		return nil, err
	}
	return list(c, r, c.describeGroup(group).Rules, filters[SecurityRule]{"direction": func(rule SecurityRule) string { return rule.Direction }})
}

type ruleBatch struct {
	Rules []SecurityRule `api:"securityRules"`
}

func (c *Cloud) groupAndBatch(r *request) (SecurityGroup, []SecurityRule, error) {
	group, err := c.groups.need(r.params[0])
	batch, batchErr := decode[ruleBatch](r)
	return group, batch.Rules, cmp.Or(err, batchErr, checkBatch(len(batch.Rules)))
}

func checkBatch(size int) error {
	return check(size >= 1 && size <= maxRulesPerCall, "A call takes 1 to %d security rules.", maxRulesPerCall)
}

func (c *Cloud) addGroupRules(r *request) (any, error) {
	group, rules, err := c.groupAndBatch(r)
	if err != nil {
		return nil, err
	}
	return c.addRules(group, rules, r.byAPI)
}

// addRules does not check for duplicates: a rule that is added again exists twice.
func (c *Cloud) addRules(group SecurityGroup, rules []SecurityRule, byAPI bool) (ruleBatch, error) {
	err := c.checkLimit(GroupRules, len(group.Rules), len(group.Rules)+len(rules))
	for i := range rules {
		err = cmp.Or(err, check(rules[i].ID == "", "A new rule has no id."), oneOf("direction", rules[i].Direction, Ingress, Egress),
			c.completeRule(&rules[i], CIDRBlock, ServiceBlock, OtherGroup))
	}
	if err != nil {
		return ruleBatch{}, err
	}
	for i := range rules {
		c.serials["rule"]++
		rules[i].ID, rules[i].Created, rules[i].Valid, rules[i].ByAPI = fmt.Sprintf("%06X", c.serials["rule"]), time.Now().UTC(), true, byAPI
	}
	c.setGroupRules(group, slices.Concat(group.Rules, rules))
	return ruleBatch{rules}, nil
}

func (c *Cloud) setGroupRules(group SecurityGroup, rules []SecurityRule) {
	group.Rules = rules
	c.groups.put(group, c.listLag)
	c.enforceRules()
}

func indexOfRule(rules []SecurityRule, id string) (int, error) {
	i := slices.IndexFunc(rules, func(rule SecurityRule) bool { return rule.ID == id })
	return i, check(i >= 0, "The group has no security rule %q.", id)
}

func (c *Cloud) updateGroupRules(r *request) (any, error) {
	group, updates, err := c.groupAndBatch(r)
	if err != nil {
		return nil, err
	}
	rules := slices.Clone(group.Rules)
	for n := range updates {
		update := &updates[n]
		i, err := indexOfRule(rules, update.ID)
		if err = cmp.Or(err, c.completeRule(update, CIDRBlock, ServiceBlock, OtherGroup)); err != nil {
			return nil, err
		}
		update.Created, update.Valid, update.ByAPI = rules[i].Created, true, rules[i].ByAPI
		rules[i] = *update
	}
	c.setGroupRules(group, rules)
	return ruleBatch{updates}, nil
}

func (c *Cloud) removeGroupRules(r *request) (any, error) {
	group, err := c.groups.need(r.params[0])
	asked, askedErr := decode[struct {
		IDs []string `api:"securityRuleIds"`
	}](r)
	if err = cmp.Or(err, askedErr, checkBatch(len(asked.IDs))); err != nil {
		return nil, err
	}
	rules := slices.Clone(group.Rules)
	for _, id := range asked.IDs {
		i, err := indexOfRule(rules, id)
		if err != nil {
			return nil, err
		}
		rules = slices.Delete(rules, i, i+1)
	}
	c.setGroupRules(group, rules)
	return nil, nil
}
