package reconcile

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

// fakeCloud needs one step under the lock "lb", and logs what is asked of it.
type fakeCloud struct {
	calls    []string
	built    bool
	problems []cloud.Problem
	stepErr  error
	shares   bool
	// duringPlan runs once, in the middle of the next plan.
	duringPlan func()
}

func (c *fakeCloud) plan(context.Context) (*cloud.Plan, error) {
	c.calls = append(c.calls, "plan")
	if during := c.duringPlan; during != nil {
		c.duringPlan = nil
		during()
	}
	if c.built {
		return &cloud.Plan{Lock: "lb"}, nil
	}
	apply := func(context.Context) error {
		c.calls, c.built = append(c.calls, "apply"), c.stepErr == nil
		return c.stepErr
	}
	steps := []cloud.Step{{Verb: cloud.Create, Resource: "listener", Apply: apply}}
	return &cloud.Plan{Lock: "lb", SharesLock: c.shares, Steps: steps, Problems: c.problems}, nil
}

func (c *fakeCloud) job(locker *Locker) Job {
	all := func(plan *cloud.Plan) ([]cloud.Step, string, error) { return plan.Steps, "", nil }
	return Job{Plan: c.plan, Approve: all, Outcome: c.plan, Locker: locker}
}

// holder returns a Locker that holds "lb".
func holder(t *testing.T, locks *Locks) *Locker {
	locker := locks.NewLocker(func() {})
	_, err := Run(t.Context(), new(fakeCloud).job(locker))
	require.NoError(t, err)
	return locker
}

// sharer returns a Locker that shares "lb".
func sharer(t *testing.T, locks *Locks) *Locker {
	locker := locks.NewLocker(func() {})
	_, err := Run(t.Context(), (&fakeCloud{shares: true}).job(locker))
	require.NoError(t, err)
	return locker
}

func TestWhenRunPlansAndApplies(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*testing.T, *fakeCloud, *Locks, *Job)
		calls   string
	}{
		"nothing to do": {func(_ *testing.T, c *fakeCloud, _ *Locks, _ *Job) { c.built = true }, "plan"},
		"no locks":      {func(_ *testing.T, _ *fakeCloud, _ *Locks, j *Job) { j.Locker = nil }, "plan apply plan"},
		"no outcome":    {func(_ *testing.T, _ *fakeCloud, _ *Locks, j *Job) { j.Outcome = nil }, "plan apply"},
		"always lock":   {func(_ *testing.T, _ *fakeCloud, _ *Locks, j *Job) { j.AlwaysLock = true }, "plan plan apply plan"},
		"always lock, without steps": {func(_ *testing.T, c *fakeCloud, _ *Locks, j *Job) {
			c.built, j.AlwaysLock = true, true
		}, "plan plan"},
		"released before the plan": {func(t *testing.T, _ *fakeCloud, locks *Locks, _ *Job) {
			holder(t, locks).Unlock()
			time.Sleep(time.Second)
		}, "plan apply plan"},
		"released during the plan": {func(t *testing.T, c *fakeCloud, locks *Locks, _ *Job) {
			c.duringPlan = holder(t, locks).Unlock
		}, "plan plan apply plan"},
		"released by a sharer during the plan": {func(t *testing.T, c *fakeCloud, locks *Locks, _ *Job) {
			c.duringPlan = sharer(t, locks).Unlock
		}, "plan plan apply plan"},
		"released during a plan that shares": {func(t *testing.T, c *fakeCloud, locks *Locks, _ *Job) {
			c.shares, c.duringPlan = true, holder(t, locks).Unlock
		}, "plan plan apply plan"},
		"released by a sharer during a plan that shares": {func(t *testing.T, c *fakeCloud, locks *Locks, _ *Job) {
			c.shares, c.duringPlan = true, sharer(t, locks).Unlock
		}, "plan apply plan"},
		"released during a plan that outlasts the memory of it": {func(t *testing.T, c *fakeCloud, locks *Locks, _ *Job) {
			other := holder(t, locks)
			c.duringPlan = func() { other.Unlock(); time.Sleep(2 * longestPlan) }
		}, "plan plan apply plan"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake, locks := &fakeCloud{}, NewLocks()
				job := fake.job(locks.NewLocker(func() {}))
				c.prepare(t, fake, locks, &job)
				_, err := Run(t.Context(), job)
				require.NoError(t, err)
				require.Equal(t, c.calls, strings.Join(fake.calls, " "))
			})
		})
	}
}

func TestATakenLockIsAWaitThatItsReleaseEnds(t *testing.T) {
	fake, locks, woken := &fakeCloud{}, NewLocks(), false
	other, locker := holder(t, locks), locks.NewLocker(func() { woken = true })
	_, err := Run(t.Context(), fake.job(locker))
	require.ErrorIs(t, err, ErrLocked)
	require.True(t, cloud.IsPending(err))
	require.False(t, locker.TryLock())
	require.False(t, woken)

	other.Unlock()
	require.True(t, woken)
	require.True(t, locker.TryLock())
	_, err = Run(t.Context(), fake.job(locker))
	require.NoError(t, err)
	require.Equal(t, []string{"plan", "plan", "apply", "plan"}, fake.calls, "a plan under the lock is not made again")
	require.False(t, other.TryLock(), "the lock is held until the caller releases it")
}

func TestASharedLockAdmitsOnlySharers(t *testing.T) {
	locks, woken := NewLocks(), false
	run := func(shares bool, locker *Locker) error {
		_, err := Run(t.Context(), (&fakeCloud{shares: shares}).job(locker))
		return err
	}
	first, second := sharer(t, locks), sharer(t, locks)
	alone := locks.NewLocker(func() { woken = true })
	require.ErrorIs(t, run(false, alone), ErrLocked)
	require.ErrorIs(t, run(true, locks.NewLocker(func() {})), ErrLocked, "no sharer overtakes one who waits")
	require.ErrorIs(t, run(false, first), ErrLocked, "a share is not the whole lock")

	first.Unlock()
	require.False(t, woken)
	require.NoError(t, run(false, second), "the last sharer may have the whole lock")
	second.Unlock()
	require.True(t, woken)
	require.NoError(t, run(false, alone))
	require.ErrorIs(t, run(true, first), ErrLocked)
}

func TestNothingIsWrittenWithoutApproval(t *testing.T) {
	fake, refusal := &fakeCloud{}, errors.New("no finalizer")
	job := fake.job(nil)
	job.Approve = func(plan *cloud.Plan) ([]cloud.Step, string, error) { return plan.Steps, "", refusal }
	_, err := Run(t.Context(), job)
	require.ErrorIs(t, err, refusal)
	require.Equal(t, []string{"plan"}, fake.calls)
}

func TestAFailedStepStillGetsAnOutcome(t *testing.T) {
	fake := &fakeCloud{stepErr: errors.New("refused")}
	result, err := Run(t.Context(), fake.job(nil))
	require.NoError(t, err)
	require.ErrorIs(t, result.StepErr, fake.stepErr)
	require.Empty(t, result.Done)
	require.Equal(t, []string{"plan", "apply", "plan"}, fake.calls)
}

func TestTheOutcomeKeepsWhatOnlyTheFirstPlanKnew(t *testing.T) {
	transient, solved := cloud.Problem{Message: "interrupts the port", Transient: true}, cloud.Problem{Message: "keeps the address"}
	for _, c := range []struct {
		release bool
		want    []cloud.Problem
	}{{false, []cloud.Problem{transient}}, {true, []cloud.Problem{transient, solved}}} {
		job := (&fakeCloud{problems: []cloud.Problem{transient, solved}}).job(nil)
		job.Release = c.release
		result, err := Run(t.Context(), job)
		require.NoError(t, err)
		require.Equal(t, c.want, result.Plan.Problems)
	}
}
