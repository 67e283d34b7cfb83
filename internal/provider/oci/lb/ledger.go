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

// work is a work request that has not been seen to end.
type work struct {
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

// ledger remembers work requests and their outcomes. A target is a balancer's OCID, or while one is being
// created the Service's UID.
type ledger struct {
	mu       sync.Mutex
	works    map[string][]*work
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

func newLedger() *ledger {
	return &ledger{
		works: map[string][]*work{}, outcomes: map[string]map[string]*outcome{},
		sure: map[string]bool{}, doubted: map[string]bool{}, read: map[string]time.Time{},
		unsettled: map[string]time.Time{}, deleted: map[string]bool{},
	}
}

func locked[T any](l *ledger, read func() T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return read()
}

func (l *ledger) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// pending returns copies of a target's works, the oldest first.
func (l *ledger) pending(target string) (works []work) {
	l.edit(func() {
		for _, w := range l.works[target] {
			works = append(works, *w)
		}
	})
	return works
}

func (l *ledger) add(target string, w work) {
	l.edit(func() {
		if !slices.ContainsFunc(l.works[target], func(known *work) bool { return known.id == w.id }) {
			l.works[target] = append(l.works[target], &w)
		}
	})
}

// crowded reports whether so many targets are busy that one listing is cheaper than asking about each.
func (l *ledger) crowded() bool { return locked(l, func() bool { return len(l.works) > 2 }) }

func (l *ledger) noteAsked(target, id string) {
	l.edit(func() {
		for _, w := range l.works[target] {
			if w.id == id {
				w.asked = time.Now()
			}
		}
	})
}

// end takes a work off its target. With an outcome, the step's next plan learns of it.
func (l *ledger) end(target string, w work, result *outcome) {
	l.edit(func() {
		if l.works[target] = slices.DeleteFunc(l.works[target], func(known *work) bool { return known.id == w.id }); len(l.works[target]) == 0 {
			delete(l.works, target)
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
func (l *ledger) verdict(uid, step, text string) error {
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
func (l *ledger) failures(uid string) map[string]error {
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
func (l *ledger) prune(uid string, needed func(step string) bool) {
	l.edit(func() {
		maps.DeleteFunc(l.outcomes[uid], func(step string, _ *outcome) bool { return !needed(step) })
		if len(l.outcomes[uid]) == 0 {
			delete(l.outcomes, uid)
		}
	})
}

func (l *ledger) doubt(id string) {
	l.edit(func() { l.sure[id], l.doubted[id] = false, true })
}

// unsettle records a write that got no answer.
func (l *ledger) unsettle(key string, settle time.Duration) {
	l.edit(func() { l.unsettled[key] = time.Now().Add(settle) })
}

// settledAt is the time from which reads show whatever such writes have done.
func (l *ledger) settledAt(key string) time.Time {
	return locked(l, func() time.Time { return l.unsettled[key] })
}

// forget takes a balancer's OCID or a Service's UID.
func (l *ledger) forget(id string) {
	l.edit(func() {
		delete(l.works, id)
		delete(l.sure, id)
		delete(l.doubted, id)
		delete(l.read, id)
		delete(l.unsettled, id)
		delete(l.deleted, id)
	})
}

// judge keeps a listing that lags from undoing what is known of a balancer.
func (l *ledger) judge(known, listed api.Balancer) listing.Resolution {
	works := l.pending(known.ID)
	showsWork := func(b api.Balancer) bool {
		return slices.ContainsFunc(works, func(w work) bool { return w.shows != nil && w.shows(b) })
	}
	switch {
	case reflect.DeepEqual(known, listed), len(works) > 0 && listed.State == api.Failed:
		return listing.UseListed
	case len(works) == 0 && known.State != api.Creating:
		return listing.ReadByID
	case len(works) == 0, showsWork(listed):
		return listing.UseListed
	case showsWork(known):
		// The work will be taken for done without another read, so a change since then would go unseen.
		return listing.ReadByID
	}
	return listing.UseCached
}
