package firewall

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// maxRules is the cloud's limit for one group.
const maxRules = 50

// changes is the difference between a demand and the group.
type changes struct {
	state
	create []api.SecurityRuleFields
	// opens names what create is for.
	opens  []string
	attach []string
	remove []rule
	// makesRoom is set when create fits only after remove.
	makesRoom bool
	// detach holds the interfaces that the group must no longer reach.
	detach []string
	// discard holds the groups to detach and delete.
	discard  []string
	problems []cloud.Problem
	// obstacle is why create is empty although rules are missing.
	obstacle error
}

func (g *group) compare(d *demand) (c changes) {
	c.state, c.discard = g.observe()
	c.create, c.opens = d.missing(c.rules)
	c.remove = g.surplus(d, c.rules)
	c.makesRoom = len(c.create) > 0 && len(c.rules)+len(c.create) > maxRules
	if len(d.openings) > 0 || d.holds(c.rules) {
		c.attach = g.attachments.lacking(c.id, d.nics)
	}
	c.obstacle = g.obstacle(d, c)
	if c.obstacle != nil {
		c.create, c.opens = nil, nil
		// New members still get the rules that there are.
		if !cloud.Is(c.obstacle, cloud.QuotaExceeded) || !d.served(c.rules) {
			c.attach = nil
		}
	}
	for _, port := range c.ports {
		// Other Services may need the cluster's group on any Node's server.
		spare := g.service != nil || d.nodes.IsWrongNIC(port.ID)
		if spare && len(d.openings) > 0 && !d.reaches(port) && len(port.GroupIDs) > 1 {
			c.detach = append(c.detach, port.ID)
		}
	}
	if c.id == "" || d.unknown || len(d.openings) > 0 || g.inUse(d, c) {
		return c
	}
	why := ""
	if slices.ContainsFunc(c.rules, func(r rule) bool { return !r.marked() }) {
		why = "it holds rules that Hawser did not make"
	} else if slices.ContainsFunc(c.ports, func(p api.SecuredPort) bool { return len(p.GroupIDs) == 1 }) {
		why = "an interface has no other group"
	}
	if why == "" {
		// The rules go with the group, and until then show whose job it is to finish.
		c.remove, c.discard = nil, append(c.discard, c.id)
	} else if d.holds(c.rules) {
		c.problems = append(c.problems, cloud.Warning(cloud.ReasonResourceKept, "security group %s (%s) stays, because %s; delete it when you no longer need it", g.name(), c.id, why))
	}
	return c
}

// inUse reports whether another Service has rules in the group, or is about to.
func (g *group) inUse(d *demand, c changes) bool {
	return g.users.anyWants() || slices.ContainsFunc(c.rules, func(r rule) bool {
		removed := slices.ContainsFunc(c.remove, func(other rule) bool { return other.ID == r.ID })
		return r.marked() && r.holder != d.owner.UID && !removed
	})
}

// surplus returns the rules to delete, with the Service's own last, since they lead back to the others.
func (g *group) surplus(d *demand, rules []rule) []rule {
	if d.unknown {
		return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.holder != d.owner.UID || r.needs != "" || d.exclusive(r.opening) })
	}
	var shared, own []rule
	for _, r := range rules {
		switch {
		case !r.marked() || d.wants(cmp.Or(r.needs, r.opening.String())):
		case r.holder == d.owner.UID:
			own = append(own, r)
		case !r.shared || g.users.othersWant(d, r.opening) || d.claimedByOthers(rules, r.opening):
		case !r.automatic && d.claims(rules, r.opening), g.users.knowsAll(d, g.listeners):
			shared = append(shared, r)
		}
	}
	return append(shared, own...)
}

// refusal is a write that the cloud will refuse again until a person does something.
type refusal struct {
	err error
	at  time.Time
}

// obstacle returns why the rules and attachments that are missing cannot be added, or nil.
func (g *group) obstacle(d *demand, c changes) error {
	if len(c.create) > 0 && len(c.rules)-len(c.remove)+len(c.create) > maxRules {
		return &cloud.Error{Kind: cloud.QuotaExceeded, Op: "adding rules", Message: fmt.Sprintf(
			"security group %s holds %d rules of at most %d, and this Service needs %d more", g.name(), len(c.rules), maxRules, len(c.create))}
	}
	// Each drift check tries once more.
	last := g.refused.Load()
	switch {
	case last == nil || last.at.Before(d.notBefore) || time.Since(last.at) > cache.RefusalAge:
	case cloud.Is(last.err, cloud.QuotaExceeded) && len(c.create) > 0:
		return last.err
	case cloud.Is(last.err, cloud.Forbidden) && d.automatic && len(c.create)+len(c.attach) > 0:
		return last.err
	}
	return nil
}
