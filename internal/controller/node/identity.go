package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

var errShared = errors.New("another Node has its server too")

var errNeverInitialized = errors.New("its kubelet registered it without --cloud-provider=external, or with " + cloud.ManagedLabel + "=false; " +
	"see that the kubelet has the flag and not the label, then run: kubectl taint node NAME " + cloudproviderapi.TaintExternalCloudProvider +
	"=true:NoSchedule")

// CheckIdentity returns what is wrong with the match between an initialised Node and its server.
func CheckIdentity(inv *inventory.Inventory, node *corev1.Node, server *cloud.Server) error {
	reduced := cloud.NodeOf(node)
	if err := inv.Check(reduced, server); err != nil {
		return err
	}
	if others := inv.OtherNodesOn(reduced, server); len(others) > 0 {
		return fmt.Errorf("%w: %s is also %s; delete the Node that is left over, or correct the --provider-id of its kubelet and register it again",
			errShared, server.ID, cloud.Summarize(others))
	}
	// Every cloud controller writes these labels as it removes the taint.
	labelled := node.Labels[corev1.LabelTopologyZone] + node.Labels[corev1.LabelInstanceTypeStable] + node.Labels[corev1.LabelInstanceType]
	if labelled == "" && inv.Understands(node.Spec.ProviderID) {
		return errNeverInitialized
	}
	return nil
}

// review warns of a Node's identity problems. It returns the Node's annotations, which record the match unless that is
// in doubt.
func (n *Nodes) review(ctx context.Context, node *corev1.Node, server *cloud.Server) map[string]string {
	err := CheckIdentity(n.inventory, node, server)
	switch {
	case errors.Is(err, inventory.ErrDoubtful):
		if !n.confirmGiven(ctx, node) {
			n.warn(ctx, node, "The Node is still served", err)
		}
		return server.Annotations
	case errors.Is(err, inventory.ErrWrongProviderID):
		n.warn(ctx, node, "The Node's addresses and traffic follow its new server", err)
	case errors.Is(err, errNeverInitialized):
		n.warn(ctx, node, "The Node has no zone or instance type", err)
	case err != nil:
		n.warn(ctx, node, "The Node is still served", err)
	}
	return n.annotationsWithMatch(node, server)
}

func (n *Nodes) warnOfContradiction(ctx context.Context, node *corev1.Node, err error) {
	switch {
	case errors.Is(err, inventory.ErrMismatch):
		n.warn(ctx, node, "The Node gets no traffic", err)
	case errors.Is(err, inventory.ErrUnconfirmed):
		n.warn(ctx, node, "The Node keeps its traffic, but its server is left alone", err)
	}
}

func (n *Nodes) annotationsWithMatch(node *corev1.Node, server *cloud.Server) map[string]string {
	reduced := cloud.NodeOf(node)
	match := cloud.Match{ServerID: server.ID, SystemUUID: reduced.SystemUUID}
	given := n.inventory.Names(node.Spec.ProviderID, server)
	selfEvident := match.SystemUUID == server.ID && (given || node.Spec.ProviderID == "" && reduced.Uninitialized) && reduced.Match == cloud.Match{}
	// A stopped server runs no kubelet, so the system UUID could be another machine's.
	if selfEvident || server.Power != cloud.Running || cloud.ParseMatch(match.String()) != match {
		return server.Annotations
	}
	annotations := map[string]string{cloud.MatchAnnotation: match.String()}
	maps.Copy(annotations, server.Annotations)
	// Record that a person set the providerID, which cannot be told later. This also corrects an annotation that names
	// an earlier machine's server.
	if given && reduced.Uninitialized || reduced.ServerID != "" {
		annotations[cloud.ServerIDAnnotation] = server.ID
	}
	return annotations
}

// confirmGiven confirms the match if the kubelet or kubectl wrote the providerID, and reports whether it did. Nodes
// that another controller initialised have no other record of their match.
func (n *Nodes) confirmGiven(ctx context.Context, node *corev1.Node) bool {
	reduced, server := cloud.NodeOf(node), n.inventory.Named(node.Spec.ProviderID)
	if server == nil || server.Power != cloud.Running || reduced.Uninitialized || reduced.ServerID != "" || reduced.Match != (cloud.Match{}) {
		return false
	}
	// The informer's copy has no managed fields.
	current, err := n.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil || !slices.ContainsFunc(current.ManagedFields, gaveProviderID) {
		return false
	}
	err = n.patch(ctx, node, nil, changes{cloud.ServerIDAnnotation: &server.ID})
	LogError(ctx, err, "Cannot record that a Node was given its providerID", node)
	return err == nil
}

func gaveProviderID(entry metav1.ManagedFieldsEntry) bool {
	byPerson := entry.Manager == "kubelet" || strings.HasPrefix(entry.Manager, "kubectl")
	return byPerson && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:providerID"`)
}
