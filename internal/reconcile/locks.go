package reconcile

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// longestPlan is how long the release of a lock is remembered.
const longestPlan = time.Minute

// ErrLocked means that another [Locker] holds the lock.
var ErrLocked = &cloud.Pending{What: "a Service that writes to the same load balancer", After: time.Second}

// Locks gives each shared cloud resource one writer at a time, or several whose plans set [cloud.Plan.SharesLock].
// It never blocks a worker.
type Locks struct {
	mu   sync.Mutex
	held map[string]*lock
	// released holds the time at which each [claim] last ended.
	released *cache.Expiring
}

// claim is a lock, and the way in which it is held or wanted.
type claim struct {
	name   string
	shares bool
}

type lock struct {
	holders sets.Set[*Locker]
	shared  bool
	waiting []*Locker
}

// NewLocks returns locks that are all free.
func NewLocks() *Locks { return &Locks{held: map[string]*lock{}, released: cache.NewExpiring()} }

// Locker takes locks for one object. It is not safe for concurrent use.
type Locker struct {
	locks *Locks
	wake  func()
	// claim is what the last plan needed, if anything.
	claim
}

// NewLocker returns a Locker that calls wake when a lock that it failed to get is released.
func (l *Locks) NewLocker(wake func()) *Locker { return &Locker{locks: l, wake: wake} }

// TryLock takes the lock that the last plan needed. Calling it before [Run] can save a second plan.
func (l *Locker) TryLock() bool {
	if l.holds() {
		return true
	}
	l.locks.mu.Lock()
	defer l.locks.mu.Unlock()
	switch held := l.locks.held[l.name]; {
	case held == nil:
		l.locks.held[l.name] = &lock{holders: sets.New(l), shared: l.shares}
	case held.holders.Has(l) && held.holders.Len() == 1:
		held.shared = false
	case held.shared && l.shares && len(held.waiting) == 0:
		// Nobody joins once someone waits, or the lock might never be free.
		held.holders.Insert(l)
	default:
		held.waiting = append(held.waiting, l)
		return false
	}
	return true
}

func (l *Locker) holds() bool {
	l.locks.mu.Lock()
	defer l.locks.mu.Unlock()
	held := l.locks.held[l.name]
	return l.name == "" || held != nil && held.holders.Has(l) && (l.shares || !held.shared)
}

// releasedSince reports whether a holder that excludes l may have released the lock at that time or later.
func (l *Locker) releasedSince(since time.Time) bool {
	ended := func(shares bool) bool {
		at, found := l.locks.released.Get(claim{l.name, shares})
		return found && !at.(time.Time).Before(since)
	}
	return ended(false) || !l.shares && ended(true) || time.Since(since) >= longestPlan
}

// Unlock releases all locks of l, which may be nil.
func (l *Locker) Unlock() {
	if l == nil {
		return
	}
	var waiting []*Locker
	l.locks.mu.Lock()
	for name, held := range l.locks.held {
		if !held.holders.Has(l) {
			continue
		}
		held.holders.Delete(l)
		l.locks.released.Set(claim{name, held.shared}, time.Now(), longestPlan)
		if held.holders.Len() == 0 {
			waiting = append(waiting, held.waiting...)
			delete(l.locks.held, name)
		}
	}
	l.locks.mu.Unlock()
	for _, other := range waiting {
		other.wake()
	}
}
