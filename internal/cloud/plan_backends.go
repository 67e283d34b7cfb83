package cloud

import "slices"

// OnlyFollowsBackends reports whether the plan has no steps but those that follow Nodes and pods.
func (p *Plan) OnlyFollowsBackends() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Backends })
}

// IndependentBackendSteps returns the steps for backends that [Plan.Apply] would run even if every other step failed.
func (p *Plan) IndependentBackendSteps() (steps []Step) {
	var failed failedSteps
	for _, step := range p.Steps {
		if step.Backends && !failed.block(step) {
			steps = append(steps, step)
		} else {
			failed = append(failed, step)
		}
	}
	return steps
}
