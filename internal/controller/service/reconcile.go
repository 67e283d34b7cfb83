package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/reconcile"
)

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
	return (&cloud.Plan{Steps: steps}).OnlyFollowsBackends()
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
	if t.task.From == c.queues.Drift {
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
	failed := err != nil && !cloud.IsPending(err) && !interrupted(err)
	if !backsOff(err) && !interrupted(err) {
		t.backOff = backOff{}
		if failed && p.plan != nil {
			t.backOff = newBackOff(p, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A drift check that could make no plan says nothing against the Service.
	if p.plan != nil {
		t.unfinished = failed || !p.plan.OnlyFollowsBackends()
	}
	if !t.notBefore.IsZero() && !interrupted(err) {
		c.queues.Drift.Add(t.key)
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
func (c *controller) firstPlan(ctx context.Context, t *tracked, snapshot *cloud.Snapshot) (*cloud.Plan, *cloud.Snapshot, error) {
	planning, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.task.Preempted, func() { cancel(cloud.ErrPreempted) })()
	plan, snapshot, err := c.view.Plan(planning, snapshot)
	if !errors.Is(context.Cause(planning), cloud.ErrPreempted) {
		return plan, snapshot, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.notBefore = cmp.Or(t.notBefore, snapshot.NotBefore)
	return nil, snapshot, errPreempted
}

// reconcile plans, applies what the back-off allows, and plans again for the outcome.
func (c *controller) reconcile(ctx context.Context, t *tracked, snapshot *cloud.Snapshot, asked revision, before func(pass) error) (pass, error) {
	p := pass{asked: asked}
	if t.unfinished && !t.locker.TryLock() {
		return p, reconcile.ErrLocked
	}
	snapshot.NotBefore, p.drift = c.begin(t, snapshot.Secrets)
	nodesRevision, heldBack := snapshot.Nodes.Revision, false
	result, err := reconcile.Run(ctx, reconcile.Job{
		Release: snapshot.Release,
		Locker:  t.locker,
		Plan: func(ctx context.Context) (plan *cloud.Plan, err error) {
			plan, snapshot, err = c.firstPlan(ctx, t, snapshot)
			return plan, err
		},
		Approve: func(plan *cloud.Plan) ([]cloud.Step, string, error) {
			if len(plan.Steps) == 0 {
				return nil, "", nil
			}
			p.plan, p.backendsOnly = plan, plan.OnlyFollowsBackends()
			steps := t.backOff.due(asked, plan)
			if len(steps) == 0 {
				return nil, "", backingOff{t.backOff.err}
			}
			p.drift = p.drift && snapshot.Nodes.Revision == nodesRevision && !explainsSteps(t.problems, plan)
			p.lacking = slices.ContainsFunc(plan.Steps, cloud.Step.AffectsReadiness)
			if err := before(p); err != nil {
				return nil, "", err
			}
			heldBack = len(steps) < len(plan.Steps)
			return steps, p.reason(snapshot.Release), nil
		},
		Outcome: func(ctx context.Context) (*cloud.Plan, error) { return c.View.Balancers.Plan(ctx, snapshot) },
	})
	p.plan, p.done = result.Plan, result.Done
	if heldBack && (result.StepErr == nil || cloud.IsPending(result.StepErr)) {
		return p, backingOff{t.backOff.err}
	}
	return p, cmp.Or(result.StepErr, err)
}

// explainsSteps reports whether a Service's problems account for the steps of its new plan. Those are no drift:
// what the Service waited for has come, or its members share a quota with those of other Services.
func explainsSteps(before []cloud.Problem, plan *cloud.Plan) bool {
	solved := func(p cloud.Problem) bool { return p.Blocking && !slices.Contains(plan.Problems, p) }
	limited := func(p cloud.Problem) bool { return p.Reason == cloud.ReasonQuota }
	return slices.ContainsFunc(before, solved) || plan.OnlyFollowsBackends() && slices.ContainsFunc(slices.Concat(before, plan.Problems), limited)
}
