package cloud

import "slices"

// OnlyFollowsBackends reports whether the plan has no steps but those that follow Nodes and pods.
func (p *Plan) OnlyFollowsBackends() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Backends })
}
