package nodes

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
)

// nodeWrites counts the present process's attempts to write a Node, whether or not they changed it.
func (f *fixture) nodeWrites() (count int) {
	for _, action := range f.process.client.(*fake.Clientset).Actions() {
		if action.Matches("patch", "nodes") || action.Matches("update", "nodes") {
			count++
		}
	}
	return count
}

func (f *fixture) requireType(m *machine, want string) {
	f.t.Helper()
	require.Subset(f.t, f.node(m.name).Labels, map[string]string{corev1.LabelInstanceType: want, corev1.LabelInstanceTypeStable: want})
}

func TestTheInstanceTypeFollowsAResize(t *testing.T) {
	onEveryConsole(t, func(t *testing.T, f *fixture, c console) {
		m := f.launch(serverSpec{name: "worker"})
		f.join(m, kubelet{labels: map[string]string{"team": "shop"}})
		f.start()
		f.pass(time.Minute)
		want := maps.Clone(f.node(m.name).Labels)

		c.resize(m, "larger")
		f.pass(time.Minute)
		f.requireType(m, "larger")

		f.powerOff(m)
		f.pass(2 * time.Minute)
		c.resize(m, "")
		f.pass(time.Minute)
		f.requireType(m, "larger")
		c.resize(m, "largest")
		f.powerOn(m)
		f.pass(time.Minute)
		want[corev1.LabelInstanceType], want[corev1.LabelInstanceTypeStable] = "largest", "largest"
		require.Equal(t, want, f.node(m.name).Labels)
	})
}

func TestAnInstanceTypeThatIsNotTheCloudsStays(t *testing.T) {
	onEveryConsole(t, func(_ *testing.T, f *fixture, _ console) {
		for value, providerID := range map[string]string{"k3s": "k3s://worker", "custom": ""} {
			m := f.launch(serverSpec{name: "worker-" + value})
			f.join(m, kubelet{providerID: providerID, labels: map[string]string{corev1.LabelInstanceType: value, corev1.LabelInstanceTypeStable: value}})
			f.editNode(m.name, func(node *corev1.Node) { node.Spec.Taints = nil })
			f.start()
			f.pass(time.Minute)
			f.requireType(m, value)
		}
	})
}

func TestLabelsComeWithTheTaintsRemovalAndCostNoWrite(t *testing.T) {
	onEveryConsole(t, func(t *testing.T, f *fixture, c console) {
		changes := map[string]int{}
		f.onWrite = func(_, after *corev1.Node) {
			changes[after.Name]++
			if after.Name == "spot" && !cloud.Uninitialized(after) {
				assert.Subset(t, after.Labels, map[string]string{node.SpotLabel: "true", node.PublicIPLabel: "true"})
			}
		}
		f.start()
		plain := f.addNode("plain")
		f.pass(time.Minute)
		require.NotContains(t, f.node(plain.name).Labels, node.SpotLabel)
		f.requirePublic(plain)

		spot := f.machineOf("spot", c.addSpotServer("spot"))
		f.join(spot, kubelet{})
		f.pass(time.Minute)
		require.False(t, cloud.Uninitialized(f.node(spot.name)))
		require.Equal(t, changes[plain.name], changes[spot.name])

		f.start()
		f.pass(10 * time.Minute)
		require.Zero(t, f.nodeWrites())
	})
}

func TestLabelsThatAKubeletRegistersWronglyGoBeforeTheTaint(t *testing.T) {
	onEveryConsole(t, func(t *testing.T, f *fixture, _ console) {
		f.onWrite = func(_, after *corev1.Node) {
			if !cloud.Uninitialized(after) {
				assert.NotContains(t, after.Labels, node.SpotLabel)
				assert.Equal(t, "true", after.Labels[node.PublicIPLabel])
			}
		}
		m := f.launch(serverSpec{name: "worker", public: true})
		f.join(m, kubelet{labels: map[string]string{node.SpotLabel: "true", node.PublicIPLabel: "false"}})
		f.start()
		f.pass(time.Minute)
		require.False(t, cloud.Uninitialized(f.node(m.name)))
	})
}

func TestTheSpotLabelFollowsTheBillingMode(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		m := f.addNode("worker")
		f.start()
		f.pass(time.Minute)
		for _, spot := range []bool{true, false} {
			require.NoError(t, h.Cloud.SetServerSpot(m.id, spot))
			f.pass(time.Minute)
			_, labelled := f.node(m.name).Labels[node.SpotLabel]
			require.Equal(t, spot, labelled)
		}
	})
}

func TestANameThatIsNoLabelValueBlocksNoNode(t *testing.T) {
	onEveryConsole(t, func(_ *testing.T, f *fixture, c console) {
		m := f.addNode("worker")
		c.resize(m, "(gpu) 8 cores/é")
		f.start()
		f.pass(time.Minute)
		f.requireType(m, "gpu--8-cores")
		c.resize(m, strings.Repeat("x", 62)+".large")
		f.pass(time.Minute)
		f.requireType(m, strings.Repeat("x", 62))
	})
}

func TestAnAddressInAPublicNetworkCountsAsPublic(t *testing.T) {
	onHuawei(t, func(_ *testing.T, f *fixture, h *huawei) {
		m := f.addNode("worker")
		f.start()
		f.pass(time.Minute)
		f.process.nodes.SetNetworks([]string{h.vpcID}, nil)
		f.pass(time.Minute)
		f.requirePublic(m, m.address)

		f.start()
		f.process.nodes.HoldAddresses()
		f.pass(time.Minute)
		f.requirePublic(m, m.address)
		f.process.nodes.SetNetworks(nil, nil)
		f.pass(time.Minute)
		f.requirePublic(m)
	})
}

func TestLabelsStayWhileAVNICCannotBeRead(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, o *oci) {
		m := f.machineOf("worker", o.addSpotServer("worker"))
		f.join(m, kubelet{})
		f.start()
		f.pass(time.Minute)
		before := f.node(m.name)
		o.Cloud.Deny("GetVnic")
		f.pass(5 * time.Minute)
		require.Contains(t, before.Labels, node.PublicIPLabel)
		require.Equal(t, before.Labels, f.node(m.name).Labels)
		require.Equal(t, before.Status.Addresses, f.node(m.name).Status.Addresses)
	})
}
