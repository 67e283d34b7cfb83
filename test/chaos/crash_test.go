package chaos

import (
	"flag"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/calls"
)

var exhaustive = flag.Bool("exhaustive", false, "interrupt every call of every scenario, where the default takes a sample of some")

// point is one call of a run. Calls overlap, so it is counted among those of its operation.
type point struct {
	operation string
	nth       int
	ways      []interruption
}

type interruption string

const (
	killedBefore interruption = "killed before"
	killedAfter  interruption = "killed after"
	// replyLost leaves the controller running, with listings that lag.
	replyLost interruption = "reply lost"
	// killedUnlisted hides the write from the next leader's listings too, so that only a retry token prevents a second object.
	killedUnlisted interruption = "killed after, unlisted"
	// mishap is what can go wrong with this call on its cloud only.
	mishap interruption = "mishap"
	// hung holds the call until its caller gives up, while another Service has to follow its backends.
	hung interruption = "hung"
	// late lets a write that hung take effect after that.
	late interruption = "late"
)

// trial is one scenario on one cloud.
type trial struct {
	scenario
	platform platform
	subject  subject
}

// begin prepares the scenario. A bystander is a Service that serves, and has no part in it.
func (tr trial) begin(t *testing.T, withBystander bool) (w *world, bystander *service) {
	tr.platform.dualStack = tr.subject.families != ipv4Only
	w = newWorld(t, tr.platform, nil)
	if withBystander {
		bystander = w.createPlain(slots-1, tr.platform.classes[0])
		w.rest()
	}
	tr.prepare(w, tr.subject)
	if withBystander {
		// The scenario may have changed the Nodes, or restarted the controller.
		for round := 0; round == 0 || bystander.due; round++ {
			w.backOff(round)
			w.sync(bystander)
		}
	}
	w.Simulator.ResetCalls()
	return w, bystander
}

// proceed does the scenario's work, until stop says so or nothing is left.
func (w *world) proceed(sync func(due []*service), stop func() bool) {
	for round := 0; !stop(); round++ {
		require.Less(w.T, round, w.platform.rounds, "the Services come to rest")
		due := where(w.present(), func(s *service) bool { return s.due })
		switch {
		case len(due) > 0 && (round == 0 || w.thenSweep == nil):
			sync(due)
			if !stop() {
				w.backOff(round)
			}
		case w.thenSweep != nil:
			w.runSweep(*w.thenSweep, pace{}, nil)
			w.thenSweep = nil
			w.checkForDrift()
		default:
			return
		}
	}
}

// record runs the scenario undisturbed, and returns its calls.
func (tr trial) record(t *testing.T) (points []point) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := tr.begin(t, false)
		w.proceed(w.syncAll, func() bool { return false })
		counts := map[string]int{}
		// The gateway turns away a path that this cloud lacks, so dying there is dying before the next call.
		for _, call := range where(w.Simulator.Calls(), func(call calls.Call) bool { return call.Operation != "" }) {
			counts[call.Operation]++
			if !call.Write && tr.platform.asynchronous && !*exhaustive {
				// Most of these wait for a write to end, and dying there leaves the same behind as dying around that write.
				continue
			}
			points = append(points, point{call.Operation, counts[call.Operation], tr.waysToInterrupt(w, call)})
		}
		require.NotEmpty(t, w.Writes())
		w.finish()
	})
	return points
}

func (tr trial) waysToInterrupt(w *world, call calls.Call) []interruption {
	// A read changes nothing, so a controller that dies before it leaves the same behind as one that dies after.
	ways := []interruption{killedBefore}
	if call.Write {
		ways = append(ways, killedAfter, replyLost, late)
	}
	if call.Write && tr.platform.retryTokens && tr.name == "create" && tr.subject.class.ownsBalancer() {
		ways = append(ways, killedUnlisted)
	}
	if w.provider.mishapOf(call) != nil {
		ways = append(ways, mishap)
	}
	// A bystander fills the mirror, which spares the others some reads. With all nodes replaced, it has none to spare.
	if call.Write && tr.name != "replace" {
		ways = append(ways, hung)
	}
	return ways
}

func (tr trial) interrupt(t *testing.T, at point, how interruption, thenDelete bool) {
	w, bystander := tr.begin(t, how == hung)
	var seen atomic.Int32
	match := func(call calls.Call) bool { return call.Operation == at.operation && int(seen.Add(1)) == at.nth }
	sync := w.syncAll
	switch how {
	case mishap:
		w.injectMishap(match)
	case replyLost:
		w.lagLists(listLag)
		w.inject(calls.Fault{Match: match, LoseReply: true})
	case killedUnlisted:
		w.lagLists(2 * lease)
		w.crashAt(match, true)
	case late:
		w.delayAt(match)
	case hung:
		hang := w.hangAt(match)
		sync = func(due []*service) {
			w.syncPastHang(where(due, func(s *service) bool { return s != bystander }), hang, bystander, "node-3")
			bystander.due = false
		}
	default:
		w.crashAt(match, how == killedAfter)
	}
	reached := func() bool { return int(seen.Load()) >= at.nth }
	w.proceed(sync, reached)
	// The cluster's security group is made and deleted for the bystander.
	if !reached() && how == hung {
		t.Skip("the bystander makes this call needless")
	}
	require.True(t, reached(), "the run reaches the call")
	if thenDelete {
		w.end()
		return
	}
	w.drain()
	w.finish()
}

// finish checks the Services against the model and with real bytes, and then their deletion.
func (w *world) finish() {
	if len(w.orphans()) > 0 {
		w.rest()
		w.clearOrphans()
	}
	if len(w.present()) > 0 {
		w.rest()
	}
	for _, s := range w.present() {
		require.True(w.T, s.Verdict.Ready, s.Verdict.Message)
		if old := s.givenBy; old != nil {
			require.Equal(w.T, old.addresses(), s.addresses())
		}
	}
	w.end()
}

// sampleEvery is a prime, so that a sample meets every way and both endings.
const sampleEvery = 61

func (tr trial) run(t *testing.T) {
	// Each trial starts its sample elsewhere, so that short ones have a part in it too.
	count := len(t.Name())
	for _, at := range tr.record(t) {
		for _, how := range at.ways {
			for _, ending := range []string{"delete", "converge"} {
				// No controller can delete what neither it nor any listing knows of.
				if ending == "converge" && strings.HasPrefix(tr.name, "delete") || ending == "delete" && how == killedUnlisted {
					continue
				}
				if !*exhaustive && (tr.sampled(tr.subject) || how == hung || how == late) {
					if count++; count%sampleEvery != 0 {
						continue
					}
				}
				t.Run(fmt.Sprintf("%s %d,%s,%s", at.operation, at.nth, how, ending), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { tr.interrupt(t, at, how, ending == "delete") })
				})
			}
		}
	}
}

func TestEveryCallCanBeInterrupted(t *testing.T) {
	for _, platforms := range providers {
		for _, on := range platforms {
			for _, su := range on.interrupted {
				for _, sc := range where(scenarios, func(sc scenario) bool { return sc.suits(su) }) {
					t.Run(fmt.Sprint(on.name, "/", su, "/", sc.name), func(t *testing.T) {
						t.Parallel()
						trial{sc, on, su}.run(t)
					})
				}
			}
		}
	}
}
