package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
)

// joinMatched joins a machine whose Node is matched to its server, whatever speaks against that.
func (f *fixture) joinMatched(m *machine, k kubelet) {
	f.join(m, k)
	f.editNode(m.kubelet.name, func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cloud.ServerIDAnnotation, m.id)
	})
}

// handOver leaves the cluster as a controller does that keeps no record of its matches.
func (f *fixture) handOver() {
	f.start()
	f.pass(2 * time.Minute)
	f.stop()
	for _, node := range f.allNodes() {
		require.Empty(f.t, node.Spec.Taints, node.Name)
		f.editNode(node.Name, func(node *corev1.Node) {
			delete(node.Annotations, cloud.ServerIDAnnotation)
			delete(node.Annotations, cloud.MatchAnnotation)
		})
	}
	f.simulator.ResetCalls()
}

// launchBareMetal adds a server of its own type, whose system UUID is not its id.
func (h *huawei) launchBareMetal(f *fixture, name string) *machine {
	m := f.launch(serverSpec{name: name})
	h.resize(m, "physical.s4.xlarge")
	m.uuid = "board-of-" + name
	return m
}

// lastWarning returns the time of a Node's latest Warning, or zero.
func (f *fixture) lastWarning(node string) (at time.Time) {
	for _, e := range f.recorder.All() {
		if e.Name == node && e.Type == corev1.EventTypeWarning {
			at = e.Time
		}
	}
	return at
}

// requireWarningsEnd waits for longer than a Warning is held back.
func (f *fixture) requireWarningsEnd(node string) {
	f.t.Helper()
	f.pass(time.Minute)
	since := time.Now()
	f.pass(7 * time.Minute)
	require.True(f.t, f.lastWarning(node).Before(since), "%v", f.recorder.All())
}

func TestARightMatchWithoutARecordKeepsItsRoute(t *testing.T) {
	k3s := kubelet{providerID: "k3s://worker"}
	for name, join := range map[string]func(*fixture, *huawei) *machine{
		"bare metal": func(f *fixture, h *huawei) *machine {
			f.addNode("a")
			m := h.launchBareMetal(f, "worker")
			f.joinMatched(m, kubelet{})
			return m
		},
		"k3s on bare metal": func(f *fixture, h *huawei) *machine {
			f.addNode("a")
			m := h.launchBareMetal(f, "worker")
			f.joinMatched(m, k3s)
			return m
		},
		"k3s with a VLAN address that a server in another VPC has": func(f *fixture, _ *huawei) *machine {
			f.uuidIsID = false
			database := f.launch(serverSpec{name: "database", subnet: f.subnetOfAnotherNetwork()})
			m := f.launch(serverSpec{name: "worker"})
			f.joinMatched(m, kubelet{providerID: k3s.providerID, nodeIP: database.address})
			return m
		},
		"a second VPC, and the same name in the first": func(f *fixture, _ *huawei) *machine {
			f.uuidIsID = false
			f.joinMatched(f.launch(serverSpec{name: "a"}), kubelet{})
			f.launch(serverSpec{name: "worker"})
			m := f.launch(serverSpec{name: "worker", subnet: f.subnetOfAnotherNetwork()})
			f.joinMatched(m, kubelet{})
			return m
		},
		"an EIP as --node-ip, and no [Vpc] id": func(f *fixture, h *huawei) *machine {
			f.uuidIsID, h.vpcID = false, ""
			m := f.launch(serverSpec{name: "ecs-7", public: true})
			f.joinMatched(m, kubelet{name: "worker", nodeIP: m.publicAddress})
			return m
		},
		"k3s, and a wrong [Vpc] id": func(f *fixture, h *huawei) *machine {
			f.uuidIsID = false
			h.vpcID, _ = h.addNetwork("wrong")
			m := f.launch(serverSpec{name: "ecs-7"})
			f.joinMatched(m, kubelet{name: "worker", providerID: k3s.providerID, nodeIP: m.address})
			return m
		},
		"this cloud's scheme before something else than an id": func(f *fixture, _ *huawei) *machine {
			m := f.launch(serverSpec{name: "worker"})
			f.joinMatched(m, kubelet{providerID: "huaweicloud://worker"})
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				m := join(f, h)
				f.handOver()
				before := f.node("worker")
				f.start()
				f.pass(3 * time.Minute)
				require.Empty(t, f.simulator.Writes())
				require.Empty(t, f.node("worker").Spec.Taints)
				require.Equal(t, before.Status.Addresses, f.node("worker").Status.Addresses)
				require.Empty(t, f.events("worker", "ServerMismatch"))

				if !f.lastWarning("worker").IsZero() {
					f.requireWarning("worker", "ServerUnconfirmed", "kubectl annotate --overwrite node worker hawser.io/server-id=")
					f.joinMatched(m, m.kubelet)
					f.requireWarningsEnd("worker")
					require.Empty(t, f.simulator.Writes())
				}
			})
		})
	}
}

func TestANodeWithoutARecordGoesWithItsServer(t *testing.T) {
	for name, end := range map[string]func(*fixture, *machine){
		"not found":        func(f *fixture, m *machine) { f.start(); f.pass(time.Minute); f.destroy(m, notFound) },
		"shown as deleted": func(f *fixture, m *machine) { f.start(); f.pass(time.Minute); f.destroy(m, shownAsDeleted) },
		"before the start": func(f *fixture, m *machine) { f.destroy(m, notFound); f.pass(time.Minute); f.start() },
		"stopped at the start": func(f *fixture, m *machine) {
			f.powerOff(m)
			f.pass(time.Minute)
			f.start()
			f.pass(time.Minute)
			require.Empty(f.t, f.simulator.Writes())
			f.destroy(m, notFound)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
				f.addNode("a")
				var m *machine
				if h, ok := f.platform.(*huawei); ok {
					m = h.launchBareMetal(f, "worker")
				} else {
					m = f.launch(serverSpec{name: "worker"})
				}
				f.joinMatched(m, kubelet{})
				f.handOver()
				end(f, m)
				f.pass(3 * time.Minute)
				require.Nil(t, f.node("worker"), "%v", f.recorder.All())
			})
		})
	}
}
