package cloud

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

const (
	// providedNodeIP is where the kubelet records its --node-ip.
	providedNodeIP  = "alpha.kubernetes.io/provided-node-ip"
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
)

// Exclusion says why a Node takes no traffic. It completes "N nodes ...".
type Exclusion string

// Kubernetes' reasons to keep a Node out of every load balancer.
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
	// Uninitialized is set while the Node has the cloud provider taint.
	Uninitialized bool
	Match         Match
	ServerID      string
	Excluded      Exclusion
	Cordoned      bool

	// The rest comes from the cloud's listings, and is set only in a snapshot.
	Machine MachineState
	// Server is as last listed, or nil. It may be gone by now, so do not base a write on it.
	Server *Server
	// WrongServer is the server that the providerID names, if Hawser must not treat that as the Node's.
	WrongServer *Server
	// WrongIPs are that server's addresses, and those that the Node's status still has from it.
	WrongIPs []netip.Addr
}

// ManagedLabel has the value false on a Node whose machine is outside the cloud.
const ManagedLabel = "hawser.io/managed"

// Unmanaged reports whether [ManagedLabel] is false.
func (n Node) Unmanaged() bool {
	value, given := n.Labels[ManagedLabel]
	if !given {
		return false
	}
	managed, err := strconv.ParseBool(value)
	return err == nil && !managed
}

// BadManagedLabel reports whether [ManagedLabel] is set but is not a boolean.
func (n Node) BadManagedLabel() bool {
	value, given := n.Labels[ManagedLabel]
	if !given {
		return false
	}
	_, err := strconv.ParseBool(value)
	return err != nil
}

// NodeOf converts a Kubernetes Node.
func NodeOf(node *corev1.Node) Node {
	n := Node{
		Name:       node.Name,
		Created:    node.CreationTimestamp.Time,
		ProviderID: node.Spec.ProviderID,
		SystemUUID: strings.ToLower(node.Status.NodeInfo.SystemUUID),
		Zone:       node.Labels[corev1.LabelTopologyZone],
		Labels:     node.Labels,
		Excluded:   exclusionOf(node),
		Cordoned:   node.Spec.Unschedulable,

		Uninitialized: Uninitialized(node),
		Match:         ParseMatch(node.Annotations[MatchAnnotation]),
		ServerID:      strings.ToLower(strings.TrimSpace(node.Annotations[ServerIDAnnotation])),
	}
	for text := range strings.FieldsFuncSeq(node.Annotations[providedNodeIP], func(r rune) bool { return r == ',' }) {
		n.NodeIPs = appendIP(n.NodeIPs, strings.TrimSpace(text))
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			n.InternalIPs = appendIP(n.InternalIPs, address.Address)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready = condition.Status == corev1.ConditionTrue
		}
	}
	return n
}

// appendIP leaves out text that is no address.
func appendIP(ips []netip.Addr, text string) []netip.Addr {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ips
	}
	return append(ips, ip.Unmap())
}

// Uninitialized reports whether the Node still waits for a cloud controller.
func Uninitialized(node *corev1.Node) bool {
	return hasTaint(node, cloudproviderapi.TaintExternalCloudProvider)
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func exclusionOf(node *corev1.Node) Exclusion {
	if node.DeletionTimestamp != nil {
		return ExcludedDeleting
	}
	if hasTaint(node, autoscalerTaint) {
		return ExcludedScaledDown
	}
	if value, ok := node.Labels[corev1.LabelNodeExcludeBalancers]; ok {
		// As in the stock controller, any value but false excludes.
		if exclude, err := strconv.ParseBool(value); exclude || err != nil {
			return ExcludedByLabel
		}
	}
	return ""
}
