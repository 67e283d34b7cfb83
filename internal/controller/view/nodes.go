package view

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

const (
	// Changes of Nodes are debounced, so that a burst costs a pool one call.
	debounce, maxDebounce = 100 * time.Millisecond, time.Second
	// agePerNode lets a large cluster's set lag during a burst, since it is slow to build: 0.5 s at 5,000 Nodes.
	agePerNode = 100 * time.Microsecond
)

// nodeList builds the set of Nodes that all snapshots share.
type nodeList struct {
	store           cache.Store
	servers         *inventory.Inventory
	changes, listed chan struct{}
	listings        atomic.Int64

	mu    sync.Mutex
	nodes cloud.NodeSet
	built time.Time
	valid bool
	// builtFrom is the number of listings when nodes was built.
	builtFrom int64
	// seen counts the changes, and announced those that have been passed on.
	seen, announced int
}

// nodeDiffers ignores heartbeats.
func nodeDiffers(old, current *corev1.Node) bool {
	return !reflect.DeepEqual(cloud.NodeOf(old), cloud.NodeOf(current))
}

func (l *nodeList) changed(*corev1.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.valid = false
	l.noteChange()
}

// noteChange needs the lock held.
func (l *nodeList) noteChange() {
	l.seen++
	signal(l.changes)
}

// noteListing takes no lock, since the inventory holds one of its own.
func (l *nodeList) noteListing() {
	l.listings.Add(1)
	signal(l.listed)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// announce calls all once for each burst of changes, until ctx ends.
func (l *nodeList) announce(ctx context.Context, all func()) {
	var quiet, overdue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.listed:
			// get notices whether the listing has changed anything.
			l.get()
			continue
		case <-l.changes:
			quiet = time.After(debounce)
			if overdue == nil {
				overdue = time.After(maxDebounce)
			}
			continue
		case <-quiet:
		case <-overdue:
		}
		quiet, overdue = nil, nil
		l.mu.Lock()
		l.built = time.Time{}
		seen := l.seen
		l.mu.Unlock()
		all()
		l.mu.Lock()
		l.announced = seen
		l.mu.Unlock()
	}
}

// NodesChanging reports whether snapshots may hold changes of Nodes that the handlers have not been told of.
func (v *View) NodesChanging() bool {
	v.nodes.mu.Lock()
	defer v.nodes.mu.Unlock()
	return v.nodes.announced != v.nodes.seen
}

func (l *nodeList) get() cloud.NodeSet {
	l.mu.Lock()
	defer l.mu.Unlock()
	listings := l.listings.Load()
	if listings != l.builtFrom || !l.valid && time.Since(l.built) >= time.Duration(len(l.nodes.All))*agePerNode {
		l.build()
		l.built, l.valid, l.builtFrom = time.Now(), true, listings
	}
	return l.nodes
}

// build needs the lock held.
func (l *nodeList) build() {
	nodes, revision := l.list(), l.nodes.Revision
	if l.servers == nil {
		l.nodes = cloud.NewNodeSet(nodes)
		return
	}
	moved := false
	for i, node := range nodes {
		before := l.nodes.Named(node.Name)
		node = withMachine(l.servers, node, before)
		nodes[i] = node
		if before == nil {
			continue
		}
		if before.Machine != node.Machine || !slices.Equal(before.WrongIPs, node.WrongIPs) {
			revision = l.nodes.Revision + 1
		}
		// A running plan looks the servers up itself, so a new server needs another sync but no new revision.
		moved = moved || !sameServer(before.Server, node.Server)
	}
	if moved || revision != l.nodes.Revision {
		l.noteChange()
	}
	l.nodes = cloud.NewNodeSet(nodes)
	l.nodes.Revision = revision
}

// list returns the Nodes as Kubernetes has them. It takes no lock, so the inventory may call it at any time.
func (l *nodeList) list() []cloud.Node {
	objects := l.store.List()
	nodes := make([]cloud.Node, len(objects))
	for i, obj := range objects {
		nodes[i] = cloud.NodeOf(obj.(*corev1.Node))
	}
	return nodes
}
