package bench

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

const (
	newcomer = "newcomer"
	// memberCap is the default of the setting that bounds a pool.
	memberCap       = 100
	nodesPerService = 5
)

// largeCluster has three kubelets, and beside them Nodes and Services that are only API objects.
type largeCluster struct {
	*testEnv
	// machines are the servers without a kubelet, and fleet the Services whose load balancers carry no traffic.
	machines  []server
	fleet     []string
	lastWrite atomic.Pointer[time.Time]
}

var largeSetting = setting{cloud: huawei{}, nodes: 3, tune: func(o *sandbox.Options) {
	o.Cloud.SubnetCIDR, o.Cloud.OmitBodies = netip.MustParsePrefix("10.0.0.0/17"), true
	o.Cloud.CarriesTraffic = func(name string) bool { return strings.HasSuffix(name, newcomer) }
}}

// newLargeCluster needs a sandbox with largeSetting.
func newLargeCluster(s *testEnv) *largeCluster {
	c := &largeCluster{testEnv: s}
	c.lastWrite.Store(new(time.Now()))
	c.Cloud.OnWrite(func(sim.Call) { c.lastWrite.Store(new(time.Now())) })
	return c
}

// phase measures work, which returns the time at which it was done.
// Unlike measure it does not wait for a pause in the calls, which so large a cluster may never have.
func (c *largeCluster) phase(work func() time.Time) result {
	var before sandbox.Usage
	if c.controller.Err() == nil {
		before = c.usage()
	}
	connections := c.CloudProxy.Connections()
	c.Cloud.ResetCalls()
	r := result{began: time.Now()}
	r.took = work().Sub(r.began)
	r.calls, r.connections, r.usage = c.Cloud.Calls(), c.CloudProxy.Connections()-connections, c.usage()
	r.usage.CPU -= before.CPU
	slices.SortStableFunc(r.calls, byTime)
	return r
}

// setUp takes until every Service has its members. Its calls and usage go on until the cluster is at rest.
func (c *largeCluster) setUp(nodes int) result {
	return c.phase(func() time.Time {
		c.addNodes(nodes)
		c.addServices(nodes / nodesPerService)
		done := c.converge()
		c.awaitRest()
		return done
	})
}

// awaitRest returns once every Service has turned healthy, which ends the readings of its health, and the events of that are written.
func (c *largeCluster) awaitRest() {
	waiting := c.fleet
	c.await("the Services to turn healthy", func() error {
		for ; len(waiting) > 0; waiting = waiting[1:] {
			service, err := c.services.Get(waiting[0])
			if err != nil || !meta.IsStatusConditionTrue(service.Status.Conditions, "LoadBalancerHealthy") {
				return fmt.Errorf("%s has not", waiting[0])
			}
		}
		return nil
	})
	c.converge()
	c.await("the lasting health checks", func() error { return harness.CheckFastProbesEnded(c.Sandbox, "", 5*time.Second) })
	// Each count costs the API server a rendering of all its metrics.
	tick := time.Tick(time.Second)
	for before, now := 0, c.clusterWrites(); now != before; before, now = now, c.clusterWrites() {
		<-tick
	}
}

// converge returns the time of the last write before the cloud held the end state. It looks only when
// writes have paused, because a copy of so large a cloud would take the cores from the controller.
func (c *largeCluster) converge() time.Time {
	const pause = 2 * time.Second
	var looked time.Time
	c.await("the load balancers", func() error {
		if time.Since(*c.lastWrite.Load()) < pause || time.Since(looked) < pause {
			return errors.New("writes go on")
		}
		defer func() { looked = time.Now() }()
		return c.verifyFleet()
	})
	return *c.lastWrite.Load()
}

func (c *largeCluster) verifyFleet() error {
	nodes := map[netip.Addr]bool{}
	for _, servers := range [][]server{c.servers, c.machines} {
		for _, server := range servers {
			if err := c.verifyNode(server); err != nil {
				return fmt.Errorf("the Node %s: %w", server.name, err)
			}
			nodes[server.address] = true
		}
	}
	state := c.Cloud.State()
	if want := len(c.fleet) + len(c.backends); len(state.LoadBalancers) != want {
		return fmt.Errorf("%d Services have %d load balancers", want, len(state.LoadBalancers))
	}
	byAddress := map[string]sim.LoadBalancer{}
	for _, lb := range state.LoadBalancers {
		byAddress[lb.VIP.String()] = lb
	}
	for _, name := range c.fleet {
		service, err := c.services.Get(name)
		if err != nil || len(service.Status.LoadBalancer.Ingress) != 1 {
			return fmt.Errorf("the Service %s has no address", name)
		}
		if err := verifySubset(byAddress[service.Status.LoadBalancer.Ingress[0].IP], nodes, int(service.Spec.Ports[0].NodePort)); err != nil {
			return fmt.Errorf("the Service %s: %w", name, err)
		}
	}
	return nil
}

func verifySubset(lb sim.LoadBalancer, nodes map[netip.Addr]bool, nodePort int) error {
	if len(lb.Listeners) != 1 || lb.Listeners[0].Pool == nil || lb.Listeners[0].Pool.Monitor == nil {
		return errors.New("it lacks a listener, a pool or a health check")
	}
	members := lb.Listeners[0].Pool.Members
	if want := min(memberCap, len(nodes)); len(members) != want {
		return fmt.Errorf("it has %d members, not %d", len(members), want)
	}
	for _, m := range members {
		if !nodes[m.Address] || m.Port != nodePort || m.Weight == 0 {
			return fmt.Errorf("its member %s:%d is no node port", m.Address, m.Port)
		}
	}
	return nil
}

// postHeartbeats posts Node statuses for that long, each Node's every five minutes as a kubelet does, and returns their number.
func (c *largeCluster) postHeartbeats(length time.Duration) (posted int) {
	tick := time.NewTicker(5 * time.Minute / time.Duration(len(c.machines)))
	defer tick.Stop()
	for end := time.After(length); ; posted++ {
		select {
		case <-end:
			return posted
		case <-tick.C:
		}
		node, err := c.nodes.Get(c.machines[posted%len(c.machines)].name)
		require.NoError(c.t, err)
		node = node.DeepCopy()
		node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
		_, err = c.Client.CoreV1().Nodes().UpdateStatus(c.t.Context(), node, metav1.UpdateOptions{})
		require.NoError(c.t, err)
	}
}

var clusterWrite = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(?:nodes|services|events|pods|configmaps|secrets)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)$`)

// clusterWrites is the API server's own count. It leaves out leases and tokens, which any controller renews.
func (c *largeCluster) clusterWrites() (sum int) {
	metrics, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.t.Context())
	require.NoError(c.t, err)
	for _, series := range clusterWrite.FindAllSubmatch(metrics, -1) {
		n, err := strconv.Atoi(string(series[1]))
		require.NoError(c.t, err)
		sum += n
	}
	require.Positive(c.t, sum)
	return sum
}

// loseZone deletes a zone's Nodes. Once members are being replaced it creates a Service, and returns how long that took to serve.
func (c *largeCluster) loseZone() time.Duration {
	var lost, left []server
	for _, server := range c.machines {
		if server.zone == c.Cloud.Zones()[1] {
			lost = append(lost, server)
		} else {
			left = append(left, server)
		}
	}
	c.machines = left
	began := time.Now()
	var deleting sync.WaitGroup
	defer deleting.Wait()
	deleting.Go(func() {
		inParallel(c.testEnv, lost, func(server server) error {
			return c.Client.CoreV1().Nodes().Delete(c.t.Context(), server.name, metav1.DeleteOptions{})
		})
	})
	c.await("the fan-out to begin", func() error {
		if c.lastWrite.Load().Before(began) {
			return errors.New("nothing has been written")
		}
		return nil
	})
	began = time.Now()
	// Only the Nodes with a kubelet answer, and they are the ones with pods.
	c.expose([]string{newcomer}, func(s *corev1.Service) {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		// By default the cloud would spend ten seconds on three probes, whatever the controller does.
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, "kubernetes.io/elb.health-check-option", `{"delay":1,"timeout":1,"max_retries":1}`)
	})
	client := traffic.From(c.t, c.Network, c.machines[0].address.String())
	return c.await("a reply from the new Service", func() error {
		service, err := c.services.Get(newcomer)
		if err != nil || len(service.Status.LoadBalancer.Ingress) == 0 {
			return errors.New("it has no address")
		}
		_, err = client.Ask(traffic.HTTP, netip.AddrPortFrom(netip.MustParseAddr(service.Status.LoadBalancer.Ingress[0].IP), uint16(ports[0])))
		return err
	}).Sub(began)
}
