package lb

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A reserved IP outlives its balancer. An ephemeral one cannot, and cannot be made a reserved one.
// So while a Service asks for such an address by name, its balancer is not deleted.

// ephemeralIP returns the balancer's public IPv4 address, unless that is a reserved one.
func ephemeralIP(b api.Balancer) (netip.Addr, bool) {
	for _, address := range b.Addresses {
		if address.Public && address.IP.Is4() && address.Reserved.ID == "" {
			return address.IP, true
		}
	}
	return netip.Addr{}, false
}

func (p *planner) warnOfEphemeral() {
	address, ephemeral := ephemeralIP(p.balancer)
	if ephemeral && address == p.spec.Address.Reserved && !p.naming.guest {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "%s=%q: this address is ephemeral, so no other balancer can get it, and deleting the Service "+
			"waits until you remove this setting", p.spec.Address.ReservedKey, address))
	}
}

// checkPinned heeds other Services only for an orphan, or any tenant could hold up another's deletion.
func (p *planner) checkPinned(b api.Balancer) error {
	address, ephemeral := ephemeralIP(b)
	if !ephemeral {
		return nil
	}
	services := []*corev1.Service{p.snapshot.Service}
	if p.snapshot.Orphan {
		services = p.others()
	}
	for _, service := range services {
		asked := spec.Parse(service, p.config.LoadBalancer).Address
		if asked.Reserved == address && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return fmt.Errorf("the %s %s stays, since %s of the Service %s/%s names its ephemeral address %s, which would be lost; to give the address up, remove that setting",
				b.Kind.Noun(), b.ID, asked.ReservedKey, service.Namespace, service.Name, address)
		}
	}
	return nil
}
