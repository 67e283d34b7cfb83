package route

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
)

// The values of NetworkUnavailable. The first two have the framework's reasons, which no network plugin uses.
var (
	routeCreated = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "RouteCreated", Message: "Hawser found a route to each pod CIDR"}
	noRoute      = corev1.NodeCondition{Status: corev1.ConditionTrue, Reason: "NoRouteCreated", Message: "A pod route is missing; see the Node's events"}
	notManaged   = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "RoutesNotManaged", Message: "Hawser keeps no pod route for this Node"}
)

func conditionOf(node *corev1.Node) corev1.NodeCondition {
	_, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeNetworkUnavailable)
	return ptr.Deref(condition, corev1.NodeCondition{})
}

func hasCondition(node *corev1.Node, wanted corev1.NodeCondition) bool {
	has := conditionOf(node)
	return has.Status == wanted.Status && has.Reason == wanted.Reason
}

// updateCondition taints a Node that had its routes only once it is certain that nothing reaches its pods.
// A new table that is full would otherwise close the whole cluster to new pods.
func (c *controller) updateCondition(ctx context.Context, node *corev1.Node, state cloud.RouteState) error {
	// Any reason counts, since a network plugin writes its own each time that it starts.
	hadNetwork := conditionOf(node).Status == corev1.ConditionFalse
	switch {
	case state == cloud.RouteComplete:
		return setCondition(ctx, c.Client, node, routeCreated)
	case state == cloud.RouteMissing, state == cloud.RoutePartial && !hadNetwork:
		return setCondition(ctx, c.Client, node, noRoute)
	}
	return nil
}

func setCondition(ctx context.Context, client kubernetes.Interface, node *corev1.Node, condition corev1.NodeCondition) error {
	if hasCondition(node, condition) {
		return nil
	}
	// The UID keeps the patch off a new Node of the same name.
	return patchCondition(ctx, client, node.Name, metav1.Preconditions{UID: &node.UID}, condition)
}

// clearCondition lifts the taint that a route controller caused, and leaves a network plugin's alone.
func clearCondition(ctx context.Context, client kubernetes.Interface, node *corev1.Node) (cleared bool) {
	if !hasCondition(node, noRoute) {
		return true
	}
	err := patchCondition(ctx, client, node.Name, metav1.Preconditions{ResourceVersion: &node.ResourceVersion}, notManaged)
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot clear the condition NetworkUnavailable", "node", klog.KObj(node))
	}
	return err == nil
}

func patchCondition(ctx context.Context, client kubernetes.Interface, name string, only metav1.Preconditions, condition corev1.NodeCondition) error {
	condition.Type = corev1.NodeNetworkUnavailable
	condition.LastTransitionTime = metav1.Now()
	condition.LastHeartbeatTime = condition.LastTransitionTime
	patch, err := json.Marshal(map[string]any{"metadata": only, "status": map[string]any{"conditions": []corev1.NodeCondition{condition}}})
	if err == nil {
		_, err = client.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patching the Node's status: %w", err)
	}
	return nil
}

// clearOutside clears each Node's condition once. If it comes back, the route controller of the Node's own cloud has set it.
func (c *controller) clearOutside(ctx context.Context, outside []*corev1.Node) {
	cleared := sets.New[string]()
	for _, node := range outside {
		key := node.Name + "/" + string(node.UID)
		if c.cleared.Has(key) || hasCondition(node, noRoute) && clearCondition(ctx, c.Client, node) {
			cleared.Insert(key)
		}
	}
	c.cleared = cleared
}

// ClearConditions is for a cluster whose pod routes are off. It returns once no Node is tainted for the lack of one,
// or when ctx ends. The caller starts the informer.
func ClearConditions(ctx context.Context, client kubernetes.Interface, nodes cache.SharedIndexInformer) {
	cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced)
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Cap: time.Minute, Steps: math.MaxInt}
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		done := true
		for _, n := range node.List(nodes.GetStore()) {
			done = clearCondition(ctx, client, n) && done
		}
		return done, nil
	})
}
