package lb

import (
	"context"
	"errors"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// This file holds the reads that a change of backends can do without when they hang.

const (
	// patience is how long such a read may take. It leaves time for the fallback within two seconds.
	patience = 2 * cache.Patience
	// healthAge is how old a set's health may be when a newer answer is slow to come.
	healthAge = time.Minute
)

// slowCalls remembers the calls about work requests that have outlasted the patience, so that only one Service waits for each.
type slowCalls struct{ lists, reading cache.Refusal }

// unlessSlow returns [cache.ErrSlow] if the call takes too long, or one of its kind has done so lately.
func unlessSlow(ctx context.Context, slow *cache.Refusal, call func(context.Context) error) error {
	if slow.Recent() {
		return cache.ErrSlow
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		slow.Record()
		return cache.ErrSlow
	}
	return err
}

// refreshForBackends is refresh for writes that only change backends. Those change for many Services at once, so they share a listing.
func (p *planner) refreshForBackends(ctx context.Context) error {
	unlisted := p.cache.SyncWithin(ctx, scopeOf(p.balancer), p.fresh(), patience) != nil
	for _, b := range p.found {
		if p.mayHaveUnknownWork(b) {
			err := unlessSlow(ctx, &p.slow.lists, func(ctx context.Context) error { return p.findWorks(ctx, b) })
			if api.Hidden(err) {
				return err
			}
			if err != nil {
				// An LB queues this write behind any other, and the next plan repairs what they undo of each other.
				return p.reread(ctx, b.ID)
			}
		}
		if err := p.readIfUnsure(ctx, b, unlisted); err != nil {
			return err
		}
	}
	return nil
}

// askOrLook is ask, except that a hurried plan looks at the balancer if the work request cannot be read.
func (p *planner) askOrLook(ctx context.Context, target string, w work) (ended bool, _ error) {
	if !listing.IsUrgent(ctx) || p.snapshot.Release || w.shows == nil || target == w.uid {
		return p.ask(ctx, target, w)
	}
	askErr := unlessSlow(ctx, &p.slow.reading, func(ctx context.Context) (err error) {
		ended, err = p.ask(ctx, target, w)
		return err
	})
	if askErr == nil {
		return ended, nil
	}
	if err := p.reread(ctx, target); err != nil {
		return false, err
	}
	if b, known := p.cache.One(target); known && w.shows(b) {
		p.finish(target, w, target, nil)
		return true, nil
	}
	if errors.Is(askErr, cache.ErrSlow) {
		return false, nil
	}
	return false, askErr
}

// healthOf reads the health of a port's backends.
func (p *planner) healthOf(ctx context.Context, one *port) (api.SetHealth, error) {
	value := p.health.sets.Of(setKey{p.balancer.ID, one.set.Name})
	// A report names only the backends that do not pass, so one from before a backend was added would pass it.
	changed := p.cache.Touched(p.balancer.ID)
	health, _, err := value.Within(ctx, listing.Latest(p.fresh(), changed), patience)
	if older, at, known := value.Peek(); errors.Is(err, cache.ErrSlow) && known && time.Since(at) < healthAge && !at.Before(changed) {
		return older, nil
	}
	return health, err
}
