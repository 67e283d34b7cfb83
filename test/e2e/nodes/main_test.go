// Package nodes_test runs the real hawser binary in a sandbox, and checks what becomes of Nodes.
package nodes_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/cluster"
	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// world is a sandbox with one controller, whose loops run ten times a second.
type world struct {
	*sandbox.Sandbox
	controller *sandbox.Controller
}

func newWorld(t *testing.T) world {
	s, err := sandbox.Start(t.Context(), sandbox.Options{
		Cluster: cluster.Options{ControlPlane: controlplane.Options{NoControllerManager: true, NoScheduler: true}},
	})
	require.NoError(t, err)
	w := world{s, s.NewController(sandbox.ControllerOptions{
		Binary: harness.Binary,
		Args:   []string{"/bin/huawei-cloud-controller-manager", "--node-status-update-frequency=100ms", "--node-monitor-period=100ms"},
	})}
	t.Cleanup(func() {
		if log, err := w.controller.Log(); err == nil && t.Failed() {
			t.Log("the end of the controller's log:\n" + log[max(0, len(log)-8000):])
		}
		assert.NoError(t, s.Stop())
	})
	return w
}

// add starts a machine whose system UUID is no server's id.
func (w world) add(t *testing.T, opts sandbox.NodeOptions) *sandbox.Node {
	opts.Kubelet.SystemUUID = strangeUUID()
	node, err := w.AddNode(t.Context(), opts)
	require.NoError(t, err)
	return node
}

// await returns the Node once it passes the check.
func (w world) await(t *testing.T, name string, check func(*assert.CollectT, *corev1.Node)) (node *corev1.Node) {
	t.Helper()
	poll.UntilAsserted(t, func(c *assert.CollectT) {
		var err error
		node, err = w.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		check(c, node)
	})
	return node
}

func (w world) awaitTaint(t *testing.T, name, key string, want bool) *corev1.Node {
	t.Helper()
	return w.await(t, name, func(c *assert.CollectT, node *corev1.Node) {
		assert.Equal(c, want, slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }), key)
	})
}

func (w world) awaitInitialized(t *testing.T, node *sandbox.Node) *corev1.Node {
	t.Helper()
	initialized := w.awaitTaint(t, node.Name(), cloudproviderapi.TaintExternalCloudProvider, false)
	require.Contains(t, initialized.Spec.ProviderID, node.Server.ID)
	return initialized
}

// awaitAddresses waits for exactly these addresses, followed by the kubelet's hostname.
func (w world) awaitAddresses(t *testing.T, node *sandbox.Node, want ...corev1.NodeAddress) {
	t.Helper()
	w.awaitInitialized(t, node)
	want = append(want, corev1.NodeAddress{Type: corev1.NodeHostName, Address: node.Name()})
	w.await(t, node.Name(), func(c *assert.CollectT, got *corev1.Node) { assert.Equal(c, want, got.Status.Addresses) })
}

// awaitWarning returns the message of the Node's Warning with that reason.
func (w world) awaitWarning(t *testing.T, name, reason string) (message string) {
	t.Helper()
	poll.UntilAsserted(t, func(c *assert.CollectT) {
		events, err := w.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.kind=Node,type=Warning,involvedObject.name=" + name + ",reason=" + reason,
		})
		require.NoError(c, err)
		require.NotEmpty(c, events.Items)
		message = events.Items[0].Message
	})
	return message
}

// metric returns the controller's metric lines that hold all the parts.
func (w world) metric(t *testing.T, parts ...string) []string {
	text, err := w.controller.Get(t.Context(), "/metrics")
	require.NoError(t, err, text)
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}
