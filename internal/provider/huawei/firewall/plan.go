package firewall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// longPatience is how long a new Service or a drift check waits for a read. Other plans follow backends, and wait less.
const longPatience = 5 * time.Second

// planner adds the security groups' part to the plan of one Service.
type planner struct {
	*Firewall
	shared   *group
	plan     *cloud.Plan
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	wanted   *Wanted

	// survey is what the nodes' own groups admit. unread is why that, or Hawser's own group, could not be read in time.
	survey survey
	unread error
	// hidden is set if the key may not list groups.
	hidden bool
	// obstacle is why rules that the Service needs cannot be added.
	obstacle error
}

// Extend adds the Service's security group steps and problems to a plan. It writes nothing. Its own
// failures go into the plan too, so that they hold up no member.
//
// If there is no room for the Service's rules it returns a problem, and the caller must open no new port.
func (f *Firewall) Extend(ctx context.Context, plan *cloud.Plan, snapshot *cloud.Snapshot, s *spec.Spec, wanted *Wanted) (full *cloud.Problem) {
	p := &planner{Firewall: f, shared: f.group(snapshot.Owner.Cluster), plan: plan, snapshot: snapshot, spec: s, wanted: wanted}
	if snapshot.Release {
		// The release may end without a listing, and the group must not be kept for a Service that is gone.
		p.shared.users.set(p.noRules())
	}
	p.readSurvey(ctx)
	p.planRules(ctx)
	// The steps may change which packets must pass.
	if len(plan.Steps) == 0 {
		p.checkReach()
	}
	if len(plan.Steps) == 0 && (snapshot.Release || len(snapshot.Service.Finalizers) == 0) {
		p.shared.users.forget(snapshot.Owner.UID)
	}
	if !cloud.Is(p.obstacle, cloud.QuotaExceeded) {
		return nil
	}
	problem := cloud.Blocker(cloud.ReasonQuota, "%s; open the node ports in a group of your own, "+
		"and set hawser.io/manage-security-group to false on this or another Service", describeObstacle(p.obstacle))
	if s.ManageSecurityGroup.V {
		plan.Report(problem)
	}
	return &problem
}

func (p *planner) noRules() *demand {
	return &demand{owner: p.snapshot.Owner, service: p.snapshot.Service, nodes: p.snapshot.Nodes, release: p.snapshot.Release, notBefore: p.snapshot.NotBefore}
}

func (p *planner) isNew() bool { return len(p.snapshot.Published()) == 0 }

// patience is how long the plan may wait for a read.
func (p *planner) patience() time.Duration {
	if p.isNew() || len(p.plan.Steps) == 0 && !p.snapshot.NotBefore.IsZero() {
		return longPatience
	}
	return cache.SlowAfter
}

func (p *planner) planRules(ctx context.Context) {
	shared, asked, release := p.shared, p.spec.ManageSecurityGroup.V, p.snapshot.Release
	none := p.noRules()
	involved := asked || len(shared.granted(none)) > 0 || none.holds(shared.rules()) || p.spec.AutomaticRules && p.anyBlocked()
	if !p.refresh(ctx, shared, involved) {
		return
	}
	if release {
		p.confirmOtherUsers(ctx)
	}
	isolated := p.wanted != nil && p.wanted.Isolated
	own := p.ownGroup(p.snapshot.Owner, isolated && asked && !release)
	if own != nil && !p.refresh(ctx, own, asked || len(own.known()) > 0) {
		return
	}
	d := p.demand(ctx, own)
	if own == nil {
		p.obstacle = shared.extend(p.plan, d, release || involved)
		return
	}
	sharedDemand, ownDemand := divide(shared, own, d)
	before := len(p.plan.Steps)
	obstacle := own.extend(p.plan, ownDemand, true)
	if release && len(p.plan.Steps) == before {
		p.forgetOwnGroup(p.snapshot.Owner.UID)
	}
	p.obstacle = cmp.Or(obstacle, shared.extend(p.plan, sharedDemand, release))
}

// confirmOtherUsers keeps the last Service from leaving a shared rule to others that only a lagging listing shows.
func (p *planner) confirmOtherUsers(ctx context.Context) {
	users := &p.shared.users
	if users.anyWants() || !slices.ContainsFunc(p.shared.rules(), func(r rule) bool { return r.shared }) {
		return
	}
	uids, _ := p.listeners.Served(p.snapshot.Owner.Cluster)
	for _, uid := range uids {
		if !users.knows(uid) && p.listeners.StillServes(ctx, uid) {
			return
		}
	}
}

// refresh makes a group's mirror as young as the Service needs it, and reports whether steps can rest on it.
func (p *planner) refresh(ctx context.Context, g *group, involved bool) bool {
	c, err := p.readGroup(ctx, g, involved)
	p.unread, p.hidden = cmp.Or(p.unread, err), c.refusal != nil
	switch {
	case err != nil && (involved || p.snapshot.Release):
		// No change is known to be missing, so a Service that was ready stays so.
		step := g.newStep(cloud.Update)
		step.Backends = true
		step.Apply = func(context.Context) error { return err }
		p.plan.Steps = append(p.plan.Steps, step)
	case c.refusal != nil && p.spec.ManageSecurityGroup.V:
		p.plan.Report(cloud.Blocker(cloud.ReasonPermission,
			"security group rules cannot be managed: %s; the action is vpc:securityGroups:get", cloud.Describe(c.refusal)))
	}
	return err == nil && c.refusal == nil
}

func (p *planner) readGroup(ctx context.Context, g *group, involved bool) (census, error) {
	var notBefore time.Time
	if involved {
		notBefore = p.snapshot.NotBefore
	}
	if lost := g.lost.Last(lostRule); involved && lost.After(notBefore) {
		notBefore = lost
	}
	if !p.snapshot.Release {
		c, _, err := g.census.Within(ctx, notBefore, p.patience())
		return c, err
	}
	// A create that got no answer may still take effect, and its rule would outlive the Service.
	if err := g.lost.Pending(lostRule, time.Now()); err != nil {
		return census{}, err
	}
	if settled := g.lost.SettledAt(lostRule); settled.After(notBefore) {
		notBefore = settled
	}
	if last, at, _ := g.census.Peek(); last.refusal != nil && time.Since(at) > cache.RefusalAge {
		notBefore = time.Now()
	}
	c, _, err := g.census.Get(ctx, notBefore)
	if c.refusal != nil {
		// A refusal that passes would hide rules that are about to lose their owner.
		return g.census.GetTwice(ctx, g.settle)
	}
	return c, err
}

func (g *group) rules() []rule {
	have, _ := g.observe()
	return have.rules
}

// granted returns the openings that a Service has, and those that it was last to get.
// The rule for an old node port goes even if the one for the new port cannot be created yet.
func (g *group) granted(d *demand) []opening {
	return append(d.held(g.rules()), g.users.of(d.owner.UID).openings...)
}

// wasAsked reports whether the Service has rules because it asked for them, or was last to get such.
func (g *group) wasAsked(uid string) bool {
	last := g.users.of(uid)
	return len(last.openings) > 0 && !last.automatic || slices.ContainsFunc(g.rules(), func(r rule) bool { return r.holder == uid && !r.automatic })
}

// demand says what rules the Service should have. own is its own group, or nil.
func (p *planner) demand(ctx context.Context, own *group) *demand {
	d, mode, uid := p.noRules(), p.spec.ManageSecurityGroup, p.snapshot.Owner.UID
	held, wasAsked := p.shared.granted(d), p.shared.wasAsked(uid)
	if own != nil {
		held, wasAsked = append(held, own.granted(d)...), wasAsked || own.wasAsked(uid)
	}
	switch {
	case p.snapshot.Release, mode.Annotated() && !mode.V && p.snapshot.Defaults != nil:
	case p.wanted == nil:
		d.unknown = true
		if len(held) > 0 {
			d.nics = p.eligibleNICs(ctx, p.snapshot)
		}
	case p.wanted.Frozen && wasAsked:
		// The mode itself may be what cannot be read, so the rules in the cloud say whether it is on.
		d.add(p.wanted.Paths)
		d.narrow(held)
	case p.wanted.Frozen:
		p.addAutomatic(d, len(held) > 0 || p.spec.AutomaticRules && p.snapshot.Defaults != nil)
	case mode.V:
		d.add(p.wanted.Paths)
	case p.spec.AutomaticRules:
		p.addAutomatic(d, true)
	}
	d.followsPods = p.wanted != nil && p.wanted.FollowsPods
	return d
}

// divide shares out the demand of a Service that has a group of its own, or asks for one. Rules that it has
// in the cluster's group stay while that reaches no other node, and then until its own group has them.
func divide(shared, own *group, d *demand) (ofShared, ofOwn *demand) {
	none := &demand{owner: d.owner, service: d.service, release: d.release}
	unknown := &demand{owner: d.owner, service: d.service, unknown: true}
	have, _ := shared.observe()
	reachesOthers := slices.ContainsFunc(have.ports, func(p api.SecuredPort) bool { return !d.reaches(p) })
	switch c := own.compare(d); {
	case d.unknown:
		return unknown, unknown
	case d.automatic:
		return d, none
	case !d.holds(have.rules):
		return none, d
	case !reachesOthers && c.id == "":
		return d, none
	case len(c.create)+len(c.attach) > 0:
		return unknown, d
	}
	return none, d
}

// eligibleNICs stands in for the members while the paths are unknown, since members still follow the Nodes then.
func (f *Firewall) eligibleNICs(ctx context.Context, snapshot *cloud.Snapshot) (ids []string) {
	// Without an inventory the members cannot change either.
	nodes := slices.DeleteFunc(cloud.CopyNodes(snapshot.Nodes.Eligible), func(n cloud.Node) bool { return n.Uninitialized })
	results, _ := f.inventory.Lookup(ctx, nodes)
	for _, result := range results {
		if server := result.Server; server != nil && len(server.NICs) > 0 && server.NICs[0].ID != "" {
			ids = append(ids, server.NICs[0].ID)
		}
	}
	return ids
}

// describeObstacle leaves out the call where the limit is Hawser's own finding.
func describeObstacle(err error) string {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Status == 0 {
		return failure.Message
	}
	return cloud.Describe(err)
}
