package bench

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/test/e2e/harness"
)

const namespace = metav1.NamespaceDefault

// ports are those of every Service.
var ports = []int32{80, 81}

// inParallel applies create to all items, with as many requests in flight as keep an API server busy.
func inParallel[T any](s *testEnv, items []T, create func(T) error) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(20)
	for _, item := range items {
		group.Go(func() error { return create(item) })
	}
	require.NoError(s.t, group.Wait())
}

func (s *testEnv) addServers(n int) []server {
	s.t.Helper()
	for range n {
		server, err := s.cloud.addServer(s.Sandbox, fmt.Sprintf("node-%03d", len(s.servers)+1))
		require.NoError(s.t, err)
		s.servers = append(s.servers, server)
	}
	return s.servers[len(s.servers)-n:]
}

func (s *testEnv) register(servers []server) {
	s.t.Helper()
	inParallel(s, servers, func(server server) error { return server.startKubelet(s.t.Context()) })
}

// addPods gives each Node a pod of the same name, as a DaemonSet would. The Services so far select it.
func (s *testEnv) addPods(servers []server) {
	s.t.Helper()
	for name, backends := range s.backends {
		s.backends[name] = slices.Concat(backends, servers)
	}
	inParallel(s, servers, func(server server) error {
		_, err := s.Client.CoreV1().Pods(namespace).Create(s.t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: server.name, Labels: map[string]string{"app": harness.Name}},
			Spec: corev1.PodSpec{NodeName: server.name, Containers: []corev1.Container{
				{Name: harness.Name, Image: harness.Name, Ports: []corev1.ContainerPort{{ContainerPort: 8080}}},
			}},
		}, metav1.CreateOptions{})
		return err
	})
}

func serviceNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("web-%02d", i+1))
	}
	return names
}

// expose creates Services that select every pod, unless an edit and s.backends already say otherwise.
func (s *testEnv) expose(names []string, edits ...func(*corev1.Service)) {
	s.t.Helper()
	for _, name := range names {
		if s.backends[name] == nil {
			s.backends[name] = slices.Clone(s.servers)
		}
	}
	inParallel(s, names, func(name string) error {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": harness.Name}},
		}
		s.cloud.annotate(s.Sandbox, service)
		for _, port := range ports {
			harness.Port(corev1.ProtocolTCP, port)(service)
		}
		for _, edit := range edits {
			edit(service)
		}
		_, err := s.Client.CoreV1().Services(namespace).Create(s.t.Context(), service, metav1.CreateOptions{})
		return err
	})
}

// selectByOwnLabel makes a Service select only the pods that setEndpoint has labelled for it.
func selectByOwnLabel(service *corev1.Service) {
	service.Spec.Selector = map[string]string{service.Name: "true"}
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

// setEndpoint adds a server's pod to the endpoints of a selectByOwnLabel Service, or removes it.
func (s *testEnv) setEndpoint(service string, host server, in bool) {
	s.t.Helper()
	s.backends[service] = slices.DeleteFunc(s.backends[service], func(other server) bool { return other.id == host.id })
	if in {
		s.backends[service] = append(s.backends[service], host)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"%t"}}}`, service, in)
	_, err := s.Client.CoreV1().Pods(namespace).Patch(s.t.Context(), host.name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(s.t, err)
}
