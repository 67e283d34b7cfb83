package chaos

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
)

// memberKind says where a load balancer sends the traffic.
type memberKind string

const (
	nodeMembers memberKind = ""
	// subnetPods have addresses in a subnet of the VPC, and routedPods outside it.
	subnetPods memberKind = "pods in a subnet"
	routedPods memberKind = "pods outside the VPC"
)

type pod struct {
	// number gives the pod its name and addresses. No two pods have the same.
	number  int
	node    string
	leaving bool
}

// routedRanges are the pods' ranges on a network of their own.
var routedRanges = map[corev1.IPFamily]netip.Prefix{
	corev1.IPv4Protocol: netip.MustParsePrefix("172.16.0.0/16"), corev1.IPv6Protocol: netip.MustParsePrefix("fd00:16::/64"),
}

func (w *world) newPod(node string) pod {
	w.podCount++
	return pod{number: w.podCount, node: node}
}

func (w *world) podAddress(asked intent, p pod, family corev1.IPFamily) netip.Addr {
	ranges := w.podRanges
	if asked.members == routedPods {
		ranges = routedRanges
	}
	// The cloud keeps the first addresses of a subnet.
	const reserved = 10
	address := ranges[family].Addr()
	for range reserved + p.number {
		address = address.Next()
	}
	return address
}

func (s intent) runsOn(n cloud.Node) bool {
	return slices.ContainsFunc(s.pods, func(p pod) bool { return p.node == n.Name })
}

func (s intent) isReadyOn(n cloud.Node) bool {
	return slices.ContainsFunc(s.pods, func(p pod) bool { return p.node == n.Name && !p.leaving })
}

func (s intent) hasReadyPod() bool {
	return slices.ContainsFunc(s.pods, func(p pod) bool { return !p.leaving })
}

// memberPort is where the members of a port listen.
func (s intent) memberPort(p port) int {
	if s.members != nodeMembers {
		return rig.PodPort
	}
	return p.nodePort
}

// memberFamilies are those over which a port reaches its members. A listener that ends TLS uses IPv4.
func (s intent) memberFamilies(p port) []corev1.IPFamily {
	if s.protocol(p) == "HTTPS" || s.class == lb {
		return ipv4Only.list()
	}
	return s.families.list()
}

// targets returns the addresses that should take a port's traffic, and those that only finish what they have.
func (w *world) targets(s *service, p port) (serving, leaving []netip.Addr) {
	servingNodes, leavingNodes := w.backends(s)
	for _, family := range s.memberFamilies(p) {
		if s.members == nodeMembers {
			serving = append(serving, where(addressesOf(servingNodes), addressFamilies[family])...)
			leaving = append(leaving, where(addressesOf(leavingNodes), addressFamilies[family])...)
			continue
		}
		for _, one := range s.pods {
			if one.leaving {
				leaving = append(leaving, w.podAddress(s.intent, one, family))
			} else {
				serving = append(serving, w.podAddress(s.intent, one, family))
			}
		}
	}
	return serving, leaving
}

// answering returns the addresses of the cluster at which a member reaches one of the Service's pods.
func (w *world) answering(asked intent) (addresses []netip.Addr) {
	if asked.members == nodeMembers {
		return addressesOf(where(w.Nodes, func(n cloud.Node) bool { return !asked.local || asked.runsOn(n) }))
	}
	for _, p := range asked.pods {
		for _, family := range asked.families.list() {
			addresses = append(addresses, w.podAddress(asked, p, family))
		}
	}
	return addresses
}

func addressesOf(nodes []cloud.Node) (addresses []netip.Addr) {
	for _, n := range nodes {
		addresses = append(addresses, n.InternalIPs...)
	}
	return addresses
}
