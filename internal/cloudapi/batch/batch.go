// Package batch merges concurrent updates to one cloud object, or concurrent reads of several, into a single API call.
package batch

import (
	"context"
	"slices"
	"sync"

	"hawser.io/hawser/internal/process/panics"
)

// Queue holds the changes that wait for one object. The zero value is ready for use.
type Queue[T any] struct {
	mu      sync.Mutex
	waiting []*T
	// turn is held by the caller that writes on behalf of all. It is a channel because testing/synctest cannot wait on a mutex.
	turn chan struct{}
	// taken holds the changes of the current round, and failed those of rounds that panicked. The turn guards both.
	taken  []*T
	failed map[*T]error
}

// Submit queues the change, and returns once some caller's round has handled it. Rounds never overlap. Each must call
// Take, and record the outcome in the changes that it gets. The error is set only if the round panicked.
func (q *Queue[T]) Submit(change *T, round func()) error {
	q.mu.Lock()
	q.waiting = append(q.waiting, change)
	if q.turn == nil {
		q.turn, q.failed = make(chan struct{}, 1), map[*T]error{}
	}
	q.mu.Unlock()

	q.turn <- struct{}{}
	defer func() { <-q.turn }()
	for q.waits(change) {
		q.run(change, round)
	}
	defer delete(q.failed, change)
	return q.failed[change]
}

// run runs one round. A panic fails the changes that it took, and the caller's own, so that Submit does not loop
// forever.
func (q *Queue[T]) run(own *T, round func()) {
	q.taken = nil
	err := panics.Catch(context.Background(), func() error {
		round()
		return nil
	})
	if err == nil {
		return
	}
	q.Take(func(change *T) bool { return change == own })
	for _, change := range q.taken {
		q.failed[change] = err
	}
}

func (q *Queue[T]) waits(change *T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Contains(q.waiting, change)
}

// Take removes and returns, oldest first, the waiting changes that fit into this round. Only a round may call it.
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
	q.waiting, q.taken = left, append(q.taken, taken...)
	return taken
}
