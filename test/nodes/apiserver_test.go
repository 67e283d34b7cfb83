package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

var (
	nodeResource  = corev1.Resource("nodes")
	leaseResource = coordinationv1.Resource("leases")
	errModified   = errors.New("the object has been modified")
)

// apiServer holds Nodes and Leases. Unlike client-go's fake, it has UIDs, conflicts, immutable fields and
// the status subresource.
type apiServer struct {
	// onWrite sees each change that a client makes. after is nil for a deletion. It must not use the apiServer.
	onWrite func(before, after *corev1.Node)

	mu sync.Mutex
	// nodes holds objects that are never changed in place.
	nodes map[string]*corev1.Node
	// heartbeats stands for the Leases of the Nodes, and leases holds all others.
	heartbeats  map[string]time.Time
	leases      map[types.NamespacedName]*coordinationv1.Lease
	leaseWrites int
	// changes holds every change so far. The resourceVersion of each is its position, from 1.
	changes  []watch.Event
	watchers []watcher
}

type watcher struct {
	events  chan watch.Event
	stopped <-chan struct{}
}

func (w watcher) send(change watch.Event) {
	select {
	case w.events <- watch.Event{Type: change.Type, Object: change.Object.DeepCopyObject()}:
	case <-w.stopped:
	}
}

func newAPIServer() *apiServer {
	return &apiServer{
		nodes: map[string]*corev1.Node{}, heartbeats: map[string]time.Time{}, leases: map[types.NamespacedName]*coordinationv1.Lease{},
		onWrite: func(_, _ *corev1.Node) {},
	}
}

// client returns the client of one process. It fails once ctx has ended, since the framework ignores its context in places.
func (s *apiServer) client(ctx context.Context) *fake.Clientset {
	client := &fake.Clientset{}
	client.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if ctx.Err() != nil {
			return true, nil, ctx.Err()
		}
		reply, err := s.serve(action)
		if err != nil {
			return true, nil, err
		}
		return true, reply.DeepCopyObject(), nil
	})
	client.AddWatchReactor("nodes", func(action clienttesting.Action) (bool, watch.Interface, error) {
		since, err := strconv.Atoi(action.(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion)
		return true, s.watch(since), err
	})
	return client
}

func (s *apiServer) watch(since int) watch.Interface {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := make(chan watch.Event, len(s.changes)-since)
	proxy := watch.NewProxyWatcher(events)
	w := watcher{events, proxy.StopChan()}
	for _, change := range s.changes[since:] {
		w.send(change)
	}
	s.watchers = append(s.watchers, w)
	return proxy
}

func (s *apiServer) serve(action clienttesting.Action) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch action.GetVerb() + " " + action.GetResource().Resource {
	case "list nodes":
		list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.changes))}}
		for _, node := range s.sorted() {
			list.Items = append(list.Items, *node)
		}
		return list, nil
	case "get nodes":
		return s.need(action.(clienttesting.GetAction).GetName())
	case "update nodes":
		return s.update(action.(clienttesting.UpdateAction).GetObject().(*corev1.Node).DeepCopy(), action.GetSubresource())
	case "patch nodes":
		return s.patch(action.(clienttesting.PatchAction))
	case "delete nodes":
		node, err := s.need(action.(clienttesting.DeleteAction).GetName())
		if err == nil {
			s.onWrite(node, nil)
			s.drop(node)
		}
		return node, err
	case "get leases":
		return s.lease(types.NamespacedName{Namespace: action.GetNamespace(), Name: action.(clienttesting.GetAction).GetName()})
	case "create leases", "update leases":
		return s.putLease(action.(clienttesting.CreateAction))
	}
	return nil, apierrors.NewMethodNotSupported(action.GetResource().GroupResource(), action.GetVerb())
}

func (s *apiServer) need(name string) (*corev1.Node, error) {
	if s.nodes[name] == nil {
		return nil, apierrors.NewNotFound(nodeResource, name)
	}
	return s.nodes[name], nil
}

func (s *apiServer) lease(key types.NamespacedName) (*coordinationv1.Lease, error) {
	renewed, beats := s.heartbeats[key.Name]
	switch {
	case key.Namespace == corev1.NamespaceNodeLease && beats:
		return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: renewed}}}, nil
	case s.leases[key] == nil:
		return nil, apierrors.NewNotFound(leaseResource, key.Name)
	}
	return s.leases[key], nil
}

func (s *apiServer) putLease(action clienttesting.CreateAction) (*coordinationv1.Lease, error) {
	lease := action.GetObject().(*coordinationv1.Lease).DeepCopy()
	key := types.NamespacedName{Namespace: action.GetNamespace(), Name: lease.Name}
	old, err := s.lease(key)
	switch {
	case action.GetVerb() == "create" && err == nil:
		return nil, apierrors.NewAlreadyExists(leaseResource, key.Name)
	case action.GetVerb() == "update" && err != nil:
		return nil, err
	case action.GetVerb() == "update" && lease.ResourceVersion != old.ResourceVersion:
		return nil, apierrors.NewConflict(leaseResource, key.Name, errModified)
	}
	s.leaseWrites++
	lease.ResourceVersion = strconv.Itoa(s.leaseWrites)
	s.leases[key] = lease
	return lease, nil
}

func (s *apiServer) patch(action clienttesting.PatchAction) (*corev1.Node, error) {
	node, err := s.need(action.GetName())
	if err != nil {
		return nil, err
	}
	var fields struct{ Status any }
	if err := json.Unmarshal(action.GetPatch(), &fields); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	// Outside the status, a Node has no list that Hawser patches and that the two kinds of patch treat differently.
	sameAsStrategic := action.GetPatchType() == types.MergePatchType && fields.Status == nil
	if action.GetPatchType() != types.StrategicMergePatchType && !sameAsStrategic {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("this fake cannot apply the %s %s", action.GetPatchType(), action.GetPatch()))
	}
	document, err := json.Marshal(node)
	if err == nil {
		document, err = strategicpatch.StrategicMergePatch(document, action.GetPatch(), node)
	}
	patched := &corev1.Node{}
	if err == nil {
		err = json.Unmarshal(document, patched)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return s.update(patched, action.GetSubresource())
}

func (s *apiServer) update(node *corev1.Node, subresource string) (*corev1.Node, error) {
	old, err := s.need(node.Name)
	if err != nil {
		return nil, err
	}
	if subresource == "status" {
		node.Spec = old.Spec
	} else {
		node.Status = old.Status
	}
	switch {
	case node.UID != "" && node.UID != old.UID, node.ResourceVersion != "" && node.ResourceVersion != old.ResourceVersion:
		return nil, apierrors.NewConflict(nodeResource, node.Name, errModified)
	case old.Spec.ProviderID != "" && node.Spec.ProviderID != old.Spec.ProviderID:
		return nil, apierrors.NewBadRequest("spec.providerID cannot be changed")
	}
	node.UID, node.ResourceVersion, node.CreationTimestamp = old.UID, old.ResourceVersion, old.CreationTimestamp
	if !equality.Semantic.DeepEqual(old, node) {
		s.onWrite(old, node)
		s.put(watch.Modified, node)
	}
	return node, nil
}

func (s *apiServer) put(kind watch.EventType, node *corev1.Node) {
	node.ResourceVersion = strconv.Itoa(len(s.changes) + 1)
	s.nodes[node.Name] = node
	change := watch.Event{Type: kind, Object: node}
	s.changes = append(s.changes, change)
	for _, w := range s.watchers {
		w.send(change)
	}
}

func (s *apiServer) drop(node *corev1.Node) {
	s.put(watch.Deleted, node.DeepCopy())
	delete(s.nodes, node.Name)
	delete(s.heartbeats, node.Name)
}

func (s *apiServer) sorted() (nodes []*corev1.Node) {
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		nodes = append(nodes, s.nodes[name])
	}
	return nodes
}

// The methods below are for kubelets, kube-controller-manager and people. onWrite does not see them.

// node returns nil if there is no such Node. The result must not be changed.
func (s *apiServer) node(name string) *corev1.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes[name]
}

// allNodes returns the Nodes by name. They must not be changed.
func (s *apiServer) allNodes() []*corev1.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sorted()
}

// createNode does nothing if the name is taken.
func (s *apiServer) createNode(node *corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes[node.Name] == nil {
		node.UID, node.CreationTimestamp = types.UID(fmt.Sprint("uid-", len(s.changes))), metav1.Now().Rfc3339Copy()
		s.put(watch.Added, node)
	}
}

// editNode does nothing if there is no such Node.
func (s *apiServer) editNode(name string, change func(*corev1.Node)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.nodes[name]
	if old == nil {
		return
	}
	node := old.DeepCopy()
	change(node)
	if !equality.Semantic.DeepEqual(old, node) {
		s.put(watch.Modified, node)
	}
}

func (s *apiServer) deleteNode(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes[name] != nil {
		s.drop(s.nodes[name])
	}
}

func (s *apiServer) renewLease(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes[name] != nil {
		s.heartbeats[name] = time.Now()
	}
}

func (s *apiServer) leaseRenewed(name string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heartbeats[name]
}
