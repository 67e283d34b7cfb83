// Package reconcile is the plan-and-apply loop of every load balancer controller, with its work queues and locks.
// It knows no kind of Kubernetes object: finalizers, status and events stay with the caller.
package reconcile

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Job is one object to reconcile.
type Job struct {
	Plan func(context.Context) (*cloud.Plan, error)
	// Approve sees every plan before any write, even an empty one. It returns the steps to apply now, and an optional
	// reason for the log.
	Approve func(*cloud.Plan) (steps []cloud.Step, reason string, err error)
	// Outcome plans again after the steps. If it is nil, the result has the first plan.
	Outcome func(context.Context) (*cloud.Plan, error)
	// Release is set if the object's resources are being deleted.
	Release bool
	// Locker is nil if nobody else writes. The caller unlocks it.
	Locker *Locker
	// AlwaysLock accepts only a plan that was made under its lock, even one without steps.
	AlwaysLock bool
}

// Result is what [Run] has done.
type Result struct {
	// Plan is what is left to do, or nil if planning failed.
	Plan *cloud.Plan
	// Done holds the steps that the cloud accepted. StepErr says why others failed or have to wait.
	Done    []cloud.Step
	StepErr error
}

// Run plans, locks, plans again if needed, applies, and plans for the outcome. It returns [ErrLocked] or an error of
// the job's functions; a step's error is in the result.
func Run(ctx context.Context, job Job) (Result, error) {
	plan, err := job.planAndLock(ctx)
	result := Result{Plan: plan}
	if err != nil {
		return result, err
	}
	steps, reason, err := job.Approve(plan)
	if err != nil || len(steps) == 0 {
		return result, err
	}
	applying := ctx
	if reason != "" {
		applying = cloud.WithReason(ctx, reason)
	}
	result.Done, result.StepErr = (&cloud.Plan{Steps: steps}).Apply(applying)
	if job.Outcome == nil {
		return result, nil
	}
	result.Plan, err = job.Outcome(ctx)
	for _, problem := range plan.Problems {
		// The new plan lacks the warnings about steps that have run, and about kept resources that have lost their
		// mark.
		if result.Plan != nil && (problem.Transient || job.Release) {
			result.Plan.Report(problem)
		}
	}
	return result, err
}

// planAndLock plans first, because only the plan knows which lock it needs.
func (job Job) planAndLock(ctx context.Context) (*cloud.Plan, error) {
	locker := job.Locker
	for {
		began := time.Now()
		plan, err := job.Plan(ctx)
		if err != nil || locker == nil || len(plan.Steps) == 0 && !job.AlwaysLock {
			return plan, err
		}
		locker.name, locker.shares = plan.Lock, plan.SharesLock
		if locker.holds() {
			return plan, nil
		}
		if !locker.TryLock() {
			return plan, ErrLocked
		}
		// The plan may miss the writes of someone who held the lock while it was made.
		if !job.AlwaysLock && !locker.releasedSince(began) {
			return plan, nil
		}
	}
}
