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

// maxRules is the cloud's limit per group.
const maxRules = 50

// diff is what must change in a group for one Service.
type diff struct {
	state
	create []api.SecurityRuleFields
	// opens names the flows that the new rules admit.
	opens  []string
	attach []string
	remove []rule
	// makesRoom is set if the new rules fit only after the removals.
	makesRoom bool
	detach    []string
	// discard holds the groups to detach and delete.
	discard  []string
	problems []cloud.Problem
	// addErr says why missing rules cannot be added. create is empty then.
	addErr error
}

func (g *group) diff(d *desired) (c diff) {
	c.state, c.discard = g.observe()
	c.create, c.opens = d.missing(c.rules)
	c.remove = g.unneeded(d, c.rules)
	c.makesRoom = len(c.create) > 0 && len(c.rules)+len(c.create) > maxRules
	if len(d.flows) > 0 || d.holds(c.rules) {
		c.attach = g.attachments.lacking(c.id, d.nics)
	}
	c.addErr = g.checkAdd(d, c)
	if c.addErr != nil {
		c.create, c.opens = nil, nil
		// Still attach the group to new members, for the rules that it has.
		if !cloud.Is(c.addErr, cloud.QuotaExceeded) || !d.served(c.rules) {
			c.attach = nil
		}
	}
	for _, port := range c.ports {
		// Other Services may need the cluster's group on any Node's server.
		spare := g.service != nil || d.Nodes.IsWrongNIC(port.ID)
		if spare && len(d.flows) > 0 && !d.reaches(port) && len(port.GroupIDs) > 1 {
			c.detach = append(c.detach, port.ID)
		}
	}
	if c.id == "" || d.unknown || len(d.flows) > 0 || g.inUse(d, c) {
		return c
	}
	why := ""
	if slices.ContainsFunc(c.rules, rule.unmarked) {
		why = "it holds rules that Hawser did not make"
	} else if slices.ContainsFunc(c.ports, hasOneGroup) {
		why = "an interface has no other group"
	}
	if why == "" {
		// The rules go with the group. Until then, their marks show which Service must finish the deletion.
		c.remove, c.discard = nil, append(c.discard, c.id)
	} else if d.holds(c.rules) {
		c.problems = append(c.problems, cloud.Warning(cloud.ReasonResourceKept,
			"security group %s (%s) stays, because %s; delete it when you no longer need it", g.name(), c.id, why))
	}
	return c
}

// inUse reports whether another Service has rules in the group, or is about to.
func (g *group) inUse(d *desired, c diff) bool {
	return g.users.anyWants() || slices.ContainsFunc(c.rules, func(r rule) bool {
		removed := slices.ContainsFunc(c.remove, func(other rule) bool { return other.ID == r.ID })
		return !r.unmarked() && !d.owns(r) && !removed
	})
}

// unneeded returns the rules to delete. The Service's own come last, since its claims are how the shared ones are found.
func (g *group) unneeded(d *desired, rules []rule) []rule {
	if d.unknown {
		return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !d.owns(r) || r.claimOn != "" || d.hasNodePort(r.flow) })
	}
	var shared, own []rule
	for _, r := range rules {
		switch {
		case r.unmarked() || d.wants(cmp.Or(r.claimOn, r.flow.String())):
		case d.owns(r):
			own = append(own, r)
		case !r.shared || g.users.othersWant(d, r.flow) || d.claimedByOthers(rules, r.flow):
		case !r.automatic && d.claims(rules, r.flow), g.users.knowsAll(d, g.listeners):
			shared = append(shared, r)
		}
	}
	return append(shared, own...)
}

// refusal is a quota or permission error, which will repeat until someone acts.
type refusal struct {
	err error
	at  time.Time
}

func (g *group) checkAdd(d *desired, c diff) error {
	if len(c.create) > 0 && len(c.rules)-len(c.remove)+len(c.create) > maxRules {
		return &cloud.Error{Kind: cloud.QuotaExceeded, Op: "adding rules", Message: fmt.Sprintf(
			"security group %s holds %d rules of at most %d, and this Service needs %d more", g.name(), len(c.rules), maxRules, len(c.create))}
	}
	// A refusal is forgotten at the next drift check.
	last := g.refused.Load()
	switch {
	case last == nil || last.at.Before(d.NotBefore) || time.Since(last.at) > cache.RefusalAge:
	case cloud.Is(last.err, cloud.QuotaExceeded) && len(c.create) > 0:
		return last.err
	case cloud.Is(last.err, cloud.Forbidden) && d.automatic && len(c.create)+len(c.attach) > 0:
		return last.err
	}
	return nil
}
