package routes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/panics"
	"hawser.io/hawser/internal/provider/huawei/api"
)

const (
	// rechecksPerPass keeps the cost of a pass the same for any number of Nodes.
	rechecksPerPass = 2
	parallelReads   = 8
)

// host is a Node's server and its primary port, or the reason why they are not known.
type host struct {
	serverID, vpcID string
	port            api.RoutedPort
	read            time.Time
	err             error
}

// hosts remembers primary ports, by server id.
type hosts struct {
	client    *api.Client
	inventory *inventory.Inventory
	recheck   time.Duration
	// switching lets the two routes of a dual-stack Node share one update of its port.
	switching singleflight.Group

	mu    sync.Mutex
	known map[string]host
}

func newHosts(client *api.Client, inv *inventory.Inventory, recheck time.Duration) *hosts {
	return &hosts{client: client, inventory: inv, recheck: recheck, known: map[string]host{}}
}

// survey returns the host of each route's Node, by name, and forgets all others.
func (hs *hosts) survey(ctx context.Context, routes []cloud.Route) (map[string]host, error) {
	byName := map[string]cloud.Node{}
	for _, route := range routes {
		byName[route.Node.Name] = route.Node
	}
	nodes := slices.Collect(maps.Values(byName))
	results, err := hs.inventory.Lookup(ctx, nodes)
	if err != nil {
		return nil, err
	}
	for _, h := range hs.due(results) {
		if h.port, err = hs.client.RoutedPort(ctx, h.port.ID); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot check the source/destination check", "server", h.serverID)
			continue
		}
		hs.remember(h)
	}
	found := make([]host, len(nodes))
	var reads panics.Group
	reads.SetLimit(parallelReads)
	for i, result := range results {
		reads.Go(ctx, func() error {
			found[i] = hs.of(ctx, result)
			return ctx.Err()
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	surveyed := make(map[string]host, len(nodes))
	for i, node := range nodes {
		surveyed[node.Name] = found[i]
	}
	return surveyed, nil
}

// due keeps only the hosts of the given servers, and returns those whose turn it is to be read again.
func (hs *hosts) due(results []inventory.Result) []host {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	kept := map[string]host{}
	for _, result := range results {
		if result.Err == nil {
			if h, ok := hs.known[result.Server.ID]; ok {
				kept[h.serverID] = h
			}
		}
	}
	hs.known = kept
	oldest := slices.SortedFunc(maps.Values(kept), func(a, b host) int { return a.read.Compare(b.read) })
	oldest = slices.DeleteFunc(oldest[:min(len(oldest), rechecksPerPass)], func(h host) bool { return time.Since(h.read) < hs.recheck })
	for _, h := range oldest {
		// A port that cannot be read goes to the back of the line too.
		h.read = time.Now()
		kept[h.serverID] = h
	}
	return oldest
}

func (hs *hosts) find(ctx context.Context, node cloud.Node) host {
	results, err := hs.inventory.Lookup(ctx, []cloud.Node{node})
	if err != nil {
		return host{err: err}
	}
	return hs.of(ctx, results[0])
}

func (hs *hosts) of(ctx context.Context, result inventory.Result) host {
	if result.Err != nil {
		return host{err: result.Err}
	}
	server := result.Server
	hs.mu.Lock()
	h, ok := hs.known[server.ID]
	hs.mu.Unlock()
	if ok {
		return h
	}
	// Where ECS does not say which interface is the primary one, the port does.
	for _, nic := range server.NICs {
		port, err := hs.client.RoutedPort(ctx, nic.ID)
		if err != nil {
			return host{err: fmt.Errorf("reading a port of server %s: %w", server.ID, err)}
		}
		if nic.Primary || port.Binding.Primary || len(server.NICs) == 1 {
			return hs.remember(host{serverID: server.ID, vpcID: nic.Network, port: port})
		}
	}
	return host{err: fmt.Errorf("the cloud calls none of the %d interfaces of server %s primary; check them in the console", len(server.NICs), server.ID)}
}

func (hs *hosts) remember(h host) host {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.read = time.Now()
	hs.known[h.serverID] = h
	return h
}

// forward switches the source/destination check off.
func (hs *hosts) forward(ctx context.Context, h host) error {
	_, err, _ := hs.switching.Do(h.serverID, func() (any, error) {
		port, err := hs.client.Forward(ctx, h.port.ID)
		if err != nil {
			return nil, fmt.Errorf("switching off the source/destination check of port %s: %w", h.port.ID, err)
		}
		h.port = port
		return hs.remember(h), nil
	})
	return err
}
