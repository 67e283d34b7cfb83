package safety

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestFailOver(t *testing.T) {
	f := &failOver{Cluster: start(t, []string{
		"--concurrent-service-syncs=1", "--cluster-cidr=172.20.0.0/16", "--route-reconciliation-period=200ms",
	}, "[Routes]", "enabled = true")}
	f.key = f.Cloud.AccessKey()
	t.Run("on SIGTERM", func(t *testing.T) { f.test(t, f.terminate) })
	t.Run("when the lease is lost", func(t *testing.T) { f.test(t, f.takeLease) })
}

type failOver struct {
	*harness.Cluster
	// key tells the leader's calls from the standby's.
	key string
	// routes counts the Nodes that need one.
	routes int
}

// test deposes the leader with a write of each kind under way, and more queued behind them. Once the leader has been
// told to stop or has lost its lease, depose calls resume, and the cloud answers those writes.
func (f *failOver) test(t *testing.T, depose func(t *testing.T, resume func())) {
	a := f.App(t)
	standby, standbyKey := f.startStandby(t)
	g := holdWrites(t, f.Cloud, f.key, "CreateListener", "UpdateRouteTable")
	a.Expose(harness.PublicIP)
	f.addRoutedNode(t)
	g.awaitHeld(t)
	begun := f.Cloud.State().LoadBalancers
	require.Len(t, begun, 1)
	a.Expose(func(s *corev1.Service) { s.Name = "queued" })
	f.addRoutedNode(t)

	depose(t, g.resume)
	f.Controller, f.key = standby, standbyKey

	at := a.Ready(80)
	a.Run(t, "wait", "-n", a.Namespace, "service/queued", "--for=condition=LoadBalancerReady", "--timeout=60s")
	poll.Until(t, "every route", func() error {
		if routes := f.Cloud.RouteTables()[0].Routes; len(routes) != f.routes {
			return fmt.Errorf("the table has %v", routes)
		}
		return nil
	})
	state := f.Cloud.State()
	assert.Equal(t, begun[0].ID, state.LoadBalancer(at.Addr().String()).ID)
	assert.Len(t, state.LoadBalancers, 2)
	assert.Len(t, state.Listeners, 2)
	assert.Len(t, state.Pools, 2)
	assert.Len(t, state.EIPs, 1)
	assert.Empty(t, g.lateWrites())
}

func (f *failOver) terminate(t *testing.T, resume func()) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() {
		code, err := f.Controller.Stop(t.Context())
		assert.NoError(t, err)
		assert.Zero(t, code)
	})
	poll.Until(t, "the signal to arrive", func() error {
		if _, err := f.Controller.Get(t.Context(), "/healthz"); err == nil {
			return errors.New("the leader still serves")
		}
		return nil
	})
	resume()
}

// takeLease names a holder that never renews, so that the standby's turn comes one lease later.
func (f *failOver) takeLease(t *testing.T, resume func()) {
	_, err := f.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(t.Context(), "cloud-controller-manager", types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"another","leaseDurationSeconds":10}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	poll.Until(t, "the leader to give up", func() error {
		if f.Controller.Err() == nil {
			return errors.New("it still runs")
		}
		return nil
	})
	resume()
	assert.ErrorContains(t, f.Controller.Err(), "exit status 1")
}

func (f *failOver) startStandby(t *testing.T) (*sandbox.Controller, string) {
	key := sim.Key{Access: f.key + "X", Secret: "standby-secret-key"}
	f.Cloud.AddKey(key)
	options := f.Controller.Options
	options.ConfigLines = append(slices.Clip(options.ConfigLines), "[Global]", "access-key="+key.Access, "secret-key="+key.Secret)
	standby, err := f.StartController(t.Context(), options)
	require.NoError(t, err)
	return standby, key.Access
}

func (f *failOver) addRoutedNode(t *testing.T) {
	f.routes++
	name := fmt.Sprint("routed-", f.routes)
	_, err := f.AddNode(t.Context(), sandbox.NodeOptions{Name: name, Kubelet: kubelet.Options{
		PodRanges: []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("172.20.%d.0/24", f.routes))},
	}})
	require.NoError(t, err)
	poll.Until(t, name+" to be initialised", func() error {
		node, err := f.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Value == "true" }) {
			return fmt.Errorf("it has the taints %v", node.Spec.Taints)
		}
		return err
	})
}

// gate holds back some of a key's writes before the cloud acts on them, and notes all that arrive after it has opened.
type gate struct {
	open   chan struct{}
	resume func()

	mu sync.Mutex
	// awaited holds the operations that have yet to arrive.
	awaited map[string]bool
	late    []string
}

func holdWrites(t *testing.T, cloud *sim.Cloud, key string, operations ...string) *gate {
	g := &gate{open: make(chan struct{}), awaited: map[string]bool{}}
	g.resume = sync.OnceFunc(func() { close(g.open) })
	t.Cleanup(g.resume)
	for _, operation := range operations {
		g.awaited[operation] = true
	}
	t.Cleanup(cloud.Inject(sim.Fault{Match: func(call sim.Call) bool {
		if call.Write && call.AccessKey == key {
			if g.note(call); slices.Contains(operations, call.Operation) {
				<-g.open
			}
		}
		return false
	}}))
	return g
}

func (g *gate) note(call sim.Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.open:
		g.late = append(g.late, call.String())
	default:
		delete(g.awaited, call.Operation)
	}
}

func (g *gate) awaitHeld(t *testing.T) {
	poll.Until(t, "the leader's writes", func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.awaited) > 0 {
			return fmt.Errorf("%v did not come", slices.Sorted(maps.Keys(g.awaited)))
		}
		return nil
	})
}

func (g *gate) lateWrites() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.late)
}
