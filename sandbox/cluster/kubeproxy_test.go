package cluster_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/poll"
)

type nodePorts struct{ tcp, udp, health int32 }

// expose creates a dual-stack Service, named like the machine, for its pods.
func (m machine) expose(t *testing.T, policy corev1.ServiceExternalTrafficPolicy) nodePorts {
	t.Helper()
	service, err := shared.Client.CoreV1().Services(namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name()},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": m.Name()},
			ExternalTrafficPolicy: policy, IPFamilyPolicy: ptr.To(corev1.IPFamilyPolicyRequireDualStack),
			Ports: []corev1.ServicePort{
				{Name: "web", Port: 80, TargetPort: intstr.FromString("web")},
				{Name: "dns", Port: 53, TargetPort: intstr.FromInt32(5353), Protocol: corev1.ProtocolUDP},
			},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return nodePorts{service.Spec.Ports[0].NodePort, service.Spec.Ports[1].NodePort, service.Spec.HealthCheckNodePort}
}

func TestPolicyClusterServesFromEveryNodeAddress(t *testing.T) {
	t.Parallel()
	host, other := addMachine(t, kubelet.Options{}), addMachine(t, kubelet.Options{})
	ports := host.expose(t, corev1.ServiceExternalTrafficPolicyCluster)
	pod := host.createPod(t, nil)
	for _, addr := range []netip.Addr{host.v4, host.v6, other.v4, other.v6} {
		poll.UntilAsserted(t, func(t *assert.CollectT) {
			answer := get(t, at(addr, ports.tcp))
			require.Equal(t, pod, answer.body)
			require.Equal(t, addr.String(), answer.header.Get(workload.ClientHeader))
			require.Equal(t, pod, askUDP(t, at(addr, ports.udp)))
		})
	}

	require.NoError(t, other.Stop(t.Context()))
	requireRefused(t, at(other.v4, ports.tcp))
	require.NoError(t, other.Start(t.Context()))
	require.Equal(t, pod, get(t, at(other.v4, ports.tcp)).body)

	deletePod(t, pod, 30)
	poll.UntilAsserted(t, func(t *assert.CollectT) { requireRefused(t, at(host.v4, ports.tcp)) })
}

func TestPolicyLocalServesOnlyWhereThePodIs(t *testing.T) {
	t.Parallel()
	host, other := addMachine(t, kubelet.Options{}), addMachine(t, kubelet.Options{})
	ports := host.expose(t, corev1.ServiceExternalTrafficPolicyLocal)
	host.createPod(t, nil)
	poll.UntilAsserted(t, func(t *assert.CollectT) {
		require.Equal(t, visitor.String(), get(t, at(host.v4, ports.tcp)).header.Get(workload.ClientHeader))
	})
	requireRefused(t, at(other.v4, ports.tcp))

	healthy := get(t, at(host.v4, ports.health))
	assert.Equal(t, http.StatusOK, healthy.status)
	assert.JSONEq(t, fmt.Sprintf(`{"service":{"namespace":"default","name":%q},"localEndpoints":1,"serviceProxyHealthy":true}`, host.Name()), healthy.body)
	assert.Equal(t, http.StatusServiceUnavailable, get(t, at(other.v4, ports.health)).status)

	require.NoError(t, shared.Client.CoreV1().Services(namespace).Delete(t.Context(), host.Name(), metav1.DeleteOptions{}))
	poll.UntilAsserted(t, func(t *assert.CollectT) { requireRefused(t, at(host.v4, ports.health)) })
}

func TestTerminatingPodServesOnlyWhileNoOtherIsReady(t *testing.T) {
	t.Parallel()
	m := addMachine(t, kubelet.Options{})
	ports := m.expose(t, corev1.ServiceExternalTrafficPolicyLocal)
	awaitHealth := func(status int) {
		t.Helper()
		poll.UntilAsserted(t, func(t *assert.CollectT) { require.Equal(t, status, get(t, at(m.v4, ports.health)).status) })
	}
	leaving := m.createPod(t, preStopSleep(300))
	awaitHealth(http.StatusOK)
	address := webPort(awaitReady(t, leaving))

	deletePod(t, leaving, 300)
	awaitHealth(http.StatusServiceUnavailable)
	require.Equal(t, leaving, get(t, at(m.v4, ports.tcp)).body)

	successor := m.createPod(t, nil)
	awaitHealth(http.StatusOK)
	for range 20 {
		require.Equal(t, successor, get(t, at(m.v4, ports.tcp)).body)
	}

	require.Equal(t, leaving, get(t, address).body)
	deletePod(t, leaving, 1)
	poll.UntilAsserted(t, func(t *assert.CollectT) { requireRefused(t, address) })
}

func TestLagDelaysAChange(t *testing.T) {
	const lag = 700 * time.Millisecond
	shared.Proxy.SetLag(lag)
	defer shared.Proxy.SetLag(0)
	m := addMachine(t, kubelet.Options{})
	pod := awaitReady(t, m.createPod(t, nil))
	before := time.Now()
	ports := m.expose(t, corev1.ServiceExternalTrafficPolicyCluster)
	poll.UntilAsserted(t, func(t *assert.CollectT) { require.Equal(t, pod.Name, get(t, at(m.v4, ports.tcp)).body) })
	require.GreaterOrEqual(t, time.Since(before), lag)
}
