package services

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

// otherNetwork is a VPC or VCN in which the cluster has no Node so far.
type otherNetwork struct {
	*harness.Cluster
	subnetID string
}

func addOtherNetwork(t *testing.T, c *harness.Cluster) otherNetwork {
	whole, part := netip.MustParsePrefix("10.77.0.0/16"), netip.MustParsePrefix("10.77.1.0/24")
	if c.OCI != nil {
		subnet, err := c.OCI.AddSubnet(ocisim.SubnetSpec{Name: "other", VCNID: c.OCI.AddVCN("other", whole).ID, CIDR: part})
		require.NoError(t, err)
		return otherNetwork{c, subnet.ID}
	}
	vpc, err := c.Cloud.AddVPC("other", whole)
	require.NoError(t, err)
	subnet, err := c.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: part})
	require.NoError(t, err)
	return otherNetwork{c, subnet.ID}
}

func (n otherNetwork) addServer(t *testing.T, name string) (id string, address netip.Addr) {
	if n.OCI != nil {
		instance, err := n.OCI.AddInstance(ocisim.InstanceSpec{Name: name, VNICSpec: ocisim.VNICSpec{SubnetID: n.subnetID}})
		require.NoError(t, err)
		return instance.ID, instance.VNICs[0].Address
	}
	server, err := n.Cloud.AddServer(sim.ServerSpec{Name: name, NICs: []sim.NICSpec{{SubnetID: n.subnetID}}})
	require.NoError(t, err)
	return server.ID, server.Address
}

// upgradeRechecksNodes lets the earlier Hawser match Nodes in every way that it can, one of them wrongly.
func upgradeRechecksNodes(t *testing.T, c *harness.Cluster) {
	other := addOtherNetwork(t, c)
	peered, _ := other.addServer(t, "peered")
	database, address := other.addServer(t, "database")
	for _, options := range []kubelet.Options{
		{Name: "peered", SystemUUID: "board-1", ProviderID: peered},
		{Name: "office", SystemUUID: "board-2", NodeIPs: []netip.Addr{address}},
	} {
		_, err := c.AddKubelet(t.Context(), sim.Server{}, options)
		require.NoError(t, err)
	}
	c.Join(t, sandbox.NodeOptions{Name: "k3s", Kubelet: kubelet.Options{ProviderID: "k3s://k3s"}})
	c.Join(t, sandbox.NodeOptions{Name: "metal", Kubelet: kubelet.Options{SystemUUID: "board-3"}})
	poll.Until(t, "every Node to be initialised", func() error {
		_, err := c.Kubectl(t.Context(), "wait", "--timeout=1s", "--for=jsonpath={.metadata.labels.topology\\.kubernetes\\.io/zone}", "nodes", "--all")
		return err
	})
	before := nodeSpecs(t, c)
	require.Contains(t, before["office"].ProviderID, database)

	c.Restart(t, func() {
		c.Controller.Options.Binary = harness.Binary
		c.Controller.Options.Args = append(c.Controller.Options.Args, "--node-status-update-frequency=200ms")
		c.Simulator.ResetCalls()
	})
	c.Event(t, metav1.NamespaceDefault, "office", "ServerUnconfirmed", "kubectl delete node office")
	c.Run(t, "wait", "--for=jsonpath={.metadata.annotations.hawser\\.io/match}", "node/peered", "--timeout=60s")
	require.Equal(t, before, nodeSpecs(t, c), "no Node is deleted or tainted")
	require.Empty(t, c.Simulator.Writes())
	warned := c.Run(t, "get", "events", "--field-selector=type=Warning,involvedObject.kind=Node", "-o", "jsonpath={.items[*].involvedObject.name}")
	require.NotRegexp(t, "node-|peered|k3s", warned)
}

func nodeSpecs(t *testing.T, c *harness.Cluster) map[string]corev1.NodeSpec {
	nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	specs := map[string]corev1.NodeSpec{}
	for _, node := range nodes.Items {
		specs[node.Name] = node.Spec
	}
	return specs
}
