package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
)

// These tests cover Nodes that Hawser never initialised, so that only their names and addresses lead to a server.

// joinUntainted gives a Node without --node-ip the InternalIP that a kubelet without --cloud-provider=external writes.
func (f *fixture) joinUntainted(m *machine, k kubelet) {
	f.join(m, k)
	f.editNode(m.kubelet.name, func(node *corev1.Node) {
		node.Spec.Taints = nil
		if !k.nodeIP.IsValid() {
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address.String()}}
		}
	})
}

// requireStaysServed checks the machine's route and group every second for two minutes.
func (h *huawei) requireStaysServed(f *fixture, m *machine) {
	f.t.Helper()
	for range 120 {
		f.pass(time.Second)
		require.Equal(f.t, m.id, h.nextHops()[f.node(m.kubelet.name).Spec.PodCIDR])
		require.True(f.t, h.hasGroup(m))
	}
}

func TestARecordedGuessDoesNotBecomeTheProviderID(t *testing.T) {
	onHuaweiWithoutUUIDs(t, func(t *testing.T, f *fixture, h *huawei) {
		h.vpcID = ""
		own := f.launch(serverSpec{name: "ecs-1"})
		unrelated := f.launch(serverSpec{name: "worker", subnet: f.subnetOfAnotherNetwork()})
		h.hideServer(own.id)
		f.joinUntainted(own, kubelet{name: "worker", nodeIP: own.address})
		f.start()
		f.pass(2 * time.Minute)
		require.Equal(t, unrelated.id, cloud.NodeOf(f.node("worker")).Match.ServerID)

		control := f.launch(serverSpec{name: "control"})
		f.join(control, kubelet{providerID: control.id})
		f.pass(2 * time.Minute)
		f.editNode("worker", func(node *corev1.Node) { setTaint(node, cloudproviderapi.TaintExternalCloudProvider, true) })
		f.pass(2 * time.Minute)
		require.Empty(t, f.node("worker").Spec.ProviderID)
	})
}

func TestANewSystemUUIDOnTheSameServerCostsNoTraffic(t *testing.T) {
	onHuaweiWithoutUUIDs(t, func(_ *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		m := f.launch(serverSpec{name: "worker"})
		f.joinUntainted(m, kubelet{})
		f.start()
		f.pass(3 * time.Minute)
		m.uuid = "after-a-reinstall"
		f.join(m, m.kubelet)
		h.requireStaysServed(f, m)
	})
}

func TestADeadNodeDoesNotHoldUpTheOneThatHasItsAddressNow(t *testing.T) {
	for name, k := range map[string]kubelet{"no providerID": {}, "k3s": {providerID: "k3s://worker"}} {
		t.Run(name, func(t *testing.T) {
			onHuaweiWithoutUUIDs(t, func(_ *testing.T, f *fixture, h *huawei) {
				f.addNode("a")
				old := f.launch(serverSpec{name: "worker-1"})
				f.joinUntainted(old, k)
				f.destroy(old, notFound)
				m := f.launch(serverSpec{name: "worker-2", address: old.address})
				f.joinUntainted(m, k)
				f.pass(2 * time.Minute)
				f.start()
				f.pass(2 * time.Minute)
				f.stop()
				for _, name := range []string{"worker-1", "worker-2"} {
					f.editNode(name, func(node *corev1.Node) { delete(node.Annotations, cloud.MatchAnnotation) })
				}
				f.start()
				h.requireStaysServed(f, m)
			})
		})
	}
}

func TestAJoiningNodeDoesNotUndoAMatchAgainstAWrongNetwork(t *testing.T) {
	onHuaweiWithoutUUIDs(t, func(_ *testing.T, f *fixture, h *huawei) {
		network, subnet := h.addNetwork("staging")
		h.vpcID = network
		control := f.launch(serverSpec{name: "ecs-1"})
		f.joinUntainted(control, kubelet{name: "control", nodeIP: control.address})
		f.start()
		f.pass(2 * time.Minute)

		worker := f.launch(serverSpec{name: "ecs-2"})
		f.launch(serverSpec{name: "database", subnet: subnet, address: worker.address})
		f.join(worker, kubelet{name: "worker", nodeIP: worker.address})
		h.requireStaysServed(f, control)
		f.requireIs("worker", worker)
	})
}

func TestTheOnlyNodeOfAClusterIsServedWithoutARecord(t *testing.T) {
	for name, join := range map[string]func(*fixture, *huawei, *machine){
		"a VLAN address that a server in another VPC has": func(f *fixture, _ *huawei, m *machine) {
			database := f.launch(serverSpec{name: "database", subnet: f.subnetOfAnotherNetwork()})
			f.joinUntainted(m, kubelet{providerID: "k3s://worker", nodeIP: database.address})
		},
		"a wrong [Vpc] id, and the same name": func(f *fixture, h *huawei, m *machine) {
			h.vpcID, _ = h.addNetwork("empty")
			f.launch(serverSpec{name: m.name})
			f.joinUntainted(m, kubelet{providerID: "k3s://worker"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onHuaweiWithoutUUIDs(t, func(t *testing.T, f *fixture, h *huawei) {
				m := f.launch(serverSpec{name: "worker"})
				join(f, h, m)
				f.pass(time.Minute)
				f.start()
				f.pass(time.Minute)
				require.True(t, h.hasGroup(m))
			})
		})
	}
}
