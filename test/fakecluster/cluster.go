// Package fakecluster is the Kubernetes cluster of the tests that run controllers in a [testing/synctest] bubble:
// client-go's fake API server, a recorder of events, and builders of objects.
package fakecluster

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
)

// Cluster is a fake API server. It is also the client to give to a controller.
type Cluster struct {
	*fake.Clientset
	Events *Recorder

	t testing.TB
}

// New returns a cluster that holds the objects.
func New(t testing.TB, objects ...runtime.Object) *Cluster {
	return &Cluster{Clientset: fake.NewClientset(objects...), Events: &Recorder{}, t: t}
}

// Add creates objects, and returns when the controllers are idle again.
func (c *Cluster) Add(objects ...runtime.Object) {
	c.t.Helper()
	for _, object := range objects {
		require.NoError(c.t, c.Tracker().Add(object))
	}
	synctest.Wait()
}

// Forbid answers 403 to the matching requests for a resource, watches included, until allow is called.
func (c *Cluster) Forbid(resource string, matches func(clienttesting.Action) bool) (allow func()) {
	var allowed atomic.Bool
	refusal := apierrors.NewForbidden(corev1.Resource(resource), "", errors.New("no such right"))
	refuses := func(a clienttesting.Action) bool { return !allowed.Load() && matches(a) }
	c.PrependReactor("*", resource, func(a clienttesting.Action) (bool, runtime.Object, error) { return refuses(a), nil, refusal })
	c.PrependWatchReactor(resource, func(a clienttesting.Action) (bool, watch.Interface, error) { return refuses(a), nil, refusal })
	return func() { allowed.Store(true) }
}

// Advance lets virtual time go by, and returns when the controllers are idle.
func Advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Service returns a LoadBalancer Service without ports. Its UID is its name.
func Service(namespace, name string) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
}

// Node returns a Node with the name, providerID and addresses of n.
func Node(n cloud.Node) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Spec: corev1.NodeSpec{ProviderID: n.ProviderID}}
	for _, ip := range n.InternalIPs {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.String()})
	}
	return node
}

// ReadyNode is [Node] with the zone label and a true Ready condition.
func ReadyNode(n cloud.Node) *corev1.Node {
	node := Node(n)
	node.Labels = map[string]string{corev1.LabelTopologyZone: n.Zone}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}
