// Package elb plans shared and dedicated load balancers. Creation, edits, drift repair and deletion
// are one flow: observe what the mirror holds, resolve names and addresses, and plan the difference.
package elb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Timing holds the waits that tests shorten.
type Timing struct {
	// Settle is how long listings get to show an object whose create ended without an answer.
	Settle time.Duration
	// Poll is the longest that a step waits for the cloud before it gives up its worker.
	Poll time.Duration
	// Refusal is how long an address that the cloud refused as a member is not offered again.
	Refusal time.Duration
}

// DefaultTiming suits the real cloud.
var DefaultTiming = Timing{Settle: 5 * time.Second, Poll: 15 * time.Second, Refusal: 2 * time.Minute}

// ELB plans the load balancers of one project. It is safe for concurrent use on different Services.
type ELB struct {
	config    *config.Config
	catalog   *catalog.Catalog
	inventory *inventory.Inventory
	project   *project
	failures  mirror.FailedSteps

	reservations reservations
}

// New makes no call to the cloud.
func New(client *api.Client, cfg *config.Config, cat *catalog.Catalog, inv *inventory.Inventory, timing Timing) *ELB {
	e := &ELB{config: cfg, catalog: cat, inventory: inv, project: newProject(client, timing)}
	e.failures.Creates.Settle = timing.Settle
	return e
}

// Holds reports whether the Service owns a load balancer or listeners on one.
func (e *ELB) Holds(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (bool, error) {
	if _, _, err := e.project.census.core.Get(ctx, e.failures.Creates.Last(snapshot.Owner.UID)); err != nil {
		return false, err
	}
	return slices.ContainsFunc(e.project.observe(snapshot, s).sites, func(s site) bool { return s.own || len(s.mine) > 0 }), nil
}

// Plan compares a Service with the cloud. It writes nothing.
func (e *ELB) Plan(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
	uid := snapshot.Owner.UID
	failed := e.failures.Has(uid)
	if _, _, err := e.project.census.core.Get(ctx, e.freshness(snapshot)); err != nil {
		return nil, nil, err
	}
	p, err := e.confirm(ctx, snapshot, s, failed)
	if err != nil {
		return nil, nil, err
	}
	if p.failure != nil && len(p.plan.Steps) == 0 {
		listing, isListing := errors.AsType[listingFailure](p.failure)
		if !isListing {
			return nil, nil, p.failure
		}
		p.waitForListing(listing)
	}
	if p.pending != "" {
		return nil, nil, &cloud.Pending{What: p.pending, After: time.Second}
	}
	if err := e.settleDoubt(p); err != nil {
		return nil, nil, err
	}
	if !failed && p.plan.OnlyFollowsBackends() {
		// Members belong to the Service's own pools, so they need not wait for a neighbour's write, which may hang.
		// If the cloud refuses two writers, the retry takes its turn.
		p.plan.Lock = ""
	}
	e.failures.Watch(uid, p.plan.Steps)
	p.plan.Unhealthy = p.have.failingMembers()
	return &p.plan, resolver{ELB: e, planner: p}.paths(ctx), nil
}

// freshness returns the time after which the listings behind a plan must have begun.
func (e *ELB) freshness(snapshot *cloud.Snapshot) time.Time {
	return later(snapshot.NotBefore, e.failures.Creates.SettledAt(snapshot.Owner.UID))
}

// settleDoubt deals with what a lost request made, which may be missing from the listings. Creating it again
// would double it, and finishing a deletion would leak it. The doubt lasts until every kind was listed late enough.
func (e *ELB) settleDoubt(p *planner) error {
	uid, census, settle := p.snapshot.Owner.UID, e.project.census, e.project.timing.Settle
	settled := e.failures.Creates.SettledAt(uid)
	wait := settled.Sub(census.oldest(p.neededListings()))
	switch {
	case !settled.After(census.oldest(census.sides())):
		e.failures.Clear(uid)
		e.failures.Creates.Forget(uid)
	case wait <= 0:
		e.failures.Clear(uid)
	case p.snapshot.Release || p.createsRoot:
		return cloud.PendingCreate(min(wait, settle))
	}
	return nil
}

// confirm trusts the mirror to say that nothing is to be done, or that only members change, which is
// the fast path. Any other plan rests on fresh reads of the Service's objects.
func (e *ELB) confirm(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, doubted bool) (*planner, error) {
	p, err := e.draft(ctx, snapshot, s)
	switch {
	case err != nil:
		return nil, err
	case doubted || p.unsure || p.pending != "" || !p.plan.OnlyFollowsBackends():
		err = e.project.reread(ctx, snapshot, s)
	case p.needsHealth:
		err = e.project.rereadMembers(ctx, p.have.pools)
	default:
		return p, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the load balancer: %w", err)
	}
	return e.draft(ctx, snapshot, s)
}

// draft gives a load balancer no further address until its listeners admit no more than the Service asks.
func (e *ELB) draft(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*planner, error) {
	p, err := e.draftOnce(ctx, snapshot, s, false)
	if err == nil && p.narrows && p.exposes {
		return e.draftOnce(ctx, snapshot, s, true)
	}
	return p, err
}

func (e *ELB) draftOnce(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, holdAddresses bool) (*planner, error) {
	p := &planner{snapshot: snapshot, spec: s, cloud: e.project, enterpriseProject: e.config.EnterpriseProjectID, holdAddresses: holdAddresses}
	if snapshot.Release {
		return p, e.draftRelease(ctx, p)
	}
	listingErr := e.awaitListings(ctx, snapshot, s)
	if err := e.project.confirmOwned(ctx, snapshot.Owner.UID); err != nil {
		return nil, err
	}
	p.have = e.project.observe(snapshot, s)
	p.start()
	r := resolver{ELB: e, planner: p}
	if listingErr != nil && p.site == nil {
		return nil, listingErr
	}
	if listingErr != nil {
		// Members follow the cluster and ports close without it.
		p.frozen, p.failure = true, listingFailure{listingErr}
	}
	if err := r.resolve(ctx); err != nil {
		return nil, err
	}
	p.ensure()
	return p, nil
}

// draftRelease needs every listing to finish, since the settings need not show what the Service once had.
// Its steps do not wait for those of IP groups and certificates, whose marks outlast the listeners.
func (e *ELB) draftRelease(ctx context.Context, p *planner) error {
	census := e.project.census
	err := e.await(ctx, p.snapshot, census.eips)
	if err != nil {
		return err
	}
	listingErr := e.await(ctx, p.snapshot, census.groups, census.certificates)
	err = e.project.confirmOwned(ctx, p.snapshot.Owner.UID)
	if err != nil {
		return err
	}
	p.have = e.project.observe(p.snapshot, p.spec)
	p.release()
	err = cmp.Or(p.checkEIPsListed(), p.checkAttachmentsListed())
	if err != nil || len(p.plan.Steps) == 0 {
		return cmp.Or(listingErr, err)
	}
	return nil
}

// start settles which load balancer the plan is about, and whether its settings can be applied.
func (p *planner) start() {
	p.kind, p.machines = p.spec.Class.V, backends.MachinesOf(p.snapshot)
	if p.spec.Balancer.EnterpriseProject.Given {
		p.enterpriseProject = p.spec.Balancer.EnterpriseProject.V
	}
	if len(p.have.sites) > 0 {
		p.site = &p.have.sites[0]
		p.lb = p.site.Balancer
		p.kind = spec.Shared
		if p.lb.Dedicated {
			p.kind = spec.Dedicated
		}
	}
	if p.cloud.can.NoDefaultProject && p.enterpriseProject == "0" {
		p.enterpriseProject = ""
	}
	p.frozen = p.spec.Invalid || p.snapshot.Defaults == nil || p.spec.Class.V == spec.DNAT && p.spec.Class.Annotated()
	if p.site != nil || !p.spec.Balancer.ID.Given {
		findings, invalid := p.spec.CheckKind(p.kind)
		p.plan.Problems, p.frozen = cloud.ProblemsOf(findings), p.frozen || invalid
	}
	p.reportUnproven()
	p.checkCapabilities()
}
