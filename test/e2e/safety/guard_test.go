package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestTheWrongProjectDeletesNoNode(t *testing.T) {
	c := start(t, []string{"--node-monitor-period=200ms", "--leader-elect=false"})
	right := c.Controller.Options
	elsewhere, wrong := anotherProject(t, right)
	restartWith := func(options sandbox.ControllerOptions, meanwhile func()) {
		c.Restart(t, func() {
			c.Controller.Options = options
			elsewhere.ResetCalls()
			meanwhile()
		})
	}
	deleteServer := func(name string) {
		require.NoError(t, c.Cloud.DeleteServer(c.Nodes[name].Server.ID, sim.Gone))
	}

	t.Log("no Node is Ready, and the project has foreign servers of the same names")
	restartWith(wrong, func() {
		for name, node := range c.Nodes {
			_, err := elsewhere.AddServer(sim.ServerSpec{Name: name})
			require.NoError(t, err)
			require.NoError(t, node.Stop(t.Context()))
		}
	})
	requireKept(t, c, elsewhere, "node-1", "node-2", "node-3")

	t.Log("in the right project, a pool that was deleted during the restart goes at once")
	restartWith(right, func() { deleteServer("node-2"); deleteServer("node-3") })
	awaitNodes(t, c, "node-1")

	t.Log("a cluster of one Node")
	restartWith(wrong, func() {})
	requireKept(t, c, elsewhere, "node-1")

	t.Log("its server is really deleted")
	restartWith(right, func() { require.NoError(t, c.Cloud.SetServerStatus(c.Nodes["node-1"].Server.ID, "SHUTOFF")) })
	c.Run(t, "wait", "node/node-1", "--timeout=60s", `--for=jsonpath={.spec.taints[0].key}=node.cloudprovider.kubernetes.io/shutdown`)
	deleteServer("node-1")
	awaitNodes(t, c)
}

// anotherProject starts a second simulated cloud, and returns options that lead the controller there.
func anotherProject(t *testing.T, options sandbox.ControllerOptions) (*sim.Cloud, sandbox.ControllerOptions) {
	cloud, err := sim.New(sim.Options{ProjectID: "5a4db0c5a4db0c5a4db0c5a4db0c0002", Seed: 2})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	proxy, err := tlsproxy.Start(cloud.Domain(), cloud)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	authority := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(authority, proxy.CAPEM(), 0o600))
	options.Env = []string{"HTTPS_PROXY=" + proxy.ProxyURL(), "SSL_CERT_FILE=" + authority}
	options.ConfigLines = []string{"project-id=" + cloud.ProjectID()}
	return cloud, options
}

// requireKept waits until ECS has denied each Node's server several times.
func requireKept(t *testing.T, c *harness.Cluster, elsewhere *sim.Cloud, names ...string) {
	t.Helper()
	for _, name := range names {
		poll.Until(t, "ECS to deny the server of "+name, func() error {
			denials := slices.DeleteFunc(elsewhere.Calls(), func(call sim.Call) bool {
				return call.Code != "Ecs.0114" || !strings.HasSuffix(call.Path, c.Nodes[name].Server.ID)
			})
			if len(denials) < 6 {
				return fmt.Errorf("it has done so %d times", len(denials))
			}
			return nil
		})
		c.Event(t, "", name, "ProjectUnconfirmed", "check region, project-id")
	}
	awaitNodes(t, c, names...)
}

func awaitNodes(t *testing.T, c *harness.Cluster, want ...string) {
	t.Helper()
	poll.Until(t, fmt.Sprint("the Nodes to be ", want), func() error {
		nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		var names []string
		for _, node := range nodes.Items {
			names = append(names, node.Name)
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("they are %v", names)
		}
		return nil
	})
}
