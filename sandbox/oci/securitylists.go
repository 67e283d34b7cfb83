package oci

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// SecurityList holds rules for every VNIC of the subnets that use it.
type SecurityList struct {
	Meta
	VCNID   string         `api:"vcnId"`
	Ingress []SecurityRule `api:"ingressSecurityRules"`
	Egress  []SecurityRule `api:"egressSecurityRules"`
}

// SecurityListSpec describes a security list to add.
type SecurityListSpec struct {
	Name string
	// CompartmentID and VCNID are the default ones unless set.
	CompartmentID, VCNID string
	Ingress, Egress      []SecurityRule
}

// AddSecurityList adds a list that no subnet uses yet. It is younger than every other, even if the clock stands still.
func (c *Cloud) AddSecurityList(spec SecurityListSpec) (SecurityList, error) {
	return locked(c, func() (SecurityList, error) {
		l := SecurityList{Meta: c.newMeta("securitylist", spec.CompartmentID, spec.Name, Available), VCNID: cmp.Or(spec.VCNID, c.vcn.ID)}
		l.Created = l.Created.Add(time.Duration(len(c.lists.rows)) * time.Millisecond)
		_, err := c.vcns.related(l.VCNID)
		if err = cmp.Or(err, c.checkCompartment(l.CompartmentID),
			c.replaceRules(&l.Ingress, copyOf(spec.Ingress), Ingress, false), c.replaceRules(&l.Egress, copyOf(spec.Egress), Egress, false),
		); err != nil {
			return SecurityList{}, err
		}
		c.lists.put(l, c.listLag)
		return copyOf(l), nil
	})
}

// OpenEverything adds rules that admit all traffic to every security list there is.
func (c *Cloud) OpenEverything() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lists.all() {
		ingress, egress := allowAll(Ingress), allowAll(Egress)
		for i := range ingress {
			ingress[i].SourceType, egress[i].DestinationType = CIDRBlock, CIDRBlock
		}
		l.Ingress, l.Egress = slices.Concat(l.Ingress, ingress), slices.Concat(l.Egress, egress)
		l.revision++
		c.lists.put(l, c.listLag)
	}
	c.enforceRules()
}

// replaceRules leaves the rules alone if wanted is nil. A rule that is sent back unchanged keeps its ByAPI.
func (c *Cloud) replaceRules(rules *[]SecurityRule, wanted []SecurityRule, direction string, byAPI bool) error {
	if wanted == nil {
		return nil
	}
	// Of two equal rules, the one that was not made through the API is the one that stays.
	before := slices.Concat(where(*rules, func(r SecurityRule) bool { return !r.ByAPI }), where(*rules, func(r SecurityRule) bool { return r.ByAPI }))
	for i := range wanted {
		rule := &wanted[i]
		rule.Direction = direction
		if err := c.completeRule(rule, CIDRBlock, ServiceBlock); err != nil {
			return err
		}
		same := slices.IndexFunc(before, func(old SecurityRule) bool {
			old.ByAPI = rule.ByAPI
			return old.Peer() == rule.Peer() && reflect.DeepEqual(old, *rule)
		})
		if rule.ByAPI = byAPI; same >= 0 {
			rule.ByAPI = before[same].ByAPI
			before = slices.Delete(before, same, same+1)
		}
	}
	err := c.checkLimit(ListRules, len(*rules), len(wanted))
	*rules = wanted
	return err
}

func (c *Cloud) getSecurityList(r *request) (any, error) { return get(r, &c.lists) }

func (c *Cloud) listSecurityLists(r *request) (any, error) {
	by := withCommonFilters(filters[SecurityList]{"vcnId": func(l SecurityList) string { return l.VCNID }})
	return list(c, r, c.lists.listed(r.lag), by, "compartmentId")
}

type securityListUpdate struct {
	metaUpdate
	Ingress []SecurityRule `api:"ingressSecurityRules"`
	Egress  []SecurityRule `api:"egressSecurityRules"`
}

func (c *Cloud) updateSecurityList(r *request) (any, error) {
	l, err := c.lists.need(r.params[0])
	if err != nil {
		return nil, err
	}
	update, err := decode[securityListUpdate](r)
	if err = cmp.Or(err, l.matches(r), update.apply(&l.Meta),
		c.replaceRules(&l.Ingress, update.Ingress, Ingress, r.byAPI), c.replaceRules(&l.Egress, update.Egress, Egress, r.byAPI),
	); err != nil {
		return nil, err
	}
	l.revision++
	c.lists.put(l, c.listLag)
	c.enforceRules()
	return get(r, &c.lists)
}
