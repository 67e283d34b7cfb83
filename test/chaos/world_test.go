package chaos

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/sandbox/calls"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	slots = 3
	// lease is how long the next leader waits. Listings lag by less.
	lease   = 15 * time.Second
	listLag = 3 * time.Second
	// driftPeriod is the time between the core's drift checks.
	driftPeriod = time.Minute
)

// world is a cluster in an account that others use too. It plays the core, and audits every cloud write.
type world struct {
	*rig.Cluster
	platform platform
	provider provider
	// These are the user's: a load balancer to share for each class of guest, and for each slot a public address.
	hosts map[class]string
	lent  [slots]netip.Addr

	services     []*service
	certificates map[int]traffic.Certificate
	nodePort     int
	// ctx lasts as long as the controller's process.
	ctx  context.Context
	kill context.CancelFunc
	// cures end the faults in force.
	cures []func()

	mu sync.Mutex
	// acting is the Service being synced, or the one for which the console makes something.
	acting *service
	// acts holds the writes by their time, for the sake of those that take effect later.
	acts       map[int64]act
	ledger     ledger
	violations []string
	trace      []string
}

func newWorld(t testing.TB, on platform, h *history) *world {
	w := &world{platform: on, certificates: map[int]traffic.Certificate{}, nodePort: 30000, acts: map[int64]act{}}
	w.provider = on.open(t, w, h)
	for i := range w.Nodes {
		w.Nodes[i].InternalIPs = w.Nodes[i].InternalIPs[:1]
	}
	w.ctx, w.kill = context.WithCancel(context.Background())
	w.takeStock(nil)
	w.Simulator.OnWrite(w.auditCall)
	t.Cleanup(func() {
		if w.kill(); t.Failed() {
			var tree strings.Builder
			w.Simulator.Tree(&tree)
			t.Log("\n" + strings.Join(w.trace, "\n") + "\n" + tree.String())
		}
	})
	return w
}

func (w *world) certificate(s *service) traffic.Certificate {
	if _, ok := w.certificates[s.secret]; !ok {
		w.certificates[s.secret] = traffic.NewCertificate(w.T, "shop.example")
	}
	return w.certificates[s.secret]
}

func (w *world) newPort(base int) port {
	w.nodePort++
	return port{base, w.nodePort}
}

func uidOf(nth int) string { return fmt.Sprintf("%08d-0000-4000-8000-000000000000", nth) }

func (w *world) create(slot int, asked wish) *service {
	s := &service{Service: w.Service(fmt.Sprint("web-", slot)), wish: asked, slot: slot}
	s.UID = types.UID(uidOf(len(w.services)))
	w.services = append(w.services, s)
	w.apply(s)
	w.note("create %s: %+v", s.Name, asked)
	return s
}

func (w *world) remove(s *service) {
	w.note("delete %s", s.Name)
	s.MarkDeleted()
	// Without a finalizer nothing holds the Service back.
	s.deleted, s.due, s.gone = true, true, len(s.Finalizers) == 0
}

// present returns the Services that Kubernetes still has.
func (w *world) present() []*service {
	return where(w.services, func(s *service) bool { return !s.gone })
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

// sync gives a Service one pass. A controller that dies in it is replaced.
func (w *world) sync(s *service) {
	time.Sleep(time.Millisecond)
	w.acting = s
	before := s.published()
	plan, err := s.Pass(w.ctx, s.notBefore)
	w.acting = nil
	if err != nil {
		w.note("  sync of %s: %v", s.Name, err)
	} else {
		s.notBefore = time.Time{}
		w.note("  sync of %s leaves %q, and reports %q", s.Name, rig.Texts(plan.Steps), reasons(plan))
	}
	if after := s.published(); before.IsValid() && after != before && !s.mayMove {
		w.violate("the published address changed unasked, from %s to %s", before, after)
	}
	s.due = err != nil || len(plan.Steps) > 0 || plan.Watching
	s.gone = s.deleted && err == nil && len(plan.Steps) == 0
	w.auditHoldings(s)
	require.Empty(w.T, w.violations)
	// After too many refusals of its key the controller stops calling, and tells the operator what to do.
	if w.ctx.Err() != nil || err != nil && strings.Contains(err.Error(), "or Hawser restarts") {
		w.restart()
	}
}

func reasons(plan *cloud.Plan) (reasons []cloud.Reason) {
	for _, problem := range plan.Problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}

func (w *world) restart() {
	w.note("restart")
	w.kill()
	time.Sleep(lease)
	w.ctx, w.kill = context.WithCancel(context.Background())
	w.Restart()
	for _, s := range w.present() {
		s.due = true
	}
}

// crashAt kills the controller in the first call that matches: before it takes effect, or after.
func (w *world) crashAt(match func(calls.Call) bool, after bool) {
	w.inject(calls.Fault{Times: 1, LoseReply: after, Match: func(call calls.Call) bool {
		hit := match(call)
		if hit {
			w.kill()
		}
		return hit
	}})
}

// befall lets the first call that matches meet with its mishap.
func (w *world) befall(match func(calls.Call) bool) {
	var struck atomic.Bool
	w.inject(calls.Fault{Match: func(call calls.Call) bool {
		if match(call) && !struck.Swap(true) {
			mishap := w.provider.mishapOf(call)
			w.note("    %s", mishap.what)
			mishap.do()
		}
		return false
	}})
}

func (w *world) inject(fault calls.Fault) { w.cures = append(w.cures, w.Simulator.Inject(fault)) }

func (w *world) lagLists(lag time.Duration) {
	w.Simulator.SetListLag(lag)
	w.cures = append(w.cures, func() { w.Simulator.SetListLag(0) })
}

func (w *world) heal() {
	for _, cure := range w.cures {
		cure()
	}
	w.cures = nil
}

func (w *world) checkForDrift() {
	time.Sleep(time.Millisecond)
	for _, s := range w.present() {
		s.due, s.notBefore = true, time.Now()
	}
}

// drain works the queue off, with the core's back-off.
func (w *world) drain() {
	due := func(s *service) bool { return s.due && !s.gone }
	for round := range w.platform.rounds {
		for _, s := range where(w.services, due) {
			w.sync(s)
		}
		if !slices.ContainsFunc(w.services, due) {
			return
		}
		w.backOff(round)
	}
	require.FailNow(w.T, "the Services do not come to rest")
}

func (w *world) backOff(round int) {
	const doublings = 9
	time.Sleep(min(time.Second<<min(round, doublings), w.platform.longestPause))
}

// rest ends all faults. After one drift check the cloud must match the Services, and a second one must write nothing.
func (w *world) rest() {
	w.note("rest")
	w.heal()
	time.Sleep(driftPeriod)
	w.checkForDrift()
	w.drain()
	w.Simulator.ResetCalls()
	w.checkForDrift()
	w.drain()
	require.Empty(w.T, w.Writes(), "a further pass writes nothing")
	w.takeStock(nil)
	for _, s := range w.present() {
		w.requireServed(s)
		s.mayMove, s.tampered = false, false
	}
}

// end deletes every Service, and checks that the cloud is as it was found.
func (w *world) end() {
	for _, s := range w.present() {
		w.remove(s)
	}
	w.drain()
	// Work that is still under way may yet make something.
	time.Sleep(driftPeriod)
	require.Empty(w.T, w.violations)
	require.Empty(w.T, w.Simulator.Leftovers())
}
