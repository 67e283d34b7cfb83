package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
)

const (
	// retryAfterFailure is short enough for the first drift check after an outage to list again.
	retryAfterFailure = 30 * time.Second
	// maxRelistInterval is the longest that a Node without a server goes without a new listing.
	maxRelistInterval = 2 * time.Minute
)

// Result is a Node's server, or the reason why it has none.
type Result struct {
	Server *cloud.Server
	// Err wraps [ErrNoServer] or [ErrAmbiguous], unless the cloud could not be asked.
	Err error
}

// Lookup returns one Result for each Node, from a listing of any age. It lists again, with back-off, only for a Node
// without a server. A Node that names no server may also match by its InternalIP. It fails only if the cloud could not
// be asked and nothing is cached.
func (inv *Inventory) Lookup(ctx context.Context, nodes []cloud.Node) ([]Result, error) {
	pointers := make([]*cloud.Node, len(nodes))
	for i := range nodes {
		pointers[i] = &nodes[i]
	}
	return inv.LookupInSet(ctx, pointers)
}

// LookupInSet is [Inventory.Lookup] for Nodes of a [cloud.NodeSet], which need not be copied then.
func (inv *Inventory) LookupInSet(ctx context.Context, nodes []*cloud.Node) ([]Result, error) {
	asked := time.Now()
	x, _, err := inv.listing.Get(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	results := inv.matchAll(x, nodes)

	var due []*miss
	var notBefore time.Time
	for i, result := range results {
		if result.Err == nil || errors.Is(result.Err, ErrOutside) {
			continue
		}
		m := inv.missOf(*nodes[i], asked)
		need := m.notBefore(asked)
		if failed := m.failed.Load(); failed == nil || failed.Before(need) || asked.Sub(*failed) > retryAfterFailure {
			due = append(due, m)
			if need.After(notBefore) {
				notBefore = need
			}
		}
	}
	if len(due) == 0 {
		return results, nil
	}

	// A Node without a server must not hold up the Nodes that have one. A slow listing goes on, for the next caller.
	newer, err := inv.refresh(ctx, notBefore, cache.SlowAfter+2*x.took)
	if err == nil {
		if newer != x {
			results = inv.matchAll(newer, nodes)
		}
		return results, nil
	}
	if now := time.Now(); ctx.Err() == nil && !errors.Is(err, cache.ErrSlow) {
		for _, m := range due {
			m.failed.Store(&now)
		}
	}
	for i := range results {
		if notListed(results[i].Err) && !errors.Is(results[i].Err, ErrDeleted) {
			results[i].Err = fmt.Errorf("its server is not known yet: %w", err)
		}
	}
	return results, nil
}

func (inv *Inventory) matchAll(x *index, nodes []*cloud.Node) []Result {
	results := make([]Result, len(nodes))
	for i, node := range nodes {
		results[i] = inv.lookUp(x, *node)
	}
	return results
}

func (inv *Inventory) lookUp(x *index, node cloud.Node) Result {
	id, named := inv.namedID(x, node)
	if !named && hasOwnInternalIPs(node) {
		node.NodeIPs = slices.Concat(node.NodeIPs, node.InternalIPs)
	}
	server, err := inv.match(x, node)
	if errors.Is(err, ErrAmbiguous) && neverMatched(node) {
		// A route or a group under its name is that of an earlier Node, and must not be kept for it.
		err = fmt.Errorf("%w, since %w", ErrMismatch, err)
	}
	if named && notListed(err) && !x.deleted[id] {
		if read := inv.lastRead(id); read != nil {
			server, err = unlessGone(read, nil)
		}
	}
	return Result{Server: server, Err: err}
}

// hasOwnInternalIPs reports whether the Node's InternalIPs are those of the machine that runs its kubelet now.
func hasOwnInternalIPs(node cloud.Node) bool {
	if neverInitialized(node) {
		// Only a kubelet with --cloud-provider=external reports its --node-ip. Any other writes the InternalIPs itself.
		return len(node.NodeIPs) == 0
	}
	return !changedMachine(node)
}

// neverMatched reports whether a Node lost its taint without a match, as when it joined labelled as outside the cloud.
func neverMatched(node cloud.Node) bool {
	return neverInitialized(node) && len(node.NodeIPs)+len(node.InternalIPs) == 0
}

// notListed reports whether a read by id could turn the error into a server.
func notListed(err error) bool {
	return err != nil && !errors.Is(err, ErrOutside) && !Contradicted(err)
}

func (inv *Inventory) lastRead(id string) *cloud.Server {
	value, ok := inv.reads.peek(id)
	if !ok {
		return nil
	}
	server, _, _ := value.Peek()
	return server
}

// miss is a Node for which a listing had no server.
type miss struct {
	since time.Time
	// failed is when a listing for this Node last failed.
	failed atomic.Pointer[time.Time]
}

func (inv *Inventory) missOf(node cloud.Node, now time.Time) *miss {
	key := fmt.Sprint(node.Name, " ", node.ProviderID, " ", node.SystemUUID, node.NodeIPs, node.InternalIPs)
	return inv.misses.use(key, func() *miss { return &miss{since: now} })
}

// notBefore returns the oldest acceptable listing: at first one newer than the miss, since the server may be new, then
// older ones the longer it stays missing.
func (m *miss) notBefore(now time.Time) time.Time {
	age := min(max(now.Sub(m.since)/2, fresh), maxRelistInterval)
	return now.Add(-min(age, now.Sub(m.since)))
}

// Known is [Inventory.Lookup] for one Node, without a call to the cloud. Before the first listing it knows only [ErrOutside].
func (inv *Inventory) Known(node cloud.Node) Result {
	x := inv.latest.Load()
	switch {
	case x != nil:
		return inv.lookUp(x, node)
	case inv.Outside(node):
		return Result{Err: ErrOutside}
	}
	return Result{Err: ErrNoServer}
}
