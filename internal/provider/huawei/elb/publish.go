package elb

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides which addresses the Service's status shows, and reports those that cannot answer.

func (p *planner) publish() {
	if p.site == nil {
		return
	}
	if len(p.site.mine) == 0 {
		// The status is evidence for an adoption, and of what a restored Service had.
		held := slices.ContainsFunc(p.spec.Ports, func(port spec.Port) bool { return slices.ContainsFunc(p.site.others, holds(port)) })
		p.plan.Withdrawn = p.frozen && !p.site.adopting && !p.restored && !held
		return
	}
	p.plan.Proxied = p.spec.Address.PassThrough.V == "true" || slices.ContainsFunc(p.site.mine, func(l model.Listener) bool {
		return !protocolOf(l).IsLayer4()
	})
	if p.site.eip == nil && (p.eip != nil || p.frozen && p.mayBePublic()) {
		// DNS automation would publish the private address in the meantime.
		return
	}
	var addresses []netip.Addr
	if p.spec.Address.IPv4 {
		if p.site.eip != nil {
			addresses = append(addresses, addr(p.site.eip.Address))
		}
		if p.site.eip == nil || p.spec.CCE {
			addresses = append(addresses, addr(p.site.Address))
		}
	}
	if p.spec.Address.IPv6 {
		addresses = append(addresses, addr(p.site.AddressV6))
	}
	p.plan.Addresses = slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsValid() || p.familyLeftOut(a) })
}

// familyLeftOut reports whether the Service asks for members of the other family only. TCP and UDP
// listeners do not translate between the families, so the address could not answer.
func (p *planner) familyLeftOut(a netip.Addr) bool {
	m := p.spec.Members
	chosen := m.Family != "" && m.Mode == backends.Pods && p.kind == spec.Dedicated
	return chosen && m.Family != familyOf(a) && p.spec.Has(model.Protocol.IsLayer4)
}

func familyOf(a netip.Addr) corev1.IPFamily {
	if a.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// checkAnswers reports the published addresses that cannot answer although no step is missing.
func (p *planner) checkAnswers() {
	if p.borrows() && p.lb.Enabled != nil && !*p.lb.Enabled {
		p.block(cloud.ReasonUnusable, "load balancer %s is disabled, and answers nobody; enable it in the console", p.lb.ID)
	}
	if e := p.boundEIP(); e != nil && e.Unusable() {
		p.block(cloud.ReasonUnusable, "the cloud reports EIP %s as %s; check the account for arrears, or ask the cloud's support", e.Address, e.Status)
	}
	for _, address := range p.plan.Addresses {
		for _, port := range p.want.ports {
			reached := slices.ContainsFunc(port.members, func(m member) bool { return m.at.Addr().Is4() == address.Is4() })
			if port.Listener.IsLayer4() && len(port.members) > 0 && !reached {
				p.plan.Report(cloud.Blocker(cloud.ReasonNoBackends, "port %s has no %s backend, so it cannot answer on %s; "+
					"give the nodes or pods %[2]s addresses, or take that family out of spec.ipFamilies",
					port.Port, familyOf(address), address).On(port.ServicePort))
			}
		}
	}
}

// mayBePublic is for a plan that cannot choose the EIP, because a setting is invalid.
func (p *planner) mayBePublic() bool {
	a := p.spec.Address
	return a.Create.Given || a.Create.Invalid || a.EIPID.Given || a.EIPID.Invalid || a.CustomEIPID.Given || a.CustomEIPID.Invalid ||
		slices.ContainsFunc(append(p.snapshot.Published(), a.LoadBalancerIP), func(ip netip.Addr) bool { return ip.IsValid() && !p.site.answersOn(ip) })
}
