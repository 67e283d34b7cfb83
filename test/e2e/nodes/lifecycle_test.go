package nodes_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
)

func (w world) testStoppedServer(t *testing.T) {
	node := w.add(t, sandbox.NodeOptions{Name: "sleeper"})
	w.awaitInitialized(t, node)
	require.NoError(t, w.Cloud.SetServerStatus(node.Server.ID, "SHUTOFF"))
	require.NoError(t, node.Stop(t.Context()))
	w.awaitTaint(t, node.Name(), cloudproviderapi.TaintNodeShutdown, true)
	require.NoError(t, w.Cloud.SetServerStatus(node.Server.ID, "ACTIVE"))
	require.NoError(t, node.Start(t.Context()))
	w.awaitTaint(t, node.Name(), cloudproviderapi.TaintNodeShutdown, false)
}

// testOnlyAConfirmedDeletionDeletes takes servers out of the listing, so that all rests on the read by id.
func (w world) testOnlyAConfirmedDeletionDeletes(t *testing.T) {
	cases := []struct {
		name, cause string
		fault       huawei.Fault
		deletion    huawei.Deletion
		node        *sandbox.Node
		heal        func()
	}{
		{name: "time-out", cause: "HTTP 504", fault: huawei.Fault{Status: http.StatusGatewayTimeout}},
		{name: "no-reply", cause: "EOF", fault: huawei.Fault{LoseReply: true}, deletion: huawei.ShownAsDeleted},
		{name: "refused-key", cause: "HTTP 401", fault: huawei.Fault{Status: http.StatusUnauthorized}},
		{name: "gateway-404", cause: "APIGW.0101", fault: huawei.Fault{Status: http.StatusNotFound, Code: "APIGW.0101"}, deletion: huawei.ShownAsDeleted},
	}
	for i := range cases {
		c := &cases[i]
		c.node = w.add(t, sandbox.NodeOptions{Name: c.name})
		w.awaitInitialized(t, c.node)
		c.fault.Match = func(call huawei.Call) bool { return strings.HasSuffix(call.Path, c.node.Server.ID) }
		c.heal = w.Cloud.Inject(c.fault)
		require.NoError(t, w.Cloud.DeleteServer(c.node.Server.ID, c.deletion))
		require.NoError(t, c.node.Stop(t.Context()))
	}
	for _, c := range cases {
		assert.Contains(t, w.awaitWarning(t, c.name, "ServerLookupFailed"), c.cause)
		w.awaitInitialized(t, c.node)
		c.heal()
	}
	for _, c := range cases {
		poll.UntilAsserted(t, func(collect *assert.CollectT) {
			_, err := w.Client.CoreV1().Nodes().Get(t.Context(), c.name, metav1.GetOptions{})
			assert.True(collect, apierrors.IsNotFound(err), "Node %s is still there", c.name)
		})
	}
}

func (w world) testOutage(t *testing.T) {
	var nodes []*sandbox.Node
	for _, name := range []string{"cut-off-1", "cut-off-2", "cut-off-3"} {
		node := w.add(t, sandbox.NodeOptions{Name: name})
		w.awaitInitialized(t, node)
		nodes = append(nodes, node)
	}
	defer w.Cloud.Inject(huawei.Fault{Service: "ecs", Status: http.StatusUnauthorized})()
	for _, node := range nodes {
		require.NoError(t, node.SetReady(t.Context(), false))
	}
	for _, node := range nodes {
		assert.Contains(t, w.awaitWarning(t, node.Name(), "ServerLookupFailed"), "check access-key and secret-key")
		w.awaitInitialized(t, node)
	}
}
