package compat

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

var background = context.Background()

// testEnv is a cluster, on either cloud, whose Services pass between an incumbent and Hawser.
type testEnv struct {
	*harness.Cluster
	t                 *testing.T
	incumbent, hawser sandbox.ControllerOptions
	// leases are those that the incumbent holds.
	leases []string
	// stableResources describes, by id, the resources that a change of controller must not replace.
	stableResources func() map[string]string
	// certificates holds that of TLS listeners, and its renewal.
	certificates []traffic.Certificate
	apps         []*app
}

// app is a running scenario: a Service with pods on node-1 and node-2.
type app struct {
	name      string
	given     names
	manifest  *corev1.Service
	protocols []traffic.Protocol
	tlsPods   bool
	check     replyCheck
	// at is the first port on the address that the Service first had.
	at netip.AddrPort
}

// replyCheck sees a reply over a scenario's first protocol, and the address of the client that asked.
type replyCheck func(t *testing.T, reply traffic.Reply, client string)

func (a *app) namespace() string { return a.manifest.Namespace }

func edits(e ...func(*corev1.Service)) []func(*corev1.Service) { return e }

// manifest is the Service of a scenario. The edits may use the names, as ${name}.
func manifest(t *testing.T, scenario string, n names, edits []func(*corev1.Service)) *corev1.Service {
	t.Helper()
	s := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "app-" + scenario, Name: harness.Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": harness.Name}},
	}
	for _, edit := range edits {
		edit(s)
	}
	return rewrite(t, s, n.expand)
}

// newTestEnv leaves the cluster, the controllers and stableResources for its caller to set.
func newTestEnv(t *testing.T) *testEnv {
	t.Helper()
	return &testEnv{
		t: t, leases: []string{mainLease},
		certificates: []traffic.Certificate{traffic.NewCertificate(t, "shop.example"), traffic.NewCertificate(t, "shop.example")},
	}
}

// launch creates the apps, and waits until each serves.
func (s *testEnv) launch(apps ...*app) {
	s.t.Helper()
	for _, a := range apps {
		s.create(a)
	}
	for _, a := range apps {
		s.awaitAddress(a)
		s.requireServes(a)
	}
}

func (s *testEnv) create(a *app) *corev1.Service {
	s.t.Helper()
	_, err := s.Client.CoreV1().Namespaces().Create(background, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace()}}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	s.addPod(a, "node-1")
	s.addPod(a, "node-2")
	service, err := s.services(a).Create(background, a.manifest, metav1.CreateOptions{})
	require.NoError(s.t, err)
	s.apps = append(s.apps, a)
	return service
}

// addPod waits until the pod is ready, because Huawei's controller makes members only of nodes that have a ready one.
func (s *testEnv) addPod(a *app, node string) {
	s.t.Helper()
	pods := s.Client.CoreV1().Pods(a.namespace())
	container := corev1.Container{Name: harness.Name, Image: harness.Name}
	if !a.tlsPods {
		container.Ports = []corev1.ContainerPort{{ContainerPort: 8080}, {ContainerPort: 8080, Protocol: corev1.ProtocolUDP}}
	}
	pod, err := pods.Create(background, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "on-" + node, Labels: map[string]string{"app": harness.Name}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	poll.Until(s.t, "a pod on "+node, func() error {
		if pod, err = pods.Get(background, "on-"+node, metav1.GetOptions{}); err == nil && !slices.ContainsFunc(pod.Status.Conditions, ready) {
			return errors.New("it is not ready")
		}
		return err
	})
	if a.tlsPods {
		serveTLS(s.t, s.Network, s.certificates[0], pod.Name, netip.AddrPortFrom(netip.MustParseAddr(pod.Status.PodIP), 8080))
	}
}

func (s *testEnv) services(a *app) typedcorev1.ServiceInterface {
	return s.Client.CoreV1().Services(a.namespace())
}

func (s *testEnv) service(a *app) *corev1.Service {
	s.t.Helper()
	service, err := s.services(a).Get(background, harness.Name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return service
}

// patch edits the Service with a JSON patch.
func (s *testEnv) patch(a *app, format string, args ...any) {
	s.t.Helper()
	_, err := s.services(a).Patch(background, harness.Name, types.JSONPatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	require.NoError(s.t, err)
}

// remove deletes the Services, and waits until they are gone.
func (s *testEnv) remove(apps ...*app) {
	s.t.Helper()
	for _, a := range apps {
		require.NoError(s.t, s.services(a).Delete(background, harness.Name, metav1.DeleteOptions{}))
	}
	for _, a := range apps {
		poll.Until(s.t, "the Service of "+a.name+" to go", func() error {
			if _, err := s.services(a).Get(background, harness.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it is still there"), err)
			}
			return nil
		})
	}
	s.apps = slices.DeleteFunc(slices.Clone(s.apps), func(a *app) bool { return slices.Contains(apps, a) })
}

func (s *testEnv) app(name string) *app {
	return s.apps[slices.IndexFunc(s.apps, func(a *app) bool { return a.name == name })]
}

// event waits for an event on the Service whose message contains the text.
func (s *testEnv) event(a *app, reason, text string) {
	s.t.Helper()
	s.Event(s.t, a.namespace(), harness.Name, reason, text)
}

// addresses returns the first port on each address in the status.
func (s *testEnv) addresses(a *app) (all []netip.AddrPort) {
	s.t.Helper()
	for _, ingress := range s.service(a).Status.LoadBalancer.Ingress {
		all = append(all, netip.AddrPortFrom(netip.MustParseAddr(ingress.IP), uint16(a.manifest.Spec.Ports[0].Port)))
	}
	return all
}

// awaitAddress waits until the status begins with an address that the app has not had.
func (s *testEnv) awaitAddress(a *app) {
	s.t.Helper()
	s.awaitStatus(a, "a new address", func(status corev1.ServiceStatus) bool {
		return len(status.LoadBalancer.Ingress) > 0 && status.LoadBalancer.Ingress[0].IP != a.at.Addr().String()
	})
	a.at = s.addresses(a)[0]
	if asked := a.manifest.Spec.LoadBalancerIP; asked != "" {
		require.Equal(s.t, asked, a.at.Addr().String())
	}
}

func (s *testEnv) awaitStatus(a *app, what string, reached func(corev1.ServiceStatus) bool) {
	s.t.Helper()
	poll.Until(s.t, what+" for "+a.name, func() error {
		if status := s.service(a).Status; !reached(status) {
			return fmt.Errorf("the status is %s", &status)
		}
		return nil
	})
}
