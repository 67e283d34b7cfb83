package doctor

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
)

func TestDoctorMissesNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	join := func(t *testing.T, options kubelet.Options) *sandbox.Node {
		node, err := c.AddKubelet(t.Context(), sim.Server{}, options)
		require.NoError(t, err)
		t.Cleanup(func() { c.Run(t, "delete", "node", options.Name) })
		return node
	}

	t.Run("two Nodes have one server", func(t *testing.T) {
		join(t, kubelet.Options{Name: "twin", ProviderID: c.Nodes["node-1"].Server.ID})
		diagnoses(t, c, nil, cause{"node-1", "is also twin"}, cause{"twin", "is also node-1"})
	})

	t.Run("--provider-id without the external flag", func(t *testing.T) {
		server, err := c.Cloud.AddServer(sim.ServerSpec{Name: "half"})
		require.NoError(t, err)
		join(t, kubelet.Options{Name: "half", ProviderID: server.ID, SystemUUID: server.ID, NoExternalProvider: true})
		diagnoses(t, c, nil, cause{"half", "without --cloud-provider=external"})
		c.Event(t, metav1.NamespaceDefault, "half", "NeverInitialized", "kubectl taint node")
	})

	t.Run("a machine outside the cloud, with a typo", func(t *testing.T) {
		join(t, kubelet.Options{Name: "office", NodeIPs: []netip.Addr{netip.MustParseAddr("192.0.2.7")}, Labels: map[string]string{"hawser.io/managed": "flase"}})
		diagnoses(t, c, nil, cause{"office", `hawser.io/managed="flase" is neither true nor false`})

		c.Run(t, "label", "--overwrite", "node", "office", "hawser.io/managed=false")
		require.Contains(t, findsNothing(t, c), "outside the cloud: 1")
		require.Equal(t, "192.0.2.7 office", c.Run(t, "get", "node", "office", "-o", "jsonpath={.spec.providerID}{.status.addresses[*].address}"))
	})
}
