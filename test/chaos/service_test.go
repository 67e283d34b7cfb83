package chaos

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
)

// The ports of a Service. Its slot is added to each, so that Services can share an address.
const (
	webPort    = 80
	securePort = 443
	udpPort    = 53
	// sparePort takes the place of udpPort in a class that carries no UDP.
	sparePort = 8000
)

type port struct{ base, nodePort int }

// mode says which security rules Hawser is to write.
type mode string

const (
	noRules    mode = ""
	allRules   mode = "All"
	frontRules mode = "Frontend"
	groupRules mode = "NSG"
)

const everyone = "0.0.0.0/0"

type pod struct {
	node    string
	leaving bool
}

// wish is what a user asks for. The Service's manifest and the expected cloud are each derived from it.
type wish struct {
	class class
	ports []port
	// public asks for a new public address, and named for the one that the user keeps for the slot.
	public, named bool
	ranges        []string
	// secret numbers the certificate of the secure port from 1. With 0 that port is plain TCP.
	secret          int
	mode            mode
	unprobed, local bool
	// otherAlgorithm asks for the second of the class's algorithms.
	otherAlgorithm bool
	// invalid gives an annotation a value that Hawser refuses.
	invalid bool
	pods    []pod
}

type service struct {
	*rig.Service
	wish
	slot int
	// A deleted Service is gone once its finalizer would have come off. Nothing syncs it after that.
	deleted, gone bool
	// due is set while the core would have the Service in its queue, and notBefore while a drift check is owed.
	due       bool
	notBefore time.Time
	// mayMove is set while an edit or a loss in the console justifies another address.
	mayMove bool
	// tampered is set from a change in the console until the next rest, since Hawser may not have seen it.
	tampered bool
}

func (s *service) number(p port) int { return p.base + s.slot }

func (p port) transport() corev1.Protocol {
	if p.base == udpPort {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

// protocol is that of the port's listener.
func (s *service) protocol(p port) string {
	if p.base == securePort && s.secret > 0 && s.class.endsTLS() {
		return "HTTPS"
	}
	return string(p.transport())
}

func (s *service) portAt(number int) (port, bool) {
	return first(s.ports, func(p port) bool { return s.number(p) == number })
}

func (s *service) algorithm() string {
	usual, other := s.class.algorithms()
	if s.otherAlgorithm {
		return other
	}
	return usual
}

// clients are the ranges that may connect.
func (s *service) clients() []string {
	if len(s.ranges) == 0 {
		return []string{everyone}
	}
	return s.ranges
}

func (s *service) healthPort() int { return 32000 + s.slot }

func (s *service) published() netip.Addr {
	if len(s.Status.LoadBalancer.Ingress) == 0 {
		return netip.Addr{}
	}
	return s.Address()
}

// apply writes the wish into the Service, as kubectl apply would.
func (w *world) apply(s *service) {
	s.due = true
	s.Spec.Ports, s.Endpoints = nil, nil
	for _, p := range s.ports {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
			Name: fmt.Sprint("port-", p.base), Protocol: p.transport(), Port: int32(s.number(p)), NodePort: int32(p.nodePort), TargetPort: intstr.FromInt32(rig.PodPort),
		})
	}
	for i, p := range s.pods {
		if s.AddPod(fmt.Sprint(s.Name, "-", i), p.node, fmt.Sprintf("172.16.%d.%d", s.slot, i+1)); p.leaving {
			s.Endpoints[i].State = cloud.EndpointLeaving
		}
	}
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyCluster, 0
	if s.local {
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, int32(s.healthPort())
	}
	clear(s.Annotations)
	s.Spec.LoadBalancerSourceRanges = s.ranges
	if s.endsTLS() {
		c := w.certificate(s)
		secret := cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
		w.Secrets[s.Name], w.Secrets[s.Namespace+"/"+s.Name] = secret, secret
	}
	w.provider.spell(s)
}

func (s *service) endsTLS() bool {
	return slices.ContainsFunc(s.ports, func(p port) bool { return s.protocol(p) == "HTTPS" })
}

func (s *service) runsOn(n cloud.Node) bool {
	return slices.ContainsFunc(s.pods, func(p pod) bool { return p.node == n.Name })
}

// leavesShut reports whether clients need security rules, and Hawser is to write none.
func (w *world) leavesShut(asked wish) bool { return w.platform.rulesAdmit && asked.mode == noRules }

// unenforceable reports whether nothing would keep others than the Service's ranges out.
func (w *world) unenforceable(asked wish) bool { return w.leavesShut(asked) && len(asked.ranges) > 0 }

// backends returns the nodes that should take the Service's traffic, and those that only finish what they have.
func (w *world) backends(s *service) (serving, leaving []cloud.Node) {
	followsPods := s.local && !w.platform.probesFindPods
	nodes := where(w.Nodes, func(n cloud.Node) bool { return n.Excluded == "" && (!followsPods || s.runsOn(n)) })
	if ready := where(nodes, func(n cloud.Node) bool { return n.Ready }); len(ready) > 0 && (s.unprobed || s.class == dnat) {
		nodes = ready
	}
	for _, n := range nodes {
		if followsPods && !slices.Contains(s.pods, pod{node: n.Name}) {
			leaving = append(leaving, n)
		} else {
			serving = append(serving, n)
		}
	}
	return serving, leaving
}

func first[T any](items []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

func where[T any](items []T, match func(T) bool) (matching []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}
