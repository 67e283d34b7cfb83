// Package inventory finds the server behind a Node. One cached listing answers for all Nodes, so
// the number of cloud calls follows the size of the project and not the number of questions.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
)

const (
	// fresh is the age up to which an answer may initialise or taint a Node.
	fresh = 2 * time.Second
	// agePerServer lets one listing last through the refresh of a large cluster's Nodes.
	agePerServer = time.Millisecond
	// longestAge bounds that age, which adds to the time that a change takes to reach its Node.
	longestAge = 5 * time.Second
	// serversPerCall is about how many servers a listing yields for the price of one read by id.
	serversPerCall = 200
	// gather spaces the listings that new servers cause, so that a wave of Nodes shares a few.
	gather = 200 * time.Millisecond
	// longestMiss is the longest that a Node without a server goes without a second look.
	longestMiss = 2 * time.Minute
	// readPatience bounds the wait for one server. The framework asks in rounds, so it holds up every other Node.
	readPatience = 10 * time.Second
)

// Inventory is the cached view of a cloud's servers. It is safe for concurrent use.
type Inventory struct {
	servers cloud.Servers
	listing *cache.Value[*index]
	// began is the start of the latest listing, which may still be under way.
	began  atomic.Pointer[time.Time]
	reads  recent[*cache.Value[*cloud.Server]]
	misses recent[*miss]
	// arrivals holds when each new machine first had to wait for a better match.
	arrivals recent[time.Time]
	// machines holds the system UUID of each server's latest Node, by the server's id.
	machines recent[string]

	// latest is the newest listing.
	latest   atomic.Pointer[index]
	watchers watchers
	cluster  atomic.Pointer[func() []cloud.Node]
}

// homed is the [cloud.Servers] of a cloud whose configuration can name the cluster's network.
type homed interface {
	HomeNetwork(ctx context.Context, listed []*cloud.Server) cloud.HomeNetwork
}

// New returns an empty Inventory.
func New(servers cloud.Servers) *Inventory {
	inv := &Inventory{servers: servers}
	inv.reads.keep, inv.misses.keep = time.Minute, time.Hour
	inv.arrivals.keep, inv.machines.keep = time.Hour, time.Hour
	var lastTook time.Duration
	inv.listing = cache.New(func(ctx context.Context) (*index, error) {
		started := time.Now()
		inv.began.Store(&started)
		listed, err := servers.List(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing servers: %w", err)
		}
		x := newIndex(listed)
		if configured, ok := servers.(homed); ok {
			x.home = configured.HomeNetwork(ctx, listed)
		}
		// Answers may be older by the time that a listing takes, so one that hung must not count in full.
		took := time.Since(started)
		x.started, x.took = started, min(took, max(lastTook, listingLag))
		lastTook = took
		inv.announce(x)
		return x, nil
	})
	return inv
}

// ProviderID is the providerID for a new Node on that server.
func (inv *Inventory) ProviderID(server *cloud.Server) string {
	return inv.servers.ProviderID(server.ID)
}

// Understands reports whether a providerID names a server in this cloud's way.
func (inv *Inventory) Understands(providerID string) bool {
	_, named := inv.servers.ServerID(providerID)
	return named
}

// Names reports whether a providerID names that server.
func (inv *Inventory) Names(providerID string, server *cloud.Server) bool {
	id, named := inv.servers.ServerID(providerID)
	return named && id == server.ID
}

// Identify returns the Node's server as it was a moment ago. It serves a Node that is being
// initialised, whose providerID and labels can never be corrected.
func (inv *Inventory) Identify(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	return inv.identify(ctx, node, fresh)
}

// Describe is like Identify, but accepts an older answer the more servers there are.
func (inv *Inventory) Describe(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	return inv.identify(ctx, node, min(max(fresh, time.Duration(inv.size())*agePerServer), longestAge))
}

func (inv *Inventory) identify(ctx context.Context, node cloud.Node, age time.Duration) (*cloud.Server, error) {
	server, err := present(inv.find(ctx, node, inv.ageFor(node, age)))
	if err == nil && !changedMachine(node) && !inv.MayBeReplaced(node, server) {
		inv.machines.put(server.ID, node.SystemUUID)
	}
	return server, err
}

// State returns the Node's server of a moment ago, even if it is Gone. That rests on a read by id that
// began during this call, and only the server that the providerID names is ever Gone.
func (inv *Inventory) State(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	asked := time.Now()
	id, named := inv.servers.ServerID(node.ProviderID)
	known := inv.Known(node).Server
	var server *cloud.Server
	var err error
	if named && known != nil && known.ID == id && inv.reads.besides(id) < inv.size()/serversPerCall {
		server, err = inv.read(ctx, id, asked.Add(-fresh))
	} else {
		server, err = inv.find(ctx, node, fresh)
	}
	switch {
	case err != nil || server.Power != cloud.Gone:
		return server, err
	case server.ID != id:
		return present(server, nil)
	}
	return inv.read(ctx, id, asked)
}

// Reread asks the cloud now for the server that a providerID names.
func (inv *Inventory) Reread(ctx context.Context, providerID string) (*cloud.Server, error) {
	id, named := inv.servers.ServerID(providerID)
	if !named {
		return nil, fmt.Errorf("%w: the providerID %q names none", ErrNoServer, providerID)
	}
	return inv.read(ctx, id, time.Now())
}

// ConfirmGone asks for proof that a Node's server is gone. asked is false for a cloud that has no more to say.
func (inv *Inventory) ConfirmGone(ctx context.Context, providerID string, annotations map[string]string) (asked bool, err error) {
	confirmer, ok := inv.servers.(cloud.Confirmer)
	if !ok {
		return false, nil
	}
	// The proof may take a listing of its own.
	limit := readPatience
	if x, _, listed := inv.listing.Peek(); listed {
		limit += x.took
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	id, _ := inv.servers.ServerID(providerID)
	return true, confirmer.ConfirmGone(ctx, id, annotations)
}

// Named returns the server that a providerID names, if it existed when the cloud was last asked.
// It makes no call.
func (inv *Inventory) Named(providerID string) *cloud.Server {
	id, named := inv.servers.ServerID(providerID)
	x := inv.latest.Load()
	if !named || x == nil {
		return nil
	}
	if server := cmp.Or(x.byID[id], inv.unlisted(id)); server != nil && server.Power != cloud.Gone {
		return server
	}
	return nil
}

func (inv *Inventory) size() int {
	if x, _, ok := inv.listing.Peek(); ok {
		return len(x.byID)
	}
	return 0
}

func (inv *Inventory) find(ctx context.Context, node cloud.Node, age time.Duration) (*cloud.Server, error) {
	if inv.Outside(node) {
		return nil, ErrOutside
	}
	if strict, ok := inv.servers.(interface{ ProviderIDOnly() bool }); ok && strict.ProviderIDOnly() {
		if _, named := inv.servers.ServerID(node.ProviderID); !named {
			return nil, fmt.Errorf("%w: its providerID names no server, and node-lookup-mode in the cloud-config "+
				"allows no other way; delete the Node and restart its kubelet with --provider-id=SERVER_ID", ErrNoServer)
		}
	}
	asked := time.Now()
	notBefore := asked.Add(-age)
	if x, _, ok := inv.listing.Peek(); ok {
		// A listing that takes longer than the age would be stale on arrival.
		notBefore = notBefore.Add(-x.took)
	}
	x, _, err := inv.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	server, err := inv.match(x, node)
	if err != nil && !errors.Is(err, ErrTooEarly) {
		if x, err = inv.refresh(ctx, inv.missOf(node, asked).notBefore(asked), math.MaxInt64); err != nil {
			return nil, err
		}
		server, err = inv.match(x, node)
	}
	id, tied := inv.tiedTo(x, node)
	// An annotation can hold any text, which must not reach the cloud as an id.
	if err == nil || !tied || x.byID[id] != nil || !inv.Understands(inv.servers.ProviderID(id)) {
		return server, err
	}
	// A listing can lag, skip a server, or leave out another enterprise project's.
	server, err = inv.read(ctx, id, notBefore)
	if err == nil {
		err = inv.contradiction(x, node, id)
	}
	if err != nil {
		return nil, err
	}
	return server, nil
}

func (inv *Inventory) refresh(ctx context.Context, notBefore time.Time, patience time.Duration) (*index, error) {
	if began := inv.began.Load(); began != nil && began.Before(notBefore) {
		select {
		case <-time.After(gather - time.Since(*began)):
		case <-ctx.Done():
		}
	}
	x, _, err := inv.listing.Within(ctx, notBefore, patience)
	return x, err
}

func (inv *Inventory) read(ctx context.Context, id string, notBefore time.Time) (*cloud.Server, error) {
	value := inv.reads.use(id, func() *cache.Value[*cloud.Server] {
		return cache.New(func(ctx context.Context) (*cloud.Server, error) { return inv.servers.Get(ctx, id) })
	})
	server, _, err := value.Within(ctx, notBefore, readPatience)
	if err != nil {
		return nil, fmt.Errorf("reading server %s: %w", id, err)
	}
	return server, nil
}

func present(server *cloud.Server, err error) (*cloud.Server, error) {
	if err != nil || server.Power != cloud.Gone {
		return server, err
	}
	cause := ErrDeleted
	if server.MayBeHidden {
		cause = ErrUnseen
	}
	return nil, fmt.Errorf("%w: the cloud says that its server %s does not exist; "+
		"if it does, check the region and project in the cloud-config, and what its credentials may see", cause, server.ID)
}
