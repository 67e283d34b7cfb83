package dnat

import (
	"context"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

const (
	// slowCall is how long one call may hold up the moves of other rules.
	slowCall = time.Second
	// longestWait is how long a write waits for others. After that its plan is too old.
	longestWait = 30 * time.Second
	// checkAge is how long before a write its rule may have been read.
	checkAge = 250 * time.Millisecond
)

type moveKey struct{}

// markMoves lets the writes of steps that only follow Nodes and pods go first.
func markMoves(steps []cloud.Step) {
	for i, step := range steps {
		steps[i].Apply = func(ctx context.Context) error { return step.Apply(context.WithValue(ctx, moveKey{}, step.Backends)) }
	}
}

// write is one call that changes a rule.
type write struct {
	gatewayID string
	// check reads the rule and reports whether to send. A create has none.
	check func() (bool, error)
	send  func() error
}

// writeQueue sends the writes to one gateway one at a time, since the cloud refuses concurrent ones (NAT.0106 in the error table of
// Open Telekom Cloud's NAT API). A move goes ahead of other writes. It does not wait for one that hangs, since its port may be down.
type writeQueue struct {
	// Each kind of write has its own line, so that closing a port does not wait for many others to open.
	// A line admits two writes, so that one can read its rule while the other is sent.
	moves, creates, others semaphore
	// sending is held for every write, but at most for slowCall. sendingOther is held to its end by every write that is no move.
	sending, sendingOther semaphore
}

func newWriteQueue() *writeQueue {
	return &writeQueue{
		moves: make(semaphore, 2), creates: make(semaphore, 2), others: make(semaphore, 2),
		sending: make(semaphore, 1), sendingOther: make(semaphore, 1),
	}
}

// do waits for the write's turn, and sends it if its check agrees.
func (q *writeQueue) do(ctx context.Context, w write) error {
	tooLong := &cloud.Pending{What: "other writes to NAT gateway " + w.gatewayID, After: pollInterval}
	waiting, cancel := context.WithTimeoutCause(ctx, longestWait, tooLong)
	defer cancel()
	move, _ := ctx.Value(moveKey{}).(bool)
	leave, err := q.enter(waiting, w, move)
	if err != nil {
		return err
	}
	defer leave()
	if due, err := w.isDue(); !due {
		return err
	}
	checked := time.Now()
	if !move {
		if err := q.sendingOther.acquire(waiting); err != nil {
			return err
		}
		defer q.sendingOther.release()
	}
	release, err := q.sending.acquireBriefly(waiting)
	if err != nil {
		return err
	}
	defer release()
	if time.Since(checked) > checkAge {
		if due, err := w.isDue(); !due {
			return err
		}
	}
	return w.send()
}

func (q *writeQueue) enter(ctx context.Context, w write, move bool) (leave func(), _ error) {
	switch {
	case !move && w.check == nil:
		// Services that are planned meanwhile share their listings, and those with load balancers need not wait for this gateway.
		cloud.FreeWorker(ctx)
		return q.creates.acquireBriefly(ctx)
	case !move:
		return q.others.acquireBriefly(ctx)
	case w.check == nil:
		// This create replaces a deleted rule. Its port is closed meanwhile, so it goes ahead of the other moves.
		return func() {}, nil
	}
	return q.moves.acquireBriefly(ctx)
}

func (w write) isDue() (bool, error) {
	if w.check == nil {
		return true, nil
	}
	return w.check()
}

// semaphore serves its waiters in order.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s semaphore) release() { <-s }

// acquireBriefly releases the semaphore after slowCall, unless the caller has done so.
func (s semaphore) acquireBriefly(ctx context.Context) (release func(), _ error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	once := sync.OnceFunc(s.release)
	timer := time.AfterFunc(slowCall, once)
	return func() {
		timer.Stop()
		once()
	}, nil
}
