package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

const (
	heartbeatPeriod   = 10 * time.Second
	statusPeriod      = 5 * time.Minute
	nodeMonitorPeriod = 5 * time.Second
	nodeMonitorGrace  = 45 * time.Second
)

var clusterCIDR = netip.MustParsePrefix("172.16.0.0/16")

// kubelet holds the flags of a kubelet, which also has --cloud-provider=external.
type kubelet struct {
	// name is that of the machine unless set.
	name       string
	nodeIP     netip.Addr
	providerID string
	labels     map[string]string
}

// join starts a kubelet on the machine. If a Node has its name already, the kubelet takes that over, and
// leaves it its taints, labels, providerID and addresses.
func (f *fixture) join(m *machine, k kubelet) {
	f.silence(m)
	k.name = cmp.Or(k.name, m.name)
	m.kubelet = k
	report := func(context.Context) { f.editNode(k.name, func(node *corev1.Node) { k.report(node, m.uuid) }) }
	f.createNode(f.withPodCIDR(k.newNode(m.uuid)))
	report(f.ctx)
	f.renewLease(k.name)

	var ctx context.Context
	ctx, m.stopKubelet = context.WithCancel(f.ctx)
	// A kubelet registers only once, so a Node that is deleted stays away until its kubelet restarts.
	go wait.UntilWithContext(ctx, func(context.Context) { f.renewLease(k.name) }, heartbeatPeriod)
	go wait.UntilWithContext(ctx, report, statusPeriod)
}

func (k kubelet) newNode(systemUUID string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.name, Labels: map[string]string{corev1.LabelHostname: k.name}},
		Spec: corev1.NodeSpec{
			ProviderID: k.providerID,
			Taints:     []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
	}
	maps.Copy(node.Labels, k.labels)
	k.report(node, systemUUID)
	return node
}

// silence ends the machine's kubelet, if one runs.
func (f *fixture) silence(m *machine) {
	if m.stopKubelet != nil {
		m.stopKubelet()
		m.stopKubelet = nil
	}
}

func (k kubelet) report(node *corev1.Node, systemUUID string) {
	node.Status.NodeInfo.SystemUUID = systemUUID
	setReady(node, corev1.ConditionTrue)
	addresses := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: k.name}}
	delete(node.Annotations, cloudproviderapi.AnnotationAlphaProvidedIPAddr)
	if k.nodeIP.IsValid() {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cloudproviderapi.AnnotationAlphaProvidedIPAddr, k.nodeIP.String())
		addresses = slices.Insert(addresses, 0, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: k.nodeIP.String()})
	}
	if len(node.Status.Addresses) == 0 {
		node.Status.Addresses = addresses
	}
}

// conditionOf returns the zero value if the Node has no such condition.
func conditionOf(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func isReady(node *corev1.Node) bool {
	return conditionOf(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

func setReady(node *corev1.Node, status corev1.ConditionStatus) {
	ready := conditionOf(node, corev1.NodeReady)
	ready.Type, ready.Status = corev1.NodeReady, status
	if status != corev1.ConditionUnknown {
		ready.LastHeartbeatTime = metav1.Now().Rfc3339Copy()
	}
	others := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	node.Status.Conditions = slices.Insert(others, 0, ready)
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func setTaint(node *corev1.Node, key string, wanted bool) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	if wanted {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// withPodCIDR gives a new Node the lowest free range, so that of a deleted Node is reused at once.
func (f *fixture) withPodCIDR(node *corev1.Node) *corev1.Node {
	taken := map[string]bool{}
	for _, other := range f.allNodes() {
		taken[other.Spec.PodCIDR] = true
	}
	for i := 0; node.Spec.PodCIDR == ""; i++ {
		cidr := fmt.Sprintf("172.16.%d.0/24", i)
		if !taken[cidr] {
			node.Spec.PodCIDR, node.Spec.PodCIDRs = cidr, []string{cidr}
		}
	}
	return node
}

// monitorNodes plays the node lifecycle controller of kube-controller-manager.
func (f *fixture) monitorNodes(context.Context) {
	for _, node := range f.allNodes() {
		if isReady(node) && time.Since(f.leaseRenewed(node.Name)) > nodeMonitorGrace {
			f.editNode(node.Name, func(node *corev1.Node) { setReady(node, corev1.ConditionUnknown) })
		}
		unrouted := conditionOf(node, corev1.NodeNetworkUnavailable).Status == corev1.ConditionTrue
		if unrouted != hasTaint(node, corev1.TaintNodeNetworkUnavailable) {
			f.editNode(node.Name, func(node *corev1.Node) { setTaint(node, corev1.TaintNodeNetworkUnavailable, unrouted) })
		}
	}
}
