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
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

var errShared = errors.New("another Node has its server too")

// CheckIdentity returns what is wrong with an initialised Node and the server that the inventory gave for it.
func CheckIdentity(inv *inventory.Inventory, node *corev1.Node, server *cloud.Server) error {
	reduced := cloud.NodeOf(node)
	if err := inv.Check(reduced, server); err != nil {
		return err
	}
	if twins := inv.Twins(reduced, server); len(twins) > 0 {
		return fmt.Errorf("%w: %s is also %s; delete the Node that is left over, or correct the --provider-id of its kubelet and register it again",
			errShared, server.ID, cloud.Summarize(twins))
	}
	// Every cloud controller writes these labels as it removes the taint.
	labelled := node.Labels[corev1.LabelTopologyZone] + node.Labels[corev1.LabelInstanceTypeStable] + node.Labels[corev1.LabelInstanceType]
	if labelled == "" && inv.Understands(node.Spec.ProviderID) {
		return errNeverInitialized
	}
	return nil
}

// review warns of what is wrong with a match that stands. It returns the server, with the match to record unless that is in doubt.
func (n *Nodes) review(ctx context.Context, node *corev1.Node, server *cloud.Server) *cloud.Server {
	err := CheckIdentity(n.inventory, node, server)
	switch {
	case errors.Is(err, inventory.ErrDoubtful):
		if !n.confirmGiven(ctx, node) {
			_ = n.warn(ctx, node, "The Node is still served", err)
		}
		return server
	case errors.Is(err, inventory.ErrWrongProviderID):
		_ = n.warn(ctx, node, "The Node's addresses and traffic follow its new server", err)
	case errors.Is(err, errNeverInitialized):
		_ = n.warn(ctx, node, "The Node has no zone or instance type", err)
	case err != nil:
		_ = n.warn(ctx, node, "The Node is still served", err)
	}
	return n.withMatch(node, server)
}

// warnOfContradiction tells an initialised Node what it loses by an error that is [inventory.Contradicted].
func (n *Nodes) warnOfContradiction(ctx context.Context, node *corev1.Node, err error) {
	switch {
	case errors.Is(err, inventory.ErrMismatch):
		_ = n.warn(ctx, node, "The Node gets no traffic", err)
	case errors.Is(err, inventory.ErrUnconfirmed):
		_ = n.warn(ctx, node, "The Node keeps its traffic, but its server is left alone", err)
	}
}

// checkHomeNetwork warns in the log, since the fault is no Node's.
func (n *Nodes) checkHomeNetwork() {
	if err := n.inventory.CheckHomeNetwork(); err != nil {
		n.wrongNetwork.Do(func() { klog.Warningf("cloud-config: %v", err) })
	}
}

// withMatch returns the server with the annotations that record the match among those for its Node.
func (n *Nodes) withMatch(node *corev1.Node, server *cloud.Server) *cloud.Server {
	reduced := cloud.NodeOf(node)
	match := cloud.Match{ServerID: server.ID, SystemUUID: reduced.SystemUUID}
	given := n.inventory.Names(node.Spec.ProviderID, server)
	selfEvident := match.SystemUUID == server.ID && (given || node.Spec.ProviderID == "" && reduced.Uninitialized) && reduced.Match == cloud.Match{}
	// A stopped server runs no kubelet, so the system UUID could be another machine's.
	if selfEvident || server.Power != cloud.Running || cloud.ParseMatch(match.String()) != match {
		return server
	}
	recorded := *server
	recorded.Annotations = map[string]string{cloud.MatchAnnotation: match.String()}
	maps.Copy(recorded.Annotations, server.Annotations)
	// Later nothing would tell a providerID that a person gave from one that Hawser chose.
	// And a server that was named for an earlier machine must not outlast it.
	if given && reduced.Uninitialized || reduced.ServerID != "" {
		recorded.Annotations[cloud.ServerIDAnnotation] = server.ID
	}
	return &recorded
}

// confirmGiven ends the doubts about a Node whose providerID came from its kubelet or from kubectl. It reports whether it did.
// It serves Nodes that another controller initialised, which therefore have no record of their match.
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
	err = n.annotate(ctx, node, cloud.ServerIDAnnotation, &server.ID)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot record that a Node was given its providerID", "node", klog.KObj(node))
	}
	return err == nil
}

func gaveProviderID(entry metav1.ManagedFieldsEntry) bool {
	byPerson := entry.Manager == "kubelet" || strings.HasPrefix(entry.Manager, "kubectl")
	return byPerson && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:providerID"`)
}
