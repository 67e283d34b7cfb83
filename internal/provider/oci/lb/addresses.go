package lb

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/provider/oci/api"
)

func (p *planner) publishAddresses() {
	b, shown := p.balancer, p.snapshot.Published()
	if b.State == api.Creating || b.State == api.Deleting {
		return
	}
	_, marked := ownerOf(b)
	// If the balancer has no mark, or there are two, only the address in the status identifies it, so that is never withdrawn.
	if len(shown) > 0 && (marked || p.onExistingLB) && len(p.found) == 1 {
		p.plan.Withdrawn = !slices.ContainsFunc(slices.Concat(shown, addressesOf(b)), p.answersOn)
	}
	if p.frozen && p.isPublished(b) {
		p.withdrawDeadAddresses()
		return
	}
	var public, private []netip.Addr
	for _, address := range b.Addresses {
		switch {
		case !address.IP.IsValid() || !p.answersOn(address.IP):
		case address.Public:
			public = append(public, address.IP)
		case !p.spec.Address.PublicOnly || b.Private:
			private = append(private, address.IP)
		}
	}
	p.plan.Addresses = slices.Concat(public, private)
	// The status keeps its order, which Oracle's controller took from the cloud.
	if len(shown) == len(p.plan.Addresses) && len(except(shown, p.plan.Addresses)) == 0 {
		p.plan.Addresses = shown
	}
}

// withdrawDeadAddresses drops from the status the addresses that have no listener.
func (p *planner) withdrawDeadAddresses() {
	live := slices.DeleteFunc(p.snapshot.Published(), func(a netip.Addr) bool { return !p.answersOn(a) })
	if len(live) < len(p.snapshot.Published()) {
		p.plan.Addresses = live
		p.plan.Proxied = slices.ContainsFunc(p.snapshot.Service.Status.LoadBalancer.Ingress, func(ingress corev1.LoadBalancerIngress) bool {
			return ptr.Deref(ingress.IPMode, corev1.LoadBalancerIPModeVIP) == corev1.LoadBalancerIPModeProxy
		})
	}
}

// answersOn reports whether the Service has a listener at the address. A balancer keeps the addresses of a family
// that the Service has dropped. An address stays in the status while its listener is being replaced.
func (p *planner) answersOn(address netip.Addr) bool {
	if address.Is6() && !p.network.ipv6 || address.Is4() && !p.network.ipv4 {
		return false
	}
	published := slices.Contains(p.snapshot.Published(), address)
	return slices.ContainsFunc(p.ports, func(port *portPlan) bool {
		inFamily := p.spec.Kind == api.LB || port.slot.ipv6 == address.Is6()
		return inFamily && (port.hasListener && !port.losesListener() || published && !port.blocked)
	})
}
