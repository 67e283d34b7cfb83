package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/process/panics"
)

// MissingAnnotation holds the time of the Node's last heartbeat when its server was first found missing.
// A deleted server sends no later one. Both times are by the Node's own clock, so no skew matters.
const MissingAnnotation = "hawser.io/server-missing-since"

var (
	errHidden    = errors.New("the cloud does not show its server, but its kubelet went on reporting without it")
	errNotSilent = errors.New("the cloud does not show its server, but its kubelet may still be reporting")
)

// kubelet is read from the API server, since the informer's copy of a Node has no heartbeat.
type kubelet struct {
	heartbeat time.Time
	// silent is set once Kubernetes has given up waiting for the next heartbeat.
	silent bool
	// missingSince is the value of [MissingAnnotation], or zero.
	missingSince time.Time
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ptr.Deref(ready, corev1.NodeCondition{Status: corev1.ConditionUnknown})
}

func (n *Nodes) kubeletOf(ctx context.Context, node *corev1.Node) (kubelet, error) {
	current, err := n.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return kubelet{}, fmt.Errorf("reading the Node: %w", err)
	}
	if current.UID != node.UID {
		return kubelet{}, errors.New("another Node has taken its name")
	}
	// The condition is renewed every five minutes and the Lease every ten seconds, but the role may not allow reading
	// the Lease.
	ready := readyCondition(current)
	k := kubelet{heartbeat: ready.LastHeartbeatTime.Time, silent: ready.Status == corev1.ConditionUnknown}
	// An invalid value counts as none.
	k.missingSince, _ = time.Parse(time.RFC3339Nano, current.Annotations[MissingAnnotation])
	lease, err := n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
	case apierrors.IsNotFound(err):
		// A kubelet that runs creates its Lease.
		k.silent = ready.Status != corev1.ConditionTrue
	case err != nil:
		return kubelet{}, fmt.Errorf("reading the Node's Lease: %w", err)
	case lease.Spec.RenewTime != nil:
		k.heartbeat = lease.Spec.RenewTime.Time
	}
	return k, nil
}

// recordLookup sets or removes [MissingAnnotation] after a look-up of the Node's server.
func (n *Nodes) recordLookup(ctx context.Context, node *corev1.Node, server *cloud.Server, outcome error) {
	switch {
	case !n.inventory.Understands(node.Spec.ProviderID):
		// Such a Node is never deleted.
	case outcome == nil:
		n.recordFound(ctx, node, server)
	case errors.Is(outcome, inventory.ErrMayBeHidden), errors.Is(outcome, inventory.ErrMismatch):
		n.recordMissing(ctx, node)
	}
}

// checkUninitialized notices the missing server of a Node that stays uninitialised.
// The framework's refresh skips such a Node, and its retries grow minutes apart.
func (n *Nodes) checkUninitialized(ctx context.Context) {
	for _, node := range n.list() {
		waiting := cloud.Uninitialized(node) && time.Since(node.CreationTimestamp.Time) > RefreshPeriod/2
		if !waiting || !n.inventory.Understands(node.Spec.ProviderID) {
			continue
		}
		// Failures are reported by the attempts to initialise the Node.
		_ = panics.Catch(ctx, func() error {
			server, err := n.inventory.Describe(ctx, cloud.NodeOf(node))
			n.recordLookup(ctx, node, server, err)
			return nil
		})
	}
}

// recordMissing sets [MissingAnnotation]. If that fails, the next look-up tries again.
func (n *Nodes) recordMissing(ctx context.Context, node *corev1.Node) {
	_, err := time.Parse(time.RFC3339Nano, node.Annotations[MissingAnnotation])
	if err == nil || readyCondition(node).Status == corev1.ConditionUnknown {
		return
	}
	k, err := n.kubeletOf(ctx, node)
	if err == nil && k.missingSince.IsZero() && !k.heartbeat.IsZero() {
		err = n.patch(ctx, node, nil, changes{MissingAnnotation: new(k.heartbeat.UTC().Format(time.RFC3339Nano))})
	}
	LogError(ctx, err, "Cannot record that a Node's server is missing", node)
}

// recordFound removes the annotation, so that the Node is deleted if its server is deleted later.
func (n *Nodes) recordFound(ctx context.Context, node *corev1.Node, found *cloud.Server) {
	if !metav1.HasAnnotation(node.ObjectMeta, MissingAnnotation) || !n.inventory.Names(node.Spec.ProviderID, found) {
		return
	}
	// The listing that showed the server may be older than the record.
	server, err := n.inventory.Reread(ctx, node.Spec.ProviderID)
	if err == nil && server.Power != cloud.Gone {
		err = n.patch(ctx, node, nil, changes{MissingAnnotation: nil})
	}
	LogError(ctx, err, "Cannot record that a Node's server is back", node)
}

// mayRunElsewhere reports whether a new machine may have taken the Node over from its deleted server.
func mayRunElsewhere(node *corev1.Node, deleted *cloud.Server) bool {
	reduced := cloud.NodeOf(node)
	if reduced.SystemUUID != "" {
		return !inventory.RunsOn(reduced, deleted.ID)
	}
	return metav1.HasAnnotation(node.ObjectMeta, MissingAnnotation)
}

// confirmSilence returns nil if the kubelet's heartbeats ended when its server went missing.
// Otherwise the server still runs, hidden from these credentials.
func (n *Nodes) confirmSilence(ctx context.Context, node *corev1.Node) error {
	k, err := n.kubeletOf(ctx, node)
	switch {
	case err != nil:
		return err
	case !k.missingSince.IsZero() && k.heartbeat.After(k.missingSince):
		return fmt.Errorf("%w, from %s on; let the credentials in the cloud-config see the project or compartment of %s, "+
			"or if the server is really gone, run kubectl delete node %s",
			errHidden, k.missingSince.Format(time.RFC3339), node.Spec.ProviderID, node.Name)
	case !k.silent:
		return errNotSilent
	}
	return nil
}
