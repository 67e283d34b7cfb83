package services

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

func TestLifecycle(t *testing.T) {
	t.Parallel()
	runAll(t, []scenario{
		{"dedicated carries TCP and UDP", carries("dedicated")},
		{"shared carries TCP and UDP", carries("shared")},
		{"no annotations and no pods", withoutPods},
	})
}

func carries(class string) func(*testing.T, *harness.App) {
	return func(t *testing.T, a *harness.App) {
		at := carriesTraffic(t, a, harness.Annotate("elb.class", class))
		lb := a.Cloud.State().LoadBalancer(at.String())
		require.Equal(t, class == "dedicated", lb.Dedicated)
		require.Equal(t, lb.EIP.Address, at)
	}
}

func carriesTraffic(t *testing.T, a *harness.App, kind edit) netip.Addr {
	a.Deploy(3)
	created := a.Expose(dialectOf(a).public, kind, harness.Port(corev1.ProtocolUDP, 53))
	a.Run(t, "wait", "-n", a.Namespace, "--for=condition=LoadBalancerReady", "--timeout=60s", "service/web")
	at, pods := a.Ready(80), a.Pods()
	a.InternetClient(t).Reaches(traffic.HTTP, at, pods...)
	a.InternetClient(t).Reaches(traffic.UDP, a.Ready(53), pods...)

	a.Edit(harness.Port(corev1.ProtocolTCP, 8080))
	a.Event("EnsuredLoadBalancer", dialectOf(a).words.tcpAdded)
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(8080), pods...)

	a.Run(t, "wait", "-n", a.Namespace, "--for=condition=LoadBalancerHealthy", "--timeout=60s", "service/web")
	s := a.Healthy()
	require.Equal(t, at, a.Ready(80))
	require.Equal(t, created.Annotations, s.Annotations)
	require.Equal(t, []string{"service.kubernetes.io/load-balancer-cleanup"}, s.Finalizers)
	a.RequireQuiet(t)
	require.Equal(t, s.ResourceVersion, a.Service().ResourceVersion, "a second pass writes nothing to the cluster either")
	return at.Addr()
}

func withoutPods(t *testing.T, a *harness.App) {
	a.Expose()
	at := a.Ready(80)
	lb := a.Cloud.State().LoadBalancer(at.Addr().String())
	require.True(t, lb.Dedicated)
	require.Equal(t, lb.VIP, at.Addr())
	require.Len(t, lb.Listeners[0].Pool.Members, 3)
	a.Deploy(1)
	traffic.From(t, a.Network, "10.0.200.1").Reaches(traffic.HTTP, at, a.Pods()...)
}

func withoutSelector(t *testing.T, a *harness.App) {
	a.Deploy(1)
	a.Expose(dialectOf(a).public, func(s *corev1.Service) { s.Spec.Selector = nil })
	pod, err := a.Client.CoreV1().Pods(a.Namespace).Get(t.Context(), a.Pods()[0], metav1.GetOptions{})
	require.NoError(t, err)
	_, err = a.Client.DiscoveryV1().EndpointSlices(a.Namespace).Create(t.Context(), &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "by-hand", Labels: map[string]string{discoveryv1.LabelServiceName: harness.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{pod.Status.PodIP}}},
		Ports:       []discoveryv1.EndpointPort{{Name: new("tcp-80"), Port: new(int32(8080))}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), pod.Name)
}

func backendsFollowNodes(t *testing.T, a *harness.App) {
	a.Expose()
	a.Ready(80)
	node := a.Join(t, sandbox.NodeOptions{Name: "passing"})
	awaitBackends(t, a, 4)
	a.Event("UpdatedLoadBalancer", "passing")
	// The Node may be a member before it is initialised, and gets its security group only then.
	a.AwaitDriftCheck(t)

	a.Run(t, "cordon", "passing")
	require.NoError(t, node.SetReady(t.Context(), false))
	a.RequireQuiet(t)
	require.Len(t, dialectOf(a).backends(), 4, "cordoned and NotReady nodes stay")

	require.NoError(t, node.Stop(t.Context()))
	a.Run(t, "delete", "node", "passing")
	awaitBackends(t, a, 3)
	a.Event("UpdatedLoadBalancer", dialectOf(a).words.nodeRemoved)
}

func emptyPool(t *testing.T, a *harness.App) {
	a.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"=")
	defer a.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-")
	a.Deploy(1)
	a.Expose(dialectOf(a).public)
	a.Condition(metav1.ConditionFalse, "UnAvailableLoadBalancer")
	a.Event("UnAvailableLoadBalancer", "3 of 3 carry the label")
	described := a.Run(t, "describe", "-n", a.Namespace, "service", "web")
	require.Contains(t, described, "kubectl label node NAME "+corev1.LabelNodeExcludeBalancers+"-")
	require.NotContains(t, described, "EnsuredLoadBalancer")

	a.Run(t, "label", "node", "node-2", corev1.LabelNodeExcludeBalancers+"-")
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
	a.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-")
	awaitBackends(t, a, 3)
}

func awaitEmptyCloud(t *testing.T, a *harness.App) {
	t.Helper()
	poll.Until(t, "the cloud to be empty", func() error {
		if left := a.Simulator.Leftovers(); len(left) > 0 {
			return fmt.Errorf("it holds %v", left)
		}
		return nil
	})
}

func changeOfType(t *testing.T, a *harness.App) {
	for _, class := range dialectOf(a).classes {
		a.Expose(dialectOf(a).public, func(s *corev1.Service) { s.Spec.LoadBalancerClass = class })
		a.Ready(80)
		require.Equal(t, class != nil, a.Service().Finalizers[0] == "hawser.io/load-balancer-cleanup")
		a.Run(t, "patch", "-n", a.Namespace, "service", "web", "-p", `{"spec":{"type":"ClusterIP"}}`)
		poll.Until(t, "the finalizer to go", func() error {
			if s := a.Service(); len(s.Finalizers) > 0 {
				return fmt.Errorf("it has %v", s.Finalizers)
			}
			return nil
		})
		require.Empty(t, a.Simulator.Leftovers())
		require.Empty(t, a.Service().Status)
		a.Delete()
	}
}

func failureIsExplained(t *testing.T, a *harness.App) {
	remove := dialectOf(a).exhaust()
	defer remove()
	a.Expose()
	require.Empty(t, a.Condition(metav1.ConditionFalse, "QuotaExceeded").Status.LoadBalancer.Ingress)
	require.Regexp(t, "higher quota|raise the limit", a.Event("QuotaExceeded", dialectOf(a).words.quota))
	remove()
	a.Ready(80)
}

func lostFinalizer(t *testing.T, a *harness.App) {
	a.Expose(dialectOf(a).public)
	a.Ready(80)
	unblock := a.Simulator.Inject(calls.Fault{Operation: "DeleteLoadBalancer", Status: http.StatusServiceUnavailable})
	defer unblock()
	a.Run(t, "delete", "-n", a.Namespace, "service", "web", "--wait=false")
	a.Condition(metav1.ConditionFalse, "DeleteLoadBalancerFailed")
	a.Run(t, "patch", "-n", a.Namespace, "service", "web", "-p", `{"metadata":{"finalizers":null}}`)
	unblock()
	awaitEmptyCloud(t, a)
}

func recreatedDuringDowntime(t *testing.T, a *harness.App) {
	a.Expose(dialectOf(a).public)
	first := a.Ready(80)
	a.Restart(t, func() { a.Run(t, "delete", "-n", a.Namespace, "service", "web", "--wait=false") })
	a.Delete()
	require.Empty(t, a.Simulator.Leftovers())
	a.Expose(dialectOf(a).public)
	require.NotEqual(t, first, a.Ready(80))
}
