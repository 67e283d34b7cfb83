package reconcile

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
)

// longestPlan is how long the release of a lock is remembered.
const longestPlan = time.Minute

// ErrLocked means that another [Locker] holds the lock.
var ErrLocked = &cloud.Pending{What: "a Service that writes to the same load balancer", After: time.Second}

// Locks gives each shared cloud resource one writer at a time, and never blocks a worker.
type Locks struct {
	mu   sync.Mutex
	held map[string]*lock
	// released holds the time of each lock's last release.
	released *cache.Expiring
}

type lock struct {
	holder  *Locker
	waiting []*Locker
}

// NewLocks returns locks that are all free.
func NewLocks() *Locks { return &Locks{held: map[string]*lock{}, released: cache.NewExpiring()} }

// Locker takes locks for one object. It is not safe for concurrent use.
type Locker struct {
	locks *Locks
	wake  func()
	// name is the lock that the last plan needed, if any.
	name string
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
	if other := l.locks.held[l.name]; other != nil {
		other.waiting = append(other.waiting, l)
		return false
	}
	l.locks.held[l.name] = &lock{holder: l}
	return true
}

func (l *Locker) holds() bool {
	l.locks.mu.Lock()
	defer l.locks.mu.Unlock()
	held := l.locks.held[l.name]
	return l.name == "" || held != nil && held.holder == l
}

// releasedSince reports whether the lock may have been released at that time or later.
func (l *Locker) releasedSince(since time.Time) bool {
	at, found := l.locks.released.Get(l.name)
	return found && !at.(time.Time).Before(since) || time.Since(since) >= longestPlan
}

// Unlock releases all locks of l, which may be nil.
func (l *Locker) Unlock() {
	if l == nil {
		return
	}
	var waiting []*Locker
	l.locks.mu.Lock()
	for name, held := range l.locks.held {
		if held.holder == l {
			waiting = append(waiting, held.waiting...)
			delete(l.locks.held, name)
			l.locks.released.Set(name, time.Now(), longestPlan)
		}
	}
	l.locks.mu.Unlock()
	for _, other := range waiting {
		other.wake()
	}
}
