package cloud

import "slices"

// OnlyFollowsBackends reports whether the plan has no steps but those that follow Nodes and pods.
func (p *Plan) OnlyFollowsBackends() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Backends })
}

// IndependentBackendSteps returns the steps for backends that [Plan.Apply] would run even if every other step failed.
func (p *Plan) IndependentBackendSteps() (steps []Step) {
	failed := map[string]bool{}
	for _, step := range p.Steps {
		if endsAt(step, failed) {
			break
		}
		if !step.Backends {
			failed[step.Lane] = true
		} else if !failed[step.Lane] {
			steps = append(steps, step)
		}
	}
	return steps
}
