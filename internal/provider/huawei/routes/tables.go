package routes

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// unusedInterval is the time between reads of a table that has never had a Node or a route of this cluster.
const unusedInterval = 10 * time.Minute

type table struct {
	// vpcID is empty for a named table that could not be read.
	id, vpcID string
	// used is false if no Node's subnet uses the table. It gets no new routes, but its existing ones are kept up to date.
	used   bool
	routes map[netip.Prefix]api.Route
	// destinations is sorted, for deterministic plans.
	destinations []netip.Prefix
	err          error
}

// absent reports whether the table is known not to exist.
func (t table) absent() bool { return cloud.Is(t.err, cloud.NotFound, cloud.Invalid) }

// tables chooses the route tables that matter, and reads and writes each independently.
type tables struct {
	client *api.Client
	Options
	listing *cache.Value[[]api.RouteTable]
	jobs    jobs
	// results holds each table until a plan takes it, so that a read which timed out serves the next plan.
	results sync.Map

	// firstSeen holds when each subnet first had a Node. An older listing may not show the subnet.
	firstSeen map[string]time.Time
	// nextRead holds when each unused table is next due.
	nextRead map[string]time.Time
	// touched holds the tables that have been used, or have held a route of this cluster.
	touched sets.Set[string]
}

func newTables(client *api.Client, o Options) *tables {
	return &tables{
		client: client, Options: o, listing: cache.New(client.RouteTables), jobs: jobs{timeout: o.Timeout},
		firstSeen: map[string]time.Time{}, nextRead: map[string]time.Time{}, touched: sets.New[string](),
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
			ts.touched.Insert(id)
			delete(ts.nextRead, id)
			found = append(found, t)
		case t.err != nil:
			klog.FromContext(ctx).Error(t.err, "Cannot look for pod routes in a table that no Node uses", "table", id)
			ts.nextRead[id] = time.Now().Add(ts.Recheck)
		case ts.touched.Has(id):
			// A write whose answer was lost may still arrive.
			ts.nextRead[id] = time.Now().Add(ts.Recheck)
		default:
			ts.nextRead[id] = time.Now().Add(unusedInterval)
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
	used := sets.New[string]()
	for subnet, vpcID := range vpcOf {
		used.Insert(tableOf(listed, subnet, vpcID))
	}
	for _, entry := range listed {
		if used.Has(entry.ID) || !time.Now().Before(ts.nextRead[entry.ID]) {
			wanted[entry.ID] = table{id: entry.ID, vpcID: entry.VPCID, used: used.Has(entry.ID)}
		}
	}
	return wanted, nil
}

func (ts *tables) list(ctx context.Context, subnets []string) ([]api.RouteTable, error) {
	notBefore := time.Now().Add(-ts.Recheck)
	for _, subnet := range subnets {
		if ts.firstSeen[subnet].IsZero() {
			ts.firstSeen[subnet] = time.Now()
		}
		notBefore = cache.Latest(notBefore, ts.firstSeen[subnet])
	}
	listed, _, err := ts.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, fmt.Errorf("listing route tables: %w", err)
	}
	return listed, nil
}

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

func (ts *tables) get(ctx context.Context, t table) table {
	result, ok := ts.results.LoadAndDelete(t.id)
	if !ok {
		_, t.err = runJob(ctx, &ts.jobs, t.id, func() (api.RouteTable, error) {
			got, err := ts.client.RouteTable(ctx, t.id)
			if err == nil {
				ts.results.Store(t.id, got)
			}
			return got, err
		})
		if t.err != nil {
			return t
		}
		result, _ = ts.results.LoadAndDelete(t.id)
	}
	got := result.(api.RouteTable)
	t.vpcID = got.VPCID
	t.routes = byDestination(got.Routes)
	t.destinations = slices.SortedFunc(maps.Keys(t.routes), netip.Prefix.Compare)
	return t
}

func (ts *tables) edit(ctx context.Context, id string, edits []edit) failures {
	refused, err := runJob(ctx, &ts.jobs, id, func() (failures, error) { return editTable(ctx, ts.client, id, edits), nil })
	if err != nil {
		return failAll(edits, err)
	}
	return refused
}
