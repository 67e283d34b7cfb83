package node

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/informer"
)

// NewInformer returns the Node informer that all controllers share. The caller starts it.
func NewInformer(client kubernetes.Interface) *informer.Informer {
	nodes := informer.New(client, client.CoreV1().Nodes(), informer.Options{Resource: "nodes", Example: &corev1.Node{}, Indexers: cache.Indexers{}})
	utilruntime.Must(nodes.SetTransform(strip))
	return nodes
}

// strip drops what no controller reads, which is most of a Node. The framework writes Nodes back
// from its cache, so their metadata and spec stay whole; the API server ignores status in such a write.
func strip(obj any) (any, error) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return obj, nil
	}
	status := corev1.NodeStatus{Addresses: node.Status.Addresses, NodeInfo: corev1.NodeSystemInfo{SystemUUID: node.Status.NodeInfo.SystemUUID}}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Type == corev1.NodeNetworkUnavailable {
			status.Conditions = append(status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	node.ManagedFields = nil
	node.Status = status
	return node, nil
}

// List returns the Nodes in an informer's store, sorted by name.
func List(store cache.Store) (nodes []*corev1.Node) {
	for _, obj := range store.List() {
		nodes = append(nodes, obj.(*corev1.Node))
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// ToCloud applies [cloud.NodeOf] to each Node.
func ToCloud(nodes []*corev1.Node) []cloud.Node {
	converted := make([]cloud.Node, len(nodes))
	for i, node := range nodes {
		converted[i] = cloud.NodeOf(node)
	}
	return converted
}

// AnyLeft reports whether one of the Nodes has been deleted, replaced by another machine, or labelled as outside the cloud
// since it was listed. A plan that waited for the cloud must then be made again, or it would write to that Node's old server.
func AnyLeft(store cache.Store, listed []*corev1.Node) bool {
	return slices.ContainsFunc(listed, func(node *corev1.Node) bool {
		current, exists, _ := store.Get(node)
		if !exists {
			return true
		}
		before, now := cloud.NodeOf(node), cloud.NodeOf(current.(*corev1.Node))
		return before.SystemUUID != now.SystemUUID || before.Unmanaged() != now.Unmanaged()
	})
}

// Trigger wakes a controller that handles all Nodes in one pass. Make it with a buffer of one.
type Trigger chan struct{}

// Wake never blocks.
func (t Trigger) Wake() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// Handler calls Wake when a Node is added after the informer's first list, is deleted, or differs from its last version.
func (t Trigger) Handler(differs func(old, current *corev1.Node) bool) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, initial bool) {
			if !initial {
				t.Wake()
			}
		},
		UpdateFunc: func(old, current any) {
			if differs(old.(*corev1.Node), current.(*corev1.Node)) {
				t.Wake()
			}
		},
		DeleteFunc: func(any) { t.Wake() },
	}
}
