// Package lb plans OCI's load balancers (LBs) and network load balancers (NLBs), starting at [Balancers.Plan]. Every
// write to a balancer is an asynchronous work request, which can fail after the cloud has accepted it.
package lb

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/listing"
	"hawser.io/hawser/internal/provider/oci/servers"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

// Timing holds the waits that tests shorten.
type Timing struct {
	// Settle is how long a listing may lag behind a write.
	Settle time.Duration
	// Poll is the first interval for polling a work request, and the maximum age of a fresh read.
	Poll time.Duration
}

// DefaultTiming suits the real cloud.
var DefaultTiming = Timing{Settle: 5 * time.Second, Poll: 500 * time.Millisecond}

// Balancers implements [cloud.Balancers].
type Balancers struct {
	client     *api.Client
	config     *config.Config
	inventory  *boundedInventory
	subnets    *cache.Keyed[string, api.Subnet]
	vnics      *cache.Keyed[string, api.VNIC]
	attached   func() []string
	instanceID func(providerID string) (string, bool)
	firewall   *firewall.Firewall
	managed    *cache.Keyed[string, managedCertificate]
	timing     Timing

	cache    *listing.Cache[scope, api.Balancer]
	attempts *listing.Attempts
	tracker  *workRequestTracker
	health   health
	// These remember that listing or reading work requests timed out, so that only one Service waits.
	slowList, slowGet cache.Refusal
	// slowGlance does the same for [planner.glanceAt].
	slowGlance cache.Refusal
	// refusals holds a [refusedCreate] by Service UID, and [fixedShapeKey].
	refusals *utilcache.Expiring
}

// New makes no call to the cloud.
func New(client *api.Client, cfg *config.Config, inv *inventory.Inventory, instances *servers.Servers, timing Timing) *Balancers {
	b := &Balancers{
		client: client, config: cfg, timing: timing, inventory: &boundedInventory{Inventory: inv},
		subnets: instances.Subnets, vnics: instances.VNICs, attached: instances.AttachedSubnets, instanceID: instances.ServerID,
		firewall: firewall.New(client, cfg, timing.Settle), attempts: listing.NewAttempts("", timing.Settle),
		tracker: newWorkRequestTracker(timing.Settle), health: newHealth(client), refusals: utilcache.NewExpiring(),
	}
	b.managed = cache.NewKeyed(time.Hour, b.fetchManaged)
	b.cache = listing.New(listing.Source[scope, api.Balancer]{
		List: func(ctx context.Context, s scope) ([]api.Balancer, error) {
			return client.Balancers(ctx, s.kind, s.compartment)
		},
		Get: client.Balancer, Scope: scope.key, Keys: keysOf, Resolve: b.tracker.resolve, Settle: timing.Settle,
	})
	return b
}

// Handles implements [cloud.Balancers].
func (b *Balancers) Handles(service *corev1.Service, _ *setting.Defaults) bool {
	return spec.Handles(service, b.config.LoadBalancer)
}

func (b *Balancers) parse(service *corev1.Service) *spec.Spec {
	return spec.Parse(service, b.config.LoadBalancer)
}

// Secrets implements [cloud.Balancers].
func (b *Balancers) Secrets(service *corev1.Service) []string {
	return b.parse(service).Secrets()
}

// Quotas covers only security lists, since the cloud reveals a limit on balancers only once it is exceeded.
func (b *Balancers) Quotas(context.Context) []cloud.Quota { return b.firewall.Quotas() }

// Plan implements [cloud.Balancers].
func (b *Balancers) Plan(ctx context.Context, snapshot *cloud.Snapshot) (*cloud.Plan, error) {
	asked := b.parse(snapshot.Service)
	if asked.Paused {
		return cloud.PausedPlan(), nil
	}
	if asked.PauseInvalid && snapshot.Release {
		// The Service may be meant to be paused, and a deletion cannot be undone.
		return &cloud.Plan{Paused: true, Problems: cloud.ProblemsOf(asked.Findings)}, nil
	}
	if snapshot.NotBefore.IsZero() {
		ctx = listing.Urgent(ctx)
	}
	p, err := b.draft(ctx, snapshot, asked, snapshot.NotBefore)
	if err == nil && p.plan.Waiting == nil && (len(p.writes) > 0 || snapshot.Release) {
		// A write replaces whole objects and a release is final, so both are planned again from fresh reads.
		err = p.refresh(ctx)
		if err == nil {
			p, err = b.draft(ctx, snapshot, asked, p.rulesNotBefore())
		}
	} else if err == nil && p.plan.Waiting == nil && p.lostUnnoticed(ctx) {
		return b.Plan(ctx, snapshot)
	}
	if err != nil {
		return nil, err
	}
	if p.plan.Waiting != nil {
		p = p.queueNext(ctx)
	}
	if p.plan.Waiting != nil {
		p.narrowWhileWaiting(ctx)
	}
	if !snapshot.Release {
		p.listServed(ctx)
	}
	p.buildSteps()
	p.countHealth(ctx)
	return &p.plan, nil
}

func (b *Balancers) newPlanner(snapshot *cloud.Snapshot, asked *spec.Spec, rulesNotBefore time.Time) *planner {
	return &planner{Balancers: b, snapshot: snapshot, naming: naming{owner: snapshot.Owner}, spec: asked, notBefore: rulesNotBefore, started: time.Now()}
}

// draft plans from the cache. Security rules are planned from reads made after rulesNotBefore.
func (b *Balancers) draft(ctx context.Context, snapshot *cloud.Snapshot, asked *spec.Spec, rulesNotBefore time.Time) (*planner, error) {
	p := b.newPlanner(snapshot, asked, rulesNotBefore)
	if err := p.observe(ctx); err != nil {
		return nil, err
	}
	if snapshot.Release {
		return p, p.planRelease(ctx)
	}
	observed := *p
	err := p.planService(ctx)
	if err == nil || !p.exists() || p.plan.Waiting != nil {
		return p, err
	}
	// Plan again without the failed read: a port can still be closed, its rules narrowed and a certificate renewed.
	observed.readErr = err
	// Return the error if the step that reports it would be the only one.
	// rules is nil for a restored Service that must wait.
	if observed.planService(ctx) != nil || observed.rules == nil || len(observed.writes) == 0 && len(observed.rules.Steps) == 1 {
		return p, err
	}
	return &observed, nil
}

// refresh rereads the objects that the draft would write to.
func (p *planner) refresh(ctx context.Context) error {
	if p.followsBackends() {
		return p.refreshForBackends(ctx)
	}
	if len(p.found) == 0 {
		return p.relist(ctx)
	}
	for _, b := range p.found {
		if err := p.refreshBalancer(ctx, b, true); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) relist(ctx context.Context) error {
	_, err := p.syncTogether(ctx, p.scopes(), p.fresh())
	return err
}

func (p *planner) followsBackends() bool {
	return !p.snapshot.Release && !slices.ContainsFunc(p.writes, func(w *write) bool { return !w.step.Backends })
}

func (b *Balancers) fresh() time.Time { return time.Now().Add(-b.timing.Poll) }

func (p *planner) rulesNotBefore() time.Time {
	// Another cluster may have moved the marks of the rules.
	transfers := p.moving() || len(p.lostBalancers(p.owner.UID)) > 0
	if transfers || p.spec.Access.MustEnforce() && slices.ContainsFunc(p.writes, func(w *write) bool { return w.opens }) {
		return cache.Latest(p.snapshot.NotBefore, p.fresh())
	}
	return p.snapshot.NotBefore
}
