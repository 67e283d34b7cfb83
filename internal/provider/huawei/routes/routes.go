// Package routes keeps a VPC route to each Node's pod CIDR, so that pods need no overlay. A server can forward pod traffic only if its
// port (network interface) has the address pair 1.1.1.1/0, which switches off the source/destination check.
package routes

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Timing holds the waits, which tests shorten.
type Timing struct {
	// Timeout is how long a pass waits for one table or port.
	Timeout time.Duration
	// Recheck is the age at which the list of tables is read again. Ports are listed twice as often.
	Recheck time.Duration
}

// DefaultTiming suits a real cloud.
var DefaultTiming = Timing{Timeout: 5 * time.Second, Recheck: time.Minute}

// Options configures [Routes].
type Options struct {
	ClusterID string
	// TableIDs, unless empty, replaces the tables that the Nodes' subnets use.
	TableIDs []string
	Timing
}

// Routes implements [cloud.Routes].
type Routes struct {
	Options
	inventory *inventory.Inventory
	ports     *ports
	tables    *tables
	// lastRecords holds the port that each Node's routes last recorded, by Node name, to restore the record if someone deletes the routes.
	lastRecords map[string]string
}

// New makes no call to the cloud.
func New(client *api.Client, inv *inventory.Inventory, o Options) *Routes {
	return &Routes{Options: o, inventory: inv, ports: newPorts(client, o.Timing), tables: newTables(client, o)}
}

// Plan reads each table in use, and the ports that it does not know yet.
func (r *Routes) Plan(ctx context.Context, nodes []cloud.RoutedNode, ranges cloud.PodRanges) (*cloud.RoutePlan, error) {
	hosts, err := r.findServers(ctx, nodes)
	if err != nil {
		return nil, err
	}
	for _, h := range hosts {
		h.lastRecord = r.lastRecords[h.Name]
	}
	r.ports.recheck(ctx, hosts)
	cached := r.ports.cached()
	r.findPrimaryPorts(ctx, hosts)
	tables, err := r.tables.read(ctx, hosts)
	if err != nil {
		return nil, err
	}
	extraPorts := r.ports.get(ctx, extraNextHops(hosts, tables))
	d := newDiff(r.Options, ranges, hosts, tables, extraPorts)

	// The user may have added a pair since the port was cached. Read it again before recording the pair as Hawser's.
	if stale := sets.KeySet(cached).Intersection(d.newRecords); stale.Len() > 0 {
		r.ports.forget(stale.UnsortedList()...)
		r.findPrimaryPorts(ctx, hosts)
		d = newDiff(r.Options, ranges, hosts, tables, extraPorts)
	}
	r.lastRecords = d.recordsOf(hosts)
	d.plan.Apply = func(ctx context.Context) (map[string]error, error) { return r.apply(ctx, d) }
	return d.plan, nil
}
