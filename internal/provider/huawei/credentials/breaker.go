package credentials

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// The gateway locks a key for five minutes after more than five refusals in a row, says Open Telekom
// Cloud's API Gateway reference. pauses holds the wait after each of the five; the last one repeats.
var pauses = [...]time.Duration{0, time.Second, 5 * time.Second, 2 * time.Minute, 10 * time.Minute}

const (
	// scouts is how many calls may try a key at once. With one, a slow service would hold up the others.
	scouts = 2
	// Scouts that get no answer are joined by one more after each scoutPatience, up to mostScouts.
	mostScouts, scoutPatience = 4, 500 * time.Millisecond
	// proofLife is how long an accepted call vouches for others. A clock that jumps ends it too.
	proofLife = 5 * time.Minute
)

// breaker decides which calls may use one key.
type breaker struct {
	mu sync.Mutex
	// accepted is when a call last passed, by the wall clock. It is zero if none has.
	accepted time.Time
	refusals int
	last     *cloud.Error
	resume   time.Time
	scouting int
	// scouted is when the latest scout set out.
	scouted time.Time
	// returned is closed and replaced whenever waiting calls should look again.
	returned chan struct{}
}

func newBreaker() *breaker { return &breaker{returned: make(chan struct{})} }

// admit lets any number of calls use a key that works, and only scouts use one that is in doubt.
func (b *breaker) admit(ctx context.Context) (scout bool, err error) {
	for {
		b.mu.Lock()
		returned, err := b.returned, b.objection()
		trusted := b.refusals == 0 && time.Since(b.accepted).Abs() < proofLife
		scout = err == nil && !trusted && b.scouting < b.scoutLimit()
		if scout {
			b.scouting, b.scouted = b.scouting+1, time.Now()
		}
		var overdue <-chan time.Time
		if wait := scoutPatience - time.Since(b.scouted); wait > 0 {
			overdue = time.After(wait)
		}
		b.mu.Unlock()
		if err != nil || trusted || scout {
			return scout, err
		}
		select {
		case <-returned:
		case <-overdue:
		case <-ctx.Done():
			return false, fmt.Errorf("waiting for the cloud to accept the key: %w", ctx.Err())
		}
	}
}

func (b *breaker) scoutLimit() int {
	switch {
	case b.refusals > 0:
		return 1
	case time.Since(b.scouted) >= scoutPatience:
		return mostScouts
	}
	return scouts
}

func (b *breaker) objection() error {
	until := "for a while"
	switch {
	// A key that once worked has the right secret, so its refusals may be an outage that ends.
	case b.refusals >= len(pauses) && b.accepted.IsZero():
		until = "until the credentials change or Hawser restarts"
	case !time.Now().Before(b.resume):
		return nil
	}
	return &heldError{until: until, cause: b.last}
}

// heldError says that a call was kept back, and carries the refusal that is the reason.
type heldError struct {
	until string
	cause *cloud.Error
}

func (e *heldError) Error() string {
	return fmt.Sprintf("calls are held back %s, so that the key is not locked; the last refusal was %s", e.until, cloud.Describe(e.cause))
}

func (e *heldError) Unwrap() error { return e.cause }

// report takes the outcome of an admitted call, and tells whether the key was refused.
func (b *breaker) report(scout bool, outcome error) (refused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if scout {
		b.scouting--
	}
	failure, _ := errors.AsType[*cloud.Error](outcome)
	refused = cloud.Is(outcome, cloud.Unauthenticated)
	switch {
	// Any other failure may come from before the check of the signature, and so says nothing.
	case outcome == nil, cloud.Is(outcome, cloud.NotFound, cloud.Conflict, cloud.Quota):
		b.accepted, b.refusals, b.resume = time.Now().Round(0), 0, time.Time{}
	// The calls that were under way when the key stopped working count as one.
	case refused && (scout || b.refusals == 0):
		b.resume = time.Now().Add(pauses[min(b.refusals, len(pauses)-1)])
		b.refusals, b.last = b.refusals+1, failure
	}
	close(b.returned)
	b.returned = make(chan struct{})
	return refused
}
