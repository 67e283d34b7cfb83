// Package dnat plans Services of class dnat: one rule per port on a NAT gateway, from an existing EIP to
// one node. Nothing probes that node, so the planner moves the rule when the node fails. It never
// changes the gateway or the EIP.
package dnat

import (
	"context"
	"os"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// DNAT plans the rules of one project. It is safe for concurrent use on different Services.
type DNAT struct {
	catalog       *catalog.Catalog
	inventory     *inventory.Inventory
	project       *project
	failures      mirror.FailedSteps
	legacyCluster string
}

// New makes no call to the cloud. settle is how long listings may take to show a rule whose create got no answer.
func New(client *api.Client, cat *catalog.Catalog, inv *inventory.Inventory, settle time.Duration) *DNAT {
	d := &DNAT{catalog: cat, inventory: inv, project: newProject(client), legacyCluster: os.Getenv(legacyClusterVariable)}
	d.failures.Creates.Settle = settle
	return d
}

// Remembers reports, from the cache, whether the Service owns rules or may be about to.
func (d *DNAT) Remembers(uid string) bool {
	return len(d.project.owned(uid)) > 0 || len(d.project.toRecreateFor(uid)) > 0 || !d.failures.Creates.Last(uid).IsZero()
}

// Holds is like Remembers, but makes sure that the rules have been listed once. Without access to NAT it is false.
func (d *DNAT) Holds(ctx context.Context, snapshot *cloud.Snapshot) (bool, error) {
	var notBefore time.Time
	if refusal, _, _ := d.project.listing.Peek(); refusal != nil {
		notBefore = time.Now().Add(-cache.RefusalAge)
	}
	refusal, _, err := d.project.listing.Get(ctx, notBefore)
	if refusal != nil && snapshot.Release {
		// Ask twice, or a transient refusal would leak the Service's rules.
		_, err = d.project.listing.GetTwice(ctx, d.failures.Creates.Settle)
	}
	return d.Remembers(snapshot.Owner.UID), err
}

// Plan compares a Service with the cloud. It writes nothing.
func (d *DNAT) Plan(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
	uid := snapshot.Owner.UID
	p, err := d.confirm(ctx, snapshot, s, d.failures.Has(uid))
	if err != nil {
		return nil, nil, err
	}
	creates := slices.ContainsFunc(p.plan.Steps, func(s cloud.Step) bool { return s.Verb == cloud.Create })
	if pending := d.failures.Creates.Pending(uid, p.listed); pending == nil {
		d.failures.Clear(uid)
		d.failures.Creates.Forget(uid)
	} else if snapshot.Release || creates {
		return nil, nil, pending
	}
	// Plans that compete, for a port or for another Service's rules, take the lock in turn and so see each other's outcome.
	contested := d.project.reserved.reserve(uid, p.own, p.writes)
	p.plan.SharesLock = !contested && !slices.ContainsFunc(p.plan.Steps, func(s cloud.Step) bool { return s.MovesMark })
	if i := slices.IndexFunc(p.own, busy); i >= 0 && len(p.plan.Steps) == 0 {
		return nil, nil, d.project.waitFor(p.own[i])
	}
	if p.plan.OnlyFollowsBackends() {
		// Moving a rule takes no public port, so it need not wait for other Services' creates on the gateway.
		p.plan.Lock = ""
	}
	if p.gatewayErr != nil && len(p.plan.Steps) == 0 {
		return nil, nil, p.gatewayErr
	}
	d.project.setToRecreate(uid, p.toRecreate)
	markMoves(p.plan.Steps)
	d.failures.Watch(uid, p.plan.Steps)
	p.plan.Health, p.plan.HealthAt = p.health(), p.listed
	return &p.plan, p.wanted, nil
}

// confirm plans from the cache. If that plan does more than move rules between nodes, it plans again from fresh reads.
func (d *DNAT) confirm(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, failed bool) (*planner, error) {
	began := time.Now()
	// A Service that has offered its rules may lose them at any moment.
	if !failed && !s.Transfer.To.Given {
		p, err := d.draft(ctx, snapshot, s, snapshot.NotBefore, d.project.needsPoll)
		if err != nil || !p.blocked && p.plan.OnlyFollowsBackends() {
			return p, err
		}
	}
	return d.draft(ctx, snapshot, s, began, func(api.DNATRule) bool { return true })
}

// draft plans from listings made after notBefore. It rereads by id the rules for which stale is true.
func (d *DNAT) draft(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, notBefore time.Time, stale func(api.DNATRule) bool) (*planner, error) {
	uid := snapshot.Owner.UID
	p := &planner{DNAT: d, snapshot: snapshot, spec: s, notBefore: notBefore}
	var err error
	p.listed, err = d.project.list(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	d.adopt(snapshot)
	if err := d.project.reread(ctx, uid, stale); err != nil {
		return nil, err
	}
	p.own = d.project.owned(uid)
	goOn, err := p.planTransfer(ctx)
	if err != nil {
		return nil, err
	}
	if snapshot.Release {
		p.release()
		return p, nil
	}
	p.frozen = !goOn
	p.noteConsent()
	p.plan.Steps, p.plan.Problems = slices.Clip(p.plan.Steps), slices.Clip(p.plan.Problems)
	strict := *p
	strict.needsGateway = true
	err = p.ensure(ctx)
	_, gatewaysListed, _ := d.project.gateways.Peek()
	// Only moves may rely on an old listing of gateways.
	fellBack := gatewaysListed.IsZero() || gatewaysListed.Before(notBefore)
	if err == nil && fellBack && p.vpcID != "" && !p.plan.OnlyFollowsBackends() {
		return &strict, strict.ensure(ctx)
	}
	return p, err
}

func (p *planner) release() {
	if held := p.claimant.HeldForTransfer(); held != nil && p.project.api.CanUpdate() {
		p.noteConsent()
		p.plan.Report(held.Problems...)
		p.plan.Waiting = held.Waiting
		return
	}
	p.wanted = &firewall.Wanted{FormerOwner: p.transfer.From}
	p.prune("", p.own...)
}
