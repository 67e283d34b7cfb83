package soak

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
)

const (
	namespace    = metav1.NamespaceDefault
	mostServices = 4
)

var conflictBackoff = wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond}

type edit = func(*corev1.Service)

var steadyNodes = []string{"node-1", "node-2"}

func restricted(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{"203.0.113.0/24"} }

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, "-", w.serial)
}

// churn makes a few changes, and does not wait for the controller to follow.
func (w *world) churn() {
	for range 3 {
		pick(w, []func(){w.addService, w.editService, w.removeService, w.movePods, w.addOrRemoveNode})()
	}
}

func (w *world) expose(name, app string, edits ...edit) {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": app}}}
	for _, edit := range edits {
		edit(s)
	}
	if len(s.Spec.Ports) == 0 {
		harness.Port(corev1.ProtocolTCP, 80)(s)
	}
	_, err := w.Client.CoreV1().Services(namespace).Create(w.t.Context(), s, metav1.CreateOptions{})
	require.NoError(w.t, err)
}

// port is an edit that adds a port which no other Service has, since some share a load balancer.
func (w *world) port() edit {
	w.serial++
	return harness.Port(corev1.ProtocolTCP, int32(1000+w.serial%60000))
}

func (w *world) addService() {
	if len(w.services) >= mostServices {
		w.removeService()
	}
	name := w.name("passing")
	edits := pick(w, w.provider.transientServices())
	w.expose(name, "passing", append(edits, w.port())...)
	w.services = append(w.services, name)
	w.record("Services created", name)
}

func (w *world) editService() {
	if len(w.services) == 0 {
		return
	}
	name, addPort := pick(w, w.services), w.port()
	require.NoError(w.t, retry.RetryOnConflict(conflictBackoff, func() error {
		s := w.service(name)
		s.Spec.Ports = s.Spec.Ports[len(s.Spec.Ports)-1:]
		addPort(s)
		_, err := w.Client.CoreV1().Services(namespace).Update(w.t.Context(), s, metav1.UpdateOptions{})
		return err
	}))
	w.record("Services edited", name)
}

func (w *world) removeService() {
	if len(w.services) == 0 {
		return
	}
	i := w.random.IntN(len(w.services))
	// Without a precondition, the API server overlooks a finalizer that is added while it handles the deletion. If the
	// leader were then killed, it would leave an orphan, which no controller can prevent.
	require.NoError(w.t, retry.RetryOnConflict(conflictBackoff, func() error {
		unchanged := metav1.NewRVDeletionPrecondition(w.service(w.services[i]).ResourceVersion)
		return w.Client.CoreV1().Services(namespace).Delete(w.t.Context(), w.services[i], *unchanged)
	}))
	w.record("Services deleted", w.services[i])
	w.services = slices.Delete(w.services, i, i+1)
}

func (w *world) deploy(app, node string) {
	labels := map[string]string{"app": app}
	_, err := w.Client.AppsV1().Deployments(namespace).Create(w.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), RevisionHistoryLimit: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				NodeName: node, Containers: []corev1.Container{{Name: app, Image: app, Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}},
			}},
		},
	}, metav1.CreateOptions{})
	require.NoError(w.t, err)
}

func (w *world) movePods() {
	patch := fmt.Sprintf(`{"spec":{"template":{"metadata":{"labels":{"version":%q}},"spec":{"nodeName":%q}}}}`, w.name("v"), pick(w, steadyNodes))
	_, err := w.Client.AppsV1().Deployments(namespace).Patch(w.t.Context(), "passing", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(w.t, err)
	w.tally.add("rollouts", 1)
}

func (w *world) join(name string) *sandbox.Node {
	node, err := w.AddNode(w.t.Context(), w.provider.nodeOptions(name))
	require.NoError(w.t, err)
	registered, err := w.Client.CoreV1().Nodes().Get(w.t.Context(), name, metav1.GetOptions{})
	require.NoError(w.t, err)
	w.nodes[name] = registered.UID
	return node
}

func (w *world) addOrRemoveNode() {
	if len(w.transient) <= w.random.IntN(2) {
		w.transient = append(w.transient, w.join(w.name("node-passing")))
		w.tally.add("Nodes added", 1)
		return
	}
	w.removeNode(w.transient[0])
	w.record("servers deleted", w.transient[0].Name())
	w.transient = w.transient[1:]
}

// removeNode takes a Node out of the load balancers and deletes its server. The Node is the controller's to delete.
func (w *world) removeNode(node *sandbox.Node) {
	nodes := w.Client.CoreV1().Nodes()
	patch := fmt.Sprintf(`{"metadata":{"labels":{%q:""}}}`, corev1.LabelNodeExcludeBalancers)
	_, err := nodes.Patch(w.t.Context(), node.Name(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(w.t, err)
	w.await(node.Name()+" to be initialised and out of use", func() error {
		current, err := nodes.Get(w.t.Context(), node.Name(), metav1.GetOptions{})
		if err != nil || current.Spec.ProviderID == "" {
			return errors.Join(err, errors.New("it has no providerID"))
		}
		if w.provider.isMember(node) {
			return errors.New("it is a member")
		}
		return nil
	})
	w.sleepThroughOutage()
	delete(w.nodes, node.Name())
	require.NoError(w.t, node.Stop(w.t.Context()))
	require.NoError(w.t, w.provider.deleteServer(node))
}
