package apply

import (
	"context"
	"maps"
	"math"
	"net/url"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func pause(ctx context.Context, waited time.Duration) error {
	select {
	case <-time.After(min(max(150*time.Millisecond, waited/5), time.Second)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// repeat calls done, which must pause, until it returns true. A long wait ends as [cloud.Pending], to free the worker.
func (w *Writer) repeat(what string, done func(waited time.Duration) (bool, error)) error {
	for began := time.Now(); time.Since(began) <= w.pollLimit; {
		if ok, err := done(time.Since(began)); ok || err != nil {
			return err
		}
	}
	return observe.WaitFor(what)
}

func (w *Writer) poll(ctx context.Context, what string, done func() (bool, error)) error {
	if ok, err := done(); ok || err != nil {
		return err
	}
	return w.repeat(what, func(waited time.Duration) (bool, error) {
		if err := pause(ctx, waited); err != nil {
			return false, err
		}
		return done()
	})
}

func becomingActive(lb model.Balancer) string { return "load balancer " + lb.ID + " to become active" }

func (w *Writer) readActive(ctx context.Context, lb *model.Balancer) (bool, error) {
	current, err := w.API.Balancers().Get(ctx, lb.ID)
	if err != nil {
		// A new object can be unknown to reads for a moment.
		return false, cloud.Ignore(err, cloud.NotFound)
	}
	*lb = current
	w.Balancers.Put(current)
	return !current.Busy(), nil
}

// pendingCreates polls all load balancers that are being created with one call.
type pendingCreates struct {
	listing *cache.Value[[]model.Balancer]

	mu    sync.Mutex
	since map[string]time.Time
}

func newPendingCreates(client *api.Client) *pendingCreates {
	c := &pendingCreates{since: map[string]time.Time{}}
	c.listing = cache.New(func(ctx context.Context) ([]model.Balancer, error) { return c.list(ctx, client) })
	return c
}

func (c *pendingCreates) add(id string) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since[id] = time.Now()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.since, id)
	}
}

func (c *pendingCreates) all() map[string]time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.since)
}

// list pauses according to the newest load balancer's age, then lists them all. A single one is read by id instead.
func (c *pendingCreates) list(ctx context.Context, client *api.Client) (found []model.Balancer, _ error) {
	newest := time.Duration(math.MaxInt64)
	for _, since := range c.all() {
		newest = min(newest, time.Since(since))
	}
	if err := pause(ctx, newest); err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(c.all()))
	if len(ids) < 2 {
		return nil, nil
	}
	// Gateways limit the length of a URL.
	const idsPerCall = 50
	for chunk := range slices.Chunk(ids, idsPerCall) {
		listed, err := client.Balancers().List(ctx, url.Values{"id": chunk})
		if err != nil {
			// Each is then read by id, so that a fault fails only those that it concerns.
			return found, ctx.Err()
		}
		found = append(found, listed...)
	}
	return found, nil
}

// awaitCreation can trust a stale listing, because the load balancer has never been active before.
func (w *Writer) awaitCreation(ctx context.Context, lb *model.Balancer) error {
	if !lb.Busy() {
		return nil
	}
	defer w.creates.add(lb.ID)()
	_, seen, _ := w.creates.listing.Peek()
	return w.repeat(becomingActive(*lb), func(time.Duration) (bool, error) {
		listed, started, err := w.creates.listing.Get(ctx, seen.Add(time.Nanosecond))
		seen = started
		switch current := model.ByID(listed, lb.ID); {
		case err != nil:
			return false, err
		case current == nil:
			return w.readActive(ctx, lb)
		case !current.Busy():
			*lb = *current
			w.Balancers.Put(*current)
		}
		return !lb.Busy(), nil
	})
}
