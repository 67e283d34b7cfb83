package node

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"hawser.io/hawser/internal/cloud"
)

// A Node has each of these labels with the value true, or not at all.
const (
	// SpotLabel marks a Node whose server the cloud may take back at any time.
	SpotLabel = "hawser.io/spot"
	// PublicIPLabel marks a Node that has a public address.
	PublicIPLabel = "hawser.io/public-ip"
)

// labelsOf returns the extra labels that a Node should have, and the keys that it should not.
func (n *Nodes) labelsOf(node *corev1.Node, server *cloud.Server) (present map[string]string, absent []string) {
	present = map[string]string{}
	for key, value := range server.Labels {
		present[key] = labelValue(value)
	}
	flag := func(key string, set bool) {
		if set {
			present[key] = "true"
		} else {
			absent = append(absent, key)
		}
	}
	flag(SpotLabel, server.Spot)
	// Without interfaces, it is unknown whether there is a public address.
	if len(server.NICs) > 0 {
		flag(PublicIPLabel, slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return n.isPublic(node, nic) }))
	}
	return present, absent
}

// isPublic counts an EIP even where the kubelet's --node-ip makes it an InternalIP.
func (n *Nodes) isPublic(node *corev1.Node, nic cloud.NIC) bool {
	if len(nic.Floating) > 0 {
		return true
	}
	if !n.networksUnknown.Load() {
		return slices.Contains(n.networks.Load().public, nic.Network)
	}
	// The public networks are unknown, but the Node's addresses still show what they were.
	for _, ip := range nic.Fixed {
		if slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: ip.String()}) {
			return true
		}
	}
	return false
}

func (n *Nodes) labelChanges(node *corev1.Node, server *cloud.Server) changes {
	wanted, unwanted := n.labelsOf(node, server)
	instanceType := labelValue(server.Type)
	switch {
	case cloud.Uninitialized(node):
		// The framework sets the type and adds the missing labels as it removes the taint. It corrects none.
		maps.DeleteFunc(wanted, func(key, _ string) bool { return !metav1.HasLabel(node.ObjectMeta, key) })
	case instanceType != "" && hasCloudType(node):
		// The framework copies the beta label over the stable one, so the two change together.
		wanted[corev1.LabelInstanceType] = instanceType
		wanted[corev1.LabelInstanceTypeStable] = instanceType
	}
	patch := differences(node.Labels, wanted)
	for _, key := range unwanted {
		if metav1.HasLabel(node.ObjectMeta, key) {
			patch[key] = nil
		}
	}
	return patch
}

// hasCloudType reports whether a controller for this cloud gave the Node its instance type.
// Those built into k3s and RKE2 write the distribution's name, which is also the scheme of the providerID.
func hasCloudType(node *corev1.Node) bool {
	instanceType := cmp.Or(node.Labels[corev1.LabelInstanceType], node.Labels[corev1.LabelInstanceTypeStable])
	return instanceType != "" && node.Spec.ProviderID != "" && !strings.HasPrefix(node.Spec.ProviderID, instanceType+"://")
}

// labelValue makes a cloud's name a valid label value. Otherwise the API server would refuse the whole write, and the taint would stay.
func labelValue(name string) string {
	value := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return strings.Trim(value[:min(len(value), validation.LabelValueMaxLength)], "._-")
}
