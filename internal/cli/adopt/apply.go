package adopt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/reconcile"
)

const (
	// workers is how many Services move at once. Each mostly waits for the cloud.
	workers = 32
	// moveTimeout covers a few of OCI's work requests.
	moveTimeout = 10 * time.Minute
	// attempts allows for the controller, which begins to write to the same load balancer once it sees the first mark.
	attempts = 4

	firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second
)

// Apply moves the marks of the planned Services, and records the outcome in the report.
func Apply(ctx context.Context, v *view.View, report *Report) {
	var moves errgroup.Group
	moves.SetLimit(workers)
	locks := reconcile.NewLocks()
	for i := range report.Services {
		if move := &report.Services[i]; move.State == Planned {
			moves.Go(func() error {
				move.State = Adopted
				if err := move.apply(ctx, v, &report.request.Adoption, locks.NewLocker(func() {})); err != nil {
					move.State, move.Error = Failed, err.Error()
				}
				return nil
			})
		}
	}
	_ = moves.Wait()
	report.applied = true
}

// apply plans and writes until no mark is left to move.
func (m *Move) apply(ctx context.Context, v *view.View, adoption *cloud.Adoption, locker *reconcile.Locker) error {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	// The question may have been open for long. A load balancer with the mark of a deleted Service would be an orphan.
	current := v.Service(view.NameOf(m.service))
	if current == nil || current.UID != m.service.UID || service.ActionOf(v.Options, current) != service.Serve {
		return errors.New("the Service has been deleted or replaced since the plan, or no longer asks for a load balancer; run the command again")
	}
	snapshot, err := v.Snapshot(ctx, current, false)
	if err != nil {
		return err
	}
	snapshot.Adopt, snapshot.Preview = adoption, false
	failures := 0
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		finished, err := m.moveMarks(ctx, v, snapshot, locker)
		if err != nil && !cloud.IsPending(err) {
			failures++
		}
		if finished || failures == attempts {
			return err
		}
		wait := pause
		if pending, ok := errors.AsType[*cloud.Pending](err); ok && pending.Paced {
			wait = max(pending.After, firstPause)
		}
		select {
		case <-ctx.Done():
			return cmp.Or(err, ctx.Err())
		case <-time.After(wait):
		}
	}
}

func (m *Move) moveMarks(ctx context.Context, v *view.View, snapshot *cloud.Snapshot, locker *reconcile.Locker) (finished bool, _ error) {
	defer locker.Unlock()
	plan := func(ctx context.Context) (*cloud.Plan, error) { return v.Balancers.Plan(ctx, snapshot) }
	result, err := reconcile.Run(ctx, reconcile.Job{
		Locker: locker, Plan: plan, Outcome: plan,
		Approve: func(plan *cloud.Plan) ([]cloud.Step, string, error) {
			steps := slices.DeleteFunc(slices.Clone(plan.Steps), func(step cloud.Step) bool { return !step.MovesMark })
			m.begun = m.begun || len(steps) > 0
			return steps, "", nil
		},
	})
	switch err := cmp.Or(result.StepErr, err); {
	case err != nil:
		return false, err
	case result.Plan.Waiting != nil:
		return false, result.Plan.Waiting
	}
	if problem, stopped := cloud.FindProblem(result.Plan.Problems, cloud.ReasonPaused, cloud.ReasonPredecessor, cloud.ReasonTransferred); stopped && !m.begun {
		return true, errors.New("no mark was moved: " + problem.Message)
	}
	return !slices.ContainsFunc(result.Plan.Steps, movesMark), nil
}
