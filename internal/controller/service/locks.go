package service

import (
	"errors"
	"sync"
)

// errLocked ends a sync that must wait for another Service. It is queued again when that one is done.
var errLocked = errors.New("another Service is writing to the same resource")

// locks gives each shared cloud resource one writer, without making a worker wait.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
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
		l.held = map[string]*lock{}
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
		}
	}
	return waiting
}
