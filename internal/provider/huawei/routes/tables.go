package routes

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// unusedRest is the time between looks at a table that has had neither a Node nor a route of this cluster.
const unusedRest = 10 * time.Minute

// table is a route table, or the reason why it could not be read.
type table struct {
	// vpcID is empty for a named table that could not be read.
	id, vpcID string
	// used is false for a table that no Node's subnet uses any more. It gets no further routes, and
	// those that it has follow their Nodes until these go.
	used   bool
	routes map[netip.Prefix]api.Route
	// destinations is in order, so that two plans of the same state read the same.
	destinations []netip.Prefix
	err          error
}

// absent reports whether the cloud says that there is no such table, so that no subnet can depend on it.
func (t table) absent() bool { return cloud.Is(t.err, cloud.NotFound, cloud.Invalid) }

// tables decides which route tables matter, and reads and writes each apart from the others.
type tables struct {
	client *api.Client
	Options
	listing *cache.Value[[]api.RouteTable]
	jobs    background
	// results holds each table from the end of its read until a plan takes it, which may be a later one.
	results sync.Map

	// met holds when each subnet first had a Node. An older listing may not know the subnet.
	met map[string]time.Time
	// idle holds the unused tables that need no read before the time given.
	idle map[string]time.Time
	// touched holds the tables that have been used, or have held a route of this cluster.
	touched map[string]bool
}

func newTables(client *api.Client, o Options) *tables {
	return &tables{
		client: client, Options: o, listing: cache.New(client.RouteTables), jobs: background{patience: o.Patience},
		met: map[string]time.Time{}, idle: map[string]time.Time{}, touched: map[string]bool{},
	}
}

// read returns the tables that are named, or else those that the hosts use or that hold routes of this cluster.
func (ts *tables) read(ctx context.Context, hosts []*host) ([]table, error) {
	wanted, err := ts.choose(ctx, hosts)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(wanted))
	read := forEach(ids, func(id string) table { return ts.get(ctx, wanted[id]) })
	var found []table
	for _, id := range ids {
		t := read[id]
		holdsOurs := slices.ContainsFunc(t.destinations, func(to netip.Prefix) bool { return owns(ts.ClusterID, t.routes[to]) })
		switch {
		case t.used || holdsOurs:
			ts.touched[id] = true
			delete(ts.idle, id)
			found = append(found, t)
		case t.err != nil:
			klog.FromContext(ctx).Error(t.err, "Cannot look for pod routes in a table that no Node uses", "table", id)
			ts.idle[id] = time.Now().Add(ts.Recheck)
		case ts.touched[id]:
			// A write whose answer was lost may still arrive.
			ts.idle[id] = time.Now().Add(ts.Recheck)
		default:
			ts.idle[id] = time.Now().Add(unusedRest)
		}
	}
	return found, nil
}

// choose returns the tables to read, without their routes.
func (ts *tables) choose(ctx context.Context, hosts []*host) (map[string]table, error) {
	wanted := map[string]table{}
	for _, id := range ts.TableIDs {
		wanted[id] = table{id: id, used: true}
	}
	if len(wanted) > 0 {
		return wanted, nil
	}
	vpcOf := map[string]string{}
	for _, h := range hosts {
		if h.err == nil {
			vpcOf[h.port.NetworkID] = h.vpcID
		}
	}
	listed, err := ts.list(ctx, slices.Collect(maps.Keys(vpcOf)))
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for subnet, vpcID := range vpcOf {
		used[tableOf(listed, subnet, vpcID)] = true
	}
	for _, entry := range listed {
		if used[entry.ID] || !time.Now().Before(ts.idle[entry.ID]) {
			wanted[entry.ID] = table{id: entry.ID, vpcID: entry.VPCID, used: used[entry.ID]}
		}
	}
	return wanted, nil
}

func (ts *tables) list(ctx context.Context, subnets []string) ([]api.RouteTable, error) {
	notBefore := time.Now().Add(-ts.Recheck)
	for _, subnet := range subnets {
		if ts.met[subnet].IsZero() {
			ts.met[subnet] = time.Now()
		}
		if ts.met[subnet].After(notBefore) {
			notBefore = ts.met[subnet]
		}
	}
	listed, _, err := ts.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, fmt.Errorf("listing route tables: %w", err)
	}
	return listed, nil
}

// tableOf returns the id of the table that a subnet uses.
func tableOf(listed []api.RouteTable, subnet, vpcID string) (id string) {
	for _, t := range listed {
		if slices.Contains(t.Subnets, model.Ref{ID: subnet}) {
			return t.ID
		}
		if t.Default && t.VPCID == vpcID {
			id = t.ID
		}
	}
	return id
}

// get fills in the table's routes, or its error.
func (ts *tables) get(ctx context.Context, t table) table {
	result, ok := ts.results.LoadAndDelete(t.id)
	if !ok {
		t.err = ts.jobs.run(ctx, t.id, func() error {
			got, err := ts.client.RouteTable(ctx, t.id)
			if err == nil {
				ts.results.Store(t.id, got)
			}
			return err
		})
		if t.err != nil {
			return t
		}
		result, _ = ts.results.LoadAndDelete(t.id)
	}
	got := result.(api.RouteTable)
	t.vpcID, t.routes = got.VPCID, byDestination(got.Routes)
	t.destinations = slices.SortedFunc(maps.Keys(t.routes), netip.Prefix.Compare)
	return t
}

// edit returns the failures by destination.
func (ts *tables) edit(ctx context.Context, id string, edits []edit) map[netip.Prefix]error {
	var refused map[netip.Prefix]error
	err := ts.jobs.run(ctx, id, func() error {
		refused = editTable(ctx, ts.client, id, edits)
		return nil
	})
	if err != nil {
		return failAll(edits, err)
	}
	return refused
}
