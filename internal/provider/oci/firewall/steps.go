package firewall

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// addStep adds a step that needs all earlier ones. If one of those or the step itself fails, revoke still runs, unless it is nil.
func (p *planner) addStep(step cloud.Step, apply, revoke func(context.Context) error) {
	step.ID = StepID
	// Needs would skip revoke too, and would stop a step that follows the nodes while the Service is in back-off.
	// Such steps check p.stepFailed themselves.
	if revoke == nil && !step.Backends {
		step.Needs = []cloud.StepID{StepID}
	}
	step.Apply = func(ctx context.Context) error {
		var err error = &cloud.Pending{What: "the security rules before it"}
		if !p.stepFailed {
			err = p.plan.Claim()
		}
		if err == nil {
			err = apply(ctx)
		}
		if err == nil {
			return nil
		}
		p.stepFailed = true
		if revoke == nil {
			return err
		}
		revokeErr := revoke(ctx)
		if cloud.IsPending(err) && revokeErr != nil {
			return revokeErr
		}
		return err
	}
	p.plan.Steps = append(p.plan.Steps, step)
}

// addEditStep adds the step for an edit of a list or group.
func (p *planner) addEditStep(resource string, e edit, apply, revoke func(context.Context) error) {
	if e.empty() {
		return
	}
	if !slices.ContainsFunc(e.remove, p.revokes) {
		revoke = nil
	}
	step := cloud.Step{Verb: cloud.Update, Resource: resource, Changes: e.changes(), Disruptive: len(e.remove) > 0, Backends: p.followsNodes(e)}
	p.addStep(step, apply, revoke)
}
