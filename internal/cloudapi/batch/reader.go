package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hawser.io/hawser/internal/cloudapi/cache"
)

// KeysPerCall is how many ids fit into the filter of one listing. Gateways limit the length of a URL.
const KeysPerCall = 50

// listTimeout keeps a listing that hangs because of one key from holding up the callers with other keys.
const listTimeout = 5 * time.Second

// While callers meet each other, a Reader makes at most this many reads a second, after a first few at once.
const readsPerSecond, readBurst = 4, 5

// crowdedFor is how long after two callers have met a Reader expects more.
const crowdedFor = 2 * time.Second

// Reader merges concurrent reads into one listing. Callers that never meet wait for nothing.
// Those that arrive while a read is under way share the next one.
type Reader[T any] struct {
	list func(ctx context.Context, keys []string) ([]T, error)
	pace *rate.Limiter

	mu sync.Mutex
	// last is the round that was opened last, or nil.
	last *round[T]
	// met is when a caller last arrived before that round had ended.
	met time.Time
}

// NewReader takes the call that lists the objects of several keys. It may return those of other keys too.
func NewReader[T any](list func(ctx context.Context, keys []string) ([]T, error)) *Reader[T] {
	return &Reader[T]{list: list, pace: rate.NewLimiter(readsPerSecond, readBurst)}
}

// Listing is what several callers share. It is read-only.
type Listing[T any] struct {
	Items []T
	// Started is later than the call of [Reader.Read].
	Started time.Time
}

// round is one read, for the caller that opened it and those that joined.
type round[T any] struct {
	// The Reader's mutex guards keys and started.
	keys    []string
	started bool
	// listing is set before done is closed. It stays nil if each caller must read by itself.
	listing *Listing[T]
	done    chan struct{}
}

func (r *round[T]) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Read calls shared with a listing that covers the key. It calls alone instead if there is nobody to share with, or if
// the listing fails, so that a fault fails only the callers that it concerns.
func (r *Reader[T]) Read(ctx context.Context, key string, alone func() error, shared func(Listing[T]) error) error {
	own, previous, opened := r.join(key)
	if opened {
		keys := r.start(ctx, own, previous)
		if len(keys) == 1 {
			defer close(own.done)
			return alone()
		}
		r.share(ctx, own, keys)
	}
	select {
	case <-own.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if own.listing == nil {
		return alone()
	}
	return shared(*own.listing)
}

// join adds the key to the round that has not started, or opens one. previous is set if that one should gather callers first.
func (r *Reader[T]) join(key string) (own, previous *round[T], opened bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last != nil && !r.last.ended() {
		r.met = time.Now()
		if !r.last.started && len(r.last.keys) < KeysPerCall {
			r.last.keys = append(r.last.keys, key)
			return r.last, nil, false
		}
	}
	if time.Since(r.met) < crowdedFor {
		previous = r.last
	}
	r.last = &round[T]{keys: []string{key}, done: make(chan struct{})}
	return r.last, previous, true
}

// start waits for the previous round, unless that is slow, and returns the keys of all who have joined by then.
func (r *Reader[T]) start(ctx context.Context, own, previous *round[T]) []string {
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(cache.SlowAfter):
		case <-ctx.Done():
		}
		// If the context ends, the read that follows says so.
		_ = r.pace.Wait(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	own.started = true
	return own.keys
}

func (r *Reader[T]) share(ctx context.Context, own *round[T], keys []string) {
	defer close(own.done)
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	started := time.Now()
	if items, err := r.list(ctx, slices.Compact(slices.Sorted(slices.Values(keys)))); err == nil {
		own.listing = &Listing[T]{items, started}
	}
}
