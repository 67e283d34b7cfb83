package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
)

var errNeverInitialized = errors.New("its kubelet registered it without --cloud-provider=external, or with " + cloud.ManagedLabel + "=false; " +
	"see that the kubelet has the flag and not the label, then run: kubectl taint node NAME " + cloudproviderapi.TaintExternalCloudProvider + "=true:NoSchedule")

// Follow tends each Node that joins without the taint at once. The framework would get to it only at its next refresh.
// Follow also keeps looking for the servers of Nodes that stay tainted.
func (n *Nodes) Follow(ctx context.Context, informer cache.SharedIndexInformer) error {
	go wait.UntilWithContext(ctx, n.lookForWaiting, RefreshPeriod)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(obj any, atStart bool) {
		if node, ok := obj.(*corev1.Node); ok && !atStart && !cloud.Uninitialized(node) {
			// A slow answer must not hold up the next Node. Failures show as events, and the refresh tries again.
			go func() { _, _ = n.InstanceMetadata(ctx, node) }()
		}
	}})
	return err
}

// tendUnclaimed serves a Node that has neither the taint nor a providerID. One that is no server of this cloud is left alone.
func (n *Nodes) tendUnclaimed(ctx context.Context, node *corev1.Node) {
	found, err := n.inventory.Lookup(ctx, []cloud.Node{cloud.NodeOf(node)})
	if err != nil {
		return
	}
	if found[0].Err != nil {
		n.warnOfContradiction(ctx, node, found[0].Err)
		return
	}
	if n.inventory.MayBeReplaced(cloud.NodeOf(node), found[0].Server) {
		return
	}
	err = n.decorate(ctx, node, n.withMatch(node, found[0].Server))
	_ = n.warn(ctx, node, "The Node has no providerID, zone or cloud addresses", errors.Join(errNeverInitialized, err))
}

// decorate keeps the Node's labels and annotations true to its server, and warns of an address filter that does not fit it.
// The framework can write no annotation, and writes labels only once.
func (n *Nodes) decorate(ctx context.Context, node *corev1.Node, server *cloud.Server) error {
	if _, err := internalIPsOf(node, server, *n.networks.Load()); err != nil && node.Spec.ProviderID != "" {
		_ = n.warn(ctx, node, "The Node keeps its InternalIPs", err)
	}
	labels, annotations := n.labelChanges(node, server), differences(node.Annotations, server.Annotations)
	if len(labels) == 0 && len(annotations) == 0 {
		return nil
	}
	// With the UID in it, the patch cannot reach a later Node of the same name.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": node.UID, "labels": labels, "annotations": annotations}})
	if err == nil {
		_, err = n.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing its labels and annotations: %w", err)
	}
	return nil
}

// differences never returns nil, which in a merge patch would remove every key.
func differences(has, wants map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key, value := range wants {
		if has[key] != value {
			changes[key] = &value
		}
	}
	return changes
}
