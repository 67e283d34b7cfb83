package lb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
)

const (
	// maxListingPolls, in polls, is how long a work request is watched only through listings, which cannot show that it failed.
	maxListingPolls = 20
	// unreadableTimeout is how long a work request that cannot be read holds up its balancer.
	unreadableTimeout = 5 * time.Minute
)

var errNotShown = errors.New("the cloud reported success but does not show the change, so it may not support it")

// pause grows with the wait, to a quarter of it and at most four polls. It starts longer for a queued change of
// backends, which takes effect whether or not anyone looks.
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

// poll looks after a target's work requests, and returns the wait for the first that has not ended. It never blocks.
func (p *planner) poll(ctx context.Context, target string, in scope) (*cloud.Pending, error) {
	for _, w := range p.tracker.pending(target) {
		if time.Since(w.sent) < p.timing.Poll/2 {
			return p.waitFor(w), nil
		}
		// A release must know for sure, and a listing may lag.
		byListing := w.shows != nil && !p.snapshot.Release && p.tracker.crowded()
		if byListing && p.cache.SyncWithin(ctx, in, time.Now().Add(-p.pause(w)*3/4), slowReadTimeout) != nil {
			// A create can wait for the next listing. The next change of backends cannot.
			byListing = target == w.uid
		}
		b, known := p.balancerOf(target, w)
		if known && w.shows != nil && !p.snapshot.Release && w.shows(b) {
			p.finish(target, w, b.ID, nil)
			continue
		}
		if byListing && b.State != api.Failed && time.Since(w.asked) < maxListingPolls*p.timing.Poll {
			return p.waitFor(w), nil
		}
		if ended, err := p.readProgress(ctx, target, w); err != nil || !ended {
			return p.waitFor(w), err
		}
	}
	return nil, nil
}

// balancerOf returns the balancer that a work is about, as last seen.
func (p *planner) balancerOf(target string, w workRequest) (api.Balancer, bool) {
	if target != w.uid {
		return p.cache.One(target)
	}
	// What a failed attempt left is older.
	owned := slices.DeleteFunc(p.cache.Find(mirror.Owned(w.uid)), func(b api.Balancer) bool { return !p.owns(b) || b.State == api.Deleting })
	if len(owned) == 0 {
		return api.Balancer{}, false
	}
	return slices.MaxFunc(owned, func(a, b api.Balancer) int { return a.Created.Compare(b.Created) }), true
}

// readWorkRequest reads the work request, and if that has ended, its balancer.
func (p *planner) readWorkRequest(ctx context.Context, target string, w workRequest) (ended bool, _ error) {
	p.tracker.noteAsked(target, w.id)
	request, err := p.client.Work(ctx, w.kind, w.id)
	if api.Hidden(err) && time.Since(w.sent) > unreadableTimeout {
		p.tracker.end(target, w, nil)
		p.tracker.doubt(target)
		return true, nil
	}
	if err != nil || !request.Ended() {
		return false, err
	}
	id, result := target, &outcome{text: w.text}
	if target == w.uid {
		id = request.Balancer()
	}
	if !request.Succeeded() {
		result.err = p.client.Failure(ctx, w.kind, request)
	}
	switch {
	case w.deletes && request.Succeeded():
		p.cache.Remove(id)
		if p.snapshot.Release && w.uid == p.owner.UID {
			p.tracker.edit(func() { p.tracker.deleted[w.uid] = true })
		}
	case id != "":
		if err := p.reread(ctx, id); err != nil {
			return false, err
		}
	}
	if b, known := p.cache.One(id); target == w.uid && result.err == nil && (!known || b.State == api.Deleted) {
		// The retry token has replayed a create whose balancer is gone, or the cloud does not show the new one yet.
		p.attempts.Doubt(w.uid)
		result = nil
	}
	p.finish(target, w, id, result)
	return true, nil
}

func (p *planner) finish(target string, w workRequest, id string, result *outcome) {
	p.cache.Touch(id)
	p.tracker.end(target, w, result)
	if _, known := p.cache.One(id); !known {
		p.tracker.forget(id)
	} else if target == w.uid {
		p.tracker.edit(func() { p.tracker.sure[id] = true })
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
		p.tracker.edit(func() { p.tracker.read[id] = started })
	}
	return cloud.Ignore(err, cloud.Forbidden)
}

// rereadIfOld spares the call if the balancer was read by its id a moment ago.
func (p *planner) rereadIfOld(ctx context.Context, id string) error {
	if locked(p.tracker, func() time.Time { return p.tracker.read[id] }).Before(p.fresh()) {
		return p.reread(ctx, id)
	}
	return nil
}

// refreshBalancer finds work requests that an earlier leader, or a call without a reply, has left under way. With byID it
// also reads the balancer, unless that was done a moment ago.
func (p *planner) refreshBalancer(ctx context.Context, b api.Balancer, byID bool) error {
	if p.mayHaveUnknownWork(b) {
		if err := p.findWorkRequests(ctx, b); err != nil {
			return err
		}
	}
	return p.readIfUnsure(ctx, b, byID)
}

// mayHaveUnknownWork never holds for an NLB, whose state shows that it is busy.
func (p *planner) mayHaveUnknownWork(b api.Balancer) bool {
	return b.Kind == api.LB && !locked(p.tracker, func() bool { return p.tracker.sure[b.ID] })
}

func (p *planner) findWorkRequests(ctx context.Context, b api.Balancer) error {
	requests, err := p.client.Works(ctx, b.ID)
	if api.Hidden(err) {
		// It may be gone. If not, the refusal stands.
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

// readIfUnsure is the second half of refreshBalancer.
func (p *planner) readIfUnsure(ctx context.Context, b api.Balancer, byID bool) (err error) {
	switch {
	case !locked(p.tracker, func() bool { return p.tracker.sure[b.ID] }):
		err = p.reread(ctx, b.ID)
	case byID:
		err = p.rereadIfOld(ctx, b.ID)
	}
	if err != nil || p.started.Before(p.tracker.settledAt(b.ID)) {
		return err
	}
	p.tracker.edit(func() {
		p.tracker.sure[b.ID] = true
		delete(p.tracker.doubted, b.ID)
	})
	return nil
}

func isBusy(b api.Balancer) bool {
	return b.State == api.Creating || b.State == api.Updating || b.State == api.Deleting
}

// waitUntilIdle returns the wait for a balancer that the cloud is working on.
func (p *planner) waitUntilIdle(ctx context.Context, b api.Balancer) (*cloud.Pending, error) {
	if locked(p.tracker, func() bool { return p.tracker.doubted[b.ID] }) {
		if err := p.refreshBalancer(ctx, b, true); err != nil {
			return nil, err
		}
	}
	if wait, err := p.poll(ctx, b.ID, scopeOf(b)); wait != nil || err != nil {
		return wait, err
	}
	if b, _ = p.cache.One(b.ID); isBusy(b) && locked(p.tracker, func() time.Time { return p.tracker.read[b.ID] }).Before(p.fresh()) {
		if err := p.reread(ctx, b.ID); err != nil {
			return nil, err
		}
		p.cache.Touch(b.ID)
	}
	if b, _ = p.cache.One(b.ID); isBusy(b) {
		return &cloud.Pending{What: "the " + b.Kind.Noun() + ", which is " + b.State, After: 4 * p.timing.Poll, Paced: true}, nil
	}
	return nil, nil
}
