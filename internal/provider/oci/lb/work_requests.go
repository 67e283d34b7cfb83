package lb

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// workRequest is an accepted write that has not been seen to end.
type workRequest struct {
	kind api.Kind
	id   string
	// These identify the Service and step that sent it, unless it was found in the cloud.
	uid, step, text string
	sent, polled    time.Time
	// begins is when the balancer turns to it. That is an early estimate if it was queued behind another.
	begins time.Time
	queued bool
	// appliedTo, if set, recognises its result in a listing, which saves reading the request itself.
	appliedTo func(api.Balancer) bool
	// queues is set if other requests with this flag may be sent before it has ended.
	queues, deletes bool
}

func (w workRequest) isAppliedTo(b api.Balancer) bool { return w.appliedTo != nil && w.appliedTo(b) }

// outcome is how the last work request of a step ended.
type outcome struct {
	text string
	err  error
	// reported is set once the step has returned err, so that the next attempt sends the write again.
	reported bool
}

// targetState is what is known about the writes to a balancer, or by a Service.
type targetState struct {
	// allTracked is set once all of the balancer's work requests are known, and writeFailed until it is read after a failed write.
	allTracked, writeFailed bool
	// readAt is when the balancer was last read by its id.
	readAt time.Time
	// deleted is set once this process has deleted a released Service's balancer.
	deleted bool
}

// workRequestTracker remembers work requests and their outcomes. A target is a balancer's OCID or a Service's UID.
// A create is tracked under the UID, since its balancer has no OCID yet.
type workRequestTracker struct {
	lost mirror.LostWrites

	mu       sync.Mutex
	requests map[string][]workRequest
	states   map[string]targetState
	// outcomes is keyed by the Service's UID, and then by step.
	outcomes map[string]map[string]*outcome
	// backendsTook is the least time that the last change of backends on an idle LB may have taken.
	backendsTook time.Duration
}

func newWorkRequestTracker(settle time.Duration) *workRequestTracker {
	return &workRequestTracker{
		lost: mirror.LostWrites{Settle: settle}, requests: map[string][]workRequest{},
		states: map[string]targetState{}, outcomes: map[string]map[string]*outcome{},
	}
}

func (t *workRequestTracker) state(target string) targetState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[target]
}

func (t *workRequestTracker) update(target string, change func(*targetState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.states[target]
	change(&state)
	t.states[target] = state
}

// invalidate makes the next plan read the balancer and its work requests again.
func (t *workRequestTracker) invalidate(id string) {
	t.update(id, func(s *targetState) { s.allTracked, s.writeFailed = false, true })
}

// pending returns a target's work requests, the oldest first.
func (t *workRequestTracker) pending(target string) []workRequest {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.requests[target])
}

func (t *workRequestTracker) add(target string, w workRequest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ahead := t.requests[target]
	if slices.ContainsFunc(ahead, w.is) {
		return
	}
	w.begins, w.queued = w.sent, len(ahead) > 0
	if w.queued {
		w.begins = cache.Latest(w.sent, ahead[len(ahead)-1].begins.Add(t.backendsTook))
	}
	t.requests[target] = append(ahead, w)
}

func (t *workRequestTracker) backendsTake() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.backendsTook
}

// timeBackends records the earliest time at which a change of backends may have ended, and so the next have begun.
func (t *workRequestTracker) timeBackends(target string, w workRequest, ended time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !w.queued {
		t.backendsTook = max(0, ended.Sub(w.sent))
	}
	if i := slices.IndexFunc(t.requests[target], w.is); i >= 0 && i+1 < len(t.requests[target]) {
		t.requests[target][i+1].begins = ended
	}
}

func (w workRequest) is(other workRequest) bool { return w.id == other.id }

// manyPending reports whether one listing is cheaper than polling each target.
func (t *workRequestTracker) manyPending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.requests) > 2
}

func (t *workRequestTracker) notePolled(target string, w workRequest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.requests[target], w.is); i >= 0 {
		t.requests[target][i].polled = time.Now()
	}
}

// end stops tracking a work request. The result, which may be nil, replaces the last outcome of its step.
func (t *workRequestTracker) end(target string, w workRequest, result *outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests[target] = slices.DeleteFunc(t.requests[target], w.is)
	if len(t.requests[target]) == 0 {
		delete(t.requests, target)
	}
	switch {
	case w.uid == "" || result == nil:
		delete(t.outcomes[w.uid], w.step)
	case t.outcomes[w.uid] == nil:
		t.outcomes[w.uid] = map[string]*outcome{w.step: result}
	default:
		t.outcomes[w.uid][w.step] = result
	}
}

// unreportedFailure returns the error of the write's last work request, until markReported. If that request succeeded
// and the very same step is planned again, the cloud has ignored the change, which is a failure too.
func (t *workRequestTracker) unreportedFailure(uid string, w *write) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	o, known := t.outcomes[uid][w.name()]
	if !known || o.reported || o.err == nil && o.text != w.step.String() {
		return nil
	}
	return cmp.Or(o.err, errNotShown)
}

func (t *workRequestTracker) markReported(uid string, w *write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o := t.outcomes[uid][w.name()]; o != nil {
		o.err, o.reported = w.failure, true
	}
}

func (t *workRequestTracker) failures(uid string) (errs []error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range sortedKeys(t.outcomes[uid]) {
		if err := t.outcomes[uid][step].err; err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", step, err))
		}
	}
	return errs
}

// prune forgets the outcomes of a Service's steps that are no longer planned.
func (t *workRequestTracker) prune(uid string, planned []*write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.outcomes[uid], func(step string, _ *outcome) bool {
		return !slices.ContainsFunc(planned, func(w *write) bool { return w.name() == step })
	})
	if len(t.outcomes[uid]) == 0 {
		delete(t.outcomes, uid)
	}
}

func (t *workRequestTracker) forget(target string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.requests, target)
	delete(t.states, target)
	t.lost.Forget(target)
}

// resolve keeps a listing that lags from replacing a newer copy of a balancer in the cache.
func (t *workRequestTracker) resolve(cached, listed api.Balancer) listing.Resolution {
	requests := t.pending(cached.ID)
	showsResult := func(b api.Balancer) bool {
		return slices.ContainsFunc(requests, func(w workRequest) bool { return w.isAppliedTo(b) })
	}
	switch {
	case reflect.DeepEqual(cached, listed), len(requests) > 0 && listed.State == api.Failed:
		return listing.UseListed
	case len(requests) == 0 && cached.State != api.Creating:
		return listing.ReadByID
	case len(requests) == 0, showsResult(listed):
		return listing.UseListed
	case showsResult(cached):
		// The request will count as done without another read, so a later change would go unseen.
		return listing.ReadByID
	}
	return listing.UseCached
}
