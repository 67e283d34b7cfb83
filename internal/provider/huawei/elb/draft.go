package elb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/elb/build"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/release"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/firewall"
)

// gateReadPause spaces the readings for a Service's readiness gates, since every change of one of its pods causes a plan.
const gateReadPause = 250 * time.Millisecond

// draft is the result of one pass through the stages.
type draft struct {
	state.Draft
	have    *state.Observed
	changes []diff.Change
	// built is nil for a Service that is being released.
	built *build.Result
	// listingErr is the failure of a listing that the Service's settings depend on.
	listingErr error
	// service is the Service as it was observed, with what it has been granted.
	service observe.Service
	// claims is nil for a Service that is being released, unless that is held for a transfer.
	claims *claims
	held   bool
	// takesKept is set if the steps are those that take or adopt a kept load balancer, or adopt a kept EIP.
	takesKept bool
}

// confirmedDraft trusts the cache if the plan is empty or only changes members. Any other plan is made again from fresh
// reads.
func (e *ELB) confirmedDraft(ctx context.Context, s observe.Service, stepFailed bool) (*draft, error) {
	d, err := e.draftFromFreshMarks(ctx, s)
	switch {
	case err != nil:
		return nil, err
	case len(d.Steps) == 0 && d.built == nil && d.claims != nil:
		// The Service waits for a transfer, and only the marks decide that.
		return d, nil
	case e.meetsStrangers(d) || stepFailed || d.Reread || d.Waiting != nil || !d.OnlyFollowsBackends() && !d.onlyRenews():
		err = e.Project.Reread(ctx, d.service)
	case d.onlyRenews():
		return e.draftFromFreshListeners(ctx, s, d)
	case d.RereadHealth, d.GatesWait && e.due("health of "+s.Owner.UID, gateReadPause):
		return e.draftFromFreshHealth(ctx, d)
	default:
		return d, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the load balancer: %w", err)
	}
	return e.draft(ctx, s)
}

func (d *draft) onlyRenews() bool {
	return !d.Reread && !d.RereadHealth && d.Waiting == nil && diff.OnlyRenews(d.changes)
}

// draftFromFreshListeners reads only what a renewal depends on, since one Secret may serve many Services.
// The old certificate is read before it is deleted.
func (e *ELB) draftFromFreshListeners(ctx context.Context, s observe.Service, stale *draft) (*draft, error) {
	if err := e.Project.RereadBalancers(ctx, stale.service); err != nil {
		return nil, fmt.Errorf("reading the load balancer: %w", err)
	}
	d, err := e.draft(ctx, s)
	if err != nil || d.onlyRenews() {
		return d, err
	}
	return e.confirmedDraft(ctx, s, true)
}

func (e *ELB) draftFromFreshHealth(ctx context.Context, stale *draft) (*draft, error) {
	if err := e.Project.RereadMembers(ctx, stale.have.Pools); err != nil {
		return nil, fmt.Errorf("reading the load balancer: %w", err)
	}
	d, err := e.draft(ctx, stale.service)
	if err != nil || !e.meetsStrangers(d) {
		return d, err
	}
	return e.confirmedDraft(ctx, stale.service, true)
}

func (e *ELB) draft(ctx context.Context, s observe.Service) (*draft, error) {
	if !s.Release {
		return e.draftClaimed(ctx, s)
	}
	if d, err := e.draftHeld(ctx, s); d != nil || err != nil {
		return d, err
	}
	return e.draftRelease(ctx, s)
}

// draftOwn adds no address while a listener admits more clients than the Service allows.
func (e *ELB) draftOwn(ctx context.Context, s observe.Service) (*draft, error) {
	d, err := e.runStages(ctx, s, build.Options{})
	if err == nil && d.Narrows && d.built.NewAddress {
		d, err = e.runStages(ctx, s, build.Options{NoNewAddress: true})
	}
	if err != nil {
		return nil, err
	}
	// The EIP of a transferred load balancer may be one that was once kept. Its address then stands for the load balancer.
	if s.Granted != nil || s.Adopt != nil && d.have.Transfer().From != "" && e.Project.HasNamed(d.have, s.Adopt.ID) {
		return d, nil
	}
	return e.withKept(ctx, s, d)
}

func (e *ELB) runStages(ctx context.Context, s observe.Service, options build.Options) (*draft, error) {
	// The wait may fill the cache, so the build must not reuse what awaitNeeds has observed.
	options.ListingErr = e.awaitNeeds(ctx, s)
	have, err := e.observe(ctx, s)
	if err != nil {
		return nil, err
	}
	built, err := e.builder.Build(ctx, s, have, options)
	if err != nil {
		return nil, err
	}
	d := &draft{Draft: built.Draft, have: have, built: built, listingErr: options.ListingErr, service: s}
	d.changes = append(diff.Moves(have, built.Desired.Names), diff.MovedTags(have, s.Owner)...)
	d.changes = append(d.changes, diff.Diff(have, built.Desired, built.Limits, &d.Draft)...)
	if s, err = reserve(ctx, s, have, &d.Draft); err != nil {
		return nil, err
	}
	d.changes = append(d.changes, release.Unwanted(s, have, built.Desired, &d.Draft)...)
	d.Steps = e.writer.Steps(s, have, d.changes)
	return d, nil
}

// draftRelease finishes only with every listing, since the settings need not show what the Service once had. Its steps
// do not wait for IP groups and certificates, which have their own marks and can go later.
func (e *ELB) draftRelease(ctx context.Context, s observe.Service) (*draft, error) {
	listings := e.Project.Listings
	if err := e.await(ctx, s, listings.EIPs); err != nil {
		return nil, err
	}
	listingErr := e.await(ctx, s, listings.IPGroups, listings.Certificates)
	have, err := e.observe(ctx, s)
	if err != nil {
		return nil, err
	}
	d := &draft{have: have, service: s}
	if s, err = reserve(ctx, s, have, &d.Draft); err != nil {
		return nil, err
	}
	d.changes = append(diff.Moves(have, nil), release.All(s, have, &d.Draft)...)
	d.Steps = e.writer.Steps(s, have, d.changes)
	if err := release.CheckListed(s, have); err != nil || len(d.Steps) == 0 {
		return d, cmp.Or(listingErr, err)
	}
	return d, nil
}

func (e *ELB) observe(ctx context.Context, s observe.Service) (*state.Observed, error) {
	if err := e.Project.ConfirmOwned(ctx, s.Owner.UID); err != nil {
		return nil, err
	}
	return e.Project.Observe(s), nil
}

// finish returns the failure or the wait that replaces the plan, if any.
func (d *draft) finish() error {
	stuck := d.Failure != nil && len(d.Steps) == 0
	switch {
	case stuck && d.listingErr == nil:
		return d.Failure
	case d.Waiting != nil && !d.held:
		return d.Waiting
	case !stuck:
		return nil
	}
	// Without a listing the plan still counts, so that pods pass their readiness gates.
	if !errors.As(d.listingErr, &d.Waiting) {
		d.Waiting = observe.WaitFor("a listing to succeed: " + cloud.Describe(d.listingErr))
		d.Warn(cloud.ReasonSyncFailed, "settings stay as they are for now: %s", cloud.Describe(d.listingErr))
	}
	return nil
}

func (d *draft) firewall(ctx context.Context, s observe.Service) *firewall.Wanted {
	switch {
	case d.built != nil:
	case s.Release:
		return &firewall.Wanted{FormerOwner: d.have.Transfer().From}
	case len(d.claims.lost) > 0 && !d.claims.stillServes():
		// The Service's rules go, now that no traffic needs them.
		return &firewall.Wanted{}
	default:
		return nil
	}
	managed := s.Spec.ManageSecurityGroup.V
	if !managed && len(d.Steps) > 0 && d.OnlyFollowsBackends() {
		// Members must not wait for a look-up that only the security groups need. The next plan has time for it.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cache.SlowAfter)
		defer cancel()
	}
	wanted, err := d.built.Firewall(ctx)
	if err != nil && managed {
		d.Warn(cloud.ReasonSyncFailed, "security group rules stay as they are until the next check: %s", cloud.Describe(err))
	}
	return wanted
}
