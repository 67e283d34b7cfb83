// Package renewal caches a temporary credential and renews it before it expires, going by the cloud's clock.
package renewal

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/process/panics"
)

const (
	// renewAhead is under ten minutes, since a metadata service may have no new credential any earlier.
	renewAhead = 9 * time.Minute
	// retireAhead is when use stops. It covers a call's latency and the error of [Clock].
	retireAhead = 90 * time.Second

	firstPause = time.Second
	// LastPause bounds the pause after a renewal, which doubles while renewals do not help.
	LastPause = time.Minute
)

// Source says how to get a credential of type T.
type Source[T any] struct {
	// Noun names the credential in messages, such as "session token".
	Noun string
	// Issue gets a credential and its expiry. Its context is never cancelled, so it needs its own timeouts.
	Issue func(context.Context) (T, time.Time, error)
	// Same, if set, reports whether Issue returned the same credential again. The [Credential] is then kept.
	Same func(a, b T) bool
	// PauseAfter, if set, gives the least pause after a failure of Issue.
	PauseAfter func(error) time.Duration
}

// Credential is an issued credential with its deadlines.
type Credential[T any] struct {
	Value T
	// The times are by the cloud's clock, and zero for a permanent credential.
	renew, retire, expires time.Time
	refused                atomic.Bool
}

// SetRefused records whether the cloud last refused the credential. A refused one is renewed early.
func (c *Credential[T]) SetRefused(refused bool) { c.refused.Store(refused) }

// Cache holds the present credential. It is safe for concurrent use.
type Cache[T any] struct {
	clock  *Clock
	source Source[T]

	mu      sync.Mutex
	current *Credential[T]
	// renewal is nil, or closed when the running renewal ends.
	renewal chan struct{}
	failure error
	pause   time.Duration
	resume  time.Time
}

// New returns an empty Cache.
func New[T any](clock *Clock, source Source[T]) *Cache[T] {
	return &Cache[T]{clock: clock, source: source}
}

// Permanent returns a Cache that always gives the same credential.
func Permanent[T any](value T) *Cache[T] { return &Cache[T]{current: &Credential[T]{Value: value}} }

// Refuse marks the current credential as refused.
func (c *Cache[T]) Refuse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.SetRefused(true)
	}
}

// Get returns a usable credential. It renews in the background, and waits only if the old one has expired or was refused.
func (c *Cache[T]) Get(ctx context.Context) (*Credential[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.current; held != nil && (held.renew.IsZero() || c.clock.Now().Before(held.renew) && !held.refused.Load()) {
		return held, nil
	}
	if c.renewal == nil && !time.Now().Before(c.resume) {
		c.renewal = make(chan struct{})
		go c.renew(context.WithoutCancel(ctx))
	}
	if renewal := c.renewal; renewal != nil && (!c.usable() || c.current.refused.Load()) {
		c.mu.Unlock()
		select {
		case <-renewal:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	switch noun := c.source.Noun; {
	case c.usable():
		return c.current, nil
	case c.failure != nil:
		return nil, fmt.Errorf("getting a %s: %w", noun, c.failure)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("waiting for a %s: %w", noun, ctx.Err())
	default:
		return nil, fmt.Errorf("the %s ends at %s, and no later one has been issued", noun, c.current.expires.UTC().Format(time.RFC3339))
	}
}

func (c *Cache[T]) usable() bool { return c.current != nil && c.clock.Now().Before(c.current.retire) }

func (c *Cache[T]) renew(ctx context.Context) {
	var value T
	var expires time.Time
	err := panics.Catch(ctx, func() (err error) {
		value, expires, err = c.source.Issue(ctx)
		return err
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.renewal)
	c.renewal, c.failure = nil, err
	c.pause = min(max(2*c.pause, firstPause), LastPause)
	switch {
	case err != nil:
		if c.source.PauseAfter != nil {
			c.pause = max(c.pause, c.source.PauseAfter(err))
		}
		if c.usable() {
			klog.FromContext(ctx).Error(err, "The "+c.source.Noun+" cannot be renewed and stays in use", "expires", c.current.expires)
		}
	case c.current == nil || c.source.Same == nil || !c.source.Same(c.current.Value, value):
		life := expires.Sub(c.clock.Now())
		if life > 0 && (c.current == nil || !c.current.refused.Load()) {
			c.pause = 0
		}
		c.current = &Credential[T]{
			Value: value, expires: expires,
			renew: expires.Add(-min(renewAhead, life/2)), retire: expires.Add(-min(retireAhead, life/4)),
		}
	}
	c.resume = time.Now().Add(c.pause)
}
