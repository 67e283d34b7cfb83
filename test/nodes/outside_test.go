package nodes

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
)

func (f *fixture) setManaged(name, value string) {
	f.editNode(name, func(node *corev1.Node) { node.Labels[cloud.ManagedLabel] = value })
}

func TestANodeThatJoinedAsOutsideIsManagedOnceItIsTainted(t *testing.T) {
	withAndWithoutUUIDs(t, func(_ *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		m := f.launch(serverSpec{name: "worker"})
		f.join(m, kubelet{nodeIP: m.address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(time.Minute)
		f.setManaged("worker", "true")
		f.pass(time.Minute)
		f.requireWarning("worker", "NeverInitialized", "or with hawser.io/managed=false")

		f.editNode("worker", func(node *corev1.Node) { setTaint(node, cloudproviderapi.TaintExternalCloudProvider, true) })
		f.requireWarningsEnd("worker")
		f.requireIs("worker", m)
	})
}

func TestANodeGetsBackWhatTheLabelTookAway(t *testing.T) {
	for _, providerID := range []string{"", "k3s://worker"} {
		t.Run("providerID="+providerID, func(t *testing.T) {
			withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
				f.start()
				m := f.launch(serverSpec{name: "worker", public: true})
				f.join(m, kubelet{providerID: providerID, nodeIP: m.address})
				f.pass(time.Minute)
				before := f.node("worker")

				f.simulator.ResetCalls()
				f.setManaged("worker", "yes")
				f.pass(2 * time.Minute)
				f.requireWarning("worker", "InvalidLabel", "served as before")
				require.Empty(t, f.simulator.Writes())

				f.setManaged("worker", "false")
				f.pass(2 * time.Minute)
				f.setManaged("worker", "true")
				f.requireWarningsEnd("worker")
				require.Empty(t, f.node("worker").Spec.Taints)
				require.Equal(t, before.Status.Addresses, f.node("worker").Status.Addresses)
				if h, ok := f.platform.(*huawei); ok {
					require.Equal(t, m.id, h.nextHops()[before.Spec.PodCIDR])
					require.True(t, h.hasGroup(m))
				}
			})
		})
	}
}

func TestANodeWithoutAProviderIDHearsWhyItGetsNoTraffic(t *testing.T) {
	withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
		f.start()
		a := f.addNode("a")
		f.join(f.outsideMachine("office", a.address), kubelet{nodeIP: a.address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(time.Minute)
		f.setManaged("office", "true")
		f.pass(time.Minute)
		f.requireWarning("office", "ServerMismatch", "kubectl label node office hawser.io/managed=false --overwrite")
		require.Empty(t, f.events("a", "ServerShared"))
	})
}

func TestTheOldServerOfANodeWithoutAProviderIDKeepsNothing(t *testing.T) {
	for name, restart := range map[string]bool{"replaced before the first refresh": false, "replaced while Hawser is down": true} {
		for _, uuidIsID := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/UUID is id=", uuidIsID), func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
					f.uuidIsID = uuidIsID
					f.addNode("a")
					old := f.launch(serverSpec{name: "worker"})
					f.join(old, kubelet{labels: map[string]string{cloud.ManagedLabel: "false"}})
					f.start()
					f.pass(time.Minute + time.Second)
					f.setManaged("worker", "true")
					f.pass(5 * time.Second)
					podCIDR := f.node("worker").Spec.PodCIDR
					require.True(t, h.hasGroup(old))
					require.Equal(t, old.id, h.nextHops()[podCIDR])

					if restart {
						f.pass(refreshPeriod)
						f.stop()
					}
					f.powerOff(old)
					successor := f.launch(serverSpec{name: "worker"})
					h.hideServer(successor.id)
					f.join(successor, kubelet{})
					if restart {
						f.start()
					}
					f.pass(2 * time.Minute)
					require.False(t, h.hasGroup(old))
					require.NotContains(t, h.nextHops(), podCIDR)
				})
			})
		}
	}
}

func TestANodeWithoutAServerKeepsNoRouteOfADeletedNodeWithItsPodCIDR(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		old := f.addNode("a")
		f.pass(time.Minute)
		podCIDR := f.node("a").Spec.PodCIDR
		cure := f.simulator.Inject(calls.Fault{Match: func(call calls.Call) bool { return call.Write }})
		f.retire(old, "a")
		address := netip.MustParseAddr("192.0.2.7")
		f.join(f.outsideMachine("office", address), kubelet{nodeIP: address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(time.Second)
		require.Equal(t, podCIDR, f.node("office").Spec.PodCIDR)

		f.stop()
		cure()
		f.setManaged("office", "true")
		f.start()
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
	})
}

func TestANewNodeWithoutTheTaintWaitsForALaggingListingToo(t *testing.T) {
	onHuaweiWithoutUUIDs(t, func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		f.launch(serverSpec{name: "worker"})
		f.start()
		f.pass(time.Minute)
		f.simulator.ResetCalls()
		f.simulator.SetListLag(longestLag)
		own := f.launch(serverSpec{name: "worker"})
		f.join(own, kubelet{nodeIP: own.address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(time.Second)
		f.setManaged("worker", "true")
		f.pass(longestLag / 2)
		require.Empty(t, h.Writes())

		f.pass(time.Minute)
		require.True(t, h.hasGroup(own))
	})
}

// The framework lists the Nodes once for a whole refresh, and gives each answer to the Node that has the name by then.
func TestALateRefreshOfANodeOutsideTheCloudGivesItsSuccessorNoAddress(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		office := f.outsideMachine("worker", netip.MustParseAddr("192.0.2.7"))
		f.join(office, kubelet{nodeIP: office.address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(time.Second)
		listed := f.node("worker").DeepCopy()
		listed.Status.Addresses = nil
		f.retire(office, "worker")
		f.addNode("worker")
		f.pass(time.Second)

		metadata, err := f.process.nodes.InstanceMetadata(f.ctx, listed)
		require.NoError(t, err)
		require.Empty(t, metadata.NodeAddresses)
	})
}
