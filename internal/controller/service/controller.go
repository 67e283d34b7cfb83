// Package service is the controller of LoadBalancer Services. It stands in for the framework's, which
// ignores EndpointSlices and loadBalancerClass and never repairs drift.
package service

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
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
	// ClusterIDGiven is set if a person gave the cluster's id, which may then be another cluster's too.
	ClusterIDGiven bool
	// Servers tells whether an orphan forwards to another cluster.
	Servers *inventory.Inventory
}

type key = types.NamespacedName

type controller struct {
	Options
	view   *view.View
	queues *reconcile.Queues
	// failures paces retries, and watches the looks at something that the cloud changes by itself.
	failures, watches workqueue.TypedRateLimiter[key]
	locks             *reconcile.Locks

	mu      sync.Mutex
	tracked map[key]*tracked
	// heldUp holds the tracked Services that another Service may be in the way of.
	heldUp map[key]bool
	// departures wait for the next sync of their key. retiring holds the Services that have gone and are being cleaned up after.
	departures map[key][]departure
	retiring   map[types.UID]*corev1.Service
}

// tracked is what the controller remembers of a Service that it serves. Only the worker that holds
// the Service's key touches it, except for notBefore, changed, edited and unfinished, which the controller's mutex guards.
type tracked struct {
	// key is the Service's name, until the Service has gone.
	key key
	uid types.UID
	// service is the latest version seen. It is needed to clean up after one that vanishes.
	service *corev1.Service
	// notBefore is set while a drift check is due.
	notBefore time.Time
	// settled is set if the last sync left nothing to do, and changed if the cluster has changed since it began.
	settled, changed bool
	// edited is set if the Service itself has changed since the last sync began.
	// unfinished is set while it needs more than new backends, or its syncs fail.
	edited, unfinished bool
	// task is the sync under way.
	task    *reconcile.Task
	locker  *reconcile.Locker
	backOff backOff
	// repairing is set while the cloud works on a step that only drift called for, so that the next one counts as such too.
	repairing bool
	// asked and deleted hold the steps so far of a change and of a release that take several syncs.
	asked, deleted []cloud.Step
	// secrets holds the versions that its last sync read.
	secrets map[string]string
	// problems are those of its last plan.
	problems []cloud.Problem
	// planned is the revision of its last plan. untold is set while the Services that are held up have yet to learn of a change.
	planned revision
	untold  bool
	// waiting is what the last sync waited for.
	waiting string
	// unserved is when the Service was first synced, if it had no address then and has not been ready since.
	unserved time.Time
	share    share
	// warned holds when each standing warning was last sent.
	warned map[cloud.Problem]time.Time
}

// Run serves Services until ctx ends, and returns when every worker has stopped.
func Run(ctx context.Context, o Options) error {
	c := &controller{
		Options:    o,
		queues:     reconcile.NewQueues("service", o.Workers),
		failures:   workqueue.NewTypedItemExponentialFailureRateLimiter[key](time.Second, 5*time.Minute),
		watches:    workqueue.NewTypedItemExponentialFailureRateLimiter[key](250*time.Millisecond, 5*time.Second),
		locks:      reconcile.NewLocks(),
		tracked:    map[key]*tracked{},
		heldUp:     map[key]bool{},
		departures: map[key][]departure{},
		retiring:   map[types.UID]*corev1.Service{},
	}
	defer c.queues.ShutDown()
	var err error
	c.view, err = view.Start(ctx, o.View, view.Handlers{Service: c.noteEdit, Gone: c.noteDeparture, Input: c.noteInput, All: c.noteNodes})
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Serving LoadBalancer Services", "clusterID", c.view.ClusterID, "workers", o.Workers)
	var workers sync.WaitGroup
	workers.Go(func() { c.queues.Run(c.slowQueue, func(t *reconcile.Task) { c.take(ctx, t) }) })
	upkeep := cloud.WithQueue(ctx, c.queues.Drift.Name)
	workers.Go(func() { c.sweepOrphans(upkeep) })
	workers.Go(func() { c.watchQuotas(upkeep) })
	drift := time.NewTicker(o.DriftPeriod)
	defer drift.Stop()
	for {
		select {
		case now := <-drift.C:
			c.checkDrift(now)
		case <-ctx.Done():
			c.queues.ShutDown()
			workers.Wait()
			return nil
		}
	}
}

// noteEdit queues a Service that was created, edited or deleted, and ends its back-off.
func (c *controller) noteEdit(k key) {
	c.failures.Forget(k)
	c.watches.Forget(k)
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil {
		t.changed, t.edited = true, true
	}
	c.queues.Events.Add(k)
}

// noteInput queues a Service that is served, after something that it depends on has changed.
func (c *controller) noteInput(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[k]; t != nil {
		t.changed = true
		c.watches.Forget(k)
		c.queues.Endpoints.Add(k)
	}
}

// noteNodes queues every Service that is served, after the Nodes or the defaults have changed.
func (c *controller) noteNodes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, t := range c.tracked {
		t.changed = true
		c.queues.Nodes.Add(k)
	}
}

// checkDrift has every Service that is served compared with listings made after notBefore.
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

// take syncs a Service, and queues it again if that leaves something to do.
func (c *controller) take(ctx context.Context, task *reconcile.Task) {
	if ctx.Err() != nil {
		return
	}
	k, began := task.Key, time.Now()
	log := klog.FromContext(ctx).WithValues("service", klog.KRef(k.Namespace, k.Name))
	err := c.syncSafely(cloud.WithQueue(klog.NewContext(ctx, log), task.From.Name), task)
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
	case backsOff(err):
		c.queues.AddAfter(k, time.Until(t.backOff.until))
	case isPending && pending.Paced:
		c.queues.AddAfter(k, pending.After)
	case isPending:
		c.queues.AddAfter(k, max(pending.After, c.watches.When(k)))
	default:
		delay := wait.Jitter(c.failures.When(k), 0.2)
		log.Error(err, "Sync failed", "retryIn", delay.Round(time.Millisecond))
		t.backOff.until = time.Now().Add(delay)
		c.queues.AddAfter(k, delay)
	}
}

// errPreempted ends a drift check that has made way for other work on its Service.
var errPreempted = &cloud.Pending{What: "more urgent work"}

// interrupted reports whether a sync has given way to another, after which it is queued again.
func interrupted(err error) bool {
	return errors.Is(err, reconcile.ErrLocked) || errors.Is(err, errPreempted)
}

// syncSafely keeps a bug that one Service runs into from taking the others down.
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
