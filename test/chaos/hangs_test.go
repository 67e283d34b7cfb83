package chaos

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
)

const (
	// followWithin is how soon a healthy Service follows its backends, whatever others do.
	followWithin = 2 * time.Second
	// lateBy is how long after its caller gave up a late write takes effect.
	lateBy = time.Second
)

// hangAt holds the first call that matches until its caller gives up. The result gets that call's operation.
func (w *world) hangAt(match func(calls.Call) bool) *atomic.Pointer[string] {
	var hung atomic.Pointer[string]
	w.inject(calls.Fault{Hang: true, Match: func(call calls.Call) bool { return match(call) && hung.CompareAndSwap(nil, &call.Operation) }})
	return &hung
}

// delayAt holds the first write that matches, and lets it take effect after its caller has given up.
func (w *world) delayAt(match func(calls.Call) bool) {
	var struck atomic.Bool
	var release func()
	release = w.Simulator.Inject(calls.Fault{Hang: true, Match: func(call calls.Call) bool {
		hit := call.Write && match(call) && !struck.Swap(true)
		if hit {
			w.sentAs(call).release.Store(&release)
		}
		return hit
	}})
	w.undoFaults = append(w.undoFaults, func() {
		if !struck.Load() {
			release()
		}
	})
}

// syncPastHang gives the busy Services a pass. If a call of theirs hangs, a Node is excluded, and the follower must act on that at once.
func (w *world) syncPastHang(busy []*service, hung *atomic.Pointer[string], follower *service, node string) {
	var jobs []job
	for _, s := range busy {
		jobs = append(jobs, w.pass(s, s.pace))
	}
	w.work(append(jobs, job{pace{delay: time.Second}, func(ctx context.Context, k *worker) (conclude func()) {
		for hung.Load() == nil && len(w.workers) > 1 {
			time.Sleep(time.Second)
		}
		// The follower cannot do without some listings.
		if hung.Load() == nil || slices.Contains(w.platform.neededToFollow, *hung.Load()) {
			return func() {}
		}
		w.note("%s hangs, and %s is excluded", *hung.Load(), node)
		w.Node(node).Excluded = cloud.ExcludedByLabel
		for _, s := range w.present() {
			s.due = true
		}
		deadline := time.Now().Add(followWithin)
		for follower.followed = (time.Time{}); follower.followed.IsZero() && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
			conclude = w.pass(follower, pace{}).run(ctx, k)
			k.locker.Unlock()
		}
		if follower.followed.IsZero() || follower.followed.After(deadline) {
			w.violate("%s did not follow its backends within %s, while another's %s hung", follower, followWithin, *hung.Load())
		}
		return conclude
	}})...)
}

func changesBackends(call calls.Call) bool {
	return slices.ContainsFunc([]string{"Member", "Backend", "Dnat"}, func(noun string) bool { return strings.Contains(call.Operation, noun) })
}

// stall lets a call hang while one Service is edited or checked for drift, beside another that is healthy.
func (h *history) stall() {
	if len(where(h.present(), func(s *service) bool { return !s.deleted })) < 2 {
		h.createService()
		return
	}
	h.comeToRest()
	followers := where(h.present(), func(s *service) bool { return s.proven && s.inForce() && len(h.spareNodes(s)) > 0 })
	if len(followers) == 0 {
		return
	}
	follower := pick(h, followers...)
	// A load balancer takes one write at a time.
	busy := where(h.present(), func(s *service) bool { return s != follower && !h.shareBalancer(s, follower) })
	if len(busy) == 0 {
		return
	}
	s := pick(h, busy...)
	pick(h, func() { h.applyEdits(s, 2) }, func() { h.remove(s) }, func() { s.notBefore = time.Now() })()
	var seen atomic.Int32
	nth, writesOnly := int32(1+h.IntN(8)), h.oneIn(2)
	if writesOnly {
		nth = int32(1 + h.IntN(3))
	}
	hung := h.hangAt(func(call calls.Call) bool {
		return call.Operation != "" && (call.Write || !writesOnly) && seen.Add(1) == nth
	})
	h.syncPastHang(where([]*service{s}, func(s *service) bool { return !s.gone }), hung, follower, pick(h, h.spareNodes(follower)...).Name)
}

// spareNodes returns the nodes that a Service sends traffic to, and can do without at once.
func (w *world) spareNodes(s *service) []cloud.Node {
	serving, _ := w.backends(s)
	healthy := where(serving, func(n cloud.Node) bool { return n.Ready && (!s.local || s.isReadyOn(n)) })
	if s.members != nodeMembers || len(healthy) < 2 || s.unprobed {
		return nil
	}
	return where(healthy, func(n cloud.Node) bool {
		return slices.ContainsFunc(w.cloudState.targetsOf(s), func(a netip.Addr) bool { return slices.Contains(n.InternalIPs, a) })
	})
}
