// Package batch lets the changes that many callers want of one cloud object share a write.
package batch

import (
	"slices"
	"sync"
)

// Queue holds the changes that wait for one object. The zero value is ready for use.
type Queue[T any] struct {
	mu      sync.Mutex
	waiting []*T
	// turn is held by the caller that writes for all who wait. It is a channel, on which a test's virtual clock can wait.
	turn chan struct{}
}

// Submit returns once a round has taken the change and ended. That round may be another caller's. Rounds never
// overlap, and each is to call Take and record the outcome in the changes that it gets.
func (q *Queue[T]) Submit(change *T, round func()) {
	q.mu.Lock()
	if q.waiting = append(q.waiting, change); q.turn == nil {
		q.turn = make(chan struct{}, 1)
	}
	q.mu.Unlock()

	q.turn <- struct{}{}
	defer func() { <-q.turn }()
	for q.waits(change) {
		round()
	}
}

func (q *Queue[T]) waits(change *T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Contains(q.waiting, change)
}

// Take removes and returns, oldest first, the waiting changes that fit into this round.
func (q *Queue[T]) Take(fits func(*T) bool) (taken []*T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var left []*T
	for _, change := range q.waiting {
		if fits(change) {
			taken = append(taken, change)
		} else {
			left = append(left, change)
		}
	}
	q.waiting = left
	return taken
}
