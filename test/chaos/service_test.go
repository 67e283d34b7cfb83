package chaos

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

type class string

const (
	shared    class = "shared"
	dedicated class = "dedicated"
	dnat      class = "dnat"
	// guest is a Service on another's load balancer, which it names in elb.id.
	guest class = "guest"
)

// The ports of a Service. Its slot is added to each, so that Services can share an address.
const (
	webPort    = 80
	securePort = 443
	udpPort    = 53
)

type port struct{ base, nodePort int }

type pod struct {
	node    string
	leaving bool
}

// wish is what a user asks for. The Service's manifest and the expected cloud are each derived from it.
type wish struct {
	class class
	ports []port
	// public asks for a new EIP, and named for the one that the user keeps for the slot.
	public, named bool
	ranges        []string
	// secret numbers the certificate of the secure port from 1. With 0 that port is plain TCP.
	secret                   int
	unprobed, local, managed bool
	leastConnections         bool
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
	if p.base == securePort && s.secret > 0 {
		return "HTTPS"
	}
	return string(p.transport())
}

func (s *service) portAt(number int) (port, bool) {
	return first(s.ports, func(p port) bool { return s.number(p) == number })
}

func (s *service) algorithm() string {
	if s.leastConnections {
		return "LEAST_CONNECTIONS"
	}
	return "ROUND_ROBIN"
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
	s.Annotate("elb.class", string(s.class), "hawser.io/manage-security-group", strconv.FormatBool(s.managed))
	if s.class == dnat {
		s.Annotate("natgateway.id", w.gateway).Spec.LoadBalancerIP = w.natEIP.Address.String()
	} else {
		w.applyBalancer(s)
	}
	if s.invalid {
		s.Annotate("hawser.io/manage-security-group", "perhaps")
	}
}

func (w *world) applyBalancer(s *service) {
	s.Spec.LoadBalancerSourceRanges = s.ranges
	s.Annotate("elb.lb-algorithm", s.algorithm())
	if s.class == dedicated && w.Cloud.Profile() == sim.OTC {
		// This cloud gives a load balancer its layers only at creation, and a port may become HTTPS later.
		s.Annotate("elb.l4-flavor-id", w.Cloud.FlavorID("L4"), "elb.l7-flavor-id", w.Cloud.FlavorID("L7"))
	}
	switch {
	case s.class == guest:
		s.Unannotate("elb.class").Annotate("elb.id", w.host)
	case s.named:
		s.Annotate("elb.eip-id", w.lent[s.slot].ID)
	case s.public:
		s.Annotate("elb.eip-auto-create-option", rig.PublicIP)
	}
	if s.unprobed {
		s.Annotate("elb.health-check-flag", "off")
	}
	if s.endsTLS() {
		s.Annotate("elb.protocol-port", fmt.Sprint("https:", securePort+s.slot), "hawser.io/tls-secret", s.Name)
		c := w.certificate(s)
		w.Secrets[s.Name] = cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
	}
}

func (s *service) endsTLS() bool {
	return s.class != dnat && slices.ContainsFunc(s.ports, func(p port) bool { return s.protocol(p) == "HTTPS" })
}

// backends returns the nodes that should take the Service's traffic, and those that only finish what they have.
func (w *world) backends(s *service) (serving, leaving []cloud.Node) {
	nodes := where(w.Nodes, func(n cloud.Node) bool {
		return n.Excluded == "" && (!s.local || slices.ContainsFunc(s.pods, func(p pod) bool { return p.node == n.Name }))
	})
	if ready := where(nodes, func(n cloud.Node) bool { return n.Ready }); len(ready) > 0 && (s.unprobed || s.class == dnat) {
		nodes = ready
	}
	for _, n := range nodes {
		if s.local && !slices.Contains(s.pods, pod{node: n.Name}) {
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
