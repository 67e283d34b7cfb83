package chaos

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/fakecluster/fakeview"
)

// minOrphaned is how long the controller must have seen an orphan unwanted.
const minOrphaned = time.Second

// sweep is one run of the real orphan sweep.
type sweep struct {
	// named holds the orphans that a person deletes by id. Without any, it is the controller's own sweep.
	named []*service
	// pointers holds, for some orphans, a Service that only names what they left.
	pointers map[*service]*corev1.Service
}

// runSweep runs it beside a pass of each of these Services.
func (w *world) runSweep(sw sweep, at pace, beside []*service) {
	w.note("sweep, by id: %s, of those that others name: %d", sw.named, len(sw.pointers))
	due := where(w.orphans(), func(old *service) bool { return w.mustSweep(sw, old) })
	undisturbed := len(w.undoFaults) == 0
	jobs := []job{{at, func(ctx context.Context, k *worker) func() {
		if err := w.findAndDelete(ctx, k, sw); err != nil {
			w.note("  the sweep fails: %v", err)
		}
		return w.requireNoViolation
	}}}
	for _, s := range beside {
		jobs = append(jobs, w.pass(s, s.pace))
	}
	w.work(jobs...)
	if !undisturbed {
		for _, old := range where(w.orphans(), func(old *service) bool { return old.deleted && !w.platform.marksAll }) {
			old.unfinished = true
		}
		return
	}
	for _, old := range due {
		// The docs leave to a person what was to be kept, and some parts of a load balancer that was half built or half deleted.
		if old.everKept || old.unfinished {
			w.provider.clearByHand(old)
		}
		require.Empty(w.T, w.cloudState.ownedBy(old), "the sweep has deleted all that %s left", old)
	}
}

func (w *world) findAndDelete(ctx context.Context, k *worker, sw sweep) error {
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	defer cancel()
	v, err := w.startView(ctx, sw)
	if err != nil {
		return err
	}
	sweeper := orphans.Sweep{View: v, Servers: w.provider.inventory(), Locks: w.locks}
	for _, old := range sw.named {
		sweeper.IDs = append(sweeper.IDs, string(old.UID))
	}
	if len(sw.named) == 0 {
		sweeper.MinOrphaned, sweeper.UnsureOfCluster = minOrphaned, true
		found, err := sweeper.Find(ctx, time.Now())
		if err != nil {
			return err
		}
		if slices.ContainsFunc(found, func(o orphans.Orphan) bool { return o.KeepReason == "" }) {
			w.violate("the sweep would delete an orphan at first sight")
		}
		time.Sleep(minOrphaned)
	}
	found, err := sweeper.Find(ctx, time.Now())
	for i := range found {
		o := &found[i]
		k.awaitPhase()
		old, known := first(w.services, func(s *service) bool { return string(s.UID) == o.UID })
		if !known || !old.gone || o.KeepReason == "" && w.mustSpare(sw, old) {
			w.violate("the sweep would delete what is another's, or wanted: %s", o)
			continue
		}
		k.act = w.actFor(old)
		k.act.asked.deleted = true
		// One goes at a time, since the model judges each write by the Service that the worker acts for.
		sweeper.Delete(ctx, found[i:i+1], func(*orphans.Orphan) {})
		w.note("  the sweep does %q to %s, spares it: %q, and fails: %q", o.Done, o, o.KeepReason, o.Error)
	}
	return err
}

// startView shows the sweep the cluster as it is now.
func (w *world) startView(ctx context.Context, sw sweep) (*view.View, error) {
	var objects []runtime.Object
	for _, s := range w.present() {
		objects = append(objects, s.DeepCopy())
	}
	for _, pointer := range sw.pointers {
		objects = append(objects, pointer)
	}
	for _, n := range w.Nodes {
		objects = append(objects, fakecluster.Node(n))
	}
	options := view.Options{Balancers: w.Balancers, Traits: w.platform.traits, ClusterID: w.ClusterID, ClusterName: w.ClusterName}
	return fakeview.ConnectAndStart(ctx, fakecluster.New(w.T, objects...), options)
}

// mustSpare reports whether something in the cluster names the orphan: by its id, its address or its name.
func (w *world) mustSpare(sw sweep, old *service) bool {
	if len(sw.named) > 0 {
		return !slices.Contains(sw.named, old)
	}
	return sw.pointers[old] != nil || slices.ContainsFunc(w.present(), func(s *service) bool {
		namesake := s.slot == old.slot && old.keepsMark() && w.cloudState.hasBalancer(old)
		return namesake || w.predecessor(s) == old
	})
}

// mustSweep reports whether there is no reason at all to spare the orphan.
func (w *world) mustSweep(sw sweep, old *service) bool {
	if len(sw.named) > 0 {
		return slices.Contains(sw.named, old)
	}
	// A Service that serves proves the cluster's id to be this cluster's.
	sure := slices.ContainsFunc(w.present(), func(s *service) bool { return s.inForce() && !s.deleted && s.class.ownsBalancer() })
	wanted := sw.pointers[old] != nil || slices.ContainsFunc(w.present(), func(s *service) bool { return s.slot == old.slot || w.nextTo(s, old) })
	usedElsewhere := slices.ContainsFunc(w.cloudState.targetsOf(old), func(a netip.Addr) bool { return slices.Contains(w.foreignIPs, a) })
	return sure && !wanted && !usedElsewhere
}

// pointersTo returns Services that name an orphan's load balancer, one in each way.
func (w *world) pointersTo(old *service) (pointers []*corev1.Service) {
	for _, b := range where(w.cloudState.balancers, func(b balancer) bool { return w.cloudState.entries[b.id].owner == old && old.keepsMark() }) {
		add := func(point func(*corev1.Service)) {
			s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: string(old.UID), UID: "pointer-" + old.UID}}
			s.Spec.Type = corev1.ServiceTypeLoadBalancer
			point(s)
			pointers = append(pointers, s)
		}
		add(func(s *corev1.Service) { s.Annotations = map[string]string{w.platform.hostKey: b.id} })
		for _, address := range old.addresses() {
			if at, _ := w.cloudState.balancerAt(address); at.id == b.id {
				add(func(s *corev1.Service) { s.Spec.LoadBalancerIP = address.String() })
				add(func(s *corev1.Service) {
					s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
				})
			}
		}
	}
	return pointers
}

// keepsMark reports whether neither a person nor a deletion has been at the Service's objects.
func (s *service) keepsMark() bool { return !s.tampered && !s.deleted }

// clearOrphans ends all faults, and deletes every orphan by its id.
func (w *world) clearOrphans() {
	vanished := where(w.services, func(s *service) bool { return s.orphaned })
	if len(vanished) == 0 {
		return
	}
	w.heal()
	// Work that is still under way may yet make something.
	time.Sleep(driftPeriod)
	w.runSweep(sweep{named: vanished}, pace{}, nil)
}

func (h *history) sweepOrphans() {
	if len(h.orphans()) == 0 {
		h.abandonService()
	}
	if h.oneIn(2) {
		h.comeToRest()
	}
	sw := sweep{pointers: map[*service]*corev1.Service{}}
	if left := h.orphans(); len(left) > 0 && h.oneIn(3) {
		sw.named = []*service{pick(h, left...)}
	}
	for _, old := range h.orphans() {
		if pointers := h.pointersTo(old); len(pointers) > 0 && sw.named == nil && h.oneIn(2) {
			sw.pointers[old] = pick(h, pointers...)
		}
	}
	if h.oneIn(2) {
		h.checkForDrift()
	}
	h.runSweep(sw, h.drawPace(), where(h.present(), func(s *service) bool { return s.due }))
}
