package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"
	nodeutil "k8s.io/component-helpers/node/util"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/setting"
)

var (
	errBadLabel   = errors.New("it is unclear whether its machine is outside the cloud")
	errOtherCloud = errors.New("its providerID is another cloud's")
)

// CheckLabels returns an error if [cloud.ManagedLabel] is mistyped, has a bad value, or is given as an annotation.
func CheckLabels(node *corev1.Node) error {
	const key = cloud.ManagedLabel
	if value, given := node.Labels[key]; given {
		if cloud.NodeOf(node).BadManagedLabel() {
			return fmt.Errorf("%w: the label %s=%q is neither true nor false; run: kubectl label --overwrite node %s %s=false",
				errBadLabel, key, value, node.Name, key)
		}
		return nil
	}
	if _, given := node.Annotations[key]; given {
		return fmt.Errorf("%w: %s is an annotation, and counts only as a label; run: kubectl label node %s %s=false", errBadLabel, key, node.Name, key)
	}
	var mistyped []string
	for typed := range node.Labels {
		if isNearManagedLabel(typed) {
			mistyped = append(mistyped, typed)
		}
	}
	if len(mistyped) > 0 {
		return fmt.Errorf("%w: the label %s is not known; did you mean %s?", errBadLabel, slices.Min(mistyped), key)
	}
	return nil
}

// isNearManagedLabel allows two edits, which cover a swap of letters, and "unmanaged".
func isNearManagedLabel(typed string) bool {
	const key, third = cloud.ManagedLabel, len(cloud.ManagedLabel) / 3
	// Counting edits is too slow for every label of every Node. Two edits leave one of three parts of the key whole.
	lower := strings.ToLower(typed)
	if !strings.Contains(lower, key[:third]) && !strings.Contains(lower, key[third:2*third+1]) && !strings.Contains(lower, key[2*third+1:]) {
		return false
	}
	_, edits := setting.Nearest(typed, []string{key})
	return edits <= 2
}

// initializeOutside initialises a Node that is outside the cloud. The framework cannot, since it insists on a providerID.
func (n *Nodes) initializeOutside(ctx context.Context, node *corev1.Node) error {
	if !cloud.NodeOf(node).Unmanaged() {
		return fmt.Errorf("%w, %q; leave the Node to that cloud's controller, or run: %s",
			errOtherCloud, node.Spec.ProviderID, inventory.LabelOutsideCommand(node.Name))
	}
	if addresses := n.outsideAddresses(node); len(addresses) > 0 {
		changed := node.DeepCopy()
		changed.Status.Addresses = addresses
		_, _, err := nodeutil.PatchNodeStatus(n.client.CoreV1(), types.NodeName(node.Name), node, changed)
		if err != nil {
			return fmt.Errorf("writing its addresses: %w", err)
		}
	}
	taint := &corev1.Taint{Key: cloudproviderapi.TaintExternalCloudProvider, Effect: corev1.TaintEffectNoSchedule}
	if err := nodehelpers.RemoveTaintOffNode(n.client, node.Name, node, taint); err != nil {
		return fmt.Errorf("removing its taint: %w", err)
	}
	if outside := cloud.NodeOf(node); len(outside.NodeIPs)+len(outside.InternalIPs) == 0 {
		n.warn(ctx, node, "The Node is outside the cloud", fmt.Errorf("%w; give its kubelet --node-ip", errNoAddress))
	}
	return nil
}

// outsideAddresses returns the new addresses of a Node labelled as outside the cloud, or nil for no change.
func (n *Nodes) outsideAddresses(node *corev1.Node) []corev1.NodeAddress {
	outside := cloud.NodeOf(node)
	if !outside.Unmanaged() || len(outside.NodeIPs) == 0 {
		return nil
	}
	var addresses []corev1.NodeAddress
	for _, ip := range outside.NodeIPs {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.String()})
	}
	// A Node that was once matched has a server's addresses, which are dropped. Those of another controller stay.
	matched := n.inventory.Understands(node.Spec.ProviderID)
	complete := !slices.ContainsFunc(outside.NodeIPs, func(ip netip.Addr) bool { return !slices.Contains(outside.InternalIPs, ip) })
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeHostName || !matched && address.Type != corev1.NodeInternalIP {
			addresses = append(addresses, address)
		}
	}
	if complete && !matched || slices.Equal(addresses, node.Status.Addresses) {
		return nil
	}
	return addresses
}
