package chaos

import (
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/sandbox/calls"
	"hawser.io/hawser/test/rig"
)

var exhaustive = flag.Bool("exhaustive", false, "on an asynchronous cloud, interrupt the reads too, and a guest's edit")

// scenario brings a world to the moment before the work that is interrupted.
type scenario struct {
	name    string
	prepare func(*world, class) *service
	// suits tells the classes that it is run for. With nil it is run for all.
	suits func(class) bool
}

var scenarios = []scenario{
	{"create", createRich, nil},
	// A guest's edit is long, and much like an owner's.
	{"edit", editRich, func(c class) bool { return !c.lodges() || *exhaustive }},
	// Only Hawser has guests.
	{"adopt", adoptRich, func(c class) bool { return !c.lodges() }},
	// In these, one write could swap all the members of a port.
	{"replace", replaceNodes, func(c class) bool { return c == lb || c == nlb }},
	{"delete", func(w *world, c class) *service {
		s := createRich(w, c)
		w.drain()
		w.remove(s)
		return s
	}, nil},
}

// probesPassed is time enough for every backend's health to be known.
const probesPassed = 3 * time.Minute

// createRich asks for everything that the class can have.
func createRich(w *world, c class) *service {
	asked := wish{class: c, ports: []port{w.newPort(webPort), w.newPort(securePort)}, mode: allRules}
	if c != dnat {
		asked.public, asked.ranges, asked.secret = c.ownsBalancer(), []string{visitors}, 1
	}
	if c == nlb {
		// The other classes of its cloud cover security lists, the policy Cluster and new addresses.
		asked.mode, asked.local, asked.pods, asked.named = groupRules, true, []pod{w.newPod("node-1"), w.newPod("node-2")}, true
	}
	return w.create(0, asked)
}

// editRich swaps a port, a node port and a node, renews the certificate and changes the ranges, all at once.
func editRich(w *world, c class) *service {
	s := createRich(w, c)
	w.drain()
	s.ports = []port{w.newPort(securePort), w.newPort(c.bases()[2])}
	if c != dnat {
		s.ranges, s.secret, s.otherAlgorithm = []string{others, visitors}, 2, true
	}
	// Where there are both, the rules move from lists to groups or back.
	if modes := w.platform.modes(c); slices.Contains(modes, groupRules) {
		s.mode = map[mode]mode{allRules: groupRules, groupRules: allRules}[s.mode]
	}
	w.Node("node-1").Excluded = cloud.ExcludedByLabel
	w.apply(s)
	return s
}

// replaceNodes excludes every node that serves, and adds another.
func replaceNodes(w *world, c class) *service {
	s := createRich(w, c)
	s.ports = s.ports[1:]
	w.apply(s)
	w.drain()
	time.Sleep(probesPassed)
	for i := range w.Nodes {
		w.Nodes[i].Excluded = cloud.ExcludedScaledDown
	}
	w.provider.join("joined")
	s.pods = []pod{w.newPod("joined")}
	w.apply(s)
	w.takeStock(nil)
	return s
}

// adoptRich leaves a Service as the cloud's own controller would.
func adoptRich(w *world, c class) *service {
	s := createRich(w, c)
	address := w.provider.bequeath(s)
	// What was left has no access list and no TLS.
	left := s.wish
	left.ranges, left.secret = nil, 0
	s.standing = []wish{left, s.wish}
	s.Finalizers, s.Status.LoadBalancer.Ingress = []string{rig.Finalizer}, []corev1.LoadBalancerIngress{{IP: address.String()}}
	w.takeStock(s)
	return s
}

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
)

// trial is one scenario on one cloud.
type trial struct {
	scenario
	platform platform
	class    class
}

func (tr trial) begin(t *testing.T) (*world, *service) {
	w := newWorld(t, tr.platform, nil)
	s := tr.prepare(w, tr.class)
	w.Simulator.ResetCalls()
	return w, s
}

// record runs the scenario undisturbed, and returns its calls.
func (tr trial) record(t *testing.T) (points []point) {
	synctest.Test(t, func(t *testing.T) {
		w, s := tr.begin(t)
		w.drain()
		counts := map[string]int{}
		// The gateway turns away a path that this cloud lacks, so dying there is dying before the next call.
		for _, call := range where(w.Simulator.Calls(), func(call calls.Call) bool { return call.Operation != "" }) {
			counts[call.Operation]++
			if !call.Write && tr.platform.asynchronous && !*exhaustive {
				// Most of these wait for a write to end, and dying there leaves the same behind as dying around that write.
				continue
			}
			// A read changes nothing, so a controller that dies before it leaves the same behind as one that dies after.
			ways := []interruption{killedBefore}
			if call.Write {
				ways = append(ways, killedAfter, replyLost)
			}
			if call.Write && tr.platform.retryTokens && tr.name == "create" && tr.class.ownsBalancer() {
				ways = append(ways, killedUnlisted)
			}
			if w.provider.mishapOf(call) != nil {
				ways = append(ways, mishap)
			}
			points = append(points, point{call.Operation, counts[call.Operation], ways})
		}
		require.NotEmpty(t, w.Writes())
		w.finish(s)
	})
	return points
}

func (tr trial) interrupt(t *testing.T, at point, how interruption, thenDelete bool) {
	w, s := tr.begin(t)
	var seen atomic.Int32
	match := func(call calls.Call) bool { return call.Operation == at.operation && int(seen.Add(1)) == at.nth }
	switch how {
	case mishap:
		w.befall(match)
	case replyLost:
		w.lagLists(listLag)
		w.inject(calls.Fault{Match: match, LoseReply: true})
	case killedUnlisted:
		w.lagLists(2 * lease)
		w.crashAt(match, true)
	default:
		w.crashAt(match, how == killedAfter)
	}
	for round := 0; ; round++ {
		if w.sync(s); int(seen.Load()) >= at.nth {
			break
		}
		require.True(t, s.due, "the run reaches the call")
		w.backOff(round)
	}
	if thenDelete {
		w.end()
		return
	}
	w.drain()
	w.finish(s)
}

// finish checks the Service against the model and with real bytes, and then its deletion.
func (w *world) finish(s *service) {
	if !s.deleted {
		w.rest()
		require.True(w.T, s.Verdict.Ready, s.Verdict.Message)
	}
	w.end()
}

func (tr trial) run(t *testing.T) {
	for _, at := range tr.record(t) {
		for _, how := range at.ways {
			for _, ending := range []string{"delete", "converge"} {
				// No controller can delete what neither it nor any listing knows of.
				if ending == "converge" && tr.name == "delete" || ending == "delete" && how == killedUnlisted {
					continue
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
			for _, c := range on.interrupted {
				for _, sc := range where(scenarios, func(sc scenario) bool { return sc.suits == nil || sc.suits(c) }) {
					t.Run(fmt.Sprint(on.name, "/", c, "/", sc.name), func(t *testing.T) {
						t.Parallel()
						trial{sc, on, c}.run(t)
					})
				}
			}
		}
	}
}
