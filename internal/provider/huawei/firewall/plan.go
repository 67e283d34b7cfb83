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

// longTimeout is how long a new Service or a drift check waits for a read. Backend updates wait less.
const longTimeout = 5 * time.Second

type planner struct {
	*Firewall
	shared   *group
	plan     *cloud.Plan
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	wanted   *Wanted

	// nodeGroups is what the nodes' own groups admit. readErr says why they, or Hawser's group, could not be read in time.
	nodeGroups nodeGroups
	readErr    error
	// refused is set if the credentials may not list groups.
	refused bool
	addErr  error
}

// Extend adds the Service's security group steps and problems to a plan. It writes nothing. Its own
// failures go into the plan too, so that they do not block changes of members.
//
// If there is no room for the Service's rules it returns a problem, and the caller must open no new port.
func (f *Firewall) Extend(ctx context.Context, plan *cloud.Plan, snapshot *cloud.Snapshot, s *spec.Spec, wanted *Wanted) (full *cloud.Problem) {
	p := &planner{Firewall: f, shared: f.group(snapshot.Owner.Cluster), plan: plan, snapshot: snapshot, spec: s, wanted: wanted}
	if snapshot.Release {
		// Record this first, since the release may end without a listing. The group must not be kept for a deleted Service.
		p.shared.users.set(p.noRules())
	}
	// Every plan needs Hawser's group, so its first read overlaps that of the nodes' groups.
	p.shared.listing.Prefetch(ctx, time.Time{})
	p.readNodeGroups(ctx)
	others := len(plan.Steps)
	p.planRules(ctx)
	if snapshot.Release && len(plan.Steps) > others {
		p.releaseInheritedFirst()
	}
	// The steps may change which packets must pass.
	if len(plan.Steps) == 0 {
		p.checkReach()
	}
	if len(plan.Steps) == 0 && (snapshot.Release || len(snapshot.Service.Finalizers) == 0) {
		p.shared.users.forget(snapshot.Owner.UID)
	}
	if !cloud.Is(p.addErr, cloud.QuotaExceeded) {
		return nil
	}
	problem := cloud.Blocker(cloud.ReasonQuota, "%s; open the node ports in a group of your own, "+
		"and set hawser.io/manage-security-group to false on this or another Service", describeAddErr(p.addErr))
	if s.ManageSecurityGroup.V {
		plan.Report(problem)
	}
	return &problem
}

func (p *planner) noRules() *desired {
	if p.wanted == nil {
		return &desired{Snapshot: p.snapshot}
	}
	return &desired{Snapshot: p.snapshot, formerOwner: p.wanted.FormerOwner, moving: p.wanted.Moving}
}

// isNew reports whether the Service's own backends have yet to get traffic.
func (p *planner) isNew() bool {
	return len(p.snapshot.Published()) == 0 || p.wanted != nil && p.wanted.Moving
}

func (p *planner) timeout() time.Duration {
	if p.isNew() || len(p.plan.Steps) == 0 && !p.snapshot.NotBefore.IsZero() {
		return longTimeout
	}
	return cache.SlowAfter
}

func (p *planner) planRules(ctx context.Context) {
	shared, asked, release := p.shared, p.spec.ManageSecurityGroup.V, p.snapshot.Release
	none := p.noRules()
	// A Service that has or needs rules requires a fresh read.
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
	d := p.desired(ctx, own)
	defer p.planTransfer(ctx, d)
	if own == nil {
		p.addErr = shared.extend(p.plan, d, release || involved)
		return
	}
	ofShared, ofOwn := divide(shared, own, d)
	before := len(p.plan.Steps)
	addErr := own.extend(p.plan, ofOwn, true)
	if release && len(p.plan.Steps) == before {
		p.forgetOwnGroup(p.snapshot.Owner.UID)
	}
	p.addErr = cmp.Or(addErr, shared.extend(p.plan, ofShared, release))
}

// confirmOtherUsers rereads the listeners of Services that were not planned, until it finds one that has some.
// A lagging listing could otherwise make the last Service leave a shared rule behind.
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

// refresh reads a group if the mirror is too old, and reports whether steps can be planned from it.
func (p *planner) refresh(ctx context.Context, g *group, involved bool) bool {
	c, err := p.readGroup(ctx, g, involved)
	p.readErr, p.refused = cmp.Or(p.readErr, err), c.refusal != nil
	switch {
	case err != nil && (involved || p.snapshot.Release):
		// Report the error through a Backends step, so that a Service that was ready stays so.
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

func (p *planner) readGroup(ctx context.Context, g *group, involved bool) (listing, error) {
	var notBefore time.Time
	if involved {
		notBefore = cache.Latest(p.snapshot.NotBefore, g.lost.Last(lostRule))
	}
	if !p.snapshot.Release {
		c, _, err := g.listing.Within(ctx, notBefore, p.timeout())
		return c, err
	}
	// A create that got no answer may still take effect, and its rule would outlive the Service.
	if err := g.lost.Pending(lostRule, time.Now()); err != nil {
		return listing{}, err
	}
	notBefore = cache.Latest(notBefore, g.lost.SettledAt(lostRule))
	if last, at, _ := g.listing.Peek(); last.refusal != nil && time.Since(at) > cache.RefusalAge {
		notBefore = time.Now()
	}
	c, _, err := g.listing.Get(ctx, notBefore)
	if c.refusal != nil {
		// Ask twice, or a transient refusal would leak the Service's rules.
		return g.listing.GetTwice(ctx, g.settle)
	}
	return c, err
}

func (g *group) rules() []rule {
	have, _ := g.observe()
	return have.rules
}

// granted returns the flows that a Service has rules for, plus those that its last plan wanted,
// since an old node port's rule is deleted even if the new rule cannot be created yet.
func (g *group) granted(d *desired) []flow {
	return append(d.held(g.rules()), g.users.of(d.Owner.UID).flows...)
}

// wasAsked reports whether the Service's current or last planned rules are explicit, not automatic.
func (g *group) wasAsked(uid string) bool {
	last := g.users.of(uid)
	return len(last.flows) > 0 && !last.automatic || slices.ContainsFunc(g.rules(), func(r rule) bool { return r.uid == uid && !r.automatic })
}

func (p *planner) desired(ctx context.Context, own *group) *desired {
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
			d.nics = p.eligibleNICs(ctx)
		}
	case p.wanted.Frozen && wasAsked:
		// The setting itself may be the invalid one, so the existing rules show whether it is on.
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

// divide splits a Service's rules between the cluster's group and its own.
// Existing rules stay in the cluster's group until that is attached to other nodes and the Service's own group has them.
func divide(shared, own *group, d *desired) (ofShared, ofOwn *desired) {
	none, unknown := &desired{Snapshot: d.Snapshot, formerOwner: d.formerOwner}, &desired{Snapshot: d.Snapshot, unknown: true}
	have, _ := shared.observe()
	reachesOthers := slices.ContainsFunc(have.ports, func(p api.SecuredPort) bool { return !d.reaches(p) })
	switch c := own.diff(d); {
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

// eligibleNICs guesses the members' interfaces while the paths are unknown, since members still follow the Nodes then.
func (p *planner) eligibleNICs(ctx context.Context) (ids []string) {
	// Without an inventory the members cannot change either.
	nodes := slices.DeleteFunc(cloud.CopyNodes(p.snapshot.Nodes.Eligible), func(n cloud.Node) bool { return n.Uninitialized })
	results, _ := p.inventory.Lookup(ctx, nodes)
	for _, result := range results {
		if server := result.Server; server != nil && len(server.NICs) > 0 && server.NICs[0].ID != "" {
			ids = append(ids, server.NICs[0].ID)
		}
	}
	return ids
}

// describeAddErr omits the operation if Hawser, and not the cloud, found the group full.
func describeAddErr(err error) string {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Status == 0 {
		return failure.Message
	}
	return cloud.Describe(err)
}
