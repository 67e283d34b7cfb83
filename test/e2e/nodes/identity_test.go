package nodes_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/poll"
)

// strangeUUID is no server's id, so that a Node with it has to be matched by address or name.
func strangeUUID() string { return string(uuid.NewUUID()) }

func TestNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.denySecrets(t)
	// With an empty project id, the controller has to look it up.
	w.controller.Options.ConfigLines = []string{"project-id=", "[Vpc]", "id=" + w.Cloud.DefaultVPC().ID}
	require.NoError(t, w.controller.Start(t.Context()))

	t.Run("each", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"node-stays-tainted":            w.testIdentity,
			"node-eip-missing":              w.testEIPFollowsTheCloud,
			"eip-shown-as-internal":         w.testEIPIsExternal,
			"node-ip-comes-first":           w.testNodeIPComesFirst,
			"node-ip-listed-twice":          w.testPublicNodeIP,
			"hostname-override-lost":        w.testHostnameOverride,
			"hostname-resolves-to-loopback": w.testNameIsNotResolved,
			"ambiguity is an event":         w.testAmbiguity,
			"stopped server taints":         w.testStoppedServer,
			"api-error-deletes-nodes":       w.testOnlyAConfirmedDeletionDeletes,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("nic-order-flaps", w.testAddressesAreStable)
	t.Run("api-error-deletes-nodes while the key is refused", w.testOutage)
	t.Run("health and metrics", w.testEndpoints)
	// No Node joins after this one, which shows the controller that system UUIDs are the servers' ids.
	t.Run("known by its system UUID", w.testSystemUUID)
	t.Run("SIGTERM", w.testSIGTERM)
	t.Run("secret-list-loop", w.testLogIsClean)
}

func internal(ip netip.Addr) corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.String()}
}

func external(ip netip.Addr) corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: ip.String()}
}

// join starts a kubelet with that --node-ip on a server that has another name.
func (w world) join(t *testing.T, name string, spec huawei.ServerSpec, nodeIP func(huawei.Server) netip.Addr) *sandbox.Node {
	spec.Name = "ecs-for-" + name
	server, err := w.Cloud.AddServer(spec)
	require.NoError(t, err)
	node, err := w.AddKubelet(t.Context(), server, kubelet.Options{Name: name, SystemUUID: strangeUUID(), NodeIPs: []netip.Addr{nodeIP(server)}})
	require.NoError(t, err)
	return node
}

func (w world) testIdentity(t *testing.T) {
	w.add(t, sandbox.NodeOptions{Name: "worker-10"})
	zone := w.Cloud.Zones()[1]
	node := w.add(t, sandbox.NodeOptions{
		Name: "worker-1", Server: huawei.ServerSpec{Zone: zone, Flavor: "c7.xlarge.4"},
	})
	got := w.awaitInitialized(t, node)
	assert.Equal(t, node.Server.ID, got.Spec.ProviderID)
	assert.Subset(t, got.Labels, map[string]string{
		corev1.LabelTopologyZone: zone, corev1.LabelTopologyRegion: w.Cloud.Region(), corev1.LabelInstanceTypeStable: "c7.xlarge.4",
	})

	const id = "22222222-2222-4222-8222-222222222222"
	node = w.add(t, sandbox.NodeOptions{
		Name: "ecs-3", Server: huawei.ServerSpec{ID: id},
		Kubelet: kubelet.Options{Name: "known-by-id", ProviderID: "openstack:///" + id},
	})
	assert.Equal(t, "openstack:///"+id, w.awaitInitialized(t, node).Spec.ProviderID)

	_, err := w.AddKubelet(t.Context(), huawei.Server{}, kubelet.Options{Name: "stranger", NodeIPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}})
	require.NoError(t, err)
	assert.Contains(t, w.awaitWarning(t, "stranger", "ServerNotFound"), `tried address 192.0.2.1, name "stranger"`)
}

func (w world) testSystemUUID(t *testing.T) {
	node, err := w.AddNode(t.Context(), sandbox.NodeOptions{Name: "ecs-2", Kubelet: kubelet.Options{Name: "known-by-uuid"}})
	require.NoError(t, err)
	w.awaitInitialized(t, node)
}

func (w world) testEIPFollowsTheCloud(t *testing.T) {
	node := w.add(t, sandbox.NodeOptions{Name: "worker-4"})
	w.awaitAddresses(t, node, internal(node.Server.Address))
	eip, err := w.Cloud.AddEIP(huawei.EIPSpec{})
	require.NoError(t, err)
	require.NoError(t, w.Cloud.BindEIP(eip.ID, node.Server.ID))
	w.awaitAddresses(t, node, internal(node.Server.Address), external(eip.Address))
	require.NoError(t, w.Cloud.UnbindEIP(eip.ID))
	w.awaitAddresses(t, node, internal(node.Server.Address))
}

func (w world) testEIPIsExternal(t *testing.T) {
	node := w.add(t, sandbox.NodeOptions{Name: "public", Server: huawei.ServerSpec{EIP: true}})
	w.awaitAddresses(t, node, internal(node.Server.Address), external(node.Server.PublicAddress))
}

func (w world) testNodeIPComesFirst(t *testing.T) {
	node := w.join(t, "second-nic", huawei.ServerSpec{NICs: []huawei.NICSpec{{}, {}}}, func(s huawei.Server) netip.Addr { return s.NICs[1].Address })
	w.awaitAddresses(t, node, internal(node.Server.NICs[1].Address))

	vlan := netip.MustParseAddr("192.168.7.9")
	node = w.add(t, sandbox.NodeOptions{Name: "vlan", Kubelet: kubelet.Options{NodeIPs: []netip.Addr{vlan}}})
	w.awaitAddresses(t, node, internal(vlan))
}

func (w world) testPublicNodeIP(t *testing.T) {
	node := w.join(t, "public-node-ip", huawei.ServerSpec{EIP: true}, func(s huawei.Server) netip.Addr { return s.PublicAddress })
	w.awaitAddresses(t, node, internal(node.Server.PublicAddress))
}

func (w world) testHostnameOverride(t *testing.T) {
	node := w.join(t, "edge-a", huawei.ServerSpec{EIP: true}, func(s huawei.Server) netip.Addr { return s.Address })
	w.awaitAddresses(t, node, internal(node.Server.Address), external(node.Server.PublicAddress))
}

func (w world) testNameIsNotResolved(t *testing.T) {
	node := w.add(t, sandbox.NodeOptions{Name: "localhost"})
	w.awaitAddresses(t, node, internal(node.Server.Address))
}

func (w world) testAmbiguity(t *testing.T) {
	const first, second = "33333333-3333-4333-8333-333333333331", "33333333-3333-4333-8333-333333333332"
	_, err := w.Cloud.AddServer(huawei.ServerSpec{Name: "twin", ID: first})
	require.NoError(t, err)
	server, err := w.Cloud.AddServer(huawei.ServerSpec{Name: "twin", ID: second})
	require.NoError(t, err)
	// Once a server that was added later is known, the controller's listing holds both servers of that name.
	w.awaitInitialized(t, w.add(t, sandbox.NodeOptions{Name: "younger"}))
	node, err := w.AddKubelet(t.Context(), server, kubelet.Options{SystemUUID: strangeUUID()})
	require.NoError(t, err)

	message := w.awaitWarning(t, "twin", "ServerAmbiguous")
	assert.Contains(t, message, first)
	assert.Contains(t, message, second)
	assert.Empty(t, w.awaitTaint(t, "twin", cloudproviderapi.TaintExternalCloudProvider, true).Spec.ProviderID)

	_, err = w.Kubectl(t.Context(), "patch", "node", "twin", "-p", `{"spec":{"providerID":"`+second+`"}}`)
	require.NoError(t, err)
	w.awaitInitialized(t, node)
}

// testAddressesAreStable relies on the simulated cloud, which shuffles the addresses in every reply.
func (w world) testAddressesAreStable(t *testing.T) {
	primary, other := netip.MustParseAddr("10.0.1.207"), netip.MustParseAddr("10.0.1.107")
	node := w.add(t, sandbox.NodeOptions{Name: "two-nics", Server: huawei.ServerSpec{NICs: []huawei.NICSpec{{Address: primary, IPv6: true}, {Address: other}}}})
	w.awaitAddresses(t, node, internal(primary), internal(node.Server.IPv6Address), internal(other))

	awaitListings := func(n int) {
		w.Cloud.ResetCalls()
		poll.UntilAsserted(t, func(c *assert.CollectT) {
			listings := slices.DeleteFunc(w.Cloud.Calls(), func(call huawei.Call) bool { return call.Operation != "ListServersDetails" })
			assert.GreaterOrEqual(c, len(listings), n)
		})
	}
	awaitListings(1)
	patches := w.metric(t, "rest_client_requests_total", `method="PATCH"`)
	require.NotEmpty(t, patches)
	before, err := w.Client.CoreV1().Nodes().Get(t.Context(), node.Name(), metav1.GetOptions{})
	require.NoError(t, err)
	awaitListings(2)
	after, err := w.Client.CoreV1().Nodes().Get(t.Context(), node.Name(), metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, before.Status.Addresses, after.Status.Addresses)
	assert.Equal(t, patches, w.metric(t, "rest_client_requests_total", `method="PATCH"`), "settled Nodes cost no write")
	// The periodic reading of quotas may fall into this time.
	ofQuotas := func(call huawei.Call) bool {
		return call.Service == "elb" || call.Operation == "ListPublicips" || call.Operation == "ListQuotas"
	}
	assert.Len(t, slices.DeleteFunc(w.Cloud.Calls(), ofQuotas), 2, "a refresh costs no call for each Node")
}
