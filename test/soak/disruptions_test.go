package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/sandbox"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
)

// runReplicas keeps two replicas running, as kubelets would.
func (w *world) runReplicas() {
	var kubelets sync.WaitGroup
	for range 2 {
		replica := w.NewController(sandbox.ControllerOptions{Binary: harness.Binary, Args: []string{
			"--v=2", "--drift-check-period=5s", "--node-monitor-period=1s",
			"--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s", "--leader-elect-retry-period=1s",
		}})
		require.NoError(w.t, replica.Start(w.t.Context()))
		w.replicas = append(w.replicas, replica)
		kubelets.Go(func() { w.keepRunning(w.t.Context(), replica) })
	}
	w.t.Cleanup(func() {
		kubelets.Wait()
		for _, replica := range w.replicas {
			log, err := replica.Log()
			assert.NoError(w.t, err)
			for _, crash := range []string{"panic:", "fatal error:", "Panic while syncing", "Observed a panic"} {
				if at := strings.Index(log, crash); at >= 0 {
					w.t.Error(log[at:min(len(log), at+4000)])
				}
			}
			if w.t.Failed() {
				w.t.Log("the end of a replica's log:\n" + log[max(0, len(log)-10000):])
			}
		}
	})
}

func (w *world) keepRunning(ctx context.Context, replica *sandbox.Controller) {
	for {
		// This returns at once after a start that failed, as one does without an API server.
		_, _ = replica.Wait(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
		if replica.Start(ctx) == nil {
			w.tally.add("replicas restarted", 1)
		}
	}
}

func (w *world) leader() (leader *sandbox.Controller) {
	w.await("a leader", func() error {
		for _, leader = range w.replicas {
			// Only the leader has controllers whose health it can report.
			if health, _ := leader.Get(w.t.Context(), "/healthz?verbose"); strings.Contains(health, "service-lb-controller") {
				return nil
			}
		}
		return errors.New("no replica runs its controllers")
	})
	return leader
}

// killLeader strikes in the middle of a job, after a write has taken effect and before its reply.
func (w *world) killLeader() {
	var left atomic.Int32
	left.Store(1 + w.random.Int32N(4))
	var reached atomic.Bool
	killed := make(chan struct{})
	defer close(killed)
	defer w.Cloud.OnWrite(func(sim.Call) {
		if left.Add(-1) == 0 {
			reached.Store(true)
			<-killed
		}
	})()
	w.addService()
	w.await("a write to the cloud", func() error {
		if !reached.Load() {
			return errors.New("there were too few")
		}
		return nil
	})
	leader := w.leader()
	leader.Kill()
	w.did("leaders killed", leader.LogFile)
}

// lapse is the length of an outage: some are shorter than the lease, and some longer.
func (w *world) lapse() { time.Sleep(time.Duration(1000+w.random.IntN(6000)) * time.Millisecond) }

func (w *world) interruptAPIServer() {
	require.NoError(w.t, w.InterruptAPIServer(w.t.Context(), w.lapse))
	w.did("API server outages", "over")
	w.await("the API server", func() error { _, err := w.listServices(); return err })
}

var outages = []sim.Fault{
	{Status: http.StatusServiceUnavailable},
	{Status: http.StatusTooManyRequests},
	{Status: http.StatusNotFound},
	{Status: http.StatusUnauthorized, Times: 3},
	{Hang: true},
	{LoseReply: true},
	{LoseReply: true, Status: http.StatusGatewayTimeout, Match: func(call sim.Call) bool { return call.Write }},
}

func (w *world) interruptCloud() {
	w.leader()
	fault := pick(w, outages)
	defer w.Cloud.Inject(fault)()
	w.addService()
	w.lapse()
	w.did("cloud outages", fmt.Sprintf("over: %+v", fault))
}
