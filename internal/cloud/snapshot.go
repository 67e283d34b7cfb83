package cloud

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// Snapshot is everything that a provider may know about one Service. Nobody changes it.
type Snapshot struct {
	Owner Owner
	// ClusterName is the value of --cluster-name.
	ClusterName string
	Service     *corev1.Service
	// Release is set when the Service is gone, going, or no longer asks for a load balancer.
	Release bool
	// Preview is set when the plan is only shown. It should then list the steps that wait for its first ones, too.
	Preview bool
	// Orphan is set with Release when nothing is known of the Service but its mark.
	Orphan    bool
	Nodes     NodeSet
	Endpoints []Endpoint
	// EndpointsUnknown is set when the controller may not read them, and the provider's [Traits] allow that.
	EndpointsUnknown bool
	// Placement is that of the last plan that had one.
	Placement string
	// Defaults is nil while the cluster-wide defaults are unknown, because they were broken from the start.
	Defaults *setting.Defaults
	// Secrets holds the Secrets that the provider asked for, under the names that it gave.
	Secrets map[string]Secret
	// NameOf, if set, returns namespace/name of the Service with a UID, or nothing. It serves marks with no room for a name.
	NameOf func(uid string) string
	// Others, if set, returns every other Service that has or wants a load balancer, in no order.
	// Those that are being deleted are among them. Nobody changes them.
	Others func() []*corev1.Service
	// CleaningUp, if set, reports whether the controller saw the Service with a UID deleted, and is still cleaning up after it.
	CleaningUp func(uid string) bool
	// NotBefore bounds the age of what the provider remembers: a plan that finds nothing to do must
	// rest on reads made after this time. The zero time accepts any memory.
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

// Exclusion is the reason why a Node receives no traffic. It completes "N nodes ...".
type Exclusion string

// The reasons for which Kubernetes keeps a Node out of every load balancer.
const (
	ExcludedByLabel    Exclusion = "carry the label " + corev1.LabelNodeExcludeBalancers
	ExcludedDeleting   Exclusion = "are being deleted"
	ExcludedScaledDown Exclusion = "are being removed by the cluster autoscaler"
)

// Node is the part of a Kubernetes Node that decides which server it is and whether it takes traffic.
type Node struct {
	Name       string
	Created    time.Time
	ProviderID string
	// SystemUUID is in lower case.
	SystemUUID string
	// NodeIPs is the kubelet's --node-ip.
	NodeIPs     []netip.Addr
	InternalIPs []netip.Addr
	Zone        string
	Labels      map[string]string
	Ready       bool
	// Uninitialized is set while the Node has the taint that waits for a cloud controller.
	Uninitialized bool
	// Match and ServerID are the values of [MatchAnnotation] and [ServerIDAnnotation].
	Match    Match
	ServerID string
	// Excluded is empty unless Kubernetes keeps the Node out of load balancers.
	Excluded Exclusion
	// Cordoned is spec.unschedulable.
	Cordoned bool

	// The rest comes from the cloud's listings, and is set only in a snapshot.
	Machine MachineState
	// Server is the Node's server when the cloud last showed it, or nil. It may since have gone, so it is no ground for a write.
	Server *Server
	// WrongServer is the server that the providerID names, if Hawser must not treat that as the Node's.
	WrongServer *Server
	// WrongIPs are that server's addresses, and those that the Node's status still has from it.
	WrongIPs []netip.Addr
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
