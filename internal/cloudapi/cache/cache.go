// Package cache lets many callers share one expensive read, each choosing how old it may be.
package cache

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
)

// After a failed fetch, all callers get its error for a pause that doubles between these bounds.
const (
	firstPause = 250 * time.Millisecond
	lastPause  = 15 * time.Second
)

// SlowAfter is how long a fetch may delay a Service that could update its backends without it.
const SlowAfter = 500 * time.Millisecond

// ErrSlow is the [cloud.Pending] for a fetch that takes longer than the caller will wait.
var ErrSlow error = &cloud.Pending{What: "the cloud to answer a listing", After: time.Second}

// Value is the latest result of a fetch. The result is shared and read-only.
type Value[T any] struct {
	fetch func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	started time.Time // zero until a fetch has succeeded
	first   time.Time // the start of the first that did
	flight  *flight
	err     error
	pause   time.Duration
	retryAt time.Time
}

// flight is a fetch under way.
type flight struct {
	started time.Time
	done    chan struct{}
	cancel  context.CancelFunc
	waiters int
	// err stays nil if the fetch was cancelled because all callers gave up.
	err error
}

// New returns a Value that calls fetch on demand, never twice at once.
func New[T any](fetch func(context.Context) (T, error)) *Value[T] {
	return &Value[T]{fetch: fetch}
}

// Get returns a value whose fetch started at or after notBefore, and that start time. The zero time accepts any value,
// and a future time counts as now. The fetch is cancelled when its last caller gives up, unless with [cloud.ErrPreempted].
func (v *Value[T]) Get(ctx context.Context, notBefore time.Time) (T, time.Time, error) {
	return v.Within(ctx, notBefore, math.MaxInt64)
}

// Within is like Get, but returns [ErrSlow] once the fetch has run for longer than patience. The fetch goes on.
// Patience counts from the start of the fetch, so one that hangs delays only its first callers.
func (v *Value[T]) Within(ctx context.Context, notBefore time.Time, patience time.Duration) (T, time.Time, error) {
	if now := time.Now(); notBefore.After(now) {
		notBefore = now
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for v.started.IsZero() || v.started.Before(notBefore) {
		if err := v.await(ctx, patience); err != nil {
			var none T
			return none, time.Time{}, err
		}
	}
	return v.value, v.started, nil
}

// Prefetch starts the fetch that Get would wait for, and returns at once.
func (v *Value[T]) Prefetch(ctx context.Context, notBefore time.Time) {
	_, _, _ = v.Within(ctx, notBefore, 0)
}

// GetOrStale is like Get, but returns the previous value, if any, when the fetch fails or takes longer than [SlowAfter].
func (v *Value[T]) GetOrStale(ctx context.Context, notBefore time.Time) (T, error) {
	older, _, known := v.Peek()
	if !known {
		value, _, err := v.Get(ctx, notBefore)
		return value, err
	}
	value, _, err := v.Within(ctx, notBefore, SlowAfter)
	if err != nil {
		return older, ctx.Err()
	}
	return value, nil
}

// GetTwice is for a result that must be seen twice to be trusted. It waits for a fetch that starts at least gap after
// the first successful one.
func (v *Value[T]) GetTwice(ctx context.Context, gap time.Duration) (T, error) {
	value, _, err := v.Get(ctx, time.Time{})
	if err != nil {
		return value, err
	}
	v.mu.Lock()
	due := v.first.Add(gap)
	v.mu.Unlock()
	select {
	case <-time.After(time.Until(due)):
	case <-ctx.Done():
		return value, ctx.Err()
	}
	value, _, err = v.Get(ctx, due)
	return value, err
}

// Peek returns the latest value and the start of its fetch, if there is one. It never fetches.
func (v *Value[T]) Peek() (T, time.Time, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value, v.started, !v.started.IsZero()
}

// await waits for one fetch. The caller holds the lock, which is released during the wait.
func (v *Value[T]) await(ctx context.Context, patience time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if v.flight == nil {
		if time.Now().Before(v.retryAt) {
			return v.err
		}
		v.start(ctx)
	}
	if v.pause > 0 {
		// The last fetch failed. This one may well fail too, and the waits for many would add up.
		patience /= 5
	}
	f := v.flight
	f.waiters++
	v.mu.Unlock()
	select {
	case <-f.done:
		v.mu.Lock()
		return f.err
	case <-time.After(patience - time.Since(f.started)):
		v.mu.Lock()
		// This caller still counts as a waiter, since it comes back for the result.
		return ErrSlow
	case <-ctx.Done():
		v.mu.Lock()
		f.waiters--
		if f.waiters == 0 && !errors.Is(context.Cause(ctx), cloud.ErrPreempted) {
			f.cancel()
		}
		return ctx.Err()
	}
}

func (v *Value[T]) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	started := time.Now()
	f := &flight{started: started, done: make(chan struct{}), cancel: cancel}
	v.flight = f
	go func() {
		defer cancel()
		var value T
		err := panics.Catch(ctx, func() (err error) {
			value, err = v.fetch(ctx)
			return err
		})

		v.mu.Lock()
		defer v.mu.Unlock()
		switch {
		case err == nil:
			v.value, v.started, v.pause = value, started, 0
			v.first = cmp.Or(v.first, started)
		case ctx.Err() == nil:
			v.pause = min(max(2*v.pause, firstPause), lastPause)
			f.err, v.err, v.retryAt = err, err, time.Now().Add(v.pause)
		}
		v.flight = nil
		close(f.done)
	}()
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
