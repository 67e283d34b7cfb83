package lb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
)

const (
	// maxListingPolls bounds how long a work request is watched only through listings, which hide its failure.
	maxListingPolls = 20
	// unreadableTimeout is how long a work request that cannot be read blocks its balancer.
	unreadableTimeout = 5 * time.Minute
)

var errNotShown = errors.New("the cloud reported success but does not show the change, so it may not support it")

// pause is a quarter of the time waited so far, between one and four polls. It is at least two polls for a queued
// change of backends, which takes effect without being polled.
func (b *Balancers) pause(w workRequest) time.Duration {
	least := b.timing.Poll
	if w.queues {
		least *= 2
	}
	return min(max(least, time.Since(w.sent)/4), 4*b.timing.Poll)
}

func (b *Balancers) waitFor(w workRequest) *cloud.Pending {
	return &cloud.Pending{What: "the cloud to " + cmp.Or(w.step, "finish work request "+w.id), After: b.pause(w), Paced: true}
}

// waitForListing counts the pause from the last listing, so that the Services which wait for it look at the next one together.
func (b *Balancers) waitForListing(w workRequest, in scope) *cloud.Pending {
	wait := b.waitFor(w)
	wait.After = max(wait.After-time.Since(b.cache.ListedAt(in)), wait.After/4)
	return wait
}

// poll checks a target's work requests, and returns the wait for the first that has not ended. It never sleeps.
func (p *planner) poll(ctx context.Context, target string, in scope) (*cloud.Pending, error) {
	for _, w := range p.tracker.pending(target) {
		if time.Since(cache.Latest(w.sent, w.polled)) < p.timing.Poll/2 {
			return p.waitFor(w), nil
		}
		// A release must know for sure, and a listing may lag.
		byListing := w.appliedTo != nil && !p.snapshot.Release && p.tracker.manyPending()
		if byListing && p.cache.SyncWithin(ctx, in, time.Now().Add(-p.pause(w)*3/4), slowReadTimeout) != nil {
			// A create can wait for the next listing. The next change of backends cannot.
			byListing = target == w.uid
		}
		b, known := p.balancerOf(target, w)
		if known && !p.snapshot.Release && w.isAppliedTo(b) {
			p.finish(target, w, b.ID, nil)
			continue
		}
		if byListing && b.State != api.Failed && time.Since(cache.Latest(w.begins, w.polled)) < maxListingPolls*p.timing.Poll {
			return p.waitForListing(w, in), nil
		}
		if ended, err := p.readProgress(ctx, target, w); err != nil || !ended {
			return p.waitFor(w), err
		}
	}
	return nil, nil
}

func (p *planner) balancerOf(target string, w workRequest) (api.Balancer, bool) {
	if target != w.uid {
		return p.cache.One(target)
	}
	// Take the newest, since a failed create may have left another.
	owned := slices.DeleteFunc(p.cache.Find(mirror.Owned(w.uid)), func(b api.Balancer) bool { return !p.owns(b) || b.State == api.Deleting })
	if len(owned) == 0 {
		return api.Balancer{}, false
	}
	return slices.MaxFunc(owned, func(a, b api.Balancer) int { return a.Created.Compare(b.Created) }), true
}

// readWorkRequest reads the work request, and if that has ended, its balancer.
func (p *planner) readWorkRequest(ctx context.Context, target string, w workRequest) (ended bool, _ error) {
	p.tracker.notePolled(target, w)
	request, err := p.client.WorkRequest(ctx, w.kind, w.id)
	if api.Hidden(err) && time.Since(w.sent) > unreadableTimeout {
		p.tracker.end(target, w, nil)
		p.tracker.invalidate(target)
		return true, nil
	}
	if err != nil || !request.Ended() {
		return false, err
	}
	id := target
	if target == w.uid {
		id = request.Balancer()
	}
	result := &outcome{text: w.text}
	if !request.Succeeded() {
		result.err = p.client.Failure(ctx, w.kind, request)
	}
	switch {
	case w.deletes && request.Succeeded():
		p.cache.Remove(id)
		if p.snapshot.Release && w.uid == p.owner.UID {
			p.tracker.update(w.uid, func(s *targetState) { s.deleted = true })
		}
	case id != "":
		if err := p.reread(ctx, id); err != nil {
			return false, err
		}
	}
	if b, known := p.cache.One(id); target == w.uid && result.err == nil && (!known || b.State == api.Deleted) {
		// The retry token has replayed a create whose balancer is gone, or the cloud does not show the new one yet.
		p.attempts.Lost.Record(w.uid)
		result = nil
	}
	p.finish(target, w, id, result)
	return true, nil
}

func (p *planner) finish(target string, w workRequest, id string, result *outcome) {
	p.cache.Touch(id)
	if w.queues && (result == nil || result.err == nil) {
		p.tracker.timeBackends(target, w, time.Now().Add(-p.pause(w)))
	}
	p.tracker.end(target, w, result)
	if _, known := p.cache.One(id); !known {
		p.tracker.forget(id)
	} else if target == w.uid {
		p.tracker.update(id, func(s *targetState) { s.allTracked = true })
	}
}

// reread reads a balancer by its id. If the cloud hides it, a listing decides whether it is gone.
func (p *planner) reread(ctx context.Context, id string) error {
	started := time.Now()
	_, _, err := p.cache.Reread(ctx, id)
	if known, ok := p.cache.One(id); api.Hidden(err) && ok {
		result, listErr := p.cache.Sync(ctx, scopeOf(known), started)
		if _, still := p.cache.One(id); listErr != nil || result.Refusal != nil || still {
			return cmp.Or(listErr, err)
		}
	}
	if _, known := p.cache.One(id); known && err == nil {
		p.tracker.update(id, func(s *targetState) { s.readAt = started })
	}
	return cloud.Ignore(err, cloud.Forbidden)
}

func (p *planner) rereadIfOld(ctx context.Context, id string) error {
	if p.tracker.state(id).readAt.Before(p.fresh()) {
		return p.reread(ctx, id)
	}
	return nil
}

// refreshBalancer finds work requests that an earlier leader, or a call without a reply, has left under way.
// With byID it also reads the balancer, unless that was done a moment ago.
func (p *planner) refreshBalancer(ctx context.Context, b api.Balancer, byID bool) error {
	if p.mayHaveUnknownWork(b) {
		if err := p.findWorkRequests(ctx, b); err != nil {
			return err
		}
	}
	return p.readIfUnsure(ctx, b, byID)
}

// mayHaveUnknownWork is false for an NLB, whose state shows when it is busy. Two clusters write to a balancer that is offered.
func (p *planner) mayHaveUnknownWork(b api.Balancer) bool {
	return b.Kind == api.LB && (!p.tracker.state(b.ID).allTracked || isOffered(b))
}

func (p *planner) findWorkRequests(ctx context.Context, b api.Balancer) error {
	requests, err := p.client.WorkRequests(ctx, b.ID)
	if api.Hidden(err) {
		// The 404 is an error unless the balancer is gone.
		if err := p.reread(ctx, b.ID); err != nil {
			return err
		}
		if current, known := p.cache.One(b.ID); !known || current.State == api.Deleted {
			return nil
		}
	}
	for _, w := range requests {
		if !w.Ended() {
			p.tracker.add(b.ID, workRequest{kind: b.Kind, id: w.ID, sent: time.Now()})
		}
	}
	return err
}

// readIfUnsure reads the balancer if it may have had untracked work requests, and records that all are tracked from now on.
func (p *planner) readIfUnsure(ctx context.Context, b api.Balancer, byID bool) (err error) {
	switch {
	case !p.tracker.state(b.ID).allTracked:
		err = p.reread(ctx, b.ID)
	case byID:
		err = p.rereadIfOld(ctx, b.ID)
	}
	if err != nil || p.started.Before(p.tracker.lost.SettledAt(b.ID)) {
		return err
	}
	p.tracker.update(b.ID, func(s *targetState) { s.allTracked, s.writeFailed = true, false })
	return nil
}

func waitForState(b api.Balancer, after time.Duration) *cloud.Pending {
	return &cloud.Pending{What: "the " + b.Kind.Noun() + ", which is " + b.State, After: after, Paced: true}
}

func isBusy(b api.Balancer) bool {
	return b.State == api.Creating || b.State == api.Updating || b.State == api.Deleting
}

func (p *planner) waitUntilIdle(ctx context.Context, b api.Balancer) (*cloud.Pending, error) {
	if p.tracker.state(b.ID).writeFailed {
		if err := p.refreshBalancer(ctx, b, true); err != nil {
			return nil, err
		}
	}
	if wait, err := p.poll(ctx, b.ID, scopeOf(b)); wait != nil || err != nil {
		return wait, err
	}
	b, _ = p.cache.One(b.ID)
	if isBusy(b) && p.tracker.state(b.ID).readAt.Before(p.fresh()) {
		if err := p.reread(ctx, b.ID); err != nil {
			return nil, err
		}
		p.cache.Touch(b.ID)
		b, _ = p.cache.One(b.ID)
	}
	if isBusy(b) {
		return waitForState(b, 4*p.timing.Poll), nil
	}
	return nil, nil
}
