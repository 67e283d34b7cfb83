package oci

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/kubelet"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
)

const compartmentKey = oracle + "compartment-id"

func TestNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OnOCI, func(o *harness.Options) {
		o.Controller.Args = append(o.Controller.Args, "--node-monitor-period=100ms", "--node-status-update-frequency=1s")
	})
	for name, test := range map[string]func(*testing.T, *harness.Cluster){
		"initialised in one step":                    oneStep,
		"in another compartment":                     otherCompartment,
		"the kubelet's address comes first":          nodeIP,
		"a stopped instance taints":                  stopped,
		"a mistake in the policy deletes no Node":    hiddenByPolicy,
		"a terminated instance takes its Node along": terminated,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func tainted(key string) func(*corev1.Node) bool {
	return func(n *corev1.Node) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	}
}

// oneStep watches, since the CSI driver may see the very first version of the Node that has no taint.
func oneStep(t *testing.T, c *harness.Cluster) {
	// A Node that matches no instance must hold up no other.
	_, err := c.AddKubeletOnInstance(t.Context(), sim.Instance{}, kubelet.Options{Name: "stranger", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}})
	require.NoError(t, err)
	versions, err := c.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=worker", TimeoutSeconds: new(int64(60))})
	require.NoError(t, err)
	defer versions.Stop()
	node := c.Join(t, sandbox.NodeOptions{Name: "worker", Zone: c.OCI.Zones()[2], Instance: sim.InstanceSpec{
		FaultDomain: "FAULT-DOMAIN-3", Shape: "VM.Standard.A1.Flex", VNICSpec: sim.VNICSpec{PublicIP: true, IPv6: true},
	}})
	var first *corev1.Node
	for event := range versions.ResultChan() {
		if first = event.Object.(*corev1.Node); !tainted(cloudproviderapi.TaintExternalCloudProvider)(first) {
			break
		}
	}
	require.Equal(t, "oci://"+node.Instance.ID, first.Spec.ProviderID)
	require.Equal(t, c.OCI.CompartmentID(), first.Annotations[compartmentKey])
	require.Subset(t, first.Labels, map[string]string{
		corev1.LabelTopologyZone: "SANDBOX-1-AD-3", corev1.LabelTopologyRegion: c.OCI.Region(),
		corev1.LabelInstanceTypeStable: "VM.Standard.A1.Flex", oracle + "fault-domain": "FAULT-DOMAIN-3",
	})
	awaitAddresses(t, c, node,
		corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: node.Instance.Address.String()},
		corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: node.Instance.IPv6Address.String()},
		corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: node.Instance.PublicAddress.String()})
	c.Event(t, "default", "stranger", "ServerNotFound", `name "stranger"`)
}

func awaitAddresses(t *testing.T, c *harness.Cluster, node *sandbox.Node, want ...corev1.NodeAddress) {
	t.Helper()
	want = append(want, corev1.NodeAddress{Type: corev1.NodeHostName, Address: node.Name()})
	awaitNode(t, c, node.Name(), "to have its addresses", func(n *corev1.Node) bool { return slices.Equal(n.Status.Addresses, want) })
}

func otherCompartment(t *testing.T, c *harness.Cluster) {
	const id = "ocid1.instance.oc1.sandbox-1.apart"
	compartment := c.OCI.AddCompartment()
	c.Join(t, sandbox.NodeOptions{Name: "apart", Instance: sim.InstanceSpec{ID: id, CompartmentID: compartment}, Kubelet: kubelet.Options{ProviderID: id}})
	node := awaitNode(t, c, "apart", "to name its compartment", func(n *corev1.Node) bool { return n.Annotations[compartmentKey] == compartment })
	require.Equal(t, id, node.Spec.ProviderID)
}

func nodeIP(t *testing.T, c *harness.Cluster) {
	vlan := netip.MustParseAddr("192.168.7.9")
	node := c.Join(t, sandbox.NodeOptions{Name: "vlan", Kubelet: kubelet.Options{NodeIPs: []netip.Addr{vlan}}})
	awaitAddresses(t, c, node, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: vlan.String()})
}

func stopped(t *testing.T, c *harness.Cluster) {
	node := c.Join(t, sandbox.NodeOptions{Name: "sleeper"})
	require.NoError(t, c.OCI.SetInstanceState(node.Instance.ID, sim.Stopped))
	require.NoError(t, node.Stop(t.Context()))
	awaitNode(t, c, "sleeper", "to be tainted", tainted(cloudproviderapi.TaintNodeShutdown))
	require.NoError(t, c.OCI.SetInstanceState(node.Instance.ID, sim.Running))
	require.NoError(t, node.Start(t.Context()))
	awaitNode(t, c, "sleeper", "to lose the taint", func(n *corev1.Node) bool { return !tainted(cloudproviderapi.TaintNodeShutdown)(n) })
}

func hiddenByPolicy(t *testing.T, c *harness.Cluster) {
	node := c.Join(t, sandbox.NodeOptions{Name: "hidden"})
	allow := c.OCI.Deny("iaas")
	defer allow()
	// From outside, a policy that hides the instance and its removal look the same.
	require.NoError(t, c.OCI.RemoveInstance(node.Instance.ID))
	require.NoError(t, node.Stop(t.Context()))
	c.Event(t, "default", "hidden", "ServerLookupFailed", "NotAuthorizedOrNotFound")
	c.Run(t, "get", "node", "hidden")
	allow()
	c.Run(t, "wait", "--for=delete", "--timeout=60s", "node/hidden")
}

func terminated(t *testing.T, c *harness.Cluster) {
	node := c.Join(t, sandbox.NodeOptions{Name: "ended"})
	require.NoError(t, c.OCI.SetInstanceState(node.Instance.ID, sim.Terminated))
	require.NoError(t, node.Stop(t.Context()))
	c.Run(t, "wait", "--for=delete", "--timeout=60s", "node/ended")
}
