package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/reconcile"
)

func (c *controller) sync(ctx context.Context, task *reconcile.Task) error {
	k := task.Key
	c.handleRemoval(ctx, k)
	service, t := c.view.Service(k), c.trackedAs(k)
	switch {
	case t != nil && k != view.NameOf(t.service):
		t.task = task
		defer t.locker.Unlock()
		return c.cleanUp(ctx, t)
	case service == nil, t == nil && !mayBeOurs(service):
		return nil
	case t != nil && service.UID != t.service.UID:
		// The informer is about to report the removal of the earlier Service.
		return nil
	}
	t = c.track(service)
	t.task = task
	defer t.locker.Unlock()
	switch ActionOf(c.View, t.service) {
	case Serve:
		return c.ensure(ctx, t)
	case Release:
		return c.release(ctx, t)
	default:
		return c.ignore(ctx, t)
	}
}

// ignore syncs a Service that is not this controller's, though it may have been until the defaults changed.
func (c *controller) ignore(ctx context.Context, t *tracked) error {
	defer t.setState(gauges{})
	// Other Services stay tracked, since a change of defaults can make them ours.
	if !mayBeOurs(t.service) {
		c.forget(t.key)
		return nil
	}
	if t.service.Spec.LoadBalancerClass != nil {
		return nil
	}
	// The condition of a Service that this controller has never served may be another's.
	if t.health.synced {
		if err := c.dropHealth(ctx, t); err != nil {
			return err
		}
	}
	return c.reportEdit(ctx, t, revision{service: serviceDigest(c.view, t.service)}, cloud.ReasonInvalidDefaults,
		"The Service has changed, but the defaults leave a Service without spec.loadBalancerClass to another controller; "+
			"take that filter out of the ConfigMap.")
}

func (c *controller) track(service *corev1.Service) *tracked {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tracked[view.NameOf(service)]
	if t == nil {
		t = &tracked{key: view.NameOf(service), service: service, warned: map[cloud.Problem]time.Time{}, removed: removedMembers{}}
		t.locker = c.locks.NewLocker(func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.queues.Events.Add(t.key)
		})
		c.tracked[t.key] = t
		c.keepIfRestored(service)
	}
	t.update(service)
	return t
}

// update takes the informer's version of the Service, unless that lacks the controller's own last write.
func (t *tracked) update(service *corev1.Service) {
	order, err := resourceversion.CompareResourceVersion(service.ResourceVersion, t.service.ResourceVersion)
	if err != nil || order >= 0 {
		t.service = service
	}
}

func (c *controller) forget(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracked[k].setState(gauges{})
	delete(c.tracked, k)
	c.blocked.Delete(k)
	c.polls.Forget(k)
}

// forgetAll takes the Services out of the metrics, which only the leader may report. No worker may be running.
func (c *controller) forgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tracked {
		t.setState(gauges{})
	}
}

func (c *controller) ensure(ctx context.Context, t *tracked) error {
	k, began := t.key, time.Now()
	if t.pendingSince.IsZero() && len(t.service.Status.LoadBalancer.Ingress) == 0 {
		t.pendingSince = began
	}
	r, err := c.reconcile(ctx, t, false, func(r syncResult) error {
		if !r.backendsOnly && !r.drift && t.waitingFor == "" && c.failures.NumRequeues(k) == 0 {
			c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsuring, "Ensuring load balancer")
		}
		return c.patch(ctx, t, func(s *corev1.Service) {
			addFinalizer(s)
			setRecords(s, r.plan)
			if conditionOf(s) == nil {
				setCondition(s, false, cloud.ReasonEnsuring, "The load balancer is being set up.")
			}
		})
	})
	if interrupted(err) || ctx.Err() != nil {
		return err
	}
	observeMemberSync(r, began, err)
	if err == nil && !r.plan.Done() {
		err = unfinished(r)
	}
	var admitted []string
	if r.plan != nil {
		t.problems = r.plan.Problems
		t.repairing = r.drift && r.plan.Waiting != nil
		admitted = r.plan.Admitted
		c.updateBlocked(t, r)
		t.noteSecondWriter(r.plan)
		if r.plan.Recheck {
			c.queues.AddAfter(k, c.recheckAfter(t, r, began))
		} else if err == nil {
			t.settled = true
			c.polls.Forget(k)
		}
	}
	overdue, gateErr := c.view.Gates.Open(ctx, k, admitted)
	err = cmp.Or(err, gateErr)
	statusErr := c.reportEnsured(ctx, t, r, overdue, err)
	if statusErr == nil {
		statusErr = c.reportHealth(ctx, t, r, err)
	}
	return cmp.Or(err, statusErr)
}

// unfinished returns why work remains although all steps succeeded.
func unfinished(r syncResult) error {
	if r.plan.Waiting != nil {
		return r.plan.Waiting
	}
	next := r.plan.Steps[0].String()
	if slices.ContainsFunc(r.done, func(done cloud.Step) bool { return done.String() == next }) {
		return errors.New("the cloud accepted a change but does not show it, so it may not support it: " + next)
	}
	return &cloud.Pending{What: "the next step: " + next}
}

func (c *controller) release(ctx context.Context, t *tracked) error {
	if err := c.holdForSecondWriter(ctx, t); err != nil {
		return err
	}
	r, err := c.reconcile(ctx, t, true, func(syncResult) error {
		if defaults, why := c.View.Defaults.Current(); defaults == nil {
			return errors.New("the defaults may say to keep the address, and they cannot be read: " + why)
		}
		if c.failures.NumRequeues(t.key) == 0 {
			c.event(t.service, corev1.EventTypeNormal, cloud.ReasonDeleting, "Deleting load balancer")
		}
		return nil
	})
	if interrupted(err) || ctx.Err() != nil {
		return err
	}
	if err == nil && !r.plan.Done() {
		err = unfinished(r)
	}
	if r.plan != nil {
		t.problems = r.plan.Problems
	}
	t.setState(gauges{state: "deleting"})
	t.health = healthState{}
	if err := c.reportReleased(ctx, t, r, err); err != nil || r.plan.Paused {
		return err
	}
	t.setState(gauges{})
	c.queueBlocked(t.key)
	return nil
}
