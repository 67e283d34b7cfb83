package elb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides which listings a plan waits for, and for how long.

// longPatience is how long a plan waits for a listing when no backend waits for the plan.
const longPatience = 5 * time.Second

// listingFailure is a listing that the Service's settings depend on, and that has failed or is slow.
type listingFailure struct{ error }

func (f listingFailure) Unwrap() error { return f.error }

// neededListings returns those that the Service's settings, or what it has, depend on.
func (p *planner) neededListings() (needed []*sideListing) {
	c, s := p.cloud.census, p.spec
	if p.snapshot.Release {
		// The settings need not show what the Service once had.
		return c.sides()
	}
	var listeners []model.Listener
	if p.site != nil {
		listeners = p.site.mine
	}
	if p.needsEIPs() {
		needed = append(needed, c.eips)
	}
	hasGroup := func(l model.Listener) bool { return l.Access.Enabled }
	if len(s.Access.Ranges) > 0 || len(namedGroups(s)) > 0 || slices.ContainsFunc(listeners, hasGroup) {
		needed = append(needed, c.groups)
	}
	hasCertificate := func(l model.Listener) bool { return l.CertificateID != "" }
	if len(s.Listeners.Secrets) > 0 || len(namedCertificates(s)) > 0 || slices.ContainsFunc(listeners, hasCertificate) {
		needed = append(needed, c.certificates)
	}
	return needed
}

func (p *planner) needsEIPs() bool {
	a, published := p.spec.Address, len(p.snapshot.Published()) > 0
	switch {
	case a.Create.Given, a.EIPID.Given, a.CustomEIPID.Given:
		return true
	case p.site == nil:
		return published || a.LoadBalancerIP.IsValid()
	case p.site.eip != nil, p.site.adopting, p.mayBePublic():
		return true
	}
	// Not every load balancer shows its EIP, which a new Service on it must publish.
	return p.borrows() && !published
}

// awaitListings waits for the listings that a plan needs. It gives up soon, so that one that hangs holds no worker.
func (e *ELB) awaitListings(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) error {
	// The plan itself must look at the mirror after the wait.
	r := resolver{ELB: e, planner: &planner{snapshot: snapshot, spec: s, cloud: e.project}}
	r.have = e.project.observe(snapshot, s)
	r.start()
	err := e.await(ctx, snapshot, r.neededListings()...)
	if err != nil || r.frozen {
		return err
	}
	patience := patienceOf(snapshot)
	return cmp.Or(r.awaitCatalog(ctx, patience), r.awaitBandwidth(ctx, patience))
}

func patienceOf(snapshot *cloud.Snapshot) time.Duration {
	if snapshot.NotBefore.IsZero() {
		return cache.SlowAfter
	}
	return longPatience
}

// await returns the failure of the first listing that has failed or is slow.
func (e *ELB) await(ctx context.Context, snapshot *cloud.Snapshot, listings ...*sideListing) error {
	// The core listing starts the others, so none needs to be younger than it.
	notBefore := earlier(e.freshness(snapshot), e.project.census.oldest(nil))
	for _, listing := range listings {
		err := listing.await(ctx, notBefore, patienceOf(snapshot))
		if err == nil && snapshot.Release && listing.lack() != nil {
			// A gateway's passing 404 reads like a kind that is not offered, and to believe it would leak what it hid.
			_, err = listing.GetTwice(ctx, e.project.timing.Settle)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitBandwidth bounds the first read of the EIP's bandwidth. The comparison of its charge mode reports a failure.
func (r resolver) awaitBandwidth(ctx context.Context, patience time.Duration) error {
	e := r.boundEIP()
	if r.spec.Address.Explicit.ChargeMode == "" || e == nil || e.BandwidthID == "" || e.ShareType != model.OwnBandwidth {
		return nil
	}
	if r.project.slowBandwidths.Recent() && patience < longPatience {
		// Each Service has its own read, so the waits would add up.
		patience = 0
	}
	_, _, err := r.project.bandwidths.Of(e.BandwidthID).Within(ctx, time.Time{}, patience)
	if !cloud.IsPending(err) {
		return nil
	}
	if patience > 0 {
		r.project.slowBandwidths.Record()
	}
	return listingError("the bandwidth of EIP "+e.Address, err)
}

func (r resolver) awaitCatalog(ctx context.Context, patience time.Duration) error {
	if r.site == nil || patience == longPatience {
		r.catalog.AwaitQuotas(ctx, longPatience)
	}
	b := r.spec.Balancer
	if r.site != nil && r.site.own && r.lb.Dedicated && (b.L4FlavorName.Given || b.L7FlavorName.Given) {
		return listingError("flavors", r.catalog.AwaitFlavors(ctx, patience))
	}
	return nil
}

// checkAttachmentsListed fails a deletion that would leave the Service's IP group or certificate behind, because the
// cloud now refuses to list them. It takes no step, since only the listeners show that there is one.
func (p *planner) checkAttachmentsListed() error {
	const format = "nothing is deleted until %s can be listed, since listener %s uses one that was made for this Service: %w"
	u, _, _ := p.cloud.census.Peek()
	hidesGroup := u.groups != nil && len(p.spec.Access.Ranges) > 0 && len(p.have.groups) == 0
	hidesCertificate := u.certificates != nil && len(p.spec.Listeners.Secrets) > 0 && len(p.have.certificates) == 0
	for _, s := range p.have.sites {
		for _, l := range s.mine {
			switch {
			case hidesGroup && l.Access.GroupID != "":
				return fmt.Errorf(format, "IP groups", describe(l), u.groups)
			case hidesCertificate && l.CertificateID != "":
				return fmt.Errorf(format, "certificates", describe(l), u.certificates)
			}
		}
	}
	return nil
}

// waitForListing ends a plan that has nothing more to do without the listing. Pods still pass their readiness gates.
func (p *planner) waitForListing(failure listingFailure) {
	pending, slow := errors.AsType[*cloud.Pending](failure)
	if !slow {
		pending = &cloud.Pending{What: "a listing to succeed: " + cloud.Describe(failure), After: time.Second}
		p.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "settings stay as they are for now: %s", cloud.Describe(failure)))
	}
	p.plan.Waiting = pending
}
