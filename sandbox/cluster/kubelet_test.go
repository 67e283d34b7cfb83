package cluster_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/poll"
)

func TestNodeRegistersAsWithAnExternalProvider(t *testing.T) {
	t.Parallel()
	uninitialized := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}

	plain := addMachine(t, kubelet.Options{SystemUUID: "uuid", Labels: map[string]string{"pool": "a"}}).node(t)
	assert.Contains(t, plain.Spec.Taints, uninitialized)
	assert.Equal(t, []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: plain.Name}}, plain.Status.Addresses)
	assert.Subset(t, plain.Labels, map[string]string{"pool": "a", corev1.LabelHostname: plain.Name})
	assert.Equal(t, "uuid", plain.Status.NodeInfo.SystemUUID)
	lease, err := shared.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), plain.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, plain.UID, lease.OwnerReferences[0].UID)

	flagged := addMachine(t, kubelet.Options{NodeIPs: []netip.Addr{netip.MustParseAddr("192.0.2.9")}, ProviderID: "cloud://1", NoTaint: true}).node(t)
	assert.NotContains(t, flagged.Spec.Taints, uninitialized)
	assert.Equal(t, "192.0.2.9", flagged.Annotations["alpha.kubernetes.io/provided-node-ip"])
	assert.Equal(t, "cloud://1", flagged.Spec.ProviderID)

	bare := addMachine(t, kubelet.Options{NoExternalProvider: true})
	assert.NotContains(t, bare.node(t).Spec.Taints, uninitialized)
	assert.Equal(t, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: bare.v4.String()}, bare.node(t).Status.Addresses[0])
}

func TestReadinessChangesKeepTheCloudControllersAddresses(t *testing.T) {
	t.Parallel()
	m := addMachine(t, kubelet.Options{})
	pod := awaitReady(t, m.createPod(t, nil))
	_, err := shared.Client.CoreV1().Nodes().PatchStatus(t.Context(), m.Name(), []byte(`{"status":{"addresses":[{"type":"ExternalIP","address":"198.18.0.1"}]}}`))
	require.NoError(t, err)
	requireNode := func(ready corev1.ConditionStatus) {
		t.Helper()
		status := m.node(t).Status
		require.Equal(t, ready, status.Conditions[0].Status)
		require.Contains(t, status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "198.18.0.1"})
	}

	require.NoError(t, m.Stop(t.Context()))
	requireNode(corev1.ConditionUnknown)
	requireRefused(t, webPort(pod))
	awaitPod(t, pod.Name, corev1.PodReady, corev1.ConditionFalse)

	require.NoError(t, m.Start(t.Context()))
	requireNode(corev1.ConditionTrue)
	pod = awaitReady(t, pod.Name)

	require.NoError(t, m.SetReady(t.Context(), false))
	requireNode(corev1.ConditionFalse)
	require.Equal(t, pod.Name, get(t, webPort(pod)).body)
}

func TestDeploymentRollsOutAndOver(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"app": "rollout"}
	addMachine(t, kubelet.Options{NoTaint: true, Labels: labels})
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec()}
	template.Spec.NodeSelector = labels
	deployment, err := shared.Client.AppsV1().Deployments(namespace).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "rollout-"},
		Spec:       appsv1.DeploymentSpec{Replicas: ptr.To[int32](3), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	for _, verb := range []string{"status", "restart", "status"} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		_, err := shared.Kubectl(ctx, "rollout", verb, "deployment/"+deployment.Name)
		cancel()
		require.NoError(t, err)
	}
}

func TestPodsAnswerOnEveryAddress(t *testing.T) {
	t.Parallel()
	m := addMachine(t, kubelet.Options{})
	pod := awaitReady(t, m.createPod(t, nil))
	require.Len(t, pod.Status.PodIPs, 2)
	for _, ip := range pod.Status.PodIPs {
		addr := netip.MustParseAddr(ip.IP)
		assert.Equal(t, pod.Name, get(t, at(addr, 8080)).body)
		assert.Equal(t, pod.Name, askUDP(t, at(addr, 5353)))
		requireRefused(t, at(addr, 80))
	}

	onHost := awaitReady(t, m.createPod(t, func(spec *corev1.PodSpec) { spec.HostNetwork = true }))
	assert.Equal(t, m.v4.String(), onHost.Status.PodIP)
	assert.Equal(t, m.Name(), get(t, at(m.v6, 8080)).header.Get(workload.NodeHeader))
}

func TestPodWaitsForAnAddressOfItsNodesRange(t *testing.T) {
	t.Parallel()
	m := addMachine(t, kubelet.Options{PodRanges: []netip.Prefix{netip.MustParsePrefix("10.0.9.0/30")}})
	first := awaitReady(t, m.createPod(t, nil))
	require.Equal(t, "10.0.9.2", first.Status.PodIP)
	second := m.createPod(t, nil)
	deletePod(t, first.Name, 30)
	require.Equal(t, second, get(t, webPort(awaitReady(t, second))).body)
}

func TestReadinessGateHoldsThePodBack(t *testing.T) {
	t.Parallel()
	name := addMachine(t, kubelet.Options{}).createPod(t, func(spec *corev1.PodSpec) {
		spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}
	})
	awaitPod(t, name, corev1.ContainersReady, corev1.ConditionTrue)
	awaitPod(t, name, corev1.PodReady, corev1.ConditionFalse)
	_, err := shared.Client.CoreV1().Pods(namespace).Patch(t.Context(), name, types.StrategicMergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"example.com/gate","status":"True"}]}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	awaitReady(t, name)
}

func TestStartDelayKeepsThePortClosed(t *testing.T) {
	shared.Kubelets.SetPodStartDelay(time.Hour)
	defer shared.Kubelets.SetPodStartDelay(0)
	m := addMachine(t, kubelet.Options{})
	requireRefused(t, webPort(awaitPod(t, m.createPod(t, nil), corev1.ContainersReady, corev1.ConditionFalse)))
	shared.Kubelets.SetPodStartDelay(200 * time.Millisecond)
	awaitReady(t, m.createPod(t, nil))
}

func TestTerminationFinishesOpenRequestsWithinTheGracePeriod(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		delay string
		grace int64
		want  error
	}{
		"finished": {delay: "2s", grace: 300},
		"cut":      {delay: "5m", grace: 1, want: io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := awaitReady(t, addMachine(t, kubelet.Options{}).createPod(t, nil))
			response, err := shared.Network.HTTPClient(visitor).Get("http://" + webPort(pod).String() + "/?stream&delay=" + tc.delay)
			require.NoError(t, err)
			defer response.Body.Close()
			deletePod(t, pod.Name, tc.grace)
			_, err = io.ReadAll(response.Body)
			require.ErrorIs(t, err, tc.want)
			poll.UntilAsserted(t, func(c *assert.CollectT) {
				_, err := shared.Client.CoreV1().Pods(namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
				require.True(c, apierrors.IsNotFound(err))
			})
			requireRefused(t, webPort(pod))
		})
	}
}

func TestAPIServerDoesNotDialNodes(t *testing.T) {
	t.Parallel()
	var dialled atomic.Bool
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { dialled.Store(true) }
	server.StartTLS()
	defer server.Close()
	addr := network.AddrPort(server.Listener.Addr())
	m := addMachine(t, kubelet.Options{NodeIPs: []netip.Addr{addr.Addr()}, Port: int32(addr.Port())})
	// The API server prefers the Hostname address, which would be looked up in DNS.
	_, err := shared.Client.CoreV1().Nodes().Patch(t.Context(), m.Name(), types.MergePatchType,
		[]byte(`{"status":{"addresses":[{"type":"InternalIP","address":"127.0.0.1"}]}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)

	_, err = shared.Kubectl(t.Context(), "logs", awaitReady(t, m.createPod(t, nil)).Name)
	require.ErrorContains(t, err, "sandbox-nodes-and-pods-are-simulated")
	require.False(t, dialled.Load())
}
