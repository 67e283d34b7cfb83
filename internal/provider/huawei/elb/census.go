package elb

import (
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/process/panics"
)

// census fills the mirror from listings of the whole project.
type census struct {
	// core lists what every Service needs: load balancers, listeners, pools, members and health checks.
	core *cache.Value[struct{}]
	// Many Services need none of these, so each can hang or fail without the rest.
	eips, groups, certificates *sideListing
}

// sideListing lists one kind of object. Its value is the cloud's refusal, if the key or the cloud lacks that kind.
type sideListing struct {
	*cache.Value[error]
	kind string
}

// unlisted holds the reasons why the mirror lacks a kind of object: a refusal, or that no listing has succeeded yet.
type unlisted struct{ eips, groups, certificates error }

// refused reports whether the key or the cloud lacks what was asked for.
func refused(err error) bool { return cloud.Is(err, cloud.Forbidden, cloud.NotOffered) }

func newCensus(p *project) *census {
	c := &census{
		eips:         newSideListing("EIPs", p.listEIPs),
		groups:       newSideListing("IP groups", p.groups.listAll),
		certificates: newSideListing("certificates", p.certificates.listAll),
	}
	c.core = cache.New(func(ctx context.Context) (struct{}, error) { return struct{}{}, c.list(ctx, p) })
	return c
}

func newSideListing(kind string, list func(context.Context) error) *sideListing {
	return &sideListing{kind: kind, Value: cache.New(func(ctx context.Context) (refusal, err error) {
		err = list(ctx)
		if refused(err) {
			return err, nil
		}
		return nil, err
	})}
}

func (c *census) sides() []*sideListing { return []*sideListing{c.eips, c.groups, c.certificates} }

func (c *census) list(ctx context.Context, p *project) error {
	started := time.Now()
	// One call goes first and alone: with a wrong key, eight at once would lock it.
	err := p.balancers.listAll(ctx)
	if err != nil {
		return fmt.Errorf("listing load balancers: %w", err)
	}
	var listings panics.Group
	listings.Go(ctx, func() error { return p.listeners.listAll(ctx) })
	listings.Go(ctx, func() error { return p.monitors.listAll(ctx) })
	listings.Go(ctx, func() error { return p.listPools(ctx) })
	for _, side := range c.sides() {
		listings.Go(ctx, func() error {
			// A failure is left for the Services that need this kind to meet.
			_, _, _ = side.Within(ctx, started, cache.SlowAfter)
			return nil
		})
	}
	err = listings.Wait()
	if err != nil {
		return fmt.Errorf("listing the parts of load balancers: %w", err)
	}
	return nil
}

// Get waits until every kind was listed, or refused, after notBefore. It returns the start of the oldest listing.
func (c *census) Get(ctx context.Context, notBefore time.Time) (unlisted, time.Time, error) {
	_, _, err := c.core.Get(ctx, notBefore)
	if err != nil {
		return unlisted{}, time.Time{}, err
	}
	for _, side := range c.sides() {
		_, _, err = side.Get(ctx, notBefore)
		if err != nil {
			return unlisted{}, time.Time{}, fmt.Errorf("listing %s: %w", side.kind, err)
		}
	}
	u, listed, _ := c.Peek()
	return u, listed, nil
}

// listAddresses lists afresh all that can hold an address.
func (c *census) listAddresses(ctx context.Context) error {
	now := time.Now()
	_, _, err := c.core.Get(ctx, now)
	if err != nil {
		return err
	}
	return c.eips.await(ctx, now, longPatience)
}

// Peek is Get without a call. It reports whether every kind was listed or refused.
func (c *census) Peek() (unlisted, time.Time, bool) {
	listed := c.oldest(c.sides())
	return unlisted{c.eips.lack(), c.groups.lack(), c.certificates.lack()}, listed, !listed.IsZero()
}

// oldest returns the start of the oldest among the core listing and those others. It is zero if one was never made.
func (c *census) oldest(sides []*sideListing) time.Time {
	_, oldest, _ := c.core.Peek()
	for _, side := range sides {
		_, started, _ := side.Peek()
		oldest = earlier(oldest, started)
	}
	return oldest
}

// lack says why the mirror lacks this kind, or is nil.
func (l *sideListing) lack() error {
	refusal, _, listed := l.Peek()
	if !listed {
		return fmt.Errorf("%s are not listed yet", l.kind)
	}
	return refusal
}

// await waits, within its patience, for a listing that began after notBefore. A refusal counts only while it is recent.
func (l *sideListing) await(ctx context.Context, notBefore time.Time, patience time.Duration) error {
	if refused(l.lack()) {
		notBefore = later(notBefore, time.Now().Add(-cache.RefusalAge))
	}
	_, _, err := l.Within(ctx, notBefore, patience)
	return listingError(l.kind, err)
}

// listingError names the listing that has failed or is slow.
func listingError(kind string, err error) error {
	switch {
	case err == nil:
		return nil
	case cloud.IsPending(err):
		return &cloud.Pending{What: "the cloud to list " + kind, After: time.Second}
	}
	return fmt.Errorf("listing %s: %w", kind, err)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
