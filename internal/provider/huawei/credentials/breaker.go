package credentials

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// The causes of a 401, set as the Err of a [cloud.Error].
var (
	// ErrWrongSecret is permanent, and counts towards locking the key.
	ErrWrongSecret = errors.New("(wrong secret)")
	// ErrUnknownKey ends when a new key has reached the gateway, or a disabled one is enabled.
	ErrUnknownKey = errors.New("(unknown key)")
	// ErrLocked ends after five minutes.
	ErrLocked = errors.New("(locked key)")
)

// pauseTable holds the pause after each consecutive refusal; the last one repeats. The gateway locks a key for five minutes
// after more than five refusals (Open Telekom Cloud's API Gateway reference).
type pauseTable [5]time.Duration

var (
	usualPauses = pauseTable{0, time.Second, 5 * time.Second, 2 * time.Minute, 10 * time.Minute}
	// candidatePauses are longer: every replica validates a new key, and the old key still works meanwhile.
	candidatePauses = pauseTable{15 * time.Second, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute}
)

const (
	// probeLimit is how many concurrent calls may test a key that has worked before. With one, a slow service would block the rest.
	probeLimit = 2
	// While probes get no answer, one more starts after each probeDelay, up to maxProbes.
	maxProbes, probeDelay = 4, 500 * time.Millisecond
	// newKeyProbeDelay is longer, since each probe of a key that has never worked may count towards a lock.
	newKeyProbeDelay = 2 * time.Second
	// The pause for a new key that is unknown or locked doubles between these bounds. maxWait outlasts a lock.
	minWait, maxWait = time.Second, 6 * time.Minute
	// trustPeriod is how long one success lets all calls through. A clock jump ends it too.
	trustPeriod = 5 * time.Minute
)

// breaker is a circuit breaker for one key. It keeps refused calls from getting the key locked.
type breaker struct {
	// newKeyPauses apply until the key has worked.
	newKeyPauses pauseTable

	mu sync.Mutex
	// accepted is the wall-clock time of the last success, or zero.
	accepted time.Time
	refusals int
	// wait is the latest pause for a key that was unknown or locked.
	wait      time.Duration
	last      *cloud.Error
	resume    time.Time
	probing   int
	lastProbe time.Time
	// changed is closed and replaced to wake the waiting calls.
	changed chan struct{}
}

func newBreaker(newKeyPauses pauseTable) *breaker {
	return &breaker{newKeyPauses: newKeyPauses, changed: make(chan struct{})}
}

// admit lets all calls use a key that works. While that is in doubt, a few go ahead as probes and the rest wait.
func (b *breaker) admit(ctx context.Context) (probe bool, err error) {
	for {
		b.mu.Lock()
		changed, err := b.changed, b.holdBack()
		trusted := b.refusals == 0 && time.Since(b.accepted).Abs() < trustPeriod
		probe = err == nil && !trusted && b.probing < b.allowedProbes()
		if probe {
			b.probing, b.lastProbe = b.probing+1, time.Now()
		}
		var overdue <-chan time.Time
		if wait := b.nextProbeAfter() - time.Since(b.lastProbe); wait > 0 {
			overdue = time.After(wait)
		}
		b.mu.Unlock()
		if err != nil || trusted || probe {
			return probe, err
		}
		select {
		case <-changed:
		case <-overdue:
		case <-ctx.Done():
			return false, fmt.Errorf("waiting for the cloud to accept the key: %w", ctx.Err())
		}
	}
}

func (b *breaker) isNew() bool { return b.accepted.IsZero() }

func (b *breaker) nextProbeAfter() time.Duration {
	if b.isNew() {
		return newKeyProbeDelay
	}
	return probeDelay
}

func (b *breaker) allowedProbes() int {
	switch {
	case b.refusals > 0, b.wait > 0:
		return 1
	case time.Since(b.lastProbe) >= b.nextProbeAfter():
		return maxProbes
	case b.isNew():
		return 1
	}
	return probeLimit
}

func (b *breaker) holdBack() error {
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

type heldError struct {
	until string
	cause *cloud.Error
}

func (e *heldError) Error() string {
	return fmt.Sprintf("calls are held back %s, so that the key is not locked; the last refusal was %s", e.until, cloud.Describe(e.cause))
}

func (e *heldError) Unwrap() error { return e.cause }

func (b *breaker) report(probe bool, outcome error) (refused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if probe {
		b.probing--
	}
	failure, _ := errors.AsType[*cloud.Error](outcome)
	refused = cloud.Is(outcome, cloud.Unauthenticated)
	switch {
	// These errors prove that the signature was accepted. Others may arise before it is checked.
	case outcome == nil, cloud.Is(outcome, cloud.NotFound, cloud.Conflict, cloud.QuotaExceeded):
		b.accepted, b.refusals, b.wait, b.last = time.Now().Round(0), 0, 0, nil
	// The gateway did not check the signature, so these do not count towards a lock.
	case b.isNew() && (errors.Is(outcome, ErrUnknownKey) || errors.Is(outcome, ErrLocked)):
		b.wait = min(max(2*b.wait, minWait), maxWait)
		b.resume, b.last = time.Now().Add(b.wait), failure
	// All calls in flight when the key stopped working count as one refusal.
	case refused && (probe || b.refusals == 0):
		pauses := usualPauses
		if b.isNew() {
			pauses = b.newKeyPauses
		}
		b.resume = time.Now().Add(pauses[min(b.refusals, len(pauses)-1)])
		b.refusals, b.last = b.refusals+1, failure
	}
	close(b.changed)
	b.changed = make(chan struct{})
	return refused
}
