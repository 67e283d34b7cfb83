// Package census remembers one kind of object of a cloud whose 404 means missing or forbidden, indistinguishably.
// An object counts as gone only if a listing has succeeded without it.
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
	"hawser.io/hawser/internal/provider/oci/api"
)

// Resolution says what to make of a listing that differs from an object which was written a moment ago.
type Resolution int

// The verdicts.
const (
	// UseListed believes the listing.
	UseListed Resolution = iota
	// UseCached believes the memory.
	UseCached
	// ReadByID reads the object by its id.
	ReadByID
)

// Source reads one kind of object. S is what a listing covers, such as a compartment.
type Source[S comparable, T mirror.Object] struct {
	List func(context.Context, S) ([]T, error)
	Get  func(context.Context, string) (T, error)
	// Scope is the key of the objects in a listing. Keys must give it too.
	Scope func(S) mirror.Key
	Keys  func(T) []mirror.Key
	// Resolve may be nil, and listings are then believed.
	Resolve func(known, listed T) Resolution
	// Settle is how long a listing may lag, and a refusal be a passing fault.
	Settle time.Duration
}

// Cache is safe for concurrent use.
type Cache[S comparable, T mirror.Object] struct {
	*mirror.Store[T]
	source   Source[S, T]
	listings *cache.Keyed[S, Result]

	mu sync.Mutex
	// touched holds when objects were last written, and refused since when a listing has been refused.
	touched map[string]time.Time
	refused map[S]time.Time
}

// Result is the outcome of one.
type Result struct {
	// Refusal is set if the policy does not allow it, or its compartment does not exist.
	Refusal error
	// RecheckAfter is how much longer a refusal could be a passing fault.
	RecheckAfter time.Duration
}

// New makes no call.
func New[S comparable, T mirror.Object](source Source[S, T]) *Cache[S, T] {
	c := &Cache[S, T]{source: source, touched: map[string]time.Time{}, refused: map[S]time.Time{}}
	c.Store, c.listings = mirror.NewStore(source.Keys, c.get), cache.NewKeyed(24*time.Hour, c.list)
	return c
}

// Sync brings the memory up to a listing made after notBefore.
func (c *Cache[S, T]) Sync(ctx context.Context, scope S, notBefore time.Time) (Result, error) {
	return Read(ctx, c.listings.Of(scope), notBefore)
}

// SyncWithin is Sync for a caller that can do without the listing. That goes on if it outlasts the patience.
func (c *Cache[S, T]) SyncWithin(ctx context.Context, scope S, notBefore time.Time, patience time.Duration) error {
	_, _, err := c.listings.Of(scope).Within(ctx, notBefore, patience)
	return err
}

// Confirm is Sync for a caller that is about to conclude that nothing is there. It returns a [cloud.Pending]
// while a refusal is too young to be believed.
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

// Scopes lists those that have been asked for, except refused ones that hold nothing known, which may be typos.
func (c *Cache[S, T]) Scopes() []S {
	return slices.DeleteFunc(c.listings.Keys(), func(scope S) bool {
		c.mu.Lock()
		refused := !c.refused[scope].IsZero()
		c.mu.Unlock()
		return refused && len(c.Find(c.source.Scope(scope))) == 0
	})
}

// Touch records that an object has been written to, so that listings may show it as it was.
func (c *Cache[S, T]) Touch(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.touched[id] = time.Now()
}

// Touched returns when [Census.Touch] was last called for the object, or zero if that was long ago.
func (c *Cache[S, T]) Touched(id string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.touched[id]
}

func (c *Cache[S, T]) touchedWithin(id string, age time.Duration) bool {
	return time.Since(c.Touched(id)) < age
}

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
		case UseListed:
		case UseCached:
			listed[i] = known
		case ReadByID:
			// A failure leaves the question to the next listing.
			if listed[i], err = c.source.Get(ctx, value.Key()); err != nil {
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
