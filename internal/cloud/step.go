package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/klog/v2"
)

// Verb is what a step does to its resource.
type Verb string

// The verbs of steps.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
	Add    Verb = "add"
	Remove Verb = "remove"
)

// StepID names a step for [Step.Needs].
type StepID string

// Step is one change to the cloud. Its JSON form is part of the output of `hawser plan`.
type Step struct {
	Verb Verb `json:"verb"`
	// Resource uses the cloud's own terms, such as "listener TCP:80".
	Resource string  `json:"resource"`
	Changes  Changes `json:"changes,omitempty"`
	// Reason is set if Changes do not explain the step.
	Reason string `json:"reason,omitempty"`
	// Disruptive marks a step that could cut traffic.
	Disruptive bool `json:"disruptive"`
	// Billed marks a step that starts, ends or changes a charge of the cloud.
	Billed bool `json:"billed"`
	// Backends marks a step that only tracks changes of Nodes and pods.
	Backends bool `json:"-"`
	// PortDown is set on such a step while its port has no member that can answer.
	PortDown bool `json:"-"`
	// FollowUp is set on such a step if it ends a temporary setting of an earlier write. It repairs no drift.
	FollowUp bool `json:"-"`
	// Adds and Removes are the members that the step adds and removes. See [Snapshot.Returned].
	Adds, Removes []netip.AddrPort `json:"-"`
	// MovesMark marks a step that gives the Service a resource of another. `hawser adopt` applies only these.
	MovesMark bool `json:"-"`

	// ID may be empty if no step needs this one. Steps that do one job together may share an ID.
	ID StepID `json:"-"`
	// Needs names the earlier steps that must succeed, or this one is skipped. An ID that no earlier step has counts as
	// done.
	Needs []StepID `json:"-"`
	// Barrier makes the step need every earlier step, and every later step need it.
	Barrier bool `json:"-"`

	Apply func(ctx context.Context) error `json:"-"`
}

func (s Step) String() string {
	text := string(s.Verb) + " " + s.Resource
	if len(s.Changes) > 0 {
		text += " (" + s.Changes.String() + ")"
	}
	if s.Reason != "" {
		text += ": " + s.Reason
	}
	return text
}

// failedSteps holds the steps that have failed, have to wait, or were skipped.
type failedSteps []Step

// block reports whether step depends on one of the failed steps.
func (f failedSteps) block(step Step) bool {
	return slices.ContainsFunc(f, func(failed Step) bool {
		return step.Barrier || failed.Barrier || slices.Contains(step.Needs, failed.ID)
	})
}

// Apply runs the steps in order and returns those that the cloud accepted.
// If one step fails and another has to wait, it returns the failure.
func (p *Plan) Apply(ctx context.Context) ([]Step, error) {
	var done []Step
	var failed failedSteps
	var errs []error
	var wait error
	for _, step := range p.Steps {
		if err := ctx.Err(); err != nil {
			return done, errors.Join(append(errs, err)...)
		}
		if failed.block(step) {
			failed = append(failed, step)
			continue
		}
		log := klog.FromContext(ctx).WithValues("step", step.String())
		err := step.Apply(klog.NewContext(ctx, log))
		if err == nil {
			done = append(done, step)
			continue
		}
		failed = append(failed, step)
		err = fmt.Errorf("%s %s: %w", step.Verb, step.Resource, err)
		if IsPending(err) {
			wait = cmp.Or(wait, err)
		} else {
			errs = append(errs, err)
		}
	}
	if len(errs) == 0 {
		return done, wait
	}
	return done, errors.Join(errs...)
}
