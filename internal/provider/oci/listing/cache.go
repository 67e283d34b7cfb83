// Package listing caches the objects of one kind, from listings. OCI answers 404 both for "deleted" and for
// "not allowed", so an object leaves the cache only when a listing has succeeded without it.
package listing

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/parallel"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Resolution says which copy to keep when a listing differs from a recently written object.
type Resolution int

// ReadByID keeps neither copy, and reads the object again.
const (
	UseListed Resolution = iota
	UseCached
	ReadByID
)

// Source reads one kind of object. S is what a listing covers, such as a compartment.
type Source[S comparable, T mirror.Object] struct {
	List func(context.Context, S) ([]T, error)
	Get  func(context.Context, string) (T, error)
	// Scope is the key that all objects of a listing share. It must be among their Keys.
	Scope func(S) mirror.Key
	Keys  func(T) []mirror.Key
	// If Resolve is nil, the listed copy always wins.
	Resolve func(cached, listed T) Resolution
	// Settle is how long a listing may lag, and how long a 404 may be a transient fault.
	Settle time.Duration
}

// Cache holds the listed objects. It is safe for concurrent use.
type Cache[S comparable, T mirror.Object] struct {
	*mirror.Store[T]
	source   Source[S, T]
	listings *cache.Keyed[S, Result]

	mu sync.Mutex
	// touched holds when objects were last written, and refused since when a listing has been refused.
	touched map[string]time.Time
	refused map[S]time.Time
}

// Result is the outcome of a listing.
type Result struct {
	// Refusal is set if IAM forbids the listing, or its compartment does not exist.
	Refusal error
	// RecheckAfter is how much longer a refusal could be transient.
	RecheckAfter time.Duration
}

// New returns an empty Cache.
func New[S comparable, T mirror.Object](source Source[S, T]) *Cache[S, T] {
	c := &Cache[S, T]{source: source, touched: map[string]time.Time{}, refused: map[S]time.Time{}}
	c.Store, c.listings = mirror.NewStore(source.Keys, c.get), cache.NewKeyed(24*time.Hour, c.list)
	return c
}

// Sync updates the cache from a listing made after notBefore.
func (c *Cache[S, T]) Sync(ctx context.Context, scope S, notBefore time.Time) (Result, error) {
	return Read(ctx, c.listings.Of(scope), notBefore)
}

// SyncEach syncs the scopes side by side, and ignores refusals.
func (c *Cache[S, T]) SyncEach(ctx context.Context, scopes []S, notBefore time.Time) error {
	_, err := parallel.Map(ctx, scopes, func(scope S) (Result, error) { return c.Sync(ctx, scope, notBefore) })
	return err
}

// SyncWithin is Sync with a timeout, after which the listing goes on in the background.
func (c *Cache[S, T]) SyncWithin(ctx context.Context, scope S, notBefore time.Time, timeout time.Duration) error {
	_, _, err := c.listings.Of(scope).Within(ctx, notBefore, timeout)
	return err
}

// ListedAt returns when the scope's last listing began, or zero.
func (c *Cache[S, T]) ListedAt(scope S) time.Time {
	_, at, _ := c.listings.Of(scope).Peek()
	return at
}

// Confirm is Sync for a caller that is about to conclude that nothing is there. It returns a [cloud.Pending]
// while a refusal could still be transient.
func (c *Cache[S, T]) Confirm(ctx context.Context, scope S, notBefore time.Time) (Result, error) {
	result, err := c.Sync(ctx, scope, notBefore)
	if err == nil && result.RecheckAfter > 0 {
		result, err = c.Sync(ctx, scope, time.Now())
	}
	if err == nil && result.RecheckAfter > 0 {
		err = &cloud.Pending{What: "a second answer to a listing that the cloud has refused", After: result.RecheckAfter}
	}
	return result, err
}

// Scopes returns the scopes synced so far. It leaves out refused ones with no cached object, which may be typos.
func (c *Cache[S, T]) Scopes() []S {
	return slices.DeleteFunc(c.listings.Keys(), func(scope S) bool {
		c.mu.Lock()
		refused := !c.refused[scope].IsZero()
		c.mu.Unlock()
		return refused && len(c.Find(c.source.Scope(scope))) == 0
	})
}

// Touch records a write to an object. Listings may show its old state for a while.
func (c *Cache[S, T]) Touch(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.touched[id] = time.Now()
}

// Touched returns when the object was last written, or zero if that was long ago.
func (c *Cache[S, T]) Touched(id string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.touched[id]
}

// CountTouched counts the objects that were written within that age.
func (c *Cache[S, T]) CountTouched(age time.Duration) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range c.touched {
		if time.Since(at) < age {
			n++
		}
	}
	return n
}

func (c *Cache[S, T]) touchedWithin(id string, age time.Duration) bool {
	return time.Since(c.Touched(id)) < age
}

// unlistedKey marks the read of an object that a listing lacks. Only then does a 404 mean "deleted".
type unlistedKey struct{}

func (c *Cache[S, T]) get(ctx context.Context, id string) (T, error) {
	value, err := c.source.Get(ctx, id)
	if !api.Hidden(err) || ctx.Value(unlistedKey{}) == nil {
		return value, err
	}
	if known, ok := c.One(id); ok && c.touchedWithin(id, c.source.Settle) {
		// The listing may only lag.
		return known, nil
	}
	return value, &cloud.Error{Kind: cloud.NotFound}
}

func (c *Cache[S, T]) list(ctx context.Context, scope S) (Result, error) {
	started := time.Now()
	listed, err := c.source.List(ctx, scope)
	since := c.note(scope, started, err)
	if api.Hidden(err) {
		return Result{Refusal: err, RecheckAfter: c.source.Settle - started.Sub(since)}, nil
	}
	if err != nil {
		return Result{}, err
	}
	for i, value := range listed {
		known, ok := c.One(value.Key())
		if !ok || c.source.Resolve == nil || !c.touchedWithin(value.Key(), mirror.ListLag) {
			continue
		}
		switch c.source.Resolve(known, value) {
		case UseCached:
			listed[i] = known
		case ReadByID:
			listed[i], err = c.source.Get(ctx, value.Key())
			if err != nil {
				// The next listing tries again.
				listed[i] = known
			}
		}
	}
	return Result{}, mirror.IgnoreUnreadable(c.Merge(context.WithValue(ctx, unlistedKey{}, true), c.source.Scope(scope), listed, started))
}

// note records a listing's outcome, and returns since when the scope has been refused.
func (c *Cache[S, T]) note(scope S, started time.Time, err error) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.touched, func(_ string, at time.Time) bool { return started.Sub(at) > mirror.ListLag })
	if err == nil {
		delete(c.refused, scope)
	} else if api.Hidden(err) && c.refused[scope].IsZero() {
		c.refused[scope] = started
	}
	return c.refused[scope]
}
