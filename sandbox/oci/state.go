package oci

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// State is a copy of every resource, each kind in order of creation.
type State struct {
	// Balancers has both kinds. The DELETED ones are apart, in Deleted.
	Balancers, Deleted []Balancer
	WorkRequests       []WorkRequest
	SecurityLists      []SecurityList
	SecurityGroups     []SecurityGroup
	PublicIPs          []PublicIP
	Instances          []Instance
	Subnets            []Subnet
}

// State returns a copy that shares nothing with the cloud.
func (c *Cloud) State() State { return copyOf(c.ShallowState()) }

// ShallowState is State without the deep copy. The caller must not change the maps and slices in its resources.
func (c *Cloud) ShallowState() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return State{
		Balancers: mapped(c.liveBalancers(), c.withHealth), Deleted: where(c.balancers.all(), func(lb Balancer) bool { return lb.State == Deleted }),
		WorkRequests: c.work.all(), SecurityLists: c.lists.all(), SecurityGroups: mapped(c.groups.all(), c.describeGroup),
		PublicIPs: c.publicIPs.all(), Instances: c.instances.all(), Subnets: c.subnets.all(),
	}
}

func (c *Cloud) withHealth(lb Balancer) Balancer {
	lb.BackendSets = maps.Clone(lb.BackendSets)
	for name, set := range lb.BackendSets {
		set.Backends = slices.Clone(set.Backends)
		for i, b := range set.Backends {
			set.Backends[i].Health = c.healthOf(lb, set, b)
		}
		lb.BackendSets[name] = set
	}
	return lb
}

func (c *Cloud) liveBalancers() []Balancer {
	return where(c.balancers.all(), func(lb Balancer) bool { return lb.State != Deleted })
}

// copyOf copies the exported fields of a resource to any depth.
func copyOf[T any](original T) (duplicate T) {
	text, err := json.Marshal(original)
	if err = cmp.Or(err, json.Unmarshal(text, &duplicate)); err != nil {
		panic(fmt.Sprintf("copy a %T: %v", original, err))
	}
	return duplicate
}

// Balancer returns the first load balancer that is not deleted and has the given id, name or address, or nil.
func (s State) Balancer(key string) *Balancer {
	return find(s.Balancers, func(lb Balancer) bool {
		return lb.is(key) || slices.ContainsFunc(lb.Addresses, func(a Address) bool { return a.IP.String() == key })
	})
}

// SecurityList returns the first list with the given id or name, or nil. The first two are "balancers" and "nodes".
func (s State) SecurityList(key string) *SecurityList {
	return find(s.SecurityLists, func(l SecurityList) bool { return l.is(key) })
}

// SecurityGroup returns the first NSG with the given id or name, or nil.
func (s State) SecurityGroup(key string) *SecurityGroup {
	return find(s.SecurityGroups, func(g SecurityGroup) bool { return g.is(key) })
}

func (m Meta) is(key string) bool { return m.ID == key || m.Name == key }

func find[T any](rows []T, wanted func(T) bool) *T {
	if i := slices.IndexFunc(rows, wanted); i >= 0 {
		return &rows[i]
	}
	return nil
}

// Busy tells whether any work request has yet to end.
func (c *Cloud) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queues) > 0
}

// Leftovers names what signed calls created and what still exists: load balancers that are not DELETED, NSGs, and the
// security rules in lists and in the other NSGs.
func (c *Cloud) Leftovers() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	addRules := func(holder string, rules []SecurityRule) {
		for _, rule := range where(rules, func(r SecurityRule) bool { return r.ByAPI }) {
			names = append(names, rule.label()+" in "+holder)
		}
	}
	for _, lb := range where(c.liveBalancers(), func(lb Balancer) bool { return lb.ByAPI }) {
		names = append(names, fmt.Sprintf("%s (%s)", lb.label(), lb.ID))
	}
	for _, group := range c.groups.all() {
		if group.ByAPI {
			names = append(names, fmt.Sprintf("%s (%s)", group.label(), group.ID))
		} else {
			addRules(group.label(), group.Rules)
		}
	}
	for _, l := range c.lists.all() {
		addRules(l.label(), slices.Concat(l.Ingress, l.Egress))
	}
	return names
}
