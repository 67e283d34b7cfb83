package service

import (
	"errors"
	"maps"
	"sync"
	"time"
)

// longestPlan is how long the release of a lock is remembered.
const longestPlan = time.Minute

// errLocked ends a sync that must wait for another Service. It is queued again when that one is done.
var errLocked = errors.New("another Service is writing to the same resource")

// locks gives each shared cloud resource one writer, without making a worker wait.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
	// freed holds when each lock was last released, for as long as a plan from before that can be under way.
	freed  map[string]time.Time
	forgot time.Time
}

type lock struct {
	holder  key
	waiting []key
}

// take reports whether k holds the lock. The empty name needs none.
func (l *locks) take(name string, k key) bool {
	if name == "" {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.held[name]; held != nil {
		if held.holder != k {
			held.waiting = append(held.waiting, k)
		}
		return held.holder == k
	}
	if l.held == nil {
		l.held, l.freed = map[string]*lock{}, map[string]time.Time{}
	}
	l.held[name] = &lock{holder: k}
	return true
}

// release frees every lock of k, and returns the Services that asked for one in the meantime.
func (l *locks) release(k key) (waiting []key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, held := range l.held {
		if held.holder == k {
			waiting = append(waiting, held.waiting...)
			delete(l.held, name)
			l.freed[name] = time.Now()
		}
	}
	if time.Since(l.forgot) > longestPlan {
		l.forgot = time.Now()
		maps.DeleteFunc(l.freed, func(_ string, at time.Time) bool { return time.Since(at) > longestPlan })
	}
	return waiting
}

// freedSince reports whether the lock may have had a holder at that time or later.
func (l *locks) freedSince(name string, since time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return name != "" && (!l.freed[name].Before(since) || time.Since(since) > longestPlan)
}
