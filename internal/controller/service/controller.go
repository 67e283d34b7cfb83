// Package service is the controller of LoadBalancer Services. It replaces the framework's, which
// ignores EndpointSlices and loadBalancerClass and never repairs drift.
package service

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/reconcile"
)

// Options configures the controller.
type Options struct {
	View     view.Options
	Recorder record.EventRecorder
	Workers  int
	// DriftPeriod is the time between comparisons of every Service with fresh listings of the cloud.
	DriftPeriod time.Duration
	// DeleteOrphans deletes the resources whose Service has been gone for OrphanMinAge.
	DeleteOrphans bool
	OrphanMinAge  time.Duration
	// ClusterIDGiven is set if the id came from a flag, so that another cluster may have it too.
	ClusterIDGiven bool
	// Servers tells whether an orphan forwards to another cluster.
	Servers *inventory.Inventory
}

// firstPoll is the shortest pause before a Service that waits is planned again.
const firstPoll = 250 * time.Millisecond

type key = types.NamespacedName

type controller struct {
	Options
	view   *view.View
	queues *reconcile.Queues
	locks  *reconcile.Locks
	// failures paces retries, and polls paces the plans that wait for the cloud.
	failures, polls workqueue.TypedRateLimiter[key]
	// gatePolls bounds the quicker polls for readiness gates.
	gatePolls *rate.Limiter

	mu      sync.Mutex
	tracked map[key]*tracked
	// blocked holds the Services that conflict with another Service.
	blocked sets.Set[key]
	// removals wait for the next sync of their key.
	removals map[key][]removal
	// vanished holds the Services that are gone and whose load balancer is still being deleted.
	vanished map[types.UID]*corev1.Service
}

// tracked is what the controller remembers of a Service between syncs.
type tracked struct {
	// The controller's mutex guards the fields up to unfinished. For key, it guards only writes.

	key key
	// notBefore is set while a drift check is due.
	notBefore time.Time
	// healthPolled is set while a reading of the members' health is scheduled, and healthNotBefore once it is due.
	healthPolled    bool
	healthNotBefore time.Time
	// changed is set if any input has changed since the last sync began, and edited if the Service itself has.
	changed, edited bool
	// unfinished is set while the Service needs more than new backends, or its syncs fail.
	unfinished bool

	// The rest belongs to the worker that syncs the Service.

	service *corev1.Service
	task    *reconcile.Task
	locker  *reconcile.Locker
	backOff backOff
	gauges  gauges
	series  series
	health  healthState
	// settled is set if the last sync left nothing to do, and repairing if it left a drift repair under way.
	settled, repairing bool
	// unreported and deleted collect the steps of an update and of a deletion over several syncs, for one event.
	unreported, deleted []cloud.Step
	// These describe the last sync.
	versions   map[string]string
	problems   []cloud.Problem
	planned    revision
	waitingFor string
	// mayUnblock is set from the start of a change until the blocked Services have been queued.
	mayUnblock bool
	// pendingSince is when the Service was first synced without an address. It is zero once it is ready.
	pendingSince time.Time
	// certificates are those that have a series in the metrics.
	certificates []cloud.ServedCertificate
	removed      removedMembers
	// ownPods is the last [cloud.Snapshot.OwnPods].
	ownPods map[netip.Addr]bool
	// contested is the last version of the Service that had a second writer, or nil.
	contested *corev1.Service
	// warned holds when each current warning was last sent.
	warned map[cloud.Problem]time.Time
}

// Run serves Services until ctx ends, and returns when every worker has stopped.
func Run(ctx context.Context, o Options) error {
	c := &controller{
		Options:   o,
		queues:    reconcile.NewQueues("service", o.Workers),
		failures:  workqueue.NewTypedItemExponentialFailureRateLimiter[key](time.Second, 5*time.Minute),
		polls:     workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstPoll, 5*time.Second),
		gatePolls: rate.NewLimiter(gatePollRate, gatePollRate),
		locks:     reconcile.NewLocks(),
		tracked:   map[key]*tracked{},
		blocked:   sets.New[key](),
		removals:  map[key][]removal{},
		vanished:  map[types.UID]*corev1.Service{},
	}
	defer c.queues.ShutDown()
	var err error
	c.view, err = view.Start(ctx, o.View, view.Handlers{Service: c.onEdit, Gone: c.onRemoval, Input: c.onInput, Certificate: c.onCertificate, All: c.onNodes})
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Serving LoadBalancer Services", "clusterID", c.view.ClusterID, "workers", o.Workers)
	var workers sync.WaitGroup
	workers.Go(func() { c.queues.Run(c.slowQueue, func(t *reconcile.Task) { c.process(ctx, t) }) })
	background := cloud.WithQueue(ctx, c.queues.Drift.Name)
	workers.Go(func() { c.sweepOrphans(background) })
	workers.Go(func() { c.watchQuotas(background) })
	drift := time.Tick(o.DriftPeriod)
	for {
		select {
		case now := <-drift:
			c.checkDrift(now)
		case <-ctx.Done():
			c.queues.ShutDown()
			workers.Wait()
			c.forgetAll()
			return nil
		}
	}
}

func (c *controller) onEdit(k key) {
	c.failures.Forget(k)
	c.polls.Forget(k)
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil {
		t.changed, t.edited = true, true
	}
	c.queues.Events.Add(k)
}

func (c *controller) onInput(k key) { c.queueInput(k, c.queues.Endpoints) }

// onCertificate uses a slow queue, so that a Secret which many Services name holds up no change of backends.
func (c *controller) onCertificate(k key) { c.queueInput(k, cmp.Or(c.slowQueue(k), c.queues.Changes)) }

func (c *controller) queueInput(k key, to *reconcile.Queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil {
		t.changed = true
		c.polls.Forget(k)
		to.Add(k)
	}
}

// onNodes also runs when the defaults change.
func (c *controller) onNodes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, t := range c.tracked {
		t.changed = true
		c.queues.Nodes.Add(k)
	}
}

// checkDrift queues every Service for a comparison with listings made after notBefore.
func (c *controller) checkDrift(notBefore time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, t := range c.tracked {
		t.notBefore = notBefore
		c.queues.Drift.Add(k)
	}
}

// slowQueue returns the queue for a Service that needs more than new backends, and nil for any other.
func (c *controller) slowQueue(k key) *reconcile.Queue {
	service := c.view.Service(k)
	if service != nil && wantsBalancer(service) && len(service.Status.LoadBalancer.Ingress) == 0 {
		return c.queues.Creations
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil && (t.edited || t.unfinished) {
		return c.queues.Changes
	}
	return nil
}

func (c *controller) trackedAs(k key) *tracked {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tracked[k]
}

func (c *controller) process(ctx context.Context, task *reconcile.Task) {
	if ctx.Err() != nil {
		return
	}
	k, began := task.Key, time.Now()
	log := klog.FromContext(ctx).WithValues("service", klog.KRef(k.Namespace, k.Name))
	ctx = cloud.WithQueue(klog.NewContext(ctx, log), task.From.Name)
	ctx = cloud.WithWorker(ctx, task.Detach)
	err := c.syncSafely(ctx, task)
	t := c.trackedAs(k)
	if ctx.Err() != nil {
		return
	}
	if t == nil {
		c.failures.Forget(k)
		return
	}
	observeSync(began, err)
	pending, isPending := errors.AsType[*cloud.Pending](err)
	switch {
	case err == nil:
		c.failures.Forget(k)
	case interrupted(err):
	case isBackingOff(err):
		c.queues.AddAfter(k, time.Until(t.backOff.until))
	case isPending && pending.Paced:
		c.queues.AddAfter(k, pending.After)
	case isPending:
		c.queues.AddAfter(k, max(pending.After, c.nextPoll(t)))
	default:
		delay := wait.Jitter(c.failures.When(k), 0.2)
		log.Error(err, "Sync failed", "retryIn", delay.Round(time.Millisecond))
		t.backOff.until = time.Now().Add(delay)
		c.queues.AddAfter(k, delay)
	}
}

// nextPoll returns the pause before the next plan of a Service that waits.
// A person may take days to consent to a transfer, so after about five minutes the drift checks are enough.
func (c *controller) nextPoll(t *tracked) time.Duration {
	const quickPolls = 64
	pause := c.polls.When(t.key)
	_, awaitsPerson := cloud.FindProblem(t.problems, cloud.ReasonPredecessor, cloud.ReasonTransferPending, cloud.ReasonTransferred)
	if awaitsPerson && c.polls.NumRequeues(t.key) > quickPolls {
		return max(pause, c.DriftPeriod)
	}
	return pause
}

// errPreempted ends a drift check that yields to other work on its Service.
var errPreempted = &cloud.Pending{What: "more urgent work"}

// interrupted reports whether a sync has yielded to other work, whose end queues it again.
func interrupted(err error) bool {
	return errors.Is(err, reconcile.ErrLocked) || errors.Is(err, errPreempted)
}

// syncSafely turns a panic into an event on the Service.
func (c *controller) syncSafely(ctx context.Context, task *reconcile.Task) error {
	var err error
	bug := panics.Catch(ctx, func() error {
		err = c.sync(ctx, task)
		return nil
	})
	if bug == nil {
		return err
	}
	if service := c.view.Service(task.Key); service != nil {
		c.event(service, corev1.EventTypeWarning, cloud.ReasonSyncFailed, bug.Error())
	}
	return bug
}
