package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/batch"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// pendingCreates polls together all objects of one kind that the cloud is creating.
type pendingCreates[T model.Object] struct {
	store *mirror.Store[T]
	get   func(ctx context.Context, id string) (T, error)
	list  func(ctx context.Context, ids []string) ([]T, error)
	busy  func(T) bool

	polls *cache.Value[pollResult[T]]

	mu    sync.Mutex
	since map[string]time.Time
}

// pollResult has an entry for each id that the poll covered. It is nil for an object that must be read by id.
type pollResult[T any] map[string]*T

func newPendingCreates[T model.Object](
	store *mirror.Store[T], get func(context.Context, string) (T, error), list func(context.Context, []string) ([]T, error), busy func(T) bool,
) *pendingCreates[T] {
	c := &pendingCreates[T]{store: store, get: get, list: list, busy: busy, since: map[string]time.Time{}}
	c.polls = cache.New(c.poll)
	return c
}

func (c *pendingCreates[T]) add(id string) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since[id] = time.Now()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.since, id)
	}
}

// waiting returns the ids, oldest first, and the age of the newest.
func (c *pendingCreates[T]) waiting() (ids []string, newest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids = slices.SortedFunc(maps.Keys(c.since), func(a, b string) int { return cmp.Or(c.since[a].Compare(c.since[b]), cmp.Compare(a, b)) })
	if len(ids) > 0 {
		newest = time.Since(c.since[ids[len(ids)-1]])
	}
	return ids, newest
}

// poll pauses according to the newest object's age, and then lists the objects, oldest first. A single one is read by id instead.
func (c *pendingCreates[T]) poll(ctx context.Context) (pollResult[T], error) {
	_, newest := c.waiting()
	if err := pause(ctx, newest); err != nil {
		return nil, err
	}
	ids, _ := c.waiting()
	if len(ids) == 1 {
		return pollResult[T]{ids[0]: nil}, nil
	}
	result := pollResult[T]{}
	for chunk := range slices.Chunk(ids, batch.KeysPerCall) {
		// After a failure each is read by id, so that a fault fails only those that it concerns.
		listed, _ := c.list(ctx, chunk)
		allBusy := true
		for _, id := range chunk {
			found := model.ByID(listed, id)
			result[id], allBusy = found, allBusy && found != nil && c.busy(*found)
		}
		if allBusy {
			// The younger ones are hardly further along.
			break
		}
	}
	return result, ctx.Err()
}

// await updates a new object until it is ready. It can trust a stale listing, because the object has never been ready before.
func (c *pendingCreates[T]) await(ctx context.Context, w *Writer, what string, object *T) error {
	if !c.busy(*object) {
		return nil
	}
	id := (*object).Key()
	defer c.add(id)()
	cloud.FreeWorker(ctx)
	_, seen, _ := c.polls.Peek()
	return w.repeat(what, func(time.Duration) (bool, error) {
		result, started, err := c.polls.Get(ctx, seen.Add(time.Nanosecond))
		seen = started
		switch listed, covered := result[id]; {
		case err != nil || !covered:
			return false, err
		case listed == nil:
			return c.read(ctx, object)
		case !c.busy(*listed):
			*object = *listed
			c.store.Put(*listed)
		}
		return !c.busy(*object), nil
	})
}

// read updates an object by its id, and reports whether it is ready.
func (c *pendingCreates[T]) read(ctx context.Context, object *T) (bool, error) {
	current, err := c.get(ctx, (*object).Key())
	if err != nil {
		// A new object can be unknown to reads for a moment.
		return false, cloud.Ignore(err, cloud.NotFound)
	}
	*object = current
	c.store.Put(current)
	return !c.busy(current), nil
}
