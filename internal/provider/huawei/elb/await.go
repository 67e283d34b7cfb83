package elb

import (
	"context"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// pause waits before the next look at something that has been awaited so long. It overshoots by a fifth at most.
func pause(ctx context.Context, waited time.Duration) error {
	select {
	case <-time.After(min(max(150*time.Millisecond, waited/5), time.Second)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// repeat calls done, which paces itself, until it says so. A long wait ends as [cloud.Pending].
func (p *project) repeat(what string, done func(waited time.Duration) (bool, error)) error {
	for began := time.Now(); time.Since(began) <= p.timing.Poll; {
		if ok, err := done(time.Since(began)); ok || err != nil {
			return err
		}
	}
	return &cloud.Pending{What: what, After: time.Second}
}

// poll calls done at once and then with growing pauses, until it says so.
func (p *project) poll(ctx context.Context, what string, done func() (bool, error)) error {
	if ok, err := done(); ok || err != nil {
		return err
	}
	return p.repeat(what, func(waited time.Duration) (bool, error) {
		if err := pause(ctx, waited); err != nil {
			return false, err
		}
		return done()
	})
}

func busy(lb model.Balancer) bool { return strings.HasPrefix(lb.ProvisioningStatus, "PENDING_") }

func becomingActive(lb model.Balancer) string { return "load balancer " + lb.ID + " to become active" }

// awaitUpdate reads by id, since a listing that lags could show the load balancer as it was before.
func (p *project) awaitUpdate(ctx context.Context, lb *model.Balancer) error {
	if !busy(*lb) {
		return nil
	}
	return p.poll(ctx, becomingActive(*lb), func() (bool, error) { return p.readActive(ctx, lb) })
}

func (p *project) readActive(ctx context.Context, lb *model.Balancer) (bool, error) {
	current, err := p.api.Balancers().Get(ctx, lb.ID)
	if err != nil {
		// A new object can be unknown to reads for a moment.
		return false, cloud.Ignore(err, cloud.NotFound)
	}
	*lb = current
	p.balancers.Put(current)
	return !busy(current), nil
}

// newborns shares one poll among all load balancers that are being created.
type newborns struct {
	round *cache.Value[map[string]model.Balancer]

	mu    sync.Mutex
	since map[string]time.Time
}

func newNewborns(client *api.Client) *newborns {
	n := &newborns{since: map[string]time.Time{}}
	n.round = cache.New(func(ctx context.Context) (map[string]model.Balancer, error) { return n.look(ctx, client) })
	return n
}

func (n *newborns) waiting() map[string]time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.since)
}

// look pauses as long as suits the youngest, and lists them all. One alone is left to read itself.
func (n *newborns) look(ctx context.Context, client *api.Client) (map[string]model.Balancer, error) {
	youngest := time.Duration(math.MaxInt64)
	for _, since := range n.waiting() {
		youngest = min(youngest, time.Since(since))
	}
	if err := pause(ctx, youngest); err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(n.waiting()))
	if len(ids) < 2 {
		return nil, nil
	}
	// Gateways limit the length of a URL.
	const idsPerCall = 50
	found := map[string]model.Balancer{}
	for chunk := range slices.Chunk(ids, idsPerCall) {
		listed, err := client.Balancers().List(ctx, url.Values{"id": chunk})
		if err != nil {
			// Each then reads itself, and meets the fault if it is one for it.
			return found, ctx.Err()
		}
		for _, lb := range listed {
			found[lb.ID] = lb
		}
	}
	return found, nil
}

// awaitCreation can trust a listing that lags, because the load balancer has never been active before.
func (p *project) awaitCreation(ctx context.Context, lb *model.Balancer) error {
	if !busy(*lb) {
		return nil
	}
	n, id := p.newborns, lb.ID
	n.mu.Lock()
	n.since[id] = time.Now()
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.since, id)
	}()
	_, seen, _ := n.round.Peek()
	return p.repeat(becomingActive(*lb), func(time.Duration) (bool, error) {
		found, started, err := n.round.Get(ctx, seen.Add(time.Nanosecond))
		if seen = started; err != nil {
			return false, err
		}
		current, listed := found[id]
		if !listed {
			return p.readActive(ctx, lb)
		}
		if !busy(current) {
			*lb = current
			p.balancers.Put(current)
		}
		return !busy(current), nil
	})
}
