package service

import (
	"time"

	"hawser.io/hawser/internal/cloud"
)

// backOff is a failed pass. Until its retry is due, changes of Nodes and pods do not send the same writes again.
type backOff struct {
	err error
	// asked is the revision that failed, and steps describes what was left to do.
	asked revision
	steps string
	until time.Time
}

// backingOff is the earlier failure, for a pass that has sent nothing.
type backingOff struct{ error }

func (e backingOff) Unwrap() error { return e.error }

// holds reports whether a plan must wait for the retry. One that serves and has new steps need not, since its backends must follow.
func (b backOff) holds(asked revision, plan *cloud.Plan) bool {
	if b.err == nil || !time.Now().Before(b.until) || b.asked != asked {
		return false
	}
	return len(plan.Addresses) == 0 || describe(plan.Steps) == b.steps
}
