// Package soak runs two replicas of the real binary under traffic and churn, while their processes, the
// API server and the cloud fail in a seeded order.
package soak

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

var (
	duration = flag.Duration("duration", 0, "How long to go on; without it, there is one short round")
	seed     = flag.Uint64("seed", 1, "Decides the churn and the order of disruptions")
	cloud    = flag.String("cloud", "", "huawei, otc or oci; the default is Huawei Cloud and OCI side by side")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// waitTimeout is generous: after an outage, informers alone may pause for a minute.
const waitTimeout = 4 * time.Minute

// world is the cluster and all that the soak knows to be true of it. Only the test's goroutine
// changes it, except for the tally.
type world struct {
	*sandbox.Sandbox
	t        *testing.T
	random   *rand.Rand
	tally    tally
	replicas []replica
	provider provider

	// nodes holds every Node whose server exists, and transient those of them that come and go.
	nodes     map[string]types.UID
	transient []*sandbox.Node
	// services holds the Services that come and go.
	services []string
	// addresses holds the first address that each Service had.
	addresses map[types.UID]string
	serial    int
}

// provider is all that the soak does differently from cloud to cloud.
type provider interface {
	// steadyServices must lose no request, whatever happens.
	steadyServices() map[string][]edit
	// transientServices are the kinds of Service that come and go.
	transientServices() [][]edit
	// addForeignResources makes what another cluster with the same names would, and a load balancer for Services to name.
	// It returns a test of whether a write touches them, and a description of them that must not change.
	addForeignResources() (touches func(calls.Call) bool, describe func() any)
	// compare returns nil if the cloud holds what these ready Services need, and nothing more.
	compare([]corev1.Service) error
	nodeOptions(name string) sandbox.NodeOptions
	// isMember reports whether a steady Service sends traffic to the Node.
	isMember(*sandbox.Node) bool
	deleteServer(*sandbox.Node) error
}

func TestNothingIsLostOrLeaked(t *testing.T) {
	clouds := []string{"huawei", "oci"}
	if *cloud != "" {
		clouds = []string{*cloud}
	}
	for _, name := range clouds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start(t, name).soak()
		})
	}
}

func (w *world) soak() {
	t := w.t
	foreignIsIntact := w.watchForeignResources()
	stopTraffic := w.serveSteadily()
	disruptions := []func(){w.killLeader, w.freezeLeader, w.interruptAPIServer, w.interruptCloud}
	began := time.Now()
	for first := true; first || time.Since(began) < *duration; first = false {
		for _, i := range w.random.Perm(len(disruptions)) {
			w.churn()
			disruptions[i]()
			w.checkNodesAndAddresses()
		}
		w.settle()
		t.Logf("%s: %s", time.Since(began).Round(time.Second), w.tally.format("; "))
		require.False(t, t.Failed())
		// Changes of the leader are the disruptions whose cost grows least with the load on the machine.
		disruptions = []func(){w.killLeader, w.killLeader, w.freezeLeader, w.freezeLeader, w.stopLeader, w.interruptAPIServer, w.interruptCloud, w.interruptCloud}
	}
	stopTraffic()
	w.deleteServices()
	w.checkNodesAndAddresses()
	foreignIsIntact()
	w.tally.add("resources leaked", len(w.Simulator.Leftovers()))
	assert.Empty(t, w.Simulator.Leftovers())
	t.Logf("seed %d, %s:\n%s", *seed, time.Since(began).Round(time.Second), w.tally.format("\n"))
}

func start(t *testing.T, cloud string) *world {
	// With shorter seconds, health checks would time out whenever the machine is busy.
	const second, provisionTime = 250 * time.Millisecond, 200 * time.Millisecond
	w := &world{t: t, random: rand.New(rand.NewPCG(*seed, 0)), nodes: map[string]types.UID{}, addresses: map[types.UID]string{}}
	w.tally.counts = map[string]int{}
	var options sandbox.Options
	switch cloud {
	case "huawei", "otc":
		w.provider = &huaweiCloud{world: w}
		options.Cloud = huawei.Options{Second: second, ProvisionTime: provisionTime}
		if cloud == "otc" {
			options.Cloud.Profile = huawei.OTC
		}
	case "oci":
		w.provider = &oracleCloud{world: w}
		options.OCI = &oci.Options{Second: second, ProvisionTime: provisionTime, UpdateTime: provisionTime / 2}
	default:
		t.Fatalf("-cloud=%s is not simulated; use huawei, otc or oci", cloud)
	}
	options.Cluster.ControlPlane.NoScheduler = true
	var err error
	w.Sandbox, err = sandbox.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Stop()) })
	w.runReplicas()
	for _, name := range steadyNodes {
		w.join(name)
	}
	require.NoError(t, w.join("not-ready").SetReady(t.Context(), false))
	return w
}

func (w *world) await(what string, check func() error) {
	w.t.Helper()
	poll.Options{Timeout: waitTimeout, Interval: 250 * time.Millisecond}.Until(w.t, what, check)
}

// serveSteadily creates the long-lived Services, and asks each five times a second until stop is called.
func (w *world) serveSteadily() (stop func()) {
	w.deploy("steady", steadyNodes[0])
	for name, edits := range w.provider.steadyServices() {
		w.expose(name, "steady", edits...)
	}
	w.deploy("passing", steadyNodes[1])
	w.settle()
	visitor, done := traffic.From(w.t, w.Network, traffic.Internet), make(chan struct{})
	var visitors sync.WaitGroup
	stop = sync.OnceFunc(func() { close(done); visitors.Wait() })
	w.t.Cleanup(stop)
	w.tally.add("requests lost", 0)
	for name := range w.provider.steadyServices() {
		url := "http://" + w.addresses[w.service(name).UID] + "/"
		w.await("an answer from "+name, func() error { _, err := visitor.Get(url); return err })
		visitors.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(200 * time.Millisecond):
				}
				if _, err := visitor.Get(url); assert.NoError(w.t, err, "a request to %s at %s", name, time.Now()) {
					w.tally.add("requests answered", 1)
				} else {
					w.tally.add("requests lost", 1)
				}
			}
		})
	}
	return stop
}

// record counts an action, and logs it with a time that can be compared with the replicas' logs.
func (w *world) record(what, detail string) {
	w.t.Helper()
	w.tally.add(what, 1)
	w.t.Log(time.Now().Format("15:04:05.000"), what+":", detail)
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

// faultUnless counts a check's failure, and shows a zero if there is none.
func (t *tally) faultUnless(ok bool, what string) {
	if t.add(what, 0); !ok {
		t.add(what, 1)
	}
}

func (t *tally) format(separator string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		lines = append(lines, fmt.Sprint(what, ": ", t.counts[what]))
	}
	return strings.Join(lines, separator)
}
