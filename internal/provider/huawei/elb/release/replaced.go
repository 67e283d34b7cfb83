package release

import "hawser.io/hawser/internal/provider/huawei/elb/state"

// releaseReplaced lets go of a load balancer that a transferred one has replaced, as the Service's deletion would.
func (p *planner) releaseReplaced(lb *state.ObservedBalancer) {
	e := lb.EIP
	ownsEIP := p.have.OwnsEIP(e)
	if ownsEIP && p.keepsEIP(*e) {
		p.keepEIP(*e)
	}
	p.releaseBalancer(lb, p.Spec.Balancer.Retain)
	if ownsEIP && !p.keepsEIP(*e) {
		p.releaseEIP(*e)
	}
}
