package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
)

const (
	// handovers is how often a work changes the leader, since the time between a standby's tries is random.
	handovers = 5
	// listingLag is how long a leader keeps its lease after it has created something.
	listingLag = 5 * time.Second
)

// handoverSeries stops the leader of 20 Services. The successor must read the cloud once before it can write.
func handoverSeries(on setting) []series {
	return atBothSizes(func(n size) series {
		services := n.of(manyServices)
		return series{on, []work{
			{"handover", fmt.Sprintf("SIGTERM to the successor's first write, %d Services", services), func(s *testEnv) result {
				s.measure(func() { s.expose(serviceNames(services)) })
				return slowestHandover(s)
			}, chainOf(1)},
			{"handover-chart", "The same with the chart's flags", func(s *testEnv) result {
				s.stop()
				// A peer keeps the flags of its manifest.
				s.controller.Options.NoIncumbentFlags = !s.controller.Options.InCluster
				s.start()
				return slowestHandover(s)
			}, chainOf(1)},
		}, true}
	})
}

// slowestHandover stops idle leaders, and then one that has just written.
func slowestHandover(s *testEnv) result {
	if s.controller.Options.InCluster {
		// A peer waits for the lease to lapse, whatever it has written.
		return handOver(s)
	}
	var slowest result
	var delays []time.Duration
	for range handovers {
		s.await("the leader to be idle", func() error {
			if writes := s.Simulator.Writes(); len(writes) > 0 && time.Since(writes[len(writes)-1].Time) < listingLag+s.latency {
				return errors.New("it has just written")
			}
			return nil
		})
		got := handOver(s)
		delays = append(delays, got.took)
		if got.took > slowest.took {
			slowest = got
		}
	}
	slowest.delays = delays
	slowest.remark = fmt.Sprintf("Right after the leader's own writes: %s.", seconds(handOver(s).took))
	return slowest
}

// handOver stops the leader just after a standby's first try, which is the worst moment. Once the leader has ended,
// a Node joins. The result's time is that to the first write, and its calls are all that the successor makes for the Node.
func handOver(s *testEnv) result {
	leader, servers := s.controller, s.addServers(1)
	options := leader.Options
	if options.InCluster {
		// Huawei's controller opens a fixed port for webhooks, which the leader has.
		options.Args = append(slices.Clip(options.Args), "--webhook-secure-port=0")
	}
	standby, err := s.StartController(s.t.Context(), options)
	require.NoError(s.t, err)
	s.controller = standby
	s.await("the standby's first try", func() error {
		log, err := standby.Log()
		if err == nil && !strings.Contains(log, "ttempting to acquire leader lease") {
			return errors.New("it has not logged one")
		}
		return err
	})
	r := s.measure(func() {
		// A peer that ignores the signal is killed after 30 seconds, as by a kubelet.
		if code, err := leader.Stop(s.t.Context()); !leader.Options.InCluster {
			require.NoError(s.t, err)
			require.Zero(s.t, code)
		}
		s.register(servers)
		s.addPods(servers)
	})
	first := slices.IndexFunc(r.calls, func(call calls.Call) bool { return call.Write })
	r.took = r.calls[first].Time.Sub(r.began)
	return r
}

func TestAServiceOnOTCAndItsHandoverTakeFewCalls(t *testing.T) {
	const nodes = 5
	s := newTestEnv(t, setting{cloud: huawei{sim.OTC}, nodes: nodes}, hawser(), timings{})
	got := oneService(s)
	// Each port has a listener, a pool and a health check, which is changed once its first member is healthy.
	require.LessOrEqual(t, got.writes(), 1+len(ports)*(4+nodes), got.byOperation())
	require.LessOrEqual(t, got.reads(), 30, got.byOperation())

	got = handOver(s)
	// The successor repeats no write of the leader's.
	creates := count(got.calls, func(call calls.Call) bool { return strings.HasPrefix(call.Operation, "Create") })
	require.Equal(t, len(ports), creates, got.byOperation())
	require.LessOrEqual(t, got.reads(), 40, got.byOperation())
}
