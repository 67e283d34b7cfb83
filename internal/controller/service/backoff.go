package service

import (
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// backOff is a failed pass. Until its retry is due, changes of Nodes and pods do not send the same writes again.
type backOff struct {
	err error
	// asked is the revision that failed. steps describes what was left to do, and settings the part that is not about backends.
	asked           revision
	steps, settings string
	until           time.Time
}

func newBackOff(p pass, err error) backOff {
	return backOff{err: err, asked: p.asked, steps: describe(p.plan.Steps), settings: describeSettings(p.plan)}
}

func describeSettings(plan *cloud.Plan) string {
	return describe(slices.DeleteFunc(slices.Clone(plan.Steps), func(s cloud.Step) bool { return s.Backends }))
}

// backingOff is the earlier failure, for a pass that has not sent the failed writes again.
type backingOff struct{ error }

func (e backingOff) Unwrap() error { return e.error }

func backsOff(err error) bool {
	_, found := errors.AsType[backingOff](err)
	return found
}

// due returns the part of a plan that need not wait for the retry. The backends of a load balancer that serves must follow meanwhile.
func (b backOff) due(asked revision, plan *cloud.Plan) []cloud.Step {
	switch {
	case b.err == nil || !time.Now().Before(b.until) || b.asked != asked:
		return plan.Steps
	case len(plan.Addresses) == 0 || describe(plan.Steps) == b.steps:
		return nil
	case describeSettings(plan) == b.settings:
		return plan.IndependentBackendSteps()
	}
	return plan.Steps
}
