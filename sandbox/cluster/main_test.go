package cluster_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox/cluster"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/poll"
)

const namespace = corev1.NamespaceDefault

var (
	shared  *cluster.Cluster
	visitor = netip.MustParseAddr("203.0.113.7")
	serial  atomic.Int32
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cluster-test-")
	if err == nil {
		shared, err = cluster.Start(context.Background(), dir, network.New(), cluster.Options{})
		defer os.RemoveAll(dir)
	}
	if err != nil {
		log.Panic(err)
	}
	defer shared.Stop()
	m.Run()
}

type machine struct {
	*kubelet.Kubelet
	v4, v6 netip.Addr
}

func addMachine(t *testing.T, opts kubelet.Options) machine {
	t.Helper()
	n := serial.Add(1)
	m := machine{v4: netip.MustParseAddr(fmt.Sprint("10.0.1.", n)), v6: netip.MustParseAddr(fmt.Sprint("2001:db8::", n))}
	opts.Name, opts.Addresses = fmt.Sprint("node-", n), []netip.Addr{m.v4, m.v6}
	var err error
	m.Kubelet, err = shared.Kubelets.Add(t.Context(), opts)
	require.NoError(t, err)
	return m
}

func (m machine) node(t require.TestingT) *corev1.Node {
	node, err := shared.Client.CoreV1().Nodes().Get(context.Background(), m.Name(), metav1.GetOptions{})
	require.NoError(t, err)
	return node
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Ports: []corev1.ContainerPort{
		{Name: "web", ContainerPort: 8080}, {ContainerPort: 5353, Protocol: corev1.ProtocolUDP},
	}}}}
}

// createPod labels the pod with its node's name, for a Service to select.
func (m machine) createPod(t *testing.T, change func(*corev1.PodSpec)) string {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-", Labels: map[string]string{"app": m.Name()}}, Spec: podSpec()}
	pod.Spec.NodeName = m.Name()
	if change != nil {
		change(&pod.Spec)
	}
	pod, err := shared.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	return pod.Name
}

func awaitPod(t *testing.T, name string, kind corev1.PodConditionType, want corev1.ConditionStatus) (pod *corev1.Pod) {
	t.Helper()
	poll.UntilAsserted(t, func(t *assert.CollectT) {
		var err error
		pod, err = shared.Client.CoreV1().Pods(namespace).Get(context.Background(), name, metav1.GetOptions{})
		require.NoError(t, err)
		conditions := map[corev1.PodConditionType]corev1.ConditionStatus{}
		for _, c := range pod.Status.Conditions {
			conditions[c.Type] = c.Status
		}
		require.Equal(t, want, conditions[kind])
	})
	return pod
}

func awaitReady(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	return awaitPod(t, name, corev1.PodReady, corev1.ConditionTrue)
}

func deletePod(t *testing.T, name string, graceSeconds int64) {
	t.Helper()
	require.NoError(t, shared.Client.CoreV1().Pods(namespace).Delete(t.Context(), name, *metav1.NewDeleteOptions(graceSeconds)))
}

func preStopSleep(seconds int64) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.TerminationGracePeriodSeconds = &seconds
		spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}}
	}
}

func at(addr netip.Addr, port int32) netip.AddrPort { return netip.AddrPortFrom(addr, uint16(port)) }

func webPort(pod *corev1.Pod) netip.AddrPort { return at(netip.MustParseAddr(pod.Status.PodIP), 8080) }

type reply struct {
	status int
	header http.Header
	body   string
}

func get(t require.TestingT, to netip.AddrPort) reply {
	response, err := shared.Network.HTTPClient(visitor).Get("http://" + to.String() + "/healthz")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func requireRefused(t require.TestingT, to netip.AddrPort) {
	conn, err := shared.Network.DialTCP(context.Background(), visitor, to)
	if err == nil {
		defer conn.Close()
	}
	require.ErrorIs(t, err, network.ErrRefused)
}

func askUDP(t require.TestingT, to netip.AddrPort) string {
	conn, err := shared.Network.DialUDP(visitor, to)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
	_, err = conn.Write([]byte("who"))
	require.NoError(t, err)
	answer := make([]byte, 256)
	n, err := conn.Read(answer)
	require.NoError(t, err)
	return string(answer[:n])
}
