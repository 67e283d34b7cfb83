package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

func (c *controller) sync(ctx context.Context, turn *turn) error {
	k := turn.key
	defer c.unlock(k)
	c.retireDeparted(ctx, k)
	service, t := c.view.Service(k), c.trackedAs(k)
	switch {
	case t != nil && k != view.NameOf(t.service):
		t.turn = turn
		return c.cleanUpAfter(ctx, t)
	case service == nil, t == nil && !mayMatter(service):
		return nil
	case t != nil && service.UID != t.uid:
		// The informer is about to tell how the earlier Service has gone.
		return nil
	}
	t = c.track(service)
	t.turn = turn
	switch s := t.service; DutyOf(c.View, s) {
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

func (c *controller) unlock(k key) {
	for _, waiting := range c.locks.release(k) {
		c.queues.events.Add(waiting)
	}
}

func (c *controller) track(service *corev1.Service) *tracked {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tracked[view.NameOf(service)]
	if t == nil {
		t = &tracked{key: view.NameOf(service), uid: service.UID, service: service}
		c.tracked[t.key] = t
		c.spareRestored(service)
	}
	// The informer may not have seen our last write yet.
	if order, err := resourceversion.CompareResourceVersion(service.ResourceVersion, t.service.ResourceVersion); err != nil || order > 0 {
		t.service = service
	}
	return t
}

func (c *controller) forget(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracked[k].share.set(share{})
	delete(c.tracked, k)
	delete(c.heldUp, k)
	c.watches.Forget(k)
}

// pass is one round of planning and applying.
type pass struct {
	// done holds the steps that succeeded, and plan what is left after them.
	done []cloud.Step
	plan *cloud.Plan
	// backendsOnly is set if there were steps, and all of them only followed nodes and pods.
	backendsOnly bool
	// lacking is set if the Service cannot be ready until those steps have taken effect.
	lacking bool
	// drift is set if nothing in the cluster can have caused the steps.
	drift bool
	// asked is the revision that was planned. It is empty for a release.
	asked revision
}

func backendsOnly(steps []cloud.Step) bool {
	return !slices.ContainsFunc(steps, func(s cloud.Step) bool { return !s.Backends })
}

// reason says, for the log, why the pass writes.
func (p pass) reason(release bool) string {
	switch {
	case release:
		return "the Service no longer needs it"
	case p.drift:
		return "the cloud has drifted"
	case p.backendsOnly:
		return "Nodes or pods have changed"
	}
	return "the Service's settings ask for it"
}

// begin starts a pass. It returns the bound on the age of the provider's memory, and whether only drift can cause steps.
func (c *controller) begin(t *tracked, secrets map[string]cloud.Secret) (notBefore time.Time, drift bool) {
	nodesChanging, secretsChanged := c.view.NodesChanging(), t.secretsChanged(secrets)
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.turn.from == c.queues.drift {
		notBefore, t.notBefore = t.notBefore, time.Time{}
	}
	if t.edited || !notBefore.IsZero() {
		t.backOff = backOff{}
	}
	drift = !t.changed && !nodesChanging && !secretsChanged && (t.settled && !notBefore.IsZero() || t.repairing)
	t.settled, t.changed, t.edited, t.repairing = false, false, false, false
	return notBefore, drift
}

// end records what a pass has left, which decides the Service's next queue.
func (c *controller) end(t *tracked, p pass, err error) {
	_, backsOff := errors.AsType[backingOff](err)
	failed := err != nil && !cloud.IsPending(err) && !interrupted(err)
	if !backsOff && !interrupted(err) {
		t.backOff = backOff{}
		if failed && p.plan != nil {
			t.backOff = backOff{err: err, asked: p.asked, steps: describe(p.plan.Steps)}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A drift check that could make no plan says nothing against the Service.
	if p.plan != nil {
		t.unfinished = failed || !backendsOnly(p.plan.Steps)
	}
	if !t.notBefore.IsZero() && !interrupted(err) {
		c.queues.drift.Add(t.key)
	}
}

// secretsChanged notices what no watch has told, since a role may allow none.
func (t *tracked) secretsChanged(secrets map[string]cloud.Secret) bool {
	before := t.secrets
	t.secrets = make(map[string]string, len(secrets))
	for name, secret := range secrets {
		t.secrets[name] = secret.Version
	}
	return !maps.Equal(before, t.secrets)
}

// run makes one pass. before runs ahead of the first cloud write.
func (c *controller) run(ctx context.Context, t *tracked, release bool, before func(pass) error) (pass, error) {
	snapshot, secretErr := c.view.Snapshot(ctx, t.service, release)
	var asked revision
	if !release {
		asked = revisionOf(c.view, snapshot)
		if secretErr != nil {
			asked.certificates = ""
		}
		if err := c.reportEdit(ctx, t, asked, cloud.ReasonEnsuring, "The Service has changed, and the load balancer is being updated."); err != nil {
			return pass{asked: asked}, err
		}
	}
	c.addRetiring(snapshot)
	p, err := c.reconcile(ctx, t, snapshot, asked, before)
	c.end(t, p, err)
	if interrupted(err) {
		return p, err
	}
	if secretErr != nil {
		// The steps that need no Secret have run. The plan takes it for missing, and so is no ground for a verdict.
		p.plan = nil
		if err == nil || cloud.IsPending(err) {
			err = secretErr
		}
	}
	return p, err
}

// firstPlan lets a drift check give way to other work for its Service, since it may wait long for a listing.
func (c *controller) firstPlan(ctx context.Context, t *tracked, snapshot *cloud.Snapshot) (*cloud.Plan, error) {
	planning, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.turn.wanted, func() { cancel(cloud.ErrYielded) })()
	plan, err := c.View.Balancers.Plan(planning, snapshot)
	if !errors.Is(context.Cause(planning), cloud.ErrYielded) {
		return plan, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.notBefore = cmp.Or(t.notBefore, snapshot.NotBefore)
	return nil, cloud.ErrYielded
}

// reconcile plans, applies, and plans again for the outcome.
func (c *controller) reconcile(ctx context.Context, t *tracked, snapshot *cloud.Snapshot, asked revision, before func(pass) error) (p pass, err error) {
	p.asked = asked
	release := snapshot.Release
	// A Service with work left will need its lock again, and saves a plan by waiting for it here.
	held := ""
	if t.unfinished {
		if held = t.lock; !c.locks.take(held, t.key) {
			return p, errLocked
		}
	}
	snapshot.NotBefore, p.drift = c.begin(t, snapshot.Secrets)
	for {
		planned := time.Now()
		if p.plan, err = c.firstPlan(ctx, t, snapshot); err != nil || len(p.plan.Steps) == 0 {
			return p, err
		}
		if t.lock = p.plan.Lock; !c.locks.take(t.lock, t.key) {
			return p, errLocked
		}
		// What another holder of the lock did while the plan was made may not be in it.
		if t.lock == held || !c.locks.freedSince(t.lock, planned) {
			break
		}
		held = t.lock
	}
	if t.backOff.holds(asked, p.plan) {
		p.backendsOnly = backendsOnly(p.plan.Steps)
		return p, backingOff{t.backOff.err}
	}
	p.drift = p.drift && !explainsSteps(t.problems, p.plan)
	p.backendsOnly = backendsOnly(p.plan.Steps)
	p.lacking = slices.ContainsFunc(p.plan.Steps, cloud.Step.AffectsReadiness)
	if err := before(p); err != nil {
		return p, err
	}
	first := p.plan
	p.done, err = first.Apply(cloud.Because(ctx, p.reason(release)))
	outcome, planErr := c.View.Balancers.Plan(ctx, snapshot)
	if p.plan = outcome; outcome != nil {
		outcome.Inherit(first, release)
	}
	if err == nil {
		err = planErr
	}
	return p, err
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
		if p.plan.Watching {
			c.queues.later.AddAfter(k, c.watches.When(k))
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

// explainsSteps reports whether a Service's problems account for the steps of its new plan. Those are no drift:
// what the Service waited for has come, or its members share a quota with those of other Services.
func explainsSteps(before []cloud.Problem, plan *cloud.Plan) bool {
	solved := func(p cloud.Problem) bool { return p.Blocking && !slices.Contains(plan.Problems, p) }
	limited := func(p cloud.Problem) bool { return p.Reason == cloud.ReasonQuota }
	return slices.ContainsFunc(before, solved) || backendsOnly(plan.Steps) && slices.ContainsFunc(slices.Concat(before, plan.Problems), limited)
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
