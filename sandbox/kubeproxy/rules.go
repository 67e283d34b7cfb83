package kubeproxy

import (
	"hash/fnv"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// port is a port that is open on every node address of one family.
type port struct {
	family   corev1.IPFamily
	protocol corev1.Protocol
	number   int32
}

// rule says what happens at a port. It never changes once built.
type rule struct {
	service cache.ObjectName
	// healthCheck is set for a healthCheckNodePort, which forwards nothing.
	healthCheck   bool
	local, sticky bool
	everywhere    endpoints
	byNode        map[string]endpoints
}

type endpoints struct {
	ready, terminating []netip.AddrPort
}

func (e endpoints) with(addr netip.AddrPort, conditions discoveryv1.EndpointConditions) endpoints {
	switch {
	case slices.Contains(e.ready, addr) || slices.Contains(e.terminating, addr):
	case ptr.Deref(conditions.Ready, true):
		e.ready = append(e.ready, addr)
	case ptr.Deref(conditions.Serving, true) && ptr.Deref(conditions.Terminating, false):
		e.terminating = append(e.terminating, addr)
	}
	return e
}

// targets falls back to terminating endpoints that still serve when no
// endpoint in scope is ready.
func (r *rule) targets(node string) []netip.AddrPort {
	scope := r.everywhere
	if r.local {
		scope = r.byNode[node]
	}
	if len(scope.ready) > 0 {
		return scope.ready
	}
	return scope.terminating
}

func (r *rule) openOn(node string) bool {
	return r != nil && (r.healthCheck || len(r.targets(node)) > 0)
}

// pick chooses at random, as the iptables and nftables modes do.
func (r *rule) pick(node string, client netip.Addr) (netip.AddrPort, bool) {
	targets := r.targets(node)
	if len(targets) == 0 {
		return netip.AddrPort{}, false
	}
	if !r.sticky {
		return targets[rand.IntN(len(targets))], true
	}
	// The highest hash wins, so a client keeps its pod when others go.
	score := func(target netip.AddrPort) int {
		hash := fnv.New32a()
		_, _ = hash.Write(append(target.Addr().AsSlice(), client.AsSlice()...))
		return int(hash.Sum32() >> 1)
	}
	return slices.MaxFunc(targets, func(a, b netip.AddrPort) int { return score(a) - score(b) }), true
}

func rulesFor(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) map[port]*rule {
	rules := map[port]*rule{}
	for _, family := range service.Spec.IPFamilies {
		add := func(protocol corev1.Protocol, number int32) *rule {
			r := &rule{
				service: cache.MetaObjectToName(service),
				local:   service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
				sticky:  service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP,
				byNode:  map[string]endpoints{},
			}
			if number != 0 && protocol != corev1.ProtocolSCTP {
				rules[port{family, protocol, number}] = r
			}
			return r
		}
		health := add(corev1.ProtocolTCP, service.Spec.HealthCheckNodePort)
		health.healthCheck = true
		for _, servicePort := range service.Spec.Ports {
			forward := add(servicePort.Protocol, servicePort.NodePort)
			for _, slice := range endpointSlices {
				if target := targetPort(slice, servicePort); target != 0 && string(slice.AddressType) == string(family) {
					forward.include(slice, target)
					// Port 0 makes a pod with several ports count once.
					health.include(slice, 0)
				}
			}
		}
	}
	return rules
}

func targetPort(slice *discoveryv1.EndpointSlice, servicePort corev1.ServicePort) uint16 {
	for _, p := range slice.Ports {
		if ptr.Deref(p.Name, "") == servicePort.Name && ptr.Deref(p.Protocol, corev1.ProtocolTCP) == servicePort.Protocol {
			return uint16(ptr.Deref(p.Port, 0))
		}
	}
	return 0
}

func (r *rule) include(slice *discoveryv1.EndpointSlice, target uint16) {
	for _, endpoint := range slice.Endpoints {
		// The API server guarantees one address, and gives no meaning to further ones.
		ip, err := netip.ParseAddr(endpoint.Addresses[0])
		if err != nil {
			continue
		}
		addr, node := netip.AddrPortFrom(ip, target), ptr.Deref(endpoint.NodeName, "")
		r.everywhere = r.everywhere.with(addr, endpoint.Conditions)
		r.byNode[node] = r.byNode[node].with(addr, endpoint.Conditions)
	}
}
