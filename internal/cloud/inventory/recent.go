package inventory

import (
	"maps"
	"sync"
	"time"
)

// recent is a map that forgets unused entries. Unlike cache.Expiring, it can get or create a value atomically, and peek
// finds an expired entry until the next sweep.
type recent[T any] struct {
	keep time.Duration

	mu      sync.Mutex
	entries map[string]entry[T]
	swept   time.Time
}

type entry[T any] struct {
	value T
	used  time.Time
}

func (r *recent[T]) use(key string, create func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	e, ok := r.entries[key]
	if !ok {
		e.value = create()
	}
	r.entries[key] = entry[T]{e.value, time.Now()}
	return e.value
}

func (r *recent[T]) put(key string, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	r.entries[key] = entry[T]{value, time.Now()}
}

// peek reads a value without keeping it alive.
func (r *recent[T]) peek(key string) (T, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.entries[key]
	return e.value, ok
}

func (r *recent[T]) countOthers(key string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	if _, ok := r.entries[key]; ok {
		return len(r.entries) - 1
	}
	return len(r.entries)
}

func (r *recent[T]) sweep() {
	if r.entries == nil {
		r.entries = map[string]entry[T]{}
	}
	if time.Since(r.swept) < r.keep {
		return
	}
	r.swept = time.Now()
	maps.DeleteFunc(r.entries, func(_ string, e entry[T]) bool { return time.Since(e.used) > r.keep })
}
