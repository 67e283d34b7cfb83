package service

import (
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// backOff remembers a failed sync, so that changes of Nodes and pods do not repeat its writes before the retry is due.
type backOff struct {
	err      error
	revision revision
	// steps describes the steps that were left, and settings those of them that are not about backends.
	steps, settings string
	until           time.Time
}

func describeSettings(plan *cloud.Plan) string {
	return describe(slices.DeleteFunc(slices.Clone(plan.Steps), func(s cloud.Step) bool { return s.Backends }))
}

// backingOff is the earlier failure, returned by a sync that did not repeat the failed writes.
type backingOff struct{ error }

func (e backingOff) Unwrap() error { return e.error }

func isBackingOff(err error) bool {
	_, found := errors.AsType[backingOff](err)
	return found
}

// due returns the steps that need not wait for the retry: a working load balancer must go on following its backends.
func (b backOff) due(asked revision, plan *cloud.Plan) []cloud.Step {
	switch {
	case b.err == nil || !time.Now().Before(b.until) || b.revision != asked:
		return plan.Steps
	case len(plan.Addresses) == 0 || describe(plan.Steps) == b.steps:
		return nil
	case describeSettings(plan) == b.settings:
		return plan.IndependentBackendSteps()
	}
	return plan.Steps
}
