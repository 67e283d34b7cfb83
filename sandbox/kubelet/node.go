package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

const defaultPort = 10250

// Options describe a machine and the flags of its kubelet. Without flags, the
// kubelet runs as with --cloud-provider=external.
type Options struct {
	// Name is the Node's name and its hostname.
	Name string
	// Addresses are those of the machine's interfaces, the primary one first.
	Addresses []netip.Addr
	// SystemUUID is what the machine's firmware reports.
	SystemUUID string

	// NodeIPs is --node-ip. The machine has these addresses too.
	NodeIPs []netip.Addr
	// ProviderID is --provider-id.
	ProviderID string
	// Labels is --node-labels.
	Labels map[string]string
	// Taints is --register-with-taints.
	Taints []corev1.Taint
	// Port is --port. The Node reports it, but nothing listens there.
	Port int32
	// PodRanges replace the cluster's for this node, and become its spec.podCIDRs.
	PodRanges []netip.Prefix
	// NoExternalProvider leaves --cloud-provider unset: the Node has no
	// uninitialized taint, and the kubelet reports its own InternalIP.
	NoExternalProvider bool
	// NoTaint leaves out only the uninitialized taint.
	NoTaint bool
}

// machineAddresses returns every address once, those of --node-ip first.
func (o Options) machineAddresses() []netip.Addr {
	addresses := slices.Clone(o.NodeIPs)
	for _, addr := range o.Addresses {
		if !slices.Contains(addresses, addr) {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// hostAddresses returns the machine's first address of each family.
func (o Options) hostAddresses() []netip.Addr {
	var first []netip.Addr
	for _, addr := range o.machineAddresses() {
		if len(first) == 0 || len(first) == 1 && first[0].Is4() != addr.Is4() {
			first = append(first, addr)
		}
	}
	return first
}

func (o Options) node(version string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("8"),
		corev1.ResourceMemory:           resource.MustParse("32Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: map[string]string{
			corev1.LabelHostname: o.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{ProviderID: o.ProviderID, Taints: slices.Clone(o.Taints), PodCIDRs: texts(o.PodRanges)},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses:       o.reportedAddresses(),
			Conditions:      []corev1.NodeCondition{readyCondition(corev1.ConditionTrue)},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: cmp.Or(o.Port, defaultPort)}},
			NodeInfo: corev1.NodeSystemInfo{
				SystemUUID: o.SystemUUID, KubeletVersion: version,
				OperatingSystem: "linux", Architecture: "amd64", OSImage: "Hawser sandbox",
			},
		},
	}
	maps.Copy(node.Labels, o.Labels)
	if len(o.PodRanges) > 0 {
		node.Spec.PodCIDR = node.Spec.PodCIDRs[0]
	}
	if o.NoExternalProvider {
		return node
	}
	if len(o.NodeIPs) > 0 {
		node.Annotations = map[string]string{cloudproviderapi.AnnotationAlphaProvidedIPAddr: strings.Join(texts(o.NodeIPs), ",")}
	}
	if !o.NoTaint {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
			Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule,
		})
	}
	return node
}

// reportedAddresses has no IP address if an external provider is to find it.
func (o Options) reportedAddresses() []corev1.NodeAddress {
	internal := o.NodeIPs
	if o.NoExternalProvider && len(internal) == 0 {
		internal = o.Addresses[:min(1, len(o.Addresses))]
	}
	var addresses []corev1.NodeAddress
	for _, addr := range internal {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addr.String()})
	}
	return append(addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: o.Name})
}

func readyCondition(status corev1.ConditionStatus) corev1.NodeCondition {
	now := metav1.Now()
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: now, LastTransitionTime: now}
	switch status {
	case corev1.ConditionTrue:
		condition.Reason, condition.Message = "KubeletReady", "the simulated kubelet is ready"
	case corev1.ConditionFalse:
		condition.Reason, condition.Message = "KubeletNotReady", "the simulated kubelet was set to not ready"
	case corev1.ConditionUnknown:
		condition.Reason, condition.Message = "NodeStatusUnknown", "the simulated kubelet was stopped"
	}
	return condition
}

func texts[T netip.Addr | netip.Prefix](values []T) []string {
	var result []string
	for _, value := range values {
		result = append(result, fmt.Sprint(value))
	}
	return result
}
