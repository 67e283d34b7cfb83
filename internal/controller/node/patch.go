package node

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
)

// changes are labels or annotations in a merge patch, where nil removes a key.
type changes map[string]*string

// syncMetadata updates the Node's labels and annotations, since the framework writes labels only once and no
// annotations. It also warns of an address filter that does not fit the server.
func (n *Nodes) syncMetadata(ctx context.Context, node *corev1.Node, server *cloud.Server, annotations map[string]string) error {
	if _, err := internalIPsOf(node, server, *n.networks.Load()); err != nil && node.Spec.ProviderID != "" {
		n.warn(ctx, node, "The Node keeps its InternalIPs", err)
	}
	if err := n.patch(ctx, node, n.labelChanges(node, server), differences(node.Annotations, annotations)); err != nil {
		return fmt.Errorf("writing its labels and annotations: %w", err)
	}
	return nil
}

func (n *Nodes) patch(ctx context.Context, node *corev1.Node, labels, annotations changes) error {
	if len(labels) == 0 && len(annotations) == 0 {
		return nil
	}
	type metadata struct {
		// The UID keeps the patch off a later Node of the same name.
		UID         types.UID `json:"uid"`
		Labels      changes   `json:"labels,omitempty"`
		Annotations changes   `json:"annotations,omitempty"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {node.UID, labels, annotations}})
	if err == nil {
		_, err = n.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func differences(has, wants map[string]string) changes {
	differing := changes{}
	for key, value := range wants {
		if has[key] != value {
			differing[key] = &value
		}
	}
	return differing
}
