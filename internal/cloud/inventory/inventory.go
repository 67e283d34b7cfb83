// Package inventory finds the server behind a Node. One cached listing answers for all Nodes. A Node either names its
// server (match.go), which is checked each time (recheck.go), or is matched by name and address (guess.go), using what
// the other Nodes show (evidence.go).
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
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
	// maxAge bounds that age, which adds to the time that a change takes to reach its Node.
	maxAge = 5 * time.Second
	// serversPerCall is about how many servers a listing returns for the cost of one read by id.
	serversPerCall = 200
	// relistGap spaces the listings that new servers cause, so that Nodes which join together share a few.
	relistGap = 200 * time.Millisecond
	// readTimeout bounds the wait for one server. The framework asks in rounds, so a slow read holds up every other Node.
	readTimeout = 10 * time.Second
)

// Inventory is the cached view of a cloud's servers. It is safe for concurrent use.
type Inventory struct {
	servers cloud.Servers
	listing *cache.Value[*index]
	// latest is the value of listing, but is set before the watchers are called. It is nil until the first listing.
	latest atomic.Pointer[index]
	// began is the start of the newest listing, which may still be under way.
	began   atomic.Pointer[time.Time]
	cluster atomic.Pointer[func() []cloud.Node]

	reads  recent[*cache.Value[*cloud.Server]]
	misses recent[*miss]
	// waitingSince holds when each machine began to wait for a newer listing.
	waitingSince recent[time.Time]
	// lastUUID holds, by server id, the system UUID of the server's latest Node.
	lastUUID recent[string]

	mu       sync.Mutex
	watchers []func()
}

// networkConfig is implemented by [cloud.Servers] whose cloud-config can name the cluster's network.
type networkConfig interface {
	HomeNetwork(ctx context.Context, listed []*cloud.Server) cloud.HomeNetwork
}

// New returns an empty Inventory.
func New(servers cloud.Servers) *Inventory {
	inv := &Inventory{servers: servers}
	inv.reads.keep = time.Minute
	inv.misses.keep = time.Hour
	inv.waitingSince.keep = time.Hour
	inv.lastUUID.keep = time.Hour
	var lastTook time.Duration
	inv.listing = cache.New(func(ctx context.Context) (*index, error) {
		started := time.Now()
		inv.began.Store(&started)
		listed, err := servers.List(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing servers: %w", err)
		}
		x := newIndex(listed, started)
		if configured, ok := servers.(networkConfig); ok {
			x.home = configured.HomeNetwork(ctx, listed)
		}
		// took extends the accepted age of answers, so a listing that hung must not count in full.
		took := time.Since(started)
		x.took = min(took, max(lastTook, listingLag))
		lastTook = took
		inv.latest.Store(x)
		inv.mu.Lock()
		defer inv.mu.Unlock()
		for _, watcher := range inv.watchers {
			watcher()
		}
		return x, nil
	})
	return inv
}

// OnListing calls watcher after each listing, once [Inventory.Known] answers from it. It must not block.
func (inv *Inventory) OnListing(watcher func()) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.watchers = append(inv.watchers, watcher)
}

// Prefetch starts a listing unless one began after notBefore, and returns at once.
func (inv *Inventory) Prefetch(ctx context.Context, notBefore time.Time) {
	inv.listing.Prefetch(ctx, notBefore)
}

// ProviderID is the providerID for a new Node on that server.
func (inv *Inventory) ProviderID(server *cloud.Server) string {
	return inv.servers.ProviderID(server.ID)
}

// Understands reports whether a providerID has this cloud's format.
func (inv *Inventory) Understands(providerID string) bool {
	_, named := inv.servers.ServerID(providerID)
	return named
}

// Names reports whether a providerID names that server.
func (inv *Inventory) Names(providerID string, server *cloud.Server) bool {
	id, named := inv.servers.ServerID(providerID)
	return named && id == server.ID
}

// Identify returns the Node's server from a fresh answer, since a new Node's providerID and labels can never be
// corrected.
func (inv *Inventory) Identify(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	return inv.identify(ctx, node, fresh)
}

// Describe is like Identify, but accepts an older answer the more servers there are.
func (inv *Inventory) Describe(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	return inv.identify(ctx, node, min(max(fresh, time.Duration(len(inv.last().byID))*agePerServer), maxAge))
}

func (inv *Inventory) identify(ctx context.Context, node cloud.Node, age time.Duration) (*cloud.Server, error) {
	server, err := unlessGone(inv.find(ctx, node, inv.ageFor(node, age)))
	if err == nil && !changedMachine(node) && !inv.MayBeReplaced(node, server) {
		inv.lastUUID.put(server.ID, node.SystemUUID)
	}
	return server, err
}

// State returns the Node's server from a fresh answer, even if it is Gone. Gone is returned only for the providerID's
// server, and only from a read begun during this call. While few Nodes ask, it reads by id, which is cheaper than a
// listing.
func (inv *Inventory) State(ctx context.Context, node cloud.Node) (*cloud.Server, error) {
	asked := time.Now()
	id, named := inv.servers.ServerID(node.ProviderID)
	known := inv.Known(node).Server
	var server *cloud.Server
	var err error
	if named && known != nil && known.ID == id && inv.reads.countOthers(id) < len(inv.last().byID)/serversPerCall {
		server, err = inv.read(ctx, id, asked.Add(-fresh))
	} else {
		server, err = inv.find(ctx, node, fresh)
	}
	switch {
	case err != nil || server.Power != cloud.Gone:
		return server, err
	case server.ID != id:
		return unlessGone(server, nil)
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

// ConfirmGone asks for proof that a Node's server is gone. asked is false if the cloud offers none.
func (inv *Inventory) ConfirmGone(ctx context.Context, providerID string, annotations map[string]string) (asked bool, err error) {
	confirmer, ok := inv.servers.(cloud.Confirmer)
	if !ok {
		return false, nil
	}
	// The proof may take a listing of its own.
	ctx, cancel := context.WithTimeout(ctx, readTimeout+inv.last().took)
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
	return inv.existing(x, id)
}

// existing returns the server from the listing or its last read by id, or nil if it is unknown or Gone.
func (inv *Inventory) existing(x *index, id string) *cloud.Server {
	if server := cmp.Or(x.byID[id], inv.lastRead(id)); server != nil && server.Power != cloud.Gone {
		return server
	}
	return nil
}

func (inv *Inventory) last() *index { return cmp.Or(inv.latest.Load(), &index{}) }

// find tries a listing of that age, then a newer one, and then a read by id.
func (inv *Inventory) find(ctx context.Context, node cloud.Node, age time.Duration) (*cloud.Server, error) {
	if inv.Outside(node) {
		return nil, ErrOutside
	}
	strict, ok := inv.servers.(interface{ ProviderIDOnly() bool })
	if ok && strict.ProviderIDOnly() && !inv.Understands(node.ProviderID) {
		return nil, fmt.Errorf("%w: its providerID names no server, and node-lookup-mode in the cloud-config "+
			"allows no other way; delete the Node and restart its kubelet with --provider-id=SERVER_ID", ErrNoServer)
	}
	asked := time.Now()
	// A listing that takes longer than the age would be stale on arrival.
	notBefore := asked.Add(-age - inv.last().took)
	x, _, err := inv.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	server, err := inv.match(x, node)
	if err != nil && !errors.Is(err, ErrTooEarly) {
		x, err = inv.refresh(ctx, inv.missOf(node, asked).notBefore(asked), math.MaxInt64)
		if err != nil {
			return nil, err
		}
		server, err = inv.match(x, node)
	}
	id, named := inv.namedID(x, node)
	// An annotation can hold any text, which must not reach the cloud as an id.
	if err == nil || !named || x.byID[id] != nil || !inv.Understands(inv.servers.ProviderID(id)) {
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

func (inv *Inventory) refresh(ctx context.Context, notBefore time.Time, timeout time.Duration) (*index, error) {
	if began := inv.began.Load(); began != nil && began.Before(notBefore) {
		select {
		case <-time.After(relistGap - time.Since(*began)):
		case <-ctx.Done():
		}
	}
	x, _, err := inv.listing.Within(ctx, notBefore, timeout)
	return x, err
}

func (inv *Inventory) read(ctx context.Context, id string, notBefore time.Time) (*cloud.Server, error) {
	value := inv.reads.use(id, func() *cache.Value[*cloud.Server] {
		return cache.New(func(ctx context.Context) (*cloud.Server, error) { return inv.servers.Get(ctx, id) })
	})
	server, _, err := value.Within(ctx, notBefore, readTimeout)
	if err != nil {
		return nil, fmt.Errorf("reading server %s: %w", id, err)
	}
	return server, nil
}

func unlessGone(server *cloud.Server, err error) (*cloud.Server, error) {
	if err != nil || server.Power != cloud.Gone {
		return server, err
	}
	cause := ErrDeleted
	if server.MayBeHidden {
		cause = ErrMayBeHidden
	}
	return nil, fmt.Errorf("%w: the cloud says that its server %s does not exist; "+
		"if it does, check the region and project in the cloud-config, and what its credentials may see", cause, server.ID)
}
