package routes

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// table is this cluster's part of a route table.
type table struct {
	id, vpcID string
	// used is false for a table that no Node's subnet uses any more. It gets no further routes, and
	// those that it has follow their Nodes until these go.
	used bool
	own  map[netip.Prefix]api.Route
}

func (t table) takes(to netip.Prefix, h host) bool {
	_, has := t.own[to]
	return t.vpcID == h.vpcID && (t.used || has)
}

// tables decides which route tables matter.
type tables struct {
	client *api.Client
	Options
	listing *cache.Value[[]api.RouteTable]

	mu sync.Mutex
	// met holds when each subnet first had a Node. An older listing may not know the subnet.
	met map[string]time.Time
	// idle holds the unused tables that need no read before the time given.
	idle map[string]time.Time
}

func newTables(client *api.Client, o Options) *tables {
	return &tables{client: client, Options: o, listing: cache.New(client.RouteTables), met: map[string]time.Time{}, idle: map[string]time.Time{}}
}

func (ts *tables) list(ctx context.Context, hosts ...host) ([]api.RouteTable, error) {
	notBefore := time.Now().Add(-ts.Recheck)
	ts.mu.Lock()
	for _, h := range hosts {
		subnet := h.port.NetworkID
		if ts.met[subnet].IsZero() {
			ts.met[subnet] = time.Now()
		}
		if ts.met[subnet].After(notBefore) {
			notBefore = ts.met[subnet]
		}
	}
	ts.mu.Unlock()
	listed, _, err := ts.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, fmt.Errorf("listing route tables: %w", err)
	}
	return listed, nil
}

// of returns the id of the table that a host's subnet uses.
func (ts *tables) of(ctx context.Context, h host) (string, error) {
	listed, err := ts.list(ctx, h)
	if id := tableOf(listed, h); id != "" || err != nil {
		return id, err
	}
	return "", fmt.Errorf("the cloud lists no route table for subnet %s; name one in [Routes] route-table-id", h.port.NetworkID)
}

func tableOf(listed []api.RouteTable, h host) (id string) {
	for _, t := range listed {
		if slices.Contains(t.Subnets, api.Ref{ID: h.port.NetworkID}) {
			return t.ID
		}
		if t.Default && t.VPCID == h.vpcID {
			id = t.ID
		}
	}
	return id
}

// read returns the tables that are named, or else those that the hosts use or that hold routes of ours.
func (ts *tables) read(ctx context.Context, hosts []host) (found []table, err error) {
	if len(ts.TableIDs) == 0 {
		return ts.discover(ctx, hosts)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ts.TableIDs))) {
		t, err := ts.get(ctx, id, true)
		if err != nil {
			return nil, fmt.Errorf("[Routes] route-table-id: %w", err)
		}
		found = append(found, t)
	}
	return found, nil
}

func (ts *tables) discover(ctx context.Context, hosts []host) (found []table, err error) {
	listed, err := ts.list(ctx, hosts...)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, h := range hosts {
		used[tableOf(listed, h)] = true
	}
	for _, entry := range listed {
		if !used[entry.ID] {
			if t := ts.sweep(ctx, entry.ID); len(t.own) > 0 {
				found = append(found, t)
			}
			continue
		}
		ts.rest(entry.ID, 0)
		t, err := ts.get(ctx, entry.ID, true)
		if err != nil {
			return nil, err
		}
		found = append(found, t)
	}
	return found, nil
}

// sweep looks for routes that are left in an unused table. Its failure holds up no other table.
func (ts *tables) sweep(ctx context.Context, id string) table {
	ts.mu.Lock()
	until := ts.idle[id]
	ts.mu.Unlock()
	if time.Now().Before(until) {
		return table{}
	}
	t, err := ts.get(ctx, id, false)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot look for pod routes in a table that no Node uses")
		ts.rest(id, ts.Recheck)
	} else if len(t.own) == 0 {
		ts.rest(id, time.Hour)
	}
	return t
}

func (ts *tables) rest(id string, d time.Duration) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.idle[id] = time.Now().Add(d)
}

func (ts *tables) get(ctx context.Context, id string, used bool) (table, error) {
	got, err := ts.client.RouteTable(ctx, id)
	if err != nil {
		return table{}, fmt.Errorf("reading route table %q: %w", id, err)
	}
	t := table{id: id, vpcID: got.VPCID, used: used, own: map[netip.Prefix]api.Route{}}
	for _, route := range got.Routes {
		if owns(ts.ClusterID, route) {
			t.own[route.Prefix()] = route
		}
	}
	return t, nil
}
