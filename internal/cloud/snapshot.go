package cloud

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// Snapshot is everything that a provider may know about one Service. It is read-only.
type Snapshot struct {
	Owner       Owner
	ClusterName string
	Service     *corev1.Service
	// Release is set if the Service is deleted, being deleted, or no longer asks for a load balancer.
	Release bool
	// Preview is set if the plan is only shown. It should then include the steps that must wait for earlier ones.
	Preview bool
	// Adopt is set only by `hawser adopt`.
	Adopt *Adoption
	// Orphan is set with Release when nothing is known of the Service but its mark.
	Orphan    bool
	Nodes     NodeSet
	Endpoints []Endpoint
	// EndpointsUnknown is set when RBAC forbids reading them. See [Traits.EndpointsOptional].
	EndpointsUnknown bool
	// Placement is the last [Plan.Placement] that was not empty.
	Placement string
	// LastSeen is the last [Plan.LastSeen] that was not empty.
	LastSeen string
	// Defaults is nil until a valid version of the cluster-wide defaults has been seen.
	Defaults *setting.Defaults
	// Secrets is keyed by the names from [Balancers.Secrets].
	Secrets map[string]Secret
	// ConfigMaps is keyed by the names from [ConfigMapUser.ConfigMaps].
	ConfigMaps map[string]ConfigMap
	// NameOf, if set, returns the namespace/name of the Service with a UID, or "". Short marks have no room for a name.
	NameOf func(uid string) string
	// NamespaceID, if set, answers [Snapshot.IdentifyNamespace].
	NamespaceID func(context.Context) (NamespaceID, error)
	// Others, if set, returns the other Services that have or want a load balancer, even those being deleted, in no order.
	Others func() []*corev1.Service
	// CleaningUp, if set, reports whether the controller is still cleaning up after the deleted Service with a UID.
	CleaningUp func(uid string) bool
	// Removed holds the members that the controller has removed, with the time at which it last saw each one gone.
	Removed map[netip.AddrPort]time.Time
	// Contested is set if the Service's status reports a second writer.
	Contested bool
	// OwnPods holds the addresses that the Service's pods have, or have had since the second writer was found.
	OwnPods map[netip.Addr]bool
	// ServerRunsAt, if set, reports whether the last listing has a running server with that address.
	ServerRunsAt func(netip.Addr) bool
	// NotBefore limits the age of cached reads: a plan with no steps must rest on reads made after it. Zero accepts any
	// age.
	NotBefore time.Time
	// HealthNotBefore, unless zero, asks for the health of the ports without a healthy member as read after it.
	// A failure to read that fails no plan.
	HealthNotBefore time.Time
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
	// Node and Pod are empty for a manually created endpoint.
	Node, Pod string
	// Ports maps the name of a Service port to the endpoint's port.
	Ports map[string]int32
	State EndpointState
}

// EndpointState is a pod's state as a load balancer sees it.
type EndpointState int

const (
	// EndpointReady takes traffic.
	EndpointReady EndpointState = iota
	// EndpointGated waits only for the load balancer's readiness gate.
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

// PortOf converts a ServicePort. The protocol defaults to TCP.
func PortOf(port corev1.ServicePort) Port {
	return Port{cmp.Or(port.Protocol, corev1.ProtocolTCP), port.Port}
}
