package cache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Keyed holds a [Value] for each key, and evicts unused ones.
type Keyed[K comparable, T any] struct {
	fetch func(context.Context, K) (T, error)
	keep  time.Duration

	mu      sync.Mutex
	entries map[K]keyed[T]
	swept   time.Time
}

type keyed[T any] struct {
	value *Value[T]
	used  time.Time
}

// NewKeyed returns an empty cache whose values stay for at least keep after their last use.
func NewKeyed[K comparable, T any](keep time.Duration, fetch func(context.Context, K) (T, error)) *Keyed[K, T] {
	return &Keyed[K, T]{fetch: fetch, keep: keep, entries: map[K]keyed[T]{}}
}

// Of returns the key's Value.
func (k *Keyed[K, T]) Of(key K) *Value[T] {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.swept) >= k.keep {
		k.swept = time.Now()
		maps.DeleteFunc(k.entries, func(_ K, e keyed[T]) bool { return time.Since(e.used) > k.keep })
	}
	value := k.entries[key].value
	if value == nil {
		value = New(func(ctx context.Context) (T, error) { return k.fetch(ctx, key) })
	}
	k.entries[key] = keyed[T]{value, time.Now()}
	return value
}

// Get is [Value.Get] without the time of the fetch.
func (k *Keyed[K, T]) Get(ctx context.Context, key K, notBefore time.Time) (T, error) {
	value, _, err := k.Of(key).Get(ctx, notBefore)
	return value, err
}

// Keys lists the keys in use, in no order.
func (k *Keyed[K, T]) Keys() []K {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.entries))
}
