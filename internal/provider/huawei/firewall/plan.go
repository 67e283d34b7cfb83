package firewall

import (
	"context"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

const (
	// maxRules is the cloud's limit for one group.
	maxRules = 50
	lane     = "security group"
)

// Firewall keeps one security group for each cluster. It is safe for concurrent use.
type Firewall struct {
	client            *api.Client
	inventory         *inventory.Inventory
	attachments       *attachments
	enterpriseProject string
	settle            time.Duration

	mu     sync.Mutex
	groups map[string]*group
}

// New makes no call to the cloud. settle is how long listings get to show a group whose create got no answer.
func New(client *api.Client, cfg *config.Config, inv *inventory.Inventory, settle time.Duration) *Firewall {
	return &Firewall{
		client: client, inventory: inv, attachments: newAttachments(client),
		enterpriseProject: cfg.EnterpriseProjectID, settle: settle, groups: map[string]*group{},
	}
}

func (f *Firewall) group(cluster string) *group {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.groups[cluster] == nil {
		f.groups[cluster] = newGroup(f, cluster)
	}
	return f.groups[cluster]
}

// Extend adds the Service's security group steps and problems to a plan. It writes nothing. Its own
// failures go into the plan too, so that they hold up no member.
func (f *Firewall) Extend(ctx context.Context, plan *cloud.Plan, snapshot *cloud.Snapshot, s *spec.Spec, wanted *Wanted) {
	g, mode := f.group(snapshot.Owner.Cluster), s.ManageSecurityGroup
	d := &demand{owner: snapshot.Owner, service: snapshot.Service}
	d.unknown = !snapshot.Release && (wanted == nil || mode.Invalid || snapshot.Defaults == nil)
	if mode.V && !snapshot.Release && !d.unknown {
		d.add(wanted.Paths)
	}
	if len(d.openings) > 0 {
		g.users.Store(d.owner.UID, true)
	} else if !d.unknown {
		g.users.Delete(d.owner.UID)
	}
	have, _ := g.observe()
	involved, notBefore := mode.V || d.holds(have.rules), time.Time{}
	if involved {
		notBefore = snapshot.NotBefore
	}
	c, _, err := g.census.Get(ctx, notBefore)
	if c.refusal != nil && snapshot.Release {
		// A refusal that passes would hide rules that are about to lose their owner.
		c, err = g.census.Again(ctx, f.settle)
	}
	switch {
	case err != nil && (involved || snapshot.Release):
		step := cloud.Step{Verb: cloud.Update, Resource: lane + " " + g.name(), Lane: lane, Apply: func(context.Context) error { return err }}
		plan.Steps = append(plan.Steps, step)
	case c.refusal != nil && involved:
		plan.Problems = append(plan.Problems, cloud.Blocker(cloud.ReasonPermission,
			"security group rules cannot be managed: %s; the action is vpc:securityGroups:get", cloud.Describe(c.refusal)))
	case err == nil && c.refusal == nil:
		if have, _ = g.observe(); d.unknown && d.holds(have.rules) {
			d.nics = f.eligibleNICs(ctx, snapshot)
		}
		g.extend(plan, d, snapshot.Release || involved)
	}
}

// eligibleNICs stands in for the members while the paths are unknown, since members still follow the Nodes then.
func (f *Firewall) eligibleNICs(ctx context.Context, snapshot *cloud.Snapshot) (ids []string) {
	// Without an inventory the members cannot change either.
	results, _ := f.inventory.Lookup(ctx, cloud.Values(snapshot.Nodes.Eligible))
	for _, result := range results {
		if server := result.Server; server != nil && len(server.NICs) > 0 && server.NICs[0].ID != "" {
			ids = append(ids, server.NICs[0].ID)
		}
	}
	return ids
}

// changes is the difference between a demand and the group.
type changes struct {
	state
	create []api.SecurityRuleFields
	// opens names what create is for.
	opens  []string
	attach []string
	remove []rule
	// discard holds the groups to detach and delete.
	discard  []string
	problems []cloud.Problem
}

func (g *group) compare(d *demand) (c changes) {
	c.state, c.discard = g.observe()
	c.create, c.opens = d.missing(c.rules)
	if len(c.create) > 0 && len(c.rules)+len(c.create) > maxRules {
		c.problems = append(c.problems, cloud.Blocker(cloud.ReasonQuota,
			"security group %s holds %d rules of at most %d, and this Service needs %d more; open the node ports in a group of your own "+
				"and set hawser.io/manage-security-group to false on this or another Service", g.name(), len(c.rules), maxRules, len(c.create)))
		c.create, c.opens = nil, nil
	}
	if len(c.create) > 0 || d.holds(c.rules) {
		c.attach = g.attachments.lacking(c.id, d.nics)
	}
	c.remove = d.surplus(c.rules)
	if c.id == "" || d.unknown || len(d.openings) > 0 || g.inUse(d, c.rules) {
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
func (g *group) inUse(d *demand, rules []rule) bool {
	used := slices.ContainsFunc(rules, func(r rule) bool { return r.holder != "" && r.holder != d.owner.UID })
	g.users.Range(func(_, _ any) bool {
		used = true
		return false
	})
	return used
}

// extend describes the changes from the mirror. Each step works them out again once it is the only writer.
func (g *group) extend(plan *cloud.Plan, d *demand, awaitsLost bool) {
	c, resource := g.compare(d), lane+" "+g.name()
	plan.Problems = append(plan.Problems, c.problems...)
	if len(c.create)+len(c.attach) > 0 {
		step := cloud.Step{Verb: cloud.Update, Resource: resource, Lane: lane, Backends: len(c.create) == 0}
		if c.id == "" {
			step.Verb = cloud.Create
		}
		step.Changes = append(listed("allow", c.opens), listed("attach to interfaces", c.attach)...)
		step.Apply = g.exclusively(func(ctx context.Context) error { return g.open(ctx, d) })
		plan.Steps = slices.Insert(plan.Steps, afterFoundations(plan.Steps), step)
	}
	if len(c.remove)+len(c.discard) > 0 || awaitsLost && len(d.openings) == 0 && g.doubt() > 0 {
		step := cloud.Step{Verb: cloud.Delete, Resource: resource, Reason: "no Service needs it", Disruptive: true}
		if len(c.remove) > 0 {
			names := make([]string, len(c.remove))
			for i, r := range c.remove {
				names[i] = r.String()
			}
			step = cloud.Step{Verb: cloud.Update, Resource: resource, Changes: listed("remove", names), Disruptive: true}
		}
		step.Apply = g.exclusively(func(ctx context.Context) error { return g.close(ctx, d) })
		plan.Steps = append(plan.Steps, step)
	}
}

// afterFoundations is the earliest place where a failure holds up nothing but deletions: behind the
// steps without a lane that build something, and so ahead of the members.
func afterFoundations(steps []cloud.Step) int {
	for i, step := range slices.Backward(steps) {
		if step.Lane == "" && step.Verb != cloud.Delete {
			return i + 1
		}
	}
	return 0
}

func listed(field string, items []string) []cloud.Change {
	if len(items) == 0 {
		return nil
	}
	return []cloud.Change{{Field: field, To: cloud.Summarize(items)}}
}
