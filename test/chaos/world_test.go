package chaos

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/reconcile"
	"hawser.io/hawser/sandbox/calls"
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
	// These are the user's: a load balancer to share for each class that needs one, and for each slot a public address.
	hosts map[class]string
	lent  [slots]netip.Addr

	services     []*service
	certificates map[int]traffic.Certificate
	// podCertificate lets the pods answer in TLS as well as in plain text.
	podCertificate traffic.Certificate
	// nodePort is the highest so far, and freed holds those that Services have given back.
	nodePort int
	freed    []int
	// podRanges hold the pods' addresses, and podCount numbers the pods.
	podRanges map[corev1.IPFamily]netip.Prefix
	podCount  int
	// machines holds the addresses of every node that there ever was, and programs what listens on them.
	machines map[string][]netip.Addr
	programs map[program]io.Closer
	// foreignIPs holds the addresses of servers that have left the cluster, and still exist.
	foreignIPs []netip.Addr
	// dualStack is set if nodes have IPv6 addresses, and shutNodes if their own security group admits no load balancer.
	dualStack, shutNodes bool
	// openNodes is set if rules of the user's own let every balancer reach every port of the nodes.
	openNodes bool
	// ctx lasts as long as the controller's process.
	ctx  context.Context
	kill context.CancelFunc
	// undoFaults end the faults in force.
	undoFaults []func()
	// hindered is set once a quota may have been used up, which Hawser remembers for a while.
	hindered bool
	// keyRefused is set once the controller has stopped calling, after too many refusals of its key.
	keyRefused bool

	// concurrent is set if the Services that are due sync at the same time.
	concurrent bool
	workers    []*worker
	locks      *reconcile.Locks
	// thenSweep is the sweep with which a scenario goes on, once its Services have nothing left to do.
	thenSweep *sweep
	// sent holds each *sentWrite by its time.
	sent sync.Map

	mu sync.Mutex
	// accepted holds the writes by the time when the cloud took them, for the sake of those that take effect later.
	accepted   map[int64]act
	cloudState cloudState
	// lastWrite is when the cloud last accepted one.
	lastWrite time.Time

	// Pods report intruders while an audit holds mu, so these have a lock of their own.
	violationsMu sync.Mutex
	violations   []string
	trace        []string
}

func newWorld(t testing.TB, on platform, h *history) *world {
	w := &world{platform: on, certificates: map[int]traffic.Certificate{}, nodePort: 30000, accepted: map[int64]act{}}
	w.podCertificate = traffic.NewCertificate(t, "pod.example")
	w.locks, w.podRanges = reconcile.NewLocks(), routedRanges
	w.machines, w.programs = map[string][]netip.Addr{}, map[program]io.Closer{}
	w.dualStack = on.dualStack || h != nil && h.oneIn(2)
	w.provider = on.open(t, w, h)
	w.OwnPrograms, w.Balancers, w.Reconcile = true, phasedBalancers{w.Balancers}, reconcileInTurn
	if !w.dualStack {
		for i := range w.Nodes {
			w.Nodes[i].InternalIPs = w.Nodes[i].InternalIPs[:1]
		}
	}
	w.ctx, w.kill = context.WithCancel(context.Background())
	w.readCloud(nil)
	w.Simulator.OnWrite(w.auditCall)
	t.Cleanup(func() {
		w.stopPrograms(nil)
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

// freeNodePorts gives back the node ports in the Service's spec, except those of the ports that it keeps.
func (w *world) freeNodePorts(s *service, keeps []port) {
	for _, held := range s.Spec.Ports {
		if held.NodePort != 0 && !slices.ContainsFunc(keeps, func(p port) bool { return p.nodePort == int(held.NodePort) }) {
			w.freed = append(w.freed, int(held.NodePort))
		}
	}
}

func uidOf(nth int) string { return fmt.Sprintf("%08d-0000-4000-8000-000000000000", nth) }

func (w *world) create(slot int, asked intent) *service {
	s := &service{Service: w.Service(fmt.Sprint("web-", slot)), intent: asked, slot: slot, born: asked.families}
	s.UID, s.Spec.Ports = types.UID(uidOf(len(w.services))), nil
	w.services = append(w.services, s)
	w.apply(s)
	w.note("create %s: %+v", s.Name, asked)
	return s
}

func (w *world) remove(s *service) {
	w.note("delete %s", s.Name)
	s.MarkDeleted()
	if s.hosts {
		w.leaveToSharers(s)
	}
	// Without a finalizer nothing holds the Service back.
	s.deleted, s.due = true, true
	if len(s.Finalizers) == 0 {
		// `hawser adopt` sets none, so what it has moved is left to a sweep.
		s.orphaned = s.givenBy != nil && s.givenBy.orphaned
		s.unfinished = s.orphaned
		w.forget(s)
	}
}

// forget takes a deleted Service out of Kubernetes.
func (w *world) forget(s *service) {
	s.gone = true
	s.Forget()
	w.freeNodePorts(s, nil)
	w.leaveToSweep(s)
	w.runPrograms()
	if s.everKept {
		w.provider.releaseKept(s)
	}
}

// present returns the Services that Kubernetes still has.
func (w *world) present() []*service {
	return where(w.services, func(s *service) bool { return !s.gone })
}

func (w *world) note(format string, args ...any) {
	w.violationsMu.Lock()
	defer w.violationsMu.Unlock()
	w.trace = append(w.trace, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

// conclude judges a pass that has ended. before holds the addresses that were published when it began.
func (w *world) conclude(s *service, before []netip.Addr, plan *cloud.Plan, err error) {
	if err != nil {
		w.note("  sync of %s: %v", s.Name, err)
	} else {
		s.notBefore = time.Time{}
		w.note("  sync of %s leaves %q, reports %q, and is Ready: %t", s.Name, rig.Texts(plan.Steps), reasons(plan), s.Verdict.Ready)
	}
	if after := s.addresses(); moved(before, after) && !s.mayMove {
		w.violate("the published address changed unasked, from %s to %s", before, after)
	}
	s.watching = !s.due && err == nil && len(plan.Steps) == 0 && plan.Recheck
	s.due = s.due || err != nil || len(plan.Steps) > 0 || plan.Recheck
	synctest.Wait()
	if s.deleted && err == nil && len(plan.Steps) == 0 {
		w.forget(s)
	}
	if w.ctx.Err() == nil && !s.deleted {
		w.believe(s)
	}
	w.auditOwned(s)
	w.requireNoViolation()
	w.keyRefused = w.keyRefused || err != nil && strings.Contains(err.Error(), "or Hawser restarts")
}

// requireNoViolation first lets the datagrams arrive that are under way.
func (w *world) requireNoViolation() {
	synctest.Wait()
	w.violationsMu.Lock()
	defer w.violationsMu.Unlock()
	require.Empty(w.T, w.violations)
}

// moved compares the first address of each family. The status leaves out a family that has no listener.
func moved(before, after []netip.Addr) bool {
	for _, inFamily := range addressFamilies {
		was, had := first(before, inFamily)
		is, has := first(after, inFamily)
		if had && has && was != is {
			return true
		}
	}
	return false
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
	w.Balancers, w.keyRefused = phasedBalancers{w.Balancers}, false
	for _, s := range w.present() {
		s.due, s.locker = true, nil
		// Only memory tells a DNAT rule that is being replaced from a new port, which a faulty Service does not get.
		if s.class == dnat && len(w.cloudState.frontendsOf(s)) < len(s.ports) {
			s.proven = false
		}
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

// injectMishap lets the first call that matches meet with its mishap.
func (w *world) injectMishap(match func(calls.Call) bool) {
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

func (w *world) inject(fault calls.Fault) {
	w.undoFaults = append(w.undoFaults, w.Simulator.Inject(fault))
}

func (w *world) lagLists(lag time.Duration) {
	w.Simulator.SetListLag(lag)
	w.undoFaults = append(w.undoFaults, func() { w.Simulator.SetListLag(0) })
}

func (w *world) heal() {
	for _, cure := range w.undoFaults {
		cure()
	}
	w.undoFaults = nil
}

func (w *world) checkForDrift() {
	time.Sleep(time.Millisecond)
	for _, s := range w.present() {
		s.due, s.notBefore = true, time.Now()
	}
}

// drain works the queue off, with the core's back-off. A Service that waits for a person may go on watching.
func (w *world) drain() {
	due := func(s *service) bool { return s.due && !s.gone }
	began := time.Now()
	busy := func(s *service) bool {
		quiet := min(time.Since(began), time.Since(w.lastWrite)) > probesPassed
		return due(s) && (!s.watching || !quiet || s.deleted || w.obstacle(s) == "")
	}
	for round := range w.platform.rounds {
		w.syncAll(where(w.services, due))
		if !slices.ContainsFunc(w.services, busy) {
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

// repair runs a drift check to its end, and returns what it wrote. If a new pool is then probed fast, the next check is a part of it.
func (w *world) repair() []string {
	w.Simulator.ResetCalls()
	w.checkForDrift()
	w.drain()
	if w.probesFast() {
		time.Sleep(driftPeriod)
		w.checkForDrift()
		w.drain()
	}
	return w.Writes()
}

func (w *world) probesFast() bool {
	return slices.ContainsFunc(w.cloudState.balancers, func(b balancer) bool {
		return slices.ContainsFunc(b.listeners, func(l listener) bool { return l.probedFast })
	})
}

// rest ends all faults. After one drift check the cloud must match the Services, and a second one must write nothing.
func (w *world) rest() {
	w.note("rest")
	w.heal()
	time.Sleep(driftPeriod)
	// A Service that waits for a neighbour, or has to search for its load balancer, learns of a change at its next drift check.
	waiting := len(where(w.present(), func(s *service) bool { return len(w.neighbours(s)) > 0 || s.mistake != nil || s.host != "" }))
	w.repair()
	writes := w.repair()
	for ; waiting > 0 && len(writes) > 0; waiting-- {
		writes = w.repair()
	}
	require.Empty(w.T, writes, "a further pass writes nothing")
	w.readCloud(nil)
	w.requireNoDesertedBalancer()
	for _, s := range w.present() {
		if w.predictable(s) && s.mistake == nil && !w.unenforceable(s.intent) {
			w.requireServed(s)
		}
	}
	time.Sleep(probesPassed + time.Second)
	for _, s := range w.present() {
		w.visit(s)
		// A Service that is not as asked may yet have to make up for a loss, or to move.
		if s.mistake == nil && !w.unenforceable(s.intent) && !w.contested(s) && !w.meetsOrphan(s) {
			s.mayMove, s.tampered = false, false
		}
	}
	w.requireNoViolation()
}

// end deletes every Service, and checks that the cloud is as it was found.
func (w *world) end() {
	for _, s := range w.present() {
		if s.offeredTo != "" {
			// Otherwise its deletion would wait for a Service that is being deleted too.
			s.offeredTo = ""
			w.apply(s)
		}
		w.remove(s)
	}
	w.drain()
	w.clearOrphans()
	// Work that is still under way may yet make something.
	time.Sleep(driftPeriod)
	w.requireNoViolation()
	require.Empty(w.T, w.Simulator.Leftovers())
}
