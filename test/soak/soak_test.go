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
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

var (
	duration = flag.Duration("duration", 0, "How long to go on; each disruption strikes at least once")
	seed     = flag.Uint64("seed", 1, "Decides the churn and the order of disruptions")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// patience only bounds a failure. After an outage, informers alone may pause for a minute.
const patience = 4 * time.Minute

// world is the cluster and all that the soak knows to be true of it. Only the test's goroutine
// changes it, except for the tally.
type world struct {
	*sandbox.Sandbox
	t        *testing.T
	random   *rand.Rand
	tally    tally
	replicas []*sandbox.Controller

	// nodes holds every Node whose server lives, and passing those of them that come and go.
	nodes   map[string]types.UID
	passing []*sandbox.Node
	// services holds the Services that come and go.
	services []string
	// addresses holds the first address that each Service had.
	addresses map[types.UID]string
	// lent is a foreign load balancer that Services may name.
	lent   string
	serial int
}

func TestNothingIsLostOrLeaked(t *testing.T) {
	w := start(t)
	foreignIsIntact := w.addForeignResources()
	stopTraffic := w.serveSteadily()
	disruptions := []func(){w.killLeader, w.interruptAPIServer, w.interruptCloud}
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
		// Killing the leader is the one disruption whose cost does not grow with the load on the machine.
		disruptions = []func(){w.killLeader, w.killLeader, w.killLeader, w.interruptAPIServer, w.interruptCloud, w.interruptCloud}
	}
	stopTraffic()
	w.deleteServices()
	w.checkNodesAndAddresses()
	foreignIsIntact()
	w.tally.add("resources leaked", len(w.Cloud.Leftovers()))
	assert.Empty(t, w.Cloud.Leftovers())
	assert.Empty(t, w.Door.Strays())
	t.Logf("seed %d, %s:\n%s", *seed, time.Since(began).Round(time.Second), w.tally.format("\n"))
}

func start(t *testing.T) *world {
	var options sandbox.Options
	// With shorter seconds, health checks would time out whenever the machine is busy.
	options.Cloud.Second, options.Cloud.ProvisionTime = 250*time.Millisecond, 200*time.Millisecond
	options.Cluster.ControlPlane.NoScheduler = true
	s, err := sandbox.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop()) })
	w := &world{Sandbox: s, t: t, random: rand.New(rand.NewPCG(*seed, 0)), nodes: map[string]types.UID{}, addresses: map[types.UID]string{}}
	w.tally.counts = map[string]int{}
	w.runReplicas()
	for _, name := range steadyNodes {
		w.join(name)
	}
	require.NoError(t, w.join("not-ready").SetReady(t.Context(), false))
	return w
}

func (w *world) await(what string, check func() error) {
	w.t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		require.Less(w.t, time.Since(began), patience, "waiting for %s: %v", what, err)
		time.Sleep(250 * time.Millisecond)
	}
}

// serveSteadily creates the long-lived Services, and asks each five times a second until stop is called.
func (w *world) serveSteadily() (stop func()) {
	w.deploy("steady", steadyNodes[0])
	for name, edits := range steadyServices {
		w.expose(name, "steady", append(edits, harness.PublicIP)...)
	}
	w.deploy("passing", steadyNodes[1])
	w.settle()
	visitor, done := traffic.From(w.t, w.Network, traffic.Internet), make(chan struct{})
	var visitors sync.WaitGroup
	stop = sync.OnceFunc(func() { close(done); visitors.Wait() })
	w.t.Cleanup(stop)
	w.tally.add("requests lost", 0)
	for name := range steadyServices {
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

// did counts an action, and logs it with a time that can be compared with the replicas' logs.
func (w *world) did(what, detail string) {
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
