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

type syncResult struct {
	// done holds the steps that succeeded, and plan what is left after them.
	done []cloud.Step
	plan *cloud.Plan
	// snapshot is what the plans were made for.
	snapshot *cloud.Snapshot
	// backendsOnly is set if there were steps, and all of them only change backends.
	backendsOnly bool
	// followUp is set if there were steps, and all of them have [cloud.Step.FollowUp] set.
	followUp bool
	// unready is set if the Service cannot be ready until the steps have taken effect.
	unready bool
	// drift is set if nothing in the cluster can have caused the steps.
	drift bool
	// revision is empty for a release.
	revision revision
}

func backendsOnly(steps []cloud.Step) bool {
	return (&cloud.Plan{Steps: steps}).OnlyFollowsBackends()
}

// reason says, for the log, why the sync writes.
func (r syncResult) reason(release bool) string {
	switch {
	case release:
		return "the Service no longer needs it"
	case r.drift:
		return "the cloud has drifted"
	case r.followUp:
		return "a temporary setting has served its purpose"
	case r.backendsOnly:
		return "Nodes or pods have changed"
	}
	return "the Service's settings ask for it"
}

// beginSync returns how fresh the provider's cache must be, and whether only drift can cause steps.
func (c *controller) beginSync(t *tracked, snapshot *cloud.Snapshot) (notBefore time.Time, drift bool) {
	nodesChanging, certificatesChanged := c.view.NodesChanging(), t.certificatesChanged(snapshot)
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.task.From == c.queues.Drift {
		notBefore, t.notBefore = t.notBefore, time.Time{}
	}
	if t.edited || !notBefore.IsZero() {
		t.backOff = backOff{}
	}
	readsCloud := !notBefore.IsZero() || !snapshot.HealthNotBefore.IsZero()
	drift = !t.changed && !nodesChanging && !certificatesChanged && (t.settled && readsCloud || t.repairing)
	t.settled, t.changed, t.edited, t.repairing = false, false, false, false
	return notBefore, drift
}

// endSync records what is left to do, which decides the Service's next queue.
func (c *controller) endSync(t *tracked, r syncResult, err error) {
	failed := err != nil && !cloud.IsPending(err) && !interrupted(err)
	if !isBackingOff(err) && !interrupted(err) {
		t.backOff = backOff{}
		if failed && r.plan != nil {
			t.backOff = backOff{err: err, revision: r.revision, steps: describe(r.plan.Steps), settings: describeSettings(r.plan)}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Failing to plan, as in a drift check during an outage, moves no Service to a slow queue.
	if r.plan != nil {
		t.unfinished = failed || !r.plan.OnlyFollowsBackends()
	}
	if !t.notBefore.IsZero() && !interrupted(err) {
		c.queues.Drift.Add(t.key)
	}
}

// certificatesChanged compares versions, since the role may not allow watching Secrets and ConfigMaps.
func (t *tracked) certificatesChanged(snapshot *cloud.Snapshot) bool {
	before := t.versions
	t.versions = map[string]string{}
	for name, secret := range snapshot.Secrets {
		t.versions["Secret "+name] = secret.Version
	}
	for name, configMap := range snapshot.ConfigMaps {
		t.versions["ConfigMap "+name] = configMap.Version
	}
	return !maps.Equal(before, t.versions)
}

// beforeWriteFunc runs before the first cloud write. An error prevents the write.
type beforeWriteFunc func(syncResult) error

func (c *controller) reconcile(ctx context.Context, t *tracked, release bool, before beforeWriteFunc) (syncResult, error) {
	snapshot, secretErr := c.view.Snapshot(ctx, t.service, release)
	var asked revision
	if !release {
		asked = revisionOf(c.view, snapshot)
		if secretErr != nil {
			asked.certificates = ""
		}
		if err := c.reportEdit(ctx, t, asked, cloud.ReasonEnsuring, "The Service has changed, and the load balancer is being updated."); err != nil {
			return syncResult{revision: asked}, err
		}
	}
	c.addVanished(snapshot)
	t.recallMembers(snapshot)
	r, err := c.planAndApply(ctx, t, snapshot, asked, before)
	t.removed.record(r.done, r.plan)
	c.endSync(t, r, err)
	if secretErr != nil && !interrupted(err) {
		// The steps that need no Secret have run. The plan treats the Secret as missing, so it must not decide the status.
		r.plan = nil
		if err == nil || cloud.IsPending(err) {
			err = secretErr
		}
	}
	return r, err
}

// firstPlan lets other work on the Service cancel a drift check, which may wait long for a listing.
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

func (c *controller) planAndApply(ctx context.Context, t *tracked, snapshot *cloud.Snapshot, asked revision, before beforeWriteFunc) (syncResult, error) {
	r := syncResult{revision: asked, snapshot: snapshot}
	// A Service with work left will need its lock again.
	if t.unfinished && !t.locker.TryLock() {
		return r, reconcile.ErrLocked
	}
	snapshot.HealthNotBefore = c.takeHealthPoll(t)
	snapshot.NotBefore, r.drift = c.beginSync(t, snapshot)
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
			r.plan, r.backendsOnly = plan, plan.OnlyFollowsBackends()
			r.followUp = !slices.ContainsFunc(plan.Steps, func(s cloud.Step) bool { return !s.FollowUp })
			steps := t.backOff.due(asked, plan)
			if len(steps) == 0 {
				return nil, "", backingOff{t.backOff.err}
			}
			r.drift = r.drift && !r.followUp && snapshot.Nodes.Revision == nodesRevision && !explainsSteps(t.problems, plan)
			r.unready = slices.ContainsFunc(plan.Steps, cloud.Step.AffectsReadiness)
			if err := before(r); err != nil {
				return nil, "", err
			}
			// The plan for the outcome must know which edits have begun.
			snapshot.LastSeen = cmp.Or(plan.LastSeen, snapshot.LastSeen)
			t.removed.forgetAdded(steps)
			heldBack = len(steps) < len(plan.Steps)
			return steps, r.reason(snapshot.Release), nil
		},
		Outcome: func(ctx context.Context) (*cloud.Plan, error) { return c.View.Balancers.Plan(ctx, snapshot) },
	})
	r.plan, r.done = result.Plan, result.Done
	if heldBack && (result.StepErr == nil || cloud.IsPending(result.StepErr)) {
		return r, backingOff{t.backOff.err}
	}
	return r, cmp.Or(result.StepErr, err)
}

// explainsSteps reports whether the steps have another cause than drift:
// a transfer is under way, a blocking problem has been solved, or the members share a quota with those of other Services.
func explainsSteps(before []cloud.Problem, plan *cloud.Plan) bool {
	solved := func(p cloud.Problem) bool { return p.Blocking && !slices.Contains(plan.Problems, p) }
	limited := func(p cloud.Problem) bool { return p.Reason == cloud.ReasonQuota }
	return plan.Transferring || slices.ContainsFunc(before, solved) ||
		plan.OnlyFollowsBackends() && slices.ContainsFunc(slices.Concat(before, plan.Problems), limited)
}
