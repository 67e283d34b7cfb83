package view

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
)

// nodeList builds the sorted list of Nodes once for each change, and all snapshots share it.
type nodeList struct {
	store cache.Store

	mu    sync.Mutex
	nodes []cloud.Node
	valid bool
}

// nodeDiffers passes over heartbeats.
func nodeDiffers(old, current *corev1.Node) bool {
	return !reflect.DeepEqual(cloud.NodeOf(old), cloud.NodeOf(current))
}

func (l *nodeList) invalidate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.valid = false
}

func (l *nodeList) get() []cloud.Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.valid {
		objects := l.store.List()
		l.nodes, l.valid = make([]cloud.Node, len(objects)), true
		for i, obj := range objects {
			l.nodes[i] = cloud.NodeOf(obj.(*corev1.Node))
		}
		slices.SortFunc(l.nodes, func(a, b cloud.Node) int { return strings.Compare(a.Name, b.Name) })
	}
	return l.nodes
}
