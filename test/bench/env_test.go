package bench

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/test/e2e/harness"
)

// timings are the cloud's. The zero value is an instant cloud.
type timings struct{ latency, provision time.Duration }

// setting is what exists before the first work.
type setting struct {
	cloud cloud
	nodes int
	tune  func(*sandbox.Options)
	// args are further flags of every contender.
	args []string
}

// testEnv is a sandbox with one contender, and a record of the Nodes and Services that were created in it.
type testEnv struct {
	*sandbox.Sandbox
	timings
	cloud      cloud
	t          *testing.T
	controller *sandbox.Controller

	servers []server
	// backends holds, for each Service, the servers that run its pods.
	backends map[string][]server

	nodes          corelisters.NodeLister
	services       corelisters.ServiceNamespaceLister
	pods           corelisters.PodNamespaceLister
	endpointSlices discoverylisters.EndpointSliceNamespaceLister
	// changed is signalled by each change to the cluster or the cloud.
	changed chan struct{}
}

// newTestEnv returns once the contender is idle, and each Node is initialised and runs a ready pod.
func newTestEnv(t *testing.T, set setting, c contender, times timings) *testEnv {
	t.Helper()
	var options sandbox.Options
	set.cloud.configure(&options, times)
	// The control plane shares its cores with the contender, so it runs only what the works need.
	options.Cluster.ControlPlane = controlplane.Options{
		NoScheduler:           true,
		ControllerManagerArgs: []string{"--controllers=serviceaccount,endpoint,endpointslice"},
		APIServerArgs:         []string{"--disable-admission-plugins=TaintNodesByCondition"},
	}
	if set.tune != nil {
		set.tune(&options)
	}
	box, err := sandbox.Start(t.Context(), options)
	require.NoError(t, err)
	c.ConfigLines = slices.Concat(set.cloud.configLines(box), c.ConfigLines)
	c.Args = slices.Concat(c.Args, set.args)
	s := &testEnv{
		Sandbox: box, timings: times, t: t, controller: box.NewController(c.ControllerOptions),
		backends: map[string][]server{}, changed: make(chan struct{}, 1),
	}
	t.Cleanup(func() {
		if log, _ := s.controller.Log(); t.Failed() {
			t.Logf("%s's log ends:\n%s", c, log[max(0, len(log)-4000):])
		}
		assert.NoError(t, box.Stop())
	})
	s.cloud, err = set.cloud.prepare(box)
	require.NoError(t, err)
	s.watch()
	servers := s.addServers(set.nodes)
	s.register(servers)
	s.addPods(servers)
	s.start()
	s.await("the Nodes", s.verify)
	s.await("the pods", s.verifyPods)
	s.settle()
	return s
}

// watch keeps a copy of the cluster, so that waiting puts no load on the API server.
func (s *testEnv) watch() {
	signal := func() {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
	s.Simulator.OnWrite(func(calls.Call) { signal() })
	factory := informers.NewSharedInformerFactory(s.Client, 0)
	core, endpointSlices := factory.Core().V1(), factory.Discovery().V1().EndpointSlices()
	for _, informer := range []cache.SharedIndexInformer{core.Nodes().Informer(), core.Services().Informer(), core.Pods().Informer(), endpointSlices.Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { signal() }, UpdateFunc: func(_, _ any) { signal() }, DeleteFunc: func(any) { signal() },
		})
		require.NoError(s.t, err)
	}
	s.nodes, s.services, s.pods = core.Nodes().Lister(), core.Services().Lister().Services(namespace), core.Pods().Lister().Pods(namespace)
	s.endpointSlices = endpointSlices.Lister().EndpointSlices(namespace)
	factory.Start(s.t.Context().Done())
	s.t.Cleanup(factory.Shutdown)
}

// start returns once the contender leads, since only then does it report on its controllers.
func (s *testEnv) start() {
	s.t.Helper()
	require.NoError(s.t, s.controller.Start(s.t.Context()))
	s.await("the controllers to start", func() error {
		health, err := s.controller.Get(s.t.Context(), "/healthz?verbose")
		if err == nil && !strings.Contains(health, "[+]service") {
			return errors.New(health)
		}
		return err
	})
}

// stop kills the contender, since the incumbent ignores SIGTERM. It deletes the leases, so that the next one need not wait.
func (s *testEnv) stop() {
	s.t.Helper()
	s.controller.Kill()
	for _, lease := range []string{"cloud-controller-manager", "endpoint-slice-listener"} {
		if err := s.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(s.t.Context(), lease, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			require.NoError(s.t, err)
		}
	}
}

// await returns the time at which check first passes. Unlike package poll it wakes on each change, so that this time is exact.
func (s *testEnv) await(what string, check func() error) time.Time {
	s.t.Helper()
	patience := 2*time.Minute + 6000*s.latency + 40*s.provision
	if s.controller.Options.InCluster {
		// In the slowest work, a peer makes some 25,000 calls and 200 load balancers, one after another.
		patience *= 5
	}
	deadline := time.Now().Add(patience)
	for {
		began := time.Now()
		err := check()
		if err == nil {
			return time.Now()
		}
		require.NoError(s.t, s.controller.Err())
		if began.After(deadline) {
			s.t.Fatalf("waiting for %s: %v", what, err)
		}
		// Checks get a tenth of a core at most, unless that would blur the result.
		time.Sleep(min(9*time.Since(began), 10*time.Millisecond))
		select {
		case <-s.changed:
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// settle waits until the calls that trail a work have ended, and returns when the last one began.
// It disregards the reads of servers, which never end while a contender refreshes its Nodes.
func (s *testEnv) settle() (last time.Time) {
	s.t.Helper()
	s.await("the lasting health checks", func() error { return harness.CheckFastProbesEnded(s.Sandbox, "", 5*time.Second) })
	since, quiet := time.Now(), 500*time.Millisecond+10*s.latency
	if len(s.Simulator.Writes()) > 0 {
		quiet += s.cloud.pollInterval(s.timings)
	}
	s.await("the calls to end", func() error {
		// The log has the calls in the order in which they ended.
		for _, call := range s.Simulator.Calls() {
			if call.Time.After(last) && !s.cloud.refreshes(call) {
				last = call.Time
			}
		}
		if min(time.Since(since), time.Since(last)) < quiet {
			return errors.New("they go on")
		}
		return nil
	})
	return last
}
