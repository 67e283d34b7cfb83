// Package elb plans shared and dedicated load balancers. Creation, edits and the repair of drift are one flow:
//
//	observe  the cache of the cloud                 -> Observed
//	build    Service, Observed, look-ups            -> Desired, problems
//	diff     Desired, Observed, limits              -> changes
//	release  what is no longer wanted               -> changes
//	apply    changes                                -> steps with their calls
//
// Each stage is a package below this one. This package runs them, and decides how fresh the cache must be.
package elb

import (
	"context"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb/apply"
	"hawser.io/hawser/internal/provider/huawei/elb/build"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/quota"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Timing holds the waits that tests shorten.
type Timing struct {
	// Settle is how long listings get to show an object whose create got no answer.
	Settle time.Duration
	// Poll is the longest that a step waits for the cloud before it gives up its worker.
	Poll time.Duration
	// Refusal is how long a refused member is not offered again.
	Refusal time.Duration
	// FastProbe is the longest that a new pool is probed fast.
	FastProbe time.Duration
	Switch    build.SwitchTiming
}

// DefaultTiming suits the real cloud.
var DefaultTiming = Timing{
	Settle: 5 * time.Second, Poll: 15 * time.Second, Refusal: 2 * time.Minute, FastProbe: time.Minute,
	Switch: build.SwitchTiming{Second: time.Second, Drain: time.Minute},
}

// ELB plans the load balancers of one project. It is safe for concurrent use on different Services.
type ELB struct {
	Project *observe.Project
	Quota   *quota.Tracker

	catalog   *catalog.Catalog
	inventory *inventory.Inventory
	builder   *build.Builder
	writer    *apply.Writer
	failures  mirror.FailedSteps
	// recentReads spaces the reads that look for a transfer, and those for readiness gates.
	recentReads *utilcache.Expiring
	// knownMembers holds by Service UID the sorted members that its last plan saw or wanted.
	knownMembers sync.Map
}

// lookups implements [build.Lookups].
type lookups struct {
	*catalog.Catalog
	*inventory.Inventory
	*observe.Project
}

// New makes no call to the cloud.
func New(client *api.Client, cfg *config.Config, cat *catalog.Catalog, inv *inventory.Inventory, timing Timing) *ELB {
	project := observe.NewProject(client)
	tracker := quota.NewTracker(project, cat)
	builder := &build.Builder{
		Lookups: lookups{cat, inv, project}, Quotas: tracker, Config: cfg, Can: client.Capabilities(),
		Switch: timing.Switch, FastProbeLimit: timing.FastProbe,
	}
	return &ELB{
		Project:   project,
		Quota:     tracker,
		catalog:   cat,
		inventory: inv,
		builder:   builder,
		writer:    apply.NewWriter(project, timing.Poll, timing.Refusal),
		failures:  mirror.FailedSteps{Creates: mirror.LostWrites{Settle: timing.Settle}},

		recentReads: utilcache.NewExpiring(),
	}
}

// Holds reports whether the Service owns a load balancer or listeners on one.
func (e *ELB) Holds(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (bool, error) {
	if err := e.Project.Listings.AwaitCore(ctx, e.failures.Creates.Last(snapshot.Owner.UID)); err != nil {
		return false, err
	}
	return e.Project.Observe(observe.Service{Snapshot: snapshot, Spec: s}).HasBalancerOrListener(), nil
}

// Plan compares a Service with the cloud. It writes nothing.
func (e *ELB) Plan(ctx context.Context, snapshot *cloud.Snapshot, settings *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
	s := observe.Service{Snapshot: snapshot, Spec: settings}
	stepFailed := e.failures.Has(s.Owner.UID)
	if err := e.Project.Listings.AwaitCore(ctx, e.notBefore(s)); err != nil {
		return nil, nil, err
	}
	healthAt := e.refreshHealth(ctx, s)
	d, err := e.confirmedDraft(ctx, s, stepFailed)
	if err != nil {
		return nil, nil, err
	}
	if err := d.finish(); err != nil {
		return nil, nil, err
	}
	if err := e.checkLostCreates(s, d); err != nil {
		return nil, nil, err
	}
	if !stepFailed && d.OnlyFollowsBackends() {
		// Members belong to the Service's own pools, so they need not wait for a neighbour's write, which may hang.
		// If the cloud refuses two writers at once, the next try takes the lock.
		d.Lock = ""
	}
	d.HasMember = d.have.HasMember
	e.failures.Watch(s.Owner.UID, d.Steps)
	if d.built != nil {
		d.Health, d.HealthAt = d.built.Health(), healthAt
	}
	return &d.Plan, d.firewall(ctx, s), nil
}

// Path describes the Service's load balancer as it is, for `hawser doctor`.
func (e *ELB) Path(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, inspector *firewall.Inspector) (cloud.Path, error) {
	if err := e.Project.Listings.AwaitAll(ctx, snapshot.NotBefore); err != nil {
		return cloud.Path{}, err
	}
	d, err := e.draft(ctx, observe.Service{Snapshot: snapshot, Spec: s})
	if err != nil || d.built == nil {
		return cloud.Path{}, err
	}
	return d.built.Path(ctx, inspector, e.Project.IPGroups.One), nil
}
