package inventory

import (
	"maps"
	"sync"
	"time"
)

// recent is a map that forgets the entries which nobody has used for a while, such as a deleted Node's.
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

// use returns the key's value, which it creates if there is none.
func (r *recent[T]) use(key string, create func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	e, ok := r.entries[key]
	if !ok {
		e.value = create()
	}
	r.store(key, e.value)
	return e.value
}

// put replaces the key's value.
func (r *recent[T]) put(key string, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	r.store(key, value)
}

func (r *recent[T]) store(key string, value T) {
	if r.entries == nil {
		r.entries = map[string]entry[T]{}
	}
	r.entries[key] = entry[T]{value, time.Now()}
}

// peek reads a value without keeping it alive.
func (r *recent[T]) peek(key string) (T, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.entries[key]
	return e.value, ok
}

// besides counts the entries under other keys.
func (r *recent[T]) besides(key string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep()
	if _, ok := r.entries[key]; ok {
		return len(r.entries) - 1
	}
	return len(r.entries)
}

func (r *recent[T]) sweep() {
	if time.Since(r.swept) < r.keep {
		return
	}
	r.swept = time.Now()
	maps.DeleteFunc(r.entries, func(_ string, e entry[T]) bool { return time.Since(e.used) > r.keep })
}
