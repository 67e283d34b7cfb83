package observe

import (
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
)

// LongWait is how long a plan waits for a listing when no backends are waiting for the plan.
const LongWait = 5 * time.Second

// Listings fills the cache from listings of the whole project.
type Listings struct {
	// core lists what every Service needs: load balancers, listeners, pools, members and health checks.
	core *cache.Value[struct{}]
	// Many Services need none of these, so each may hang or fail on its own.
	EIPs, IPGroups, Certificates *Listing
}

// Listing lists one kind of object. Its value is the error if the cloud [Refused] it.
type Listing struct {
	*cache.Value[error]
	kind string
}

// Refused reports whether the credentials lack the permission, or the cloud lacks the API.
func Refused(err error) bool { return cloud.Is(err, cloud.Forbidden, cloud.NotOffered) }

func newListings(p *Project) *Listings {
	return &Listings{
		core:         cache.New(func(ctx context.Context) (struct{}, error) { return struct{}{}, p.listCore(ctx) }),
		EIPs:         newListing("EIPs", p.listEIPs),
		IPGroups:     newListing("IP groups", p.IPGroups.listAll),
		Certificates: newListing("certificates", p.Certificates.listAll),
	}
}

func newListing(kind string, list func(context.Context) error) *Listing {
	return &Listing{kind: kind, Value: cache.New(func(ctx context.Context) (refusal, err error) {
		err = list(ctx)
		if Refused(err) {
			return err, nil
		}
		return nil, err
	})}
}

// Optional returns the listings besides the core one.
func (l *Listings) Optional() []*Listing { return []*Listing{l.EIPs, l.IPGroups, l.Certificates} }

// AwaitCore waits for a core listing that began after notBefore.
func (l *Listings) AwaitCore(ctx context.Context, notBefore time.Time) error {
	_, _, err := l.core.Get(ctx, notBefore)
	return err
}

// AwaitAll waits until every kind was listed, or refused, after notBefore.
func (l *Listings) AwaitAll(ctx context.Context, notBefore time.Time) error {
	if err := l.AwaitCore(ctx, notBefore); err != nil {
		return err
	}
	for _, listing := range l.Optional() {
		if _, _, err := listing.Get(ctx, notBefore); err != nil {
			return fmt.Errorf("listing %s: %w", listing.kind, err)
		}
	}
	return nil
}

// Unlisted says which kinds the cache lacks, and why.
func (l *Listings) Unlisted() state.Unlisted {
	return state.Unlisted{EIPs: l.EIPs.Missing(), IPGroups: l.IPGroups.Missing(), Certificates: l.Certificates.Missing()}
}

// Oldest returns the earliest start of the core listing and the given ones, or zero if one was never made.
func (l *Listings) Oldest(optional ...*Listing) time.Time {
	_, oldest, _ := l.core.Peek()
	for _, listing := range optional {
		if _, started, _ := listing.Peek(); started.Before(oldest) {
			oldest = started
		}
	}
	return oldest
}

// Missing says why the cache lacks this kind, or is nil.
func (l *Listing) Missing() error {
	refusal, _, listed := l.Peek()
	if !listed {
		return fmt.Errorf("%s are not listed yet", l.kind)
	}
	return refusal
}

// Await waits up to limit for a listing that began after notBefore. A refusal counts only while it is recent.
func (l *Listing) Await(ctx context.Context, notBefore time.Time, limit time.Duration) error {
	if Refused(l.Missing()) {
		notBefore = cache.Latest(notBefore, time.Now().Add(-cache.RefusalAge))
	}
	_, _, err := l.Within(ctx, notBefore, limit)
	return ListingError(l.kind, err)
}

// WaitFor returns a [cloud.Pending] for something that takes about a second.
func WaitFor(what string) *cloud.Pending { return &cloud.Pending{What: what, After: time.Second} }

// ListingError names the listing that has failed or is slow.
func ListingError(kind string, err error) error {
	switch {
	case err == nil:
		return nil
	case cloud.IsPending(err):
		return WaitFor("the cloud to list " + kind)
	}
	return fmt.Errorf("listing %s: %w", kind, err)
}

func (p *Project) listCore(ctx context.Context) error {
	started := time.Now()
	// One call goes first and alone: with a wrong key, eight at once would lock it.
	if err := p.Balancers.listAll(ctx); err != nil {
		return fmt.Errorf("listing load balancers: %w", err)
	}
	var listings panics.Group
	listings.Go(ctx, func() error { return p.Listeners.listAll(ctx) })
	listings.Go(ctx, func() error { return p.Monitors.listAll(ctx) })
	listings.Go(ctx, func() error { return p.listPools(ctx) })
	for _, listing := range p.Listings.Optional() {
		listings.Go(ctx, func() error {
			// Only the Services that need this kind see its failure.
			_, _, _ = listing.Within(ctx, started, cache.SlowAfter)
			return nil
		})
	}
	if err := listings.Wait(); err != nil {
		return fmt.Errorf("listing the parts of load balancers: %w", err)
	}
	return nil
}

func (p *Project) listEIPs(ctx context.Context) error {
	started := time.Now()
	eips, err := p.API.EIPs(ctx)
	if err != nil {
		return err
	}
	return mirror.IgnoreUnreadable(p.EIPs.Merge(ctx, "", eips, started))
}

func (p *Project) listPools(ctx context.Context) error {
	started := time.Now()
	if err := p.Pools.listAll(ctx); err != nil {
		return err
	}
	return p.listMembers(ctx, started)
}
