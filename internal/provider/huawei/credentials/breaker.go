package credentials

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// The causes of a refusal that the gateway names. Each stands in the Err of a [cloud.Error].
var (
	// ErrWrongSecret counts towards a lock, and waiting does not mend it.
	ErrWrongSecret = errors.New("(wrong secret)")
	// ErrUnknownKey ends when a new key has reached the gateway, or a disabled one is enabled.
	ErrUnknownKey = errors.New("(unknown key)")
	// ErrLocked ends after five minutes.
	ErrLocked = errors.New("(locked key)")
)

// pauseTable holds the wait after each refusal in a row; the last one repeats. The gateway locks a key
// for five minutes after more than five, says Open Telekom Cloud's API Gateway reference.
type pauseTable [5]time.Duration

var (
	usualPauses = pauseTable{0, time.Second, 5 * time.Second, 2 * time.Minute, 10 * time.Minute}
	// trialPauses are longer, since every replica tries a changed key and the last one still serves.
	trialPauses = pauseTable{15 * time.Second, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute}
)

const (
	// scouts is how many calls may try a key that has worked before. With one, a slow service would hold up the others.
	scouts = 2
	// Scouts that get no answer are joined by one more after each scoutPatience, up to mostScouts.
	mostScouts, scoutPatience = 4, 500 * time.Millisecond
	// newKeyPatience is scoutPatience for a key that has never worked, where each scout may cost a refusal.
	newKeyPatience = 2 * time.Second
	// The pause for a new key that is unknown or locked doubles between these bounds. The last outlasts a lock.
	firstWait, lastWait = time.Second, 6 * time.Minute
	// proofLife is how long an accepted call vouches for others. A clock that jumps ends it too.
	proofLife = 5 * time.Minute
)

// breaker decides which calls may use one key.
type breaker struct {
	// newKeyPauses apply until the key has worked.
	newKeyPauses pauseTable

	mu sync.Mutex
	// accepted is when a call last passed, by the wall clock. It is zero if none has.
	accepted time.Time
	refusals int
	// wait is the latest pause for a key that was unknown or locked.
	wait     time.Duration
	last     *cloud.Error
	resume   time.Time
	scouting int
	// scouted is when the latest scout set out.
	scouted time.Time
	// returned is closed and replaced whenever waiting calls should look again.
	returned chan struct{}
}

func newBreaker(newKeyPauses pauseTable) *breaker {
	return &breaker{newKeyPauses: newKeyPauses, returned: make(chan struct{})}
}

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
		if wait := b.patience() - time.Since(b.scouted); wait > 0 {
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

// isNew reports that no call has passed with this key.
func (b *breaker) isNew() bool { return b.accepted.IsZero() }

func (b *breaker) patience() time.Duration {
	if b.isNew() {
		return newKeyPatience
	}
	return scoutPatience
}

func (b *breaker) scoutLimit() int {
	switch {
	case b.refusals > 0, b.wait > 0:
		return 1
	case time.Since(b.scouted) >= b.patience():
		return mostScouts
	case b.isNew():
		return 1
	}
	return scouts
}

func (b *breaker) objection() error {
	until := "for a while"
	switch {
	case b.last == nil:
		return nil
	// A key that once worked has the right secret, so its refusals may be an outage that ends.
	case b.isNew() && (b.refusals >= len(b.newKeyPauses) || errors.Is(b.last, ErrWrongSecret)):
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
	case outcome == nil, cloud.Is(outcome, cloud.NotFound, cloud.Conflict, cloud.QuotaExceeded):
		b.accepted, b.refusals, b.wait, b.last = time.Now().Round(0), 0, 0, nil
	// The gateway has checked no signature, so these are no wrong ones.
	case b.isNew() && (errors.Is(outcome, ErrUnknownKey) || errors.Is(outcome, ErrLocked)):
		b.wait = min(max(2*b.wait, firstWait), lastWait)
		b.resume, b.last = time.Now().Add(b.wait), failure
	// The calls that were under way when the key stopped working count as one.
	case refused && (scout || b.refusals == 0):
		pauses := usualPauses
		if b.isNew() {
			pauses = b.newKeyPauses
		}
		b.resume = time.Now().Add(pauses[min(b.refusals, len(pauses)-1)])
		b.refusals, b.last = b.refusals+1, failure
	}
	close(b.returned)
	b.returned = make(chan struct{})
	return refused
}
