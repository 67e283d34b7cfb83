package build

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func (b *builder) publish() {
	lb, a := b.lb, b.spec.Address
	if len(lb.OwnListeners) == 0 {
		// The status must stay while it is evidence for an adoption.
		portTaken := slices.ContainsFunc(b.spec.Ports, func(p spec.Port) bool { return slices.ContainsFunc(lb.OtherListeners, p.HeldBy) })
		b.Withdrawn = b.frozen && !lb.Adopting && !portTaken
		return
	}
	b.Proxied = a.PassThrough.V == "true" || slices.ContainsFunc(lb.OwnListeners, func(l model.Listener) bool { return !l.Speaks().IsLayer4() })
	if lb.EIP == nil && (b.eip != nil || b.frozen && b.mayBePublic()) {
		// Until the EIP is bound, DNS automation would publish the private address.
		return
	}
	show := func(text string) {
		if address := model.Addr(text); address.IsValid() && !b.lacksMembersFor(address) {
			b.Addresses = append(b.Addresses, address)
		}
	}
	if a.IPv4 && lb.EIP != nil {
		show(lb.EIP.Address)
	}
	if a.IPv4 && (lb.EIP == nil || b.spec.CCE) {
		show(lb.Address)
	}
	if a.IPv6 {
		show(lb.AddressV6)
	}
}

// mayBePublic guesses for a frozen Service, whose EIP cannot be chosen.
func (in *input) mayBePublic() bool {
	a := in.spec.Address
	if a.Private {
		return false
	}
	if a.Create.Given || a.Create.Invalid || a.EIPID.Given || a.EIPID.Invalid || a.CustomEIPID.Given || a.CustomEIPID.Invalid {
		return true
	}
	return slices.ContainsFunc(append(in.snapshot.Published(), a.LoadBalancerIP), func(ip netip.Addr) bool { return ip.IsValid() && !in.lb.AnswersOn(ip) })
}

// lacksMembersFor reports whether all members are of the other IP family, to which TCP and UDP listeners do not
// translate.
func (in *input) lacksMembersFor(address netip.Addr) bool {
	m := in.spec.Members
	oneFamily := m.Family != "" && m.Mode == backends.Pods && in.dedicated()
	return oneFamily && m.Family != familyOf(address) && in.spec.Has(model.Protocol.IsLayer4)
}

// checkAnswers reports the published addresses that cannot answer although no step is missing.
func (b *builder) checkAnswers() {
	if !b.lb.Owned && !ptr.Deref(b.lb.Enabled, true) {
		b.block(cloud.ReasonUnusable, "load balancer %s is disabled, and answers nobody; enable it in the console", b.lb.ID)
	}
	if e := b.lb.EIP; e != nil && e.Unusable() {
		b.block(cloud.ReasonUnusable, "the cloud reports EIP %s as %s; check the account for arrears, or ask the cloud's support", e.Address, e.Status)
	}
	for _, address := range b.Addresses {
		for _, p := range b.ports {
			reached := slices.ContainsFunc(p.members, func(m member) bool { return m.At.Addr().Is4() == address.Is4() })
			if p.Listener.IsLayer4() && len(p.members) > 0 && !reached {
				b.Report(cloud.Blocker(cloud.ReasonNoBackends, "port %s has no %s backend, so it cannot answer on %s; "+
					"give the nodes or pods %[2]s addresses, or take that family out of spec.ipFamilies", p, familyOf(address), address).On(p.ServicePort))
			}
		}
	}
}

// admitPods lets a pod with a readiness gate turn ready once it is a healthy member on every port.
func (b *builder) admitPods() {
	gated, waiting := sets.New[string](), sets.New[string]()
	for _, p := range b.ports {
		for _, m := range p.members {
			if !m.backend.Gated {
				continue
			}
			gated.Insert(m.backend.Pod)
			if !slices.ContainsFunc(p.present(), func(has model.Member) bool { return has.At() == m.At && (has.Online() || !b.probed(p)) }) {
				waiting.Insert(m.backend.Pod)
			}
		}
	}
	b.Admitted = slices.Sorted(maps.Keys(gated.Difference(waiting)))
	if len(waiting) > 0 {
		b.GatesWait, b.Recheck = true, true
	}
}
