package elb

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/elb/build"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
)

// This file decides which listings a plan waits for, and for how long.

func (e *ELB) notBefore(s observe.Service) time.Time {
	return cache.Latest(s.NotBefore, e.failures.Creates.SettledAt(s.Owner.UID))
}

// waitLimit is short if the plan asks for no fresh listing, since backends may be waiting for it.
func waitLimit(s observe.Service) time.Duration {
	if s.NotBefore.IsZero() {
		return cache.SlowAfter
	}
	return observe.LongWait
}

func (e *ELB) listingsFor(needs build.Needs) (needed []*observe.Listing) {
	if needs.EIPs {
		needed = append(needed, e.Project.Listings.EIPs)
	}
	if needs.IPGroups {
		needed = append(needed, e.Project.Listings.IPGroups)
	}
	if needs.Certificates {
		needed = append(needed, e.Project.Listings.Certificates)
	}
	return needed
}

// awaitNeeds waits for what a build depends on, but briefly, so that a hung listing holds no worker.
func (e *ELB) awaitNeeds(ctx context.Context, s observe.Service) error {
	have := e.Project.Observe(s)
	needs, limit := e.builder.NeedsOf(s, have), waitLimit(s)
	if needs.Catalog {
		e.catalog.Prefetch(ctx)
	}
	if err := e.await(ctx, s, e.listingsFor(needs)...); err != nil || !needs.Settings {
		return err
	}
	if have.Balancer() == nil || limit == observe.LongWait {
		e.catalog.AwaitQuotas(ctx, observe.LongWait)
	}
	var flavorsErr, bandwidthErr error
	if needs.Flavors {
		flavorsErr = observe.ListingError("flavors", e.catalog.AwaitFlavors(ctx, limit))
	}
	if needs.BandwidthOf != nil {
		bandwidthErr = e.Project.AwaitBandwidth(ctx, *needs.BandwidthOf, limit)
	}
	return cmp.Or(flavorsErr, bandwidthErr)
}

func (e *ELB) await(ctx context.Context, s observe.Service, listings ...*observe.Listing) error {
	// The core listing starts the others, so none needs to be newer than it.
	notBefore := slices.MinFunc([]time.Time{e.notBefore(s), e.Project.Listings.Oldest()}, time.Time.Compare)
	for _, listing := range listings {
		err := listing.Await(ctx, notBefore, waitLimit(s))
		if err == nil && s.Release && listing.Missing() != nil {
			// A gateway's transient 404 looks like an API that is not offered. Believing it would leak resources.
			_, err = listing.GetTwice(ctx, e.failures.Creates.Settle)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkLostCreates holds a plan back while a create that got no answer may be missing from the listings.
// Creating the object again would double it, and finishing a deletion would leak it.
// The create is remembered until every kind was listed late enough, even if this plan needs only some kinds.
func (e *ELB) checkLostCreates(s observe.Service, d *draft) error {
	uid, listings, creates := s.Owner.UID, e.Project.Listings, &e.failures.Creates
	needed := listings.Optional()
	if d.built != nil {
		needed = e.listingsFor(d.built.Needs)
	}
	settled := creates.SettledAt(uid)
	switch wait := settled.Sub(listings.Oldest(needed...)); {
	case !settled.After(listings.Oldest(listings.Optional()...)):
		e.failures.Clear(uid)
		creates.Forget(uid)
	case wait <= 0:
		e.failures.Clear(uid)
	case s.Release || diff.CreatesTopLevel(d.have, d.changes):
		return cloud.PendingCreate(min(wait, creates.Settle))
	}
	return nil
}
