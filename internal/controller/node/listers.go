package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
)

// The framework's two Node controllers list the Nodes every few seconds, copy each, and at --v=5 log a line for each.
// So they get informers whose lists hold only the Nodes that they have work for.

// ForLifecycle returns the informer for the node lifecycle controller. That does nothing about a Ready Node without the shutdown taint.
func ForLifecycle(nodes coreinformers.NodeInformer) coreinformers.NodeInformer {
	return selectiveInformer{nodes, func(all []*corev1.Node) []*corev1.Node {
		return slices.DeleteFunc(all, func(node *corev1.Node) bool {
			tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cloudproviderapi.TaintNodeShutdown })
			return readyCondition(node).Status == corev1.ConditionTrue && !tainted
		})
	}}
}

// ForRefresh returns the informer for the node controller, which lists the Nodes only to refresh their addresses.
// Listing does that refresh, and returns the Nodes whose addresses the framework has to write.
func (n *Nodes) ForRefresh(ctx context.Context, nodes coreinformers.NodeInformer, workers int) coreinformers.NodeInformer {
	return selectiveInformer{nodes, func(all []*corev1.Node) (outdated []*corev1.Node) {
		needsWrite := make([]bool, len(all))
		workqueue.ParallelizeUntil(ctx, workers, len(all), func(i int) {
			if !cloud.Uninitialized(all[i]) {
				metadata, err := n.InstanceMetadata(ctx, all[i])
				// The framework asks again, and logs the error.
				needsWrite[i] = err != nil || len(metadata.NodeAddresses) > 0
			}
		})
		for i, node := range all {
			if needsWrite[i] {
				// The refresh may have changed the Node's labels.
				current, _ := n.current(node)
				outdated = append(outdated, current)
			}
		}
		return outdated
	}}
}

type selectiveInformer struct {
	coreinformers.NodeInformer
	choose func([]*corev1.Node) []*corev1.Node
}

func (i selectiveInformer) Lister() corelisters.NodeLister {
	return selectiveLister{i.NodeInformer.Lister(), i.choose}
}

type selectiveLister struct {
	corelisters.NodeLister
	choose func([]*corev1.Node) []*corev1.Node
}

func (l selectiveLister) List(selector labels.Selector) ([]*corev1.Node, error) {
	nodes, err := l.NodeLister.List(selector)
	return l.choose(nodes), err
}
