package routes

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/provider/huawei/api"
)

type portResult struct {
	api.RoutedPort
	err error
}

// ports caches the Nodes' ports, and switches their source/destination checks.
type ports struct {
	client   *api.Client
	interval time.Duration
	jobs     jobs
	checked  time.Time

	mu sync.Mutex
	// known is never filled from listings, which can lag.
	known map[string]api.RoutedPort
}

func newPorts(client *api.Client, timing Timing) *ports {
	return &ports{
		client: client, interval: timing.Recheck / 2, jobs: jobs{timeout: timing.Timeout},
		checked: time.Now(), known: map[string]api.RoutedPort{},
	}
}

func (ps *ports) get(ctx context.Context, ids []string) map[string]portResult {
	cached := ps.cached()
	return forEach(sets.List(sets.New(ids...)), func(id string) portResult {
		if port, ok := cached[id]; ok {
			return portResult{RoutedPort: port}
		}
		port, err := ps.load(ctx, id, ps.client.RoutedPort)
		if err != nil {
			return portResult{err: fmt.Errorf("reading port %s: %w", id, err)}
		}
		return portResult{RoutedPort: port}
	})
}

// load caches the port that a call returns, even after the timeout.
func (ps *ports) load(ctx context.Context, id string, call func(context.Context, string) (api.RoutedPort, error)) (api.RoutedPort, error) {
	return runJob(ctx, &ps.jobs, id, func() (api.RoutedPort, error) {
		port, err := call(ctx, id)
		if err == nil {
			ps.mu.Lock()
			defer ps.mu.Unlock()
			ps.known[id] = port
		}
		return port, err
	})
}

func (ps *ports) cached() map[string]api.RoutedPort {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return maps.Clone(ps.known)
}

func (ps *ports) forget(ids ...string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, id := range ids {
		delete(ps.known, id)
	}
}

// recheck drops the ports of servers that are no longer hosts. Once per interval it also lists the subnets of the others,
// and drops each port whose check has changed, so that it is read again.
func (ps *ports) recheck(ctx context.Context, hosts []*host) {
	known := ps.cached()
	unused, subnets := sets.KeySet(known), sets.New[string]()
	for _, h := range hosts {
		for _, id := range h.nics() {
			if port, ok := known[id]; ok {
				unused.Delete(id)
				subnets.Insert(port.NetworkID)
			}
		}
	}
	ps.forget(unused.UnsortedList()...)
	if time.Since(ps.checked) < ps.interval {
		return
	}
	ps.checked = time.Now()
	listings := forEach(subnets.UnsortedList(), func(subnet string) []api.RoutedPort {
		listed, err := runJob(ctx, &ps.jobs, subnet, func() ([]api.RoutedPort, error) { return ps.client.RoutedPorts(ctx, subnet) })
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot look at the source/destination checks", "subnet", subnet)
			return nil
		}
		return listed
	})
	for _, listed := range listings {
		for _, port := range listed {
			if port.Forwards() != known[port.ID].Forwards() {
				ps.forget(port.ID)
			}
		}
	}
}

func (ps *ports) addPair(ctx context.Context, id string) error {
	if _, err := ps.load(ctx, id, ps.client.Forward); err != nil {
		return fmt.Errorf("switching off the source/destination check of port %s: %w", id, err)
	}
	return nil
}

func (ps *ports) removePair(ctx context.Context, id string) error {
	ps.forget(id)
	_, err := runJob(ctx, &ps.jobs, id, func() (struct{}, error) { return struct{}{}, ps.client.StopForwarding(ctx, id) })
	if err != nil {
		return fmt.Errorf("switching the source/destination check of port %s on again: %w", id, err)
	}
	return nil
}
