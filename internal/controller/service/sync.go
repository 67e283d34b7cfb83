package service

import (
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
	c.retireDeparted(ctx, k)
	service, t := c.view.Service(k), c.trackedAs(k)
	switch {
	case t != nil && k != view.NameOf(t.service):
		t.task = task
		defer t.locker.Unlock()
		return c.cleanUpAfter(ctx, t)
	case service == nil, t == nil && !mayMatter(service):
		return nil
	case t != nil && service.UID != t.uid:
		// The informer is about to tell how the earlier Service has gone.
		return nil
	}
	t = c.track(service)
	t.task = task
	defer t.locker.Unlock()
	switch s := t.service; ActionOf(c.View, s) {
	case Serve:
		return c.ensure(ctx, t)
	case Release:
		return c.release(ctx, t)
	case None:
		return c.leave(ctx, t)
	}
	return nil
}

// leave is for a Service that is not this controller's to serve. It may have been until the defaults changed.
func (c *controller) leave(ctx context.Context, t *tracked) error {
	defer t.share.set(share{})
	// Any other stays tracked, since a change of defaults can make it ours.
	if !mayMatter(t.service) {
		c.forget(t.key)
		return nil
	}
	if t.service.Spec.LoadBalancerClass != nil {
		return nil
	}
	return c.reportEdit(ctx, t, revision{service: serviceDigest(c.view, t.service)}, cloud.ReasonInvalidDefaults,
		"The Service has changed, but the defaults leave a Service without spec.loadBalancerClass to another controller; take that filter out of the ConfigMap.")
}

func (c *controller) track(service *corev1.Service) *tracked {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tracked[view.NameOf(service)]
	if t == nil {
		t = &tracked{key: view.NameOf(service), uid: service.UID, service: service}
		t.locker = c.locks.NewLocker(func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.queues.Events.Add(t.key)
		})
		c.tracked[t.key] = t
		c.spareRestored(service)
	}
	t.catchUp(service)
	return t
}

// catchUp takes the informer's version of the Service, unless that lacks the controller's own last write.
func (t *tracked) catchUp(service *corev1.Service) {
	order, err := resourceversion.CompareResourceVersion(service.ResourceVersion, t.service.ResourceVersion)
	if err != nil || order > 0 {
		t.service = service
	}
}

func (c *controller) forget(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracked[k].share.set(share{})
	delete(c.tracked, k)
	delete(c.heldUp, k)
	c.watches.Forget(k)
}

func (c *controller) ensure(ctx context.Context, t *tracked) error {
	k, began := t.key, time.Now()
	if t.unserved.IsZero() && len(t.service.Status.LoadBalancer.Ingress) == 0 {
		t.unserved = began
	}
	p, err := c.run(ctx, t, false, func(p pass) error {
		if !p.backendsOnly && !p.drift && t.waiting == "" && c.failures.NumRequeues(k) == 0 {
			c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsuring, "Ensuring load balancer")
		}
		return c.patch(ctx, t, func(s *corev1.Service) {
			addFinalizer(s)
			setPlacement(s, p.plan.Placement)
			if conditionOf(s) == nil {
				setCondition(s, false, cloud.ReasonEnsuring, "The load balancer is being set up.")
			}
		})
	})
	if interrupted(err) || ctx.Err() != nil {
		return err
	}
	observeMemberSync(p, began, err)
	if err == nil && !p.plan.Done() {
		err = unfinished(p)
	}
	var admitted []string
	if p.plan != nil {
		t.problems = p.plan.Problems
		t.repairing = p.drift && p.plan.Waiting != nil
		admitted = p.plan.Admitted
		c.tellNeighbours(k, t, p)
		if p.plan.Recheck {
			c.queues.AddAfter(k, c.watches.When(k))
		} else if err == nil {
			t.settled = true
			c.watches.Forget(k)
		}
	}
	overdue, gateErr := c.view.Gates.Open(ctx, k, admitted)
	if err == nil {
		err = gateErr
	}
	if statusErr := c.reportEnsured(ctx, t, p, overdue, err); err == nil {
		err = statusErr
	}
	return err
}

// unfinished explains what remains although all steps succeeded.
func unfinished(p pass) error {
	if p.plan.Waiting != nil {
		return p.plan.Waiting
	}
	next := p.plan.Steps[0].String()
	if slices.ContainsFunc(p.done, func(done cloud.Step) bool { return done.String() == next }) {
		return errors.New("the cloud accepted a change but does not show it, so it may not support it: " + next)
	}
	return &cloud.Pending{What: "the next step: " + next}
}

func (c *controller) release(ctx context.Context, t *tracked) error {
	p, err := c.run(ctx, t, true, func(pass) error {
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
	if err == nil && !p.plan.Done() {
		err = unfinished(p)
	}
	t.share.set(share{state: "deleting"})
	if err := c.reportReleased(ctx, t, p, err); err != nil || p.plan.Paused {
		return err
	}
	t.share.set(share{})
	c.wakeHeldUp(t.key)
	return nil
}
