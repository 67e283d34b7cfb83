package lb

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// workRequest is a work request that has not been seen to end.
type workRequest struct {
	kind api.Kind
	id   string
	// uid is the Service's that sent it, and step and text name its step. They are empty for one that was found under way.
	uid, step, text string
	sent, asked     time.Time
	// shows, if set, recognises its result in a listing, which spares reading the request itself.
	shows func(api.Balancer) bool
	// queues is set if others like it may wait behind it.
	queues, deletes bool
}

// outcome is how a Service's step last ended.
type outcome struct {
	text string
	// err is nil after a success.
	err error
	// told is set once a step has returned err, so that the next one tries again.
	told bool
}

// workRequestTracker remembers work requests and their outcomes. A target is a balancer's OCID, or while one is being
// created the Service's UID.
type workRequestTracker struct {
	mu       sync.Mutex
	requests map[string][]*workRequest
	outcomes map[string]map[string]*outcome
	// sure holds the balancers all of whose work requests are known, and doubted those whose last write failed.
	sure, doubted map[string]bool
	// read holds when each balancer was last read by its id.
	read map[string]time.Time
	// unsettled holds, by OCID or UID, until when a write that got no answer may still take effect.
	unsettled map[string]time.Time
	// deleted holds the UIDs of the Services that are being released, and whose balancer this process has deleted.
	deleted map[string]bool
}

func newWorkRequestTracker() *workRequestTracker {
	return &workRequestTracker{
		requests: map[string][]*workRequest{}, outcomes: map[string]map[string]*outcome{},
		sure: map[string]bool{}, doubted: map[string]bool{}, read: map[string]time.Time{},
		unsettled: map[string]time.Time{}, deleted: map[string]bool{},
	}
}

func locked[T any](l *workRequestTracker, read func() T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return read()
}

func (l *workRequestTracker) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// pending returns copies of a target's works, the oldest first.
func (l *workRequestTracker) pending(target string) (requests []workRequest) {
	l.edit(func() {
		for _, w := range l.requests[target] {
			requests = append(requests, *w)
		}
	})
	return requests
}

func (l *workRequestTracker) add(target string, w workRequest) {
	l.edit(func() {
		if !slices.ContainsFunc(l.requests[target], func(known *workRequest) bool { return known.id == w.id }) {
			l.requests[target] = append(l.requests[target], &w)
		}
	})
}

// crowded reports whether so many targets are busy that one listing is cheaper than asking about each.
func (l *workRequestTracker) crowded() bool {
	return locked(l, func() bool { return len(l.requests) > 2 })
}

func (l *workRequestTracker) noteAsked(target, id string) {
	l.edit(func() {
		for _, w := range l.requests[target] {
			if w.id == id {
				w.asked = time.Now()
			}
		}
	})
}

// end takes a work off its target. With an outcome, the step's next plan learns of it.
func (l *workRequestTracker) end(target string, w workRequest, result *outcome) {
	l.edit(func() {
		if l.requests[target] = slices.DeleteFunc(l.requests[target], func(known *workRequest) bool { return known.id == w.id }); len(l.requests[target]) == 0 {
			delete(l.requests, target)
		}
		if w.uid == "" {
			return
		}
		if l.outcomes[w.uid] == nil {
			l.outcomes[w.uid] = map[string]*outcome{}
		}
		if l.outcomes[w.uid][w.step] = result; result == nil {
			delete(l.outcomes[w.uid], w.step)
		}
	})
}

// verdict returns the error with which a step's last attempt ended, once. A step that is needed again just as it
// succeeded has failed too.
func (l *workRequestTracker) verdict(uid, step, text string) error {
	return locked(l, func() error {
		o := l.outcomes[uid][step]
		if o == nil || o.told || o.err == nil && o.text != text {
			return nil
		}
		if o.told = true; o.err == nil {
			o.err = errNotShown
		}
		return o.err
	})
}

// failures returns how the Service's steps have failed, by step.
func (l *workRequestTracker) failures(uid string) map[string]error {
	failures := map[string]error{}
	l.edit(func() {
		for step, o := range l.outcomes[uid] {
			if o.err != nil {
				failures[step] = o.err
			}
		}
	})
	return failures
}

// prune forgets the outcomes of the steps that a Service no longer needs.
func (l *workRequestTracker) prune(uid string, needed func(step string) bool) {
	l.edit(func() {
		maps.DeleteFunc(l.outcomes[uid], func(step string, _ *outcome) bool { return !needed(step) })
		if len(l.outcomes[uid]) == 0 {
			delete(l.outcomes, uid)
		}
	})
}

func (l *workRequestTracker) doubt(id string) {
	l.edit(func() { l.sure[id], l.doubted[id] = false, true })
}

// unsettle records a write that got no answer.
func (l *workRequestTracker) unsettle(key string, settle time.Duration) {
	l.edit(func() { l.unsettled[key] = time.Now().Add(settle) })
}

// settledAt is the time from which reads show whatever such writes have done.
func (l *workRequestTracker) settledAt(key string) time.Time {
	return locked(l, func() time.Time { return l.unsettled[key] })
}

// forget takes a balancer's OCID or a Service's UID.
func (l *workRequestTracker) forget(id string) {
	l.edit(func() {
		delete(l.requests, id)
		delete(l.sure, id)
		delete(l.doubted, id)
		delete(l.read, id)
		delete(l.unsettled, id)
		delete(l.deleted, id)
	})
}

// judge keeps a listing that lags from undoing what is known of a balancer.
func (l *workRequestTracker) judge(known, listed api.Balancer) listing.Resolution {
	requests := l.pending(known.ID)
	showsWork := func(b api.Balancer) bool {
		return slices.ContainsFunc(requests, func(w workRequest) bool { return w.shows != nil && w.shows(b) })
	}
	switch {
	case reflect.DeepEqual(known, listed), len(requests) > 0 && listed.State == api.Failed:
		return listing.UseListed
	case len(requests) == 0 && known.State != api.Creating:
		return listing.ReadByID
	case len(requests) == 0, showsWork(listed):
		return listing.UseListed
	case showsWork(known):
		// The work will be taken for done without another read, so a change since then would go unseen.
		return listing.ReadByID
	}
	return listing.UseCached
}
