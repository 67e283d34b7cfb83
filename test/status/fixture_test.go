// Package status tests that the condition, the events and `hawser plan` tell the truth. The real Service controller
// runs on a real provider and its simulated cloud, with a fake API server and in virtual time.
package status

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/oci"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/fakecluster/fakeview"
	"hawser.io/hawser/test/rig"
)

const (
	namespace   = "shop"
	driftPeriod = 45 * time.Second
	// longEnough covers the longest back-off, and several drift checks.
	longEnough = 8 * time.Minute
)

var defaultsName = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "loadbalancer-config"}

type fixture struct {
	*rig.Cluster
	t      *testing.T
	client *fakecluster.Cluster
	traits cloud.Traits
	source defaults.Source
	// addServer adds a server to the cloud and its Node to the rig.
	addServer func(name string)
	// holds counts the cloud's load balancers, and their members.
	holds func() (balancers, members int)
	// public are the annotations that ask for a public address.
	public []string
	// tune changes the options of the controllers that start later.
	tune func(*service.Options)
	stop func()

	mu sync.Mutex
	// withdrawn counts the writes that made LoadBalancerReady false.
	withdrawn int
}

func onHuawei(t *testing.T, test func(*testing.T, *fixture, *rig.Rig), tune ...func(*sim.Options)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.NewVirtual(t, tune...)
		f := &fixture{Cluster: r.Cluster, traits: huawei.Traits, addServer: func(name string) { r.AddNode(sim.ServerSpec{Name: name}) }}
		f.source = defaults.Source{
			ConfigMaps: []types.NamespacedName{defaultsName}, Lease: types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "lease"},
		}
		f.public = []string{"elb.eip-auto-create-option", rig.PublicIP}
		f.holds = func() (balancers, members int) {
			state := r.Cloud.State()
			for _, pool := range state.Pools {
				members += len(pool.Members)
			}
			return len(state.LoadBalancers), members
		}
		f.run(t, func() { test(t, f, r) })
	})
}

func onEveryCloud(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("huawei", func(t *testing.T) { onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) { test(t, f) }) })
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, f *fixture, _ *rig.OCI) { test(t, f) }) })
}

func onOCI(t *testing.T, test func(*testing.T, *fixture, *rig.OCI), tune ...func(*ocisim.Options)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.NewVirtualOCI(t, tune...)
		f := &fixture{Cluster: r.Cluster, traits: oci.Traits, addServer: func(name string) { r.AddNode(ocisim.InstanceSpec{Name: name}) }}
		f.holds = func() (balancers, members int) {
			state := r.Cloud.State()
			for _, b := range state.Balancers {
				for _, set := range b.BackendSets {
					members += len(set.Backends)
				}
			}
			return len(state.Balancers), members
		}
		f.run(t, func() { test(t, f, r) })
	})
}

func (f *fixture) run(t *testing.T, test func()) {
	f.t = t
	f.client = fakecluster.New(t)
	f.source.Table = f.traits.Settings
	f.client.PrependReactor("patch", "services", func(action clienttesting.Action) (bool, runtime.Object, error) {
		var patch corev1.Service
		assert.NoError(t, json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), &patch))
		f.mu.Lock()
		defer f.mu.Unlock()
		if meta.IsStatusConditionFalse(patch.Status.Conditions, service.ConditionReady) {
			f.withdrawn++
		}
		return false, nil, nil
	})
	for _, node := range f.Nodes {
		f.register(node)
	}
	f.start()
	defer func() {
		f.stop()
		// A listing that was shared between callers may outlive them.
		f.pass(longEnough)
	}()
	test()
}

func (f *fixture) register(n cloud.Node) {
	_, err := f.client.CoreV1().Nodes().Create(f.t.Context(), fakecluster.ReadyNode(n), metav1.CreateOptions{})
	require.NoError(f.t, err)
}

func (f *fixture) join(name string) {
	f.addServer(name)
	f.register(*f.Node(name))
}

func (f *fixture) options(ctx context.Context) view.Options {
	f.Restart()
	options, err := fakeview.Connect(ctx, f.client, f.source, view.Options{
		Servers: f.Inventory, Balancers: f.Balancers, Traits: f.traits, ClusterID: f.ClusterID, ClusterName: f.ClusterName,
	})
	require.NoError(f.t, err)
	return options
}

// start runs a controller that remembers nothing.
func (f *fixture) start() {
	ctx, cancel := context.WithCancel(klog.NewContext(f.t.Context(), klog.Logger{}))
	var running sync.WaitGroup
	f.stop = func() { cancel(); running.Wait() }
	options := service.Options{View: f.options(ctx), Recorder: f.client.Events, Workers: 4, DriftPeriod: driftPeriod}
	options.Servers = f.Inventory
	if f.tune != nil {
		f.tune(&options)
	}
	running.Go(func() { assert.NoError(f.t, service.Run(ctx, options)) })
	f.pass(time.Second)
}

// plan is `hawser plan` for the Service web, as text.
func (f *fixture) plan() (plan.Report, string) {
	ctx, cancel := context.WithCancel(klog.NewContext(f.t.Context(), klog.Logger{}))
	defer cancel()
	v, err := fakeview.Start(ctx, f.options(ctx))
	require.NoError(f.t, err)
	report, err := plan.Plan(ctx, v, namespace, "web")
	require.NoError(f.t, err)
	var text strings.Builder
	require.NoError(f.t, report.WriteText(&text))
	return report, text.String()
}

// pass lets virtual time go by.
func (f *fixture) pass(d time.Duration) { fakecluster.Advance(d) }

func (f *fixture) create(s *rig.Service) {
	_, err := f.client.CoreV1().Services(namespace).Create(f.t.Context(), s.Service, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

// serve creates a Service, and waits until it is ready.
func (f *fixture) serve(name string, annotations ...string) {
	f.t.Helper()
	f.create(f.Service(name, annotations...))
	f.pass(longEnough)
	f.requireReady(name)
}

func (f *fixture) get(name string) *corev1.Service {
	s, err := f.client.CoreV1().Services(namespace).Get(f.t.Context(), name, metav1.GetOptions{})
	require.NoError(f.t, err)
	return s
}

func (f *fixture) edit(name string, change func(*corev1.Service)) {
	s := f.get(name)
	change(s)
	_, err := f.client.CoreV1().Services(namespace).Update(f.t.Context(), s, metav1.UpdateOptions{})
	require.NoError(f.t, err)
	synctest.Wait()
}

func (f *fixture) annotate(name, key, value string) {
	f.edit(name, func(s *corev1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, value) })
}

func (f *fixture) restrict(name string, ranges ...string) {
	f.edit(name, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = ranges })
}

func (f *fixture) condition(name string) metav1.Condition {
	condition := meta.FindStatusCondition(f.get(name).Status.Conditions, service.ConditionReady)
	require.NotNil(f.t, condition)
	return *condition
}

func (f *fixture) requireReady(name string) {
	f.t.Helper()
	require.Equal(f.t, metav1.ConditionTrue, f.condition(name).Status, f.condition(name).Message)
}

func (f *fixture) requireNotReady(name string, reason cloud.Reason, text string) {
	f.t.Helper()
	condition := f.condition(name)
	require.Equal(f.t, metav1.ConditionFalse, condition.Status, condition.Message)
	require.Equal(f.t, string(reason), condition.Reason, condition.Message)
	require.Contains(f.t, condition.Message, text)
}

// withdrawals counts how often LoadBalancerReady was made false since the last call.
func (f *fixture) withdrawals() (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, f.withdrawn = f.withdrawn, 0
	return n
}

// events returns those of one reason, and forgets all so far.
func (f *fixture) events(reason cloud.Reason) []string {
	return slices.DeleteFunc(f.client.Events.TakeTexts(), func(event string) bool { return strings.Fields(event)[1] != string(reason) })
}
