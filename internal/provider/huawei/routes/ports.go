package routes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/provider/huawei/api"
)

// portResult is a port, or the reason why it could not be read.
type portResult struct {
	api.RoutedPort
	err error
}

// ports remembers the Nodes' ports, and switches their source/destination checks.
type ports struct {
	client   *api.Client
	interval time.Duration
	jobs     background
	checked  time.Time

	mu sync.Mutex
	// known holds only what reads by id and writes have shown, because a listing can lag.
	known map[string]api.RoutedPort
}

func newPorts(client *api.Client, timing Timing) *ports {
	return &ports{
		client: client, interval: timing.Recheck / 2, jobs: background{patience: timing.Patience},
		checked: time.Now(), known: map[string]api.RoutedPort{},
	}
}

// get reads the ports that it does not remember.
func (ps *ports) get(ctx context.Context, ids []string) map[string]portResult {
	remembered := ps.remembered()
	return forEach(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) portResult {
		port, ok := remembered[id]
		if ok {
			return portResult{RoutedPort: port}
		}
		err := ps.load(ctx, id, ps.client.RoutedPort)
		if err != nil {
			return portResult{err: fmt.Errorf("reading port %s: %w", id, err)}
		}
		ps.mu.Lock()
		defer ps.mu.Unlock()
		return portResult{RoutedPort: ps.known[id]}
	})
}

// load remembers the port that a call returns, even if that comes late.
func (ps *ports) load(ctx context.Context, id string, call func(context.Context, string) (api.RoutedPort, error)) error {
	return ps.jobs.run(ctx, id, func() error {
		port, err := call(ctx, id)
		if err != nil {
			return err
		}
		ps.mu.Lock()
		defer ps.mu.Unlock()
		ps.known[id] = port
		return nil
	})
}

func (ps *ports) remembered() map[string]api.RoutedPort {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return maps.Clone(ps.known)
}

func (ps *ports) forget(id string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.known, id)
}

// forgetAmong forgets those of the ids that are also in among, and reports whether there were any.
func (ps *ports) forgetAmong(ids []string, among map[string]api.RoutedPort) (found bool) {
	for _, id := range ids {
		_, ok := among[id]
		if ok {
			ps.forget(id)
			found = true
		}
	}
	return found
}

// recheck forgets the ports of other servers than the hosts'. When it is time, it also lists the subnets of the rest,
// and forgets each port whose check the listing shows otherwise, so that it is read again.
func (ps *ports) recheck(ctx context.Context, hosts []*host) {
	wanted := map[string]bool{}
	for _, h := range hosts {
		if h.server != nil {
			for _, nic := range h.server.NICs {
				wanted[nic.ID] = true
			}
		}
	}
	known := ps.remembered()
	subnets := map[string]bool{}
	for id, port := range known {
		if wanted[id] {
			subnets[port.NetworkID] = true
		} else {
			ps.forget(id)
		}
	}
	if time.Since(ps.checked) < ps.interval {
		return
	}
	ps.checked = time.Now()
	listings := forEach(slices.Collect(maps.Keys(subnets)), func(subnet string) listedPorts { return ps.list(ctx, subnet) })
	for subnet, listing := range listings {
		if listing.err != nil {
			klog.FromContext(ctx).Error(listing.err, "Cannot look at the source/destination checks", "subnet", subnet)
		}
		for _, listed := range listing.ports {
			if listed.Forwards() != known[listed.ID].Forwards() {
				ps.forget(listed.ID)
			}
		}
	}
}

type listedPorts struct {
	ports []api.RoutedPort
	err   error
}

func (ps *ports) list(ctx context.Context, subnet string) listedPorts {
	var listed []api.RoutedPort
	err := ps.jobs.run(ctx, subnet, func() (err error) {
		listed, err = ps.client.RoutedPorts(ctx, subnet)
		return err
	})
	if err != nil {
		return listedPorts{err: err}
	}
	return listedPorts{ports: listed}
}

// addPair switches the source/destination check off.
func (ps *ports) addPair(ctx context.Context, id string) error {
	err := ps.load(ctx, id, ps.client.Forward)
	if err != nil {
		return fmt.Errorf("switching off the source/destination check of port %s: %w", id, err)
	}
	return nil
}

// removePair switches the source/destination check on again.
func (ps *ports) removePair(ctx context.Context, id string) error {
	ps.forget(id)
	err := ps.jobs.run(ctx, id, func() error { return ps.client.StopForwarding(ctx, id) })
	if err != nil {
		return fmt.Errorf("switching the source/destination check of port %s on again: %w", id, err)
	}
	return nil
}
