package cache

import (
	"sync/atomic"
	"time"
)

// RefusalAge is how long a refusal is remembered.
const RefusalAge = 2 * time.Minute

// Refusal remembers that the cloud refused a kind of call, so that callers go straight to their fallback. It expires,
// because a gateway's brief fault looks like a missing feature, and a permission may be granted later. The zero value
// is ready, and safe for concurrent use.
type Refusal struct{ at atomic.Pointer[time.Time] }

// Record notes that the cloud has just refused.
func (r *Refusal) Record() { r.at.Store(new(time.Now())) }

// Recent reports whether the cloud refused within the last [RefusalAge].
func (r *Refusal) Recent() bool {
	at := r.at.Load()
	return at != nil && time.Since(*at) < RefusalAge
}

// Expired reports whether the cloud has refused, but not recently.
func (r *Refusal) Expired() bool { return r.at.Load() != nil && !r.Recent() }
