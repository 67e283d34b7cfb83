package route

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

// The values of NetworkUnavailable. The first two have the framework's reasons, which no network plugin uses.
var (
	routeCreated = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "RouteCreated", Message: "Hawser found a route to each pod CIDR"}
	noRoute      = corev1.NodeCondition{Status: corev1.ConditionTrue, Reason: "NoRouteCreated", Message: "A pod route is missing; see the Node's events"}
	notManaged   = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "RoutesNotManaged", Message: "Hawser keeps no pod route for this Node"}
)

func hasCondition(node *corev1.Node, wanted corev1.NodeCondition) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == wanted.Status && c.Reason == wanted.Reason
	})
}

// hasNetwork accepts any reason, since a network plugin writes its own each time that it starts.
func hasNetwork(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionFalse
	})
}

// updateCondition taints a Node that had its routes only once it is certain that nothing reaches its pods.
// A new table that is full would otherwise close the whole cluster to new pods.
func (c *controller) updateCondition(ctx context.Context, node *corev1.Node, state cloud.RouteState) error {
	switch {
	case state == cloud.RouteComplete:
		return setCondition(ctx, c.Client, node, routeCreated)
	case state == cloud.RouteMissing, state == cloud.RoutePartial && !hasNetwork(node):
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

// clearCondition takes back the taint that a route controller caused, and leaves a network plugin's alone.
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
	if err != nil {
		return fmt.Errorf("encoding the condition: %w", err)
	}
	_, err = client.CoreV1().Nodes().PatchStatus(ctx, name, patch)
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
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		done := true
		for _, node := range nodes.GetStore().List() {
			done = clearCondition(ctx, client, node.(*corev1.Node)) && done
		}
		if done {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
