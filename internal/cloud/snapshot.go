package cloud

import (
	"cmp"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// Snapshot is everything that a provider may know about one Service. It is read-only.
type Snapshot struct {
	Owner Owner
	// ClusterName is the value of --cluster-name.
	ClusterName string
	Service     *corev1.Service
	// Release is set if the Service is deleted, being deleted, or no longer asks for a load balancer.
	Release bool
	// Preview is set if the plan is only shown. It should then also list the steps that must wait for earlier ones.
	Preview bool
	// Orphan is set with Release when nothing is known of the Service but its mark.
	Orphan    bool
	Nodes     NodeSet
	Endpoints []Endpoint
	// EndpointsUnknown is set when the controller may not read them, and the provider's [Traits] allow that.
	EndpointsUnknown bool
	// Placement is the last [Plan.Placement] that was not empty.
	Placement string
	// Defaults is nil while the cluster-wide defaults are unknown, because no valid version has been seen.
	Defaults *setting.Defaults
	// Secrets holds the Secrets that the provider asked for, under the names that it gave.
	Secrets map[string]Secret
	// NameOf, if set, returns the namespace/name of the Service with a UID, or "". Short marks have no room for a name.
	NameOf func(uid string) string
	// Others, if set, returns the other Services that have or want a load balancer, even those being deleted, in no order.
	Others func() []*corev1.Service
	// CleaningUp, if set, reports whether the controller saw the Service with a UID deleted, and is still cleaning up after it.
	CleaningUp func(uid string) bool
	// NotBefore limits the age of cached reads: a plan that finds nothing to do must be based on reads made after it.
	// The zero time accepts any age.
	NotBefore time.Time
}

// Published returns the addresses in the Service's status.
func (s *Snapshot) Published() (addresses []netip.Addr) {
	for _, ingress := range s.Service.Status.LoadBalancer.Ingress {
		if address, err := netip.ParseAddr(ingress.IP); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Endpoint is one address of one pod behind a Service.
type Endpoint struct {
	Address netip.Addr
	// Node and Pod are empty for an endpoint that was written by hand.
	Node, Pod string
	// Ports maps the name of a Service port to the endpoint's port.
	Ports map[string]int32
	State EndpointState
}

// EndpointState is the point of a pod's life that matters to a load balancer.
type EndpointState int

const (
	// EndpointReady takes traffic.
	EndpointReady EndpointState = iota
	// EndpointGated runs, and waits for nothing but the load balancer to turn ready.
	EndpointGated
	// EndpointLeaving is terminating and still answers.
	EndpointLeaving
	// EndpointDown takes no traffic.
	EndpointDown
)

// Port identifies a port of a Service.
type Port struct {
	Protocol corev1.Protocol
	Number   int32
}

// PortOf defaults the protocol to TCP.
func PortOf(port corev1.ServicePort) Port {
	return Port{cmp.Or(port.Protocol, corev1.ProtocolTCP), port.Port}
}
