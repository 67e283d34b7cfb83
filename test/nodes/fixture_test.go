package nodes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/rig"
)

func TestMain(m *testing.M) {
	// The heap is tiny and short-lived, so the default would spend much of the run collecting it.
	debug.SetGCPercent(400)
	klog.SetLogger(klog.Logger{})
	// The default handlers pace themselves by the real clock, which is decades ahead of the virtual one.
	utilruntime.ErrorHandlers = nil
	// A run without these flags tries the same few histories every time.
	utilruntime.Must(errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "50")))
	os.Exit(m.Run())
}

// refreshPeriod is the default of --node-status-update-frequency.
const refreshPeriod = node.RefreshPeriod

// machine is a server of the cloud, or a computer outside it.
type machine struct {
	name string
	// id is the server's. It is empty outside the cloud.
	id string
	// uuid is the system UUID.
	uuid string
	// publicAddress may be zero.
	address, publicAddress netip.Addr
	// kubelet is the one that ran last. stopKubelet is nil while none runs.
	kubelet     kubelet
	stopKubelet context.CancelFunc
}

// serverSpec describes a server to launch. Only the name is needed.
type serverSpec struct {
	name string
	// subnet is the cluster's, and address the next free one, unless set.
	subnet  string
	address netip.Addr
	public  bool
	// groups are the ids of its security groups, or else the default one.
	groups []string
}

// deletion is how a deleted server shows in the cloud's API.
type deletion int

const (
	notFound deletion = iota
	shownAsDeleted
)

// platform is a simulated cloud with its provider.
type platform interface {
	addServer(serverSpec) (id string, address, publicAddress netip.Addr)
	setRunning(id string, running bool)
	deleteServer(id string, how deletion)
	hideServer(id string) (show func())
	// addNetwork adds a network with the same address ranges as the cluster's.
	addNetwork(name string) (id, subnet string)
	// connect returns the inventory of a provider that remembers nothing.
	connect() *inventory.Inventory
	// startControllers starts those that only this cloud has.
	startControllers(*process)
}

// process is one run of Hawser.
type process struct {
	ctx          context.Context
	cancel       context.CancelFunc
	running      sync.WaitGroup
	client       kubernetes.Interface
	informers    informers.SharedInformerFactory
	nodeInformer cache.SharedIndexInformer
	inventory    *inventory.Inventory
	nodes        *node.Nodes
	recorder     *fakecluster.Recorder
}

// fixture is a cluster that starts without servers and Nodes, and without Hawser.
type fixture struct {
	*apiServer
	t         testing.TB
	ctx       context.Context
	platform  platform
	simulator rig.Simulator
	recorder  *fakecluster.Recorder
	// uuidIsID gives the servers that are launched later their id as their system UUID.
	uuidIsID bool
	machines []*machine
	// process is the latest, and stop ends it.
	process *process
	stop    func()
}

func newFixture(t testing.TB, p platform, simulator rig.Simulator) *fixture {
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	f := &fixture{apiServer: newAPIServer(), t: t, ctx: ctx, platform: p, simulator: simulator, recorder: &fakecluster.Recorder{}, stop: func() {}}
	go wait.UntilWithContext(ctx, f.monitorNodes, nodeMonitorPeriod)
	t.Cleanup(func() {
		f.stop()
		cancel()
		// A listing that was shared between callers may outlive them.
		f.pass(10 * time.Minute)
	})
	return f
}

func onEveryCloud(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("huawei", func(t *testing.T) { onHuawei(t, func(t *testing.T, f *fixture, _ *huawei) { test(t, f) }) })
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, f *fixture, _ *oci) { test(t, f) }) })
}

// start replaces Hawser's process with one that remembers nothing. It is wired as in package manager, with the same defaults.
func (f *fixture) start() {
	f.stop()
	ctx, cancel := context.WithCancel(f.ctx)
	client := f.client(ctx)
	client.PrependReactor("*", "events", f.recorder.React)
	p := &process{ctx: ctx, cancel: cancel, client: client, informers: informers.NewSharedInformerFactory(client, 0),
		inventory: f.platform.connect(), recorder: f.recorder}
	f.process = p
	f.stop = func() { cancel(); p.running.Wait() }

	p.nodeInformer = p.informers.InformerFor(&corev1.Node{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return node.NewInformer(client)
	})
	informer := p.informers.Core().V1().Nodes()
	p.nodes = node.New(p.inventory, informer.Lister(), client, f.recorder)
	require.NoError(f.t, p.nodes.Follow(ctx, p.nodeInformer))

	metrics := controllermetrics.NewControllerManagerMetrics("test")
	initializer, err := nodecontroller.NewCloudNodeController(p.nodes.ForRefresh(ctx, informer, 1), client, p.nodes.Provider("test"), refreshPeriod, 32, 1)
	require.NoError(f.t, err)
	p.running.Go(func() { initializer.RunWithContext(ctx, metrics) })
	lifecycle, err := nodelifecycle.NewCloudNodeLifecycleController(node.ForLifecycle(informer), client, p.nodes.Provider("test"), nodeMonitorPeriod, 8)
	require.NoError(f.t, err)
	p.running.Go(func() { lifecycle.Run(ctx, metrics) })

	f.platform.startControllers(p)
	p.informers.Start(ctx.Done())
	synctest.Wait()
}

// pass lets virtual time go by.
func (f *fixture) pass(d time.Duration) { fakecluster.Advance(d) }

// outsideMachine adds a machine that is no server of the cloud.
func (f *fixture) outsideMachine(name string, address netip.Addr) *machine {
	m := &machine{name: name, address: address, uuid: fmt.Sprintf("4c4c4544-0000-4000-8000-%012d", len(f.machines))}
	f.machines = append(f.machines, m)
	return m
}

// launch adds a running server, without a kubelet.
func (f *fixture) launch(spec serverSpec) *machine {
	id, address, publicAddress := f.platform.addServer(spec)
	m := f.outsideMachine(spec.name, address)
	m.id, m.publicAddress = id, publicAddress
	if f.uuidIsID {
		m.uuid = id
	}
	return m
}

// addNode launches a server, and joins it under its own name.
func (f *fixture) addNode(name string) *machine {
	m := f.launch(serverSpec{name: name})
	f.join(m, kubelet{})
	return m
}

func (f *fixture) powerOff(m *machine) {
	f.silence(m)
	f.platform.setRunning(m.id, false)
}

func (f *fixture) powerOn(m *machine) {
	f.platform.setRunning(m.id, true)
	f.join(m, m.kubelet)
}

func (f *fixture) destroy(m *machine, how deletion) {
	f.silence(m)
	f.platform.deleteServer(m.id, how)
}

// events returns the messages of a Node's events with that reason.
func (f *fixture) events(node, reason string) (messages []string) {
	for _, e := range f.recorder.All() {
		if e.Name == node && e.Reason == reason {
			messages = append(messages, e.Message)
		}
	}
	return messages
}
