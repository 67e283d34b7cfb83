// Package routes keeps a VPC route to each Node's pod CIDR, so that pods need no overlay.
package routes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/panics"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Timing holds the waits, which tests shorten.
type Timing struct {
	// Gather is how long a change waits for others to share its update.
	Gather time.Duration
	// Recheck is the age at which a port, or the list of tables, is due to be read again.
	Recheck time.Duration
}

// DefaultTiming suits a real cloud.
var DefaultTiming = Timing{Gather: 100 * time.Millisecond, Recheck: time.Minute}

// Options say whose routes go where.
type Options struct {
	ClusterID string
	// TableIDs, unless empty, replaces the tables that the Nodes' subnets use.
	TableIDs []string
	Timing
}

// Routes implements [cloud.Routes].
type Routes struct {
	client *api.Client
	Options
	hosts  *hosts
	tables *tables
	last   atomic.Pointer[observation]

	mu      sync.Mutex
	writers map[string]*writer
}

// observation is what Observe saw. It is never changed once Create and Delete can see it.
type observation struct {
	tables []table
	// holders names the Node that each destination goes to, should two have the same.
	holders map[netip.Prefix]string
}

// New makes no call to the cloud.
func New(client *api.Client, inv *inventory.Inventory, o Options) *Routes {
	r := &Routes{
		client: client, Options: o, writers: map[string]*writer{},
		hosts: newHosts(client, inv, o.Recheck), tables: newTables(client, o),
	}
	r.last.Store(&observation{})
	return r
}

// Observe reads each table in use, and a few ports.
func (r *Routes) Observe(ctx context.Context, needed []cloud.Route) (state cloud.RouteState, err error) {
	hosts, err := r.hosts.survey(ctx, needed)
	if err != nil {
		return state, err
	}
	seen := &observation{holders: map[netip.Prefix]string{}}
	if seen.tables, err = r.tables.read(ctx, slices.Collect(maps.Values(hosts))); err != nil {
		return state, err
	}
	for _, route := range needed {
		h, to := hosts[route.Node.Name], route.Destination
		routed := slices.ContainsFunc(seen.tables, func(t table) bool { return r.leadsTo(t.own[to], route.Node, h) })
		if _, taken := seen.holders[to]; routed || !taken {
			seen.holders[to] = route.Node.Name
		}
		// Not knowing a server is no reason to call its Node's network unavailable.
		if routed && (h.err != nil || h.port.Forwards() && seen.everywhere(to, h)) {
			state.Complete = append(state.Complete, route)
		}
	}
	for _, t := range seen.tables {
		for to := range t.own {
			if _, held := seen.holders[to]; !held && !slices.Contains(state.Stale, to) {
				state.Stale = append(state.Stale, to)
			}
		}
	}
	r.last.Store(seen)
	return state, nil
}

func (r *Routes) leadsTo(route api.Route, node cloud.Node, h host) bool {
	if h.err != nil {
		mark, _ := cloud.ParseRouteMark(route.Description)
		return mark == cloud.RouteMark(r.ClusterID, node.Name, "")
	}
	return route.NextHop == h.serverID
}

func (o *observation) everywhere(to netip.Prefix, h host) bool {
	return !slices.ContainsFunc(o.tables, func(t table) bool { return t.takes(to, h) && t.own[to].NextHop != h.serverID })
}

// Create puts the route in each table, and lets the server's primary port carry pod addresses.
func (r *Routes) Create(ctx context.Context, route cloud.Route) error {
	seen, to := r.last.Load(), route.Destination
	if holder, held := seen.holders[to]; held && holder != route.Node.Name {
		return fmt.Errorf("the Node %s has the pod CIDR %s too; delete one of the two Nodes", holder, to)
	}
	h := r.hosts.find(ctx, route.Node)
	if h.err != nil {
		return h.err
	}
	ids, err := r.targets(ctx, seen, to, h)
	if err != nil {
		return err
	}
	wanted := api.Route{Type: api.RouteToServer, Destination: to.String(), NextHop: h.serverID, Description: describe(r.ClusterID, route.Node.Name, "")}
	var changes []*change
	for _, id := range ids {
		changes = append(changes, &change{table: id, route: wanted})
	}
	err = r.write(ctx, changes)
	// A server that got no route keeps its check.
	if slices.ContainsFunc(changes, func(c *change) bool { return c.err == nil }) {
		err = errors.Join(err, r.hosts.forward(ctx, h))
	}
	return err
}

func (r *Routes) targets(ctx context.Context, seen *observation, to netip.Prefix, h host) (ids []string, err error) {
	for _, t := range seen.tables {
		if t.takes(to, h) {
			ids = append(ids, t.id)
		}
	}
	if len(r.TableIDs) > 0 {
		if len(ids) == 0 {
			return nil, fmt.Errorf("[Routes] route-table-id names no table of VPC %s, which server %s is in; add one", h.vpcID, h.serverID)
		}
		return ids, nil
	}
	// The Node may have joined since Observe, as the first in its subnet.
	id, err := r.tables.of(ctx, h)
	if err == nil && !slices.Contains(ids, id) {
		ids = append(ids, id)
	}
	return ids, err
}

// Delete leaves the port's check off: nothing shows who switched it off, or what else relies on that.
func (r *Routes) Delete(ctx context.Context, destination netip.Prefix) error {
	var changes []*change
	for _, t := range r.last.Load().tables {
		if route, ok := t.own[destination]; ok {
			changes = append(changes, &change{table: t.id, route: route, remove: true})
		}
	}
	return r.write(ctx, changes)
}

func (r *Routes) write(ctx context.Context, changes []*change) (err error) {
	var writes panics.Group
	for _, c := range changes {
		writes.Go(ctx, func() error {
			r.writerOf(c.table).submit(ctx, c)
			return nil
		})
	}
	err = writes.Wait()
	for _, c := range changes {
		if c.err != nil {
			err = errors.Join(err, fmt.Errorf("route table %s: %w", c.table, c.err))
		}
	}
	return err
}

func (r *Routes) writerOf(tableID string) *writer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writers[tableID] == nil {
		r.writers[tableID] = &writer{client: r.client, table: tableID, cluster: r.ClusterID, gather: r.Gather}
	}
	return r.writers[tableID]
}
