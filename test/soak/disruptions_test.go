package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
)

type replica struct {
	*sandbox.Controller
	tap *harness.Tap
}

// leads is true once the replica runs its controllers. Only the leader has any whose health it can report.
func (r replica) leads(ctx context.Context) (bool, error) {
	health, err := r.Get(ctx, "/healthz?verbose")
	return strings.Contains(health, "service-lb-controller"), err
}

// runReplicas keeps two replicas running, as kubelets would.
func (w *world) runReplicas() {
	var kubelets sync.WaitGroup
	for range 2 {
		tap := harness.NewTap(w.t, w.Sandbox, sandbox.ControllerOptions{Binary: harness.Binary, Args: []string{
			"--v=2", "--drift-check-period=5s", "--node-monitor-period=1s",
			"--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s", "--leader-elect-retry-period=1s",
		}})
		controller := w.NewController(tap.Options)
		require.NoError(w.t, controller.Start(w.t.Context()))
		w.replicas = append(w.replicas, replica{controller, tap})
		kubelets.Go(func() { w.keepRunning(w.t.Context(), controller) })
	}
	w.t.Cleanup(func() {
		kubelets.Wait()
		for _, replica := range w.replicas {
			replica.Kill()
			log, err := replica.Log()
			assert.NoError(w.t, err)
			for _, crash := range []string{"panic:", "fatal error:", "Observed a panic", "Recovered from a panic"} {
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

// leaderAmong waits until one of the replicas leads.
func (w *world) leaderAmong(replicas []replica) (leader replica) {
	w.await("a leader", func() error {
		for _, leader = range replicas {
			if leads, _ := leader.leads(w.t.Context()); leads {
				return nil
			}
		}
		return errors.New("no replica runs its controllers")
	})
	return leader
}

// duringWrite disrupts the leader after one of its writes has taken effect and before it gets the reply.
func (w *world) duringWrite(disrupt func(leader replica)) replica {
	var writes atomic.Int32
	last := 1 + w.random.Int32N(4)
	disrupted := make(chan struct{})
	defer close(disrupted)
	defer w.Simulator.OnWrite(func(calls.Call) {
		if writes.Add(1) == last {
			<-disrupted
		}
	})()
	var added time.Time
	w.await("a write to the cloud", func() error {
		if writes.Load() >= last {
			return nil
		}
		// On OCI, one Service may take only two writes.
		if time.Since(added) > 3*time.Second {
			w.addService()
			added = time.Now()
		}
		return errors.New("there were too few")
	})
	leader := w.leaderAmong(w.replicas)
	disrupt(leader)
	return leader
}

func (w *world) killLeader() {
	w.record("leaders killed", w.duringWrite(replica.Kill).LogFile)
}

// stopLeader sends SIGTERM while a new Service is being built.
func (w *world) stopLeader() {
	leader := w.leaderAmong(w.replicas)
	w.addService()
	time.Sleep(time.Duration(w.random.IntN(500)) * time.Millisecond)
	_, err := leader.Stop(w.t.Context())
	require.NoError(w.t, err)
	w.record("leaders stopped", leader.LogFile)
}

// freezeLeader stops the leader's process until the other replica has taken over and the cluster has moved on.
func (w *world) freezeLeader() {
	var failed error
	frozen := w.duringWrite(func(leader replica) { failed = leader.Freeze() })
	if failed != nil {
		// On a busy machine, a leader can lose its lease by itself.
		w.record("leaders that ended before their freeze", failed.Error())
		return
	}
	w.leaderAmong(slices.DeleteFunc(slices.Clone(w.replicas), func(r replica) bool { return r == frozen }))
	stopAudit := frozen.tap.Audit()
	w.editService()
	w.addService()
	// A leader that cannot read its lease has only its own clock to tell that it is deposed.
	uninformed := w.random.IntN(3) > 0
	frozen.tap.HoldLeases.Store(uninformed)
	defer frozen.tap.HoldLeases.Store(false)
	require.NoError(w.t, frozen.Thaw())
	w.await("the deposed leader to end", func() error {
		leads, err := frozen.leads(w.t.Context())
		if frozen.Err() != nil || err == nil && !leads {
			return nil
		}
		return errors.New("it still runs its controllers")
	})
	writes := stopAudit()
	w.tally.add("writes by deposed leaders", len(writes))
	assert.Empty(w.t, writes, "the writes of a deposed leader")
	w.record("leaders frozen", fmt.Sprintf("%s, cut off from its lease: %t", frozen.LogFile, uninformed))
}

// sleepThroughOutage waits for a random time, which is sometimes shorter than the lease and sometimes longer.
func (w *world) sleepThroughOutage() {
	time.Sleep(time.Duration(1000+w.random.IntN(6000)) * time.Millisecond)
}

func (w *world) interruptAPIServer() {
	require.NoError(w.t, w.InterruptAPIServer(w.t.Context(), w.sleepThroughOutage))
	w.record("API server outages", "over")
	w.await("the API server", func() error { _, err := w.listServices(); return err })
}

var outages = []calls.Fault{
	{Status: http.StatusServiceUnavailable},
	{Status: http.StatusTooManyRequests},
	{Status: http.StatusNotFound},
	{Status: http.StatusUnauthorized, Times: 3},
	{Hang: true},
	{LoseReply: true},
	{LoseReply: true, Status: http.StatusGatewayTimeout, Match: func(call calls.Call) bool { return call.Write }},
}

func (w *world) interruptCloud() {
	w.leaderAmong(w.replicas)
	fault := pick(w, outages)
	defer w.Simulator.Inject(fault)()
	w.addService()
	w.sleepThroughOutage()
	w.record("cloud outages", fmt.Sprintf("over: %+v", fault))
}
