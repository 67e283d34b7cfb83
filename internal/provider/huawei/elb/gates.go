package elb

import (
	"slices"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// admit lets a gated pod turn ready once it is a healthy member on every port.
func (p *planner) admit() {
	healthy := map[string]bool{}
	for i := range p.want.ports {
		port := &p.want.ports[i]
		for _, m := range port.members {
			if !m.Gated {
				continue
			}
			passed := port.pool != nil && slices.ContainsFunc(port.pool.members, func(has model.Member) bool {
				return addressOf(has) == m.at && (has.Online() || !p.probed(port))
			})
			soFar, seen := healthy[m.Pod]
			healthy[m.Pod] = passed && (soFar || !seen)
		}
	}
	for pod, ok := range healthy {
		if ok {
			p.plan.Admitted = append(p.plan.Admitted, pod)
		} else {
			p.needsHealth, p.plan.Recheck = true, true
		}
	}
	slices.Sort(p.plan.Admitted)
}
