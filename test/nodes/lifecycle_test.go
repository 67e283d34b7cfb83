package nodes

import (
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/sandbox/calls"
)

func TestANodeFollowsItsServer(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		b := f.addNode("b")
		f.pass(time.Minute)
		require.False(t, cloud.Uninitialized(f.node("b")))
		require.Contains(t, f.node("b").Spec.ProviderID, b.id)
		require.Len(t, f.events("b", "Synced"), 1)

		f.powerOff(b)
		f.pass(time.Minute)
		require.True(t, hasTaint(f.node("b"), cloudproviderapi.TaintNodeShutdown))
		f.start()
		f.powerOn(b)
		f.pass(time.Minute)
		require.Empty(t, f.node("b").Spec.Taints)

		f.destroy(b, notFound)
		f.pass(2 * time.Minute)
		require.Nil(t, f.node("b"))
	})
}

func TestTheRouteAndTheGroupComeAndGoWithTheNode(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		a := f.addNode("a")
		f.pass(time.Minute)
		require.Equal(t, map[string]string{f.node("a").Spec.PodCIDR: a.id}, h.nextHops())
		require.True(t, h.hasGroup(a))

		f.deleteNode("a")
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
		require.False(t, h.hasGroup(a))
	})
}

func TestANodeThatOutlivesItsHiddenServerIsKept(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		b := f.addNode("b")
		f.pass(time.Minute)
		show := f.platform.hideServer(b.id)
		f.pass(2 * time.Minute)
		f.silence(b)
		f.pass(2 * time.Minute)
		require.NotEmpty(t, f.events("b", "ServerHidden"))
		require.Contains(t, f.node("b").Annotations, node.MissingAnnotation)

		show()
		f.pass(2 * time.Minute)
		require.NotContains(t, f.node("b").Annotations, node.MissingAnnotation)
	})
}

func TestANodeThatIsLabelledWhileTheCloudIsAskedGetsNoServer(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		a := f.launch(serverSpec{name: "a"})
		f.join(a, kubelet{nodeIP: a.address})
		f.pass(time.Millisecond)
		f.editNode("a", func(node *corev1.Node) { node.Labels[cloud.ManagedLabel] = "false" })
		f.pass(time.Minute)
		require.False(t, cloud.Uninitialized(f.node("a")))
		require.Empty(t, f.node("a").Spec.ProviderID)
	})
}

func TestAnUninitializedNodeKeepsNothingOfADeletedOneWithItsName(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		old := f.launch(serverSpec{name: "ecs-1"})
		f.join(old, kubelet{name: "a"})
		f.pass(time.Minute)
		f.stop()
		f.silence(old)
		f.deleteNode("a")
		f.join(f.outsideMachine("a", netip.Addr{}), kubelet{})
		f.start()
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
		require.False(t, h.hasGroup(old))
	})
}

func TestTheOldServerKeepsNothingWhileItsSuccessorIsHidden(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		old := f.launch(serverSpec{name: "ecs-1"})
		f.join(old, kubelet{name: "a", providerID: "k3s://a"})
		f.pass(time.Minute)
		f.stop()
		f.powerOff(old)
		successor := f.launch(serverSpec{name: "ecs-2"})
		h.hideServer(successor.id)
		f.join(successor, kubelet{name: "a"})
		f.start()
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
		require.False(t, h.hasGroup(old))
	})
}

func TestASuccessorAtTheSameAddressIsNotTakenForTheServerThatIsStillListed(t *testing.T) {
	onHuaweiWithoutUUIDs(t, func(t *testing.T, f *fixture, _ *huawei) {
		f.start()
		old := f.launch(serverSpec{name: "a"})
		f.join(old, kubelet{nodeIP: old.address})
		f.pass(time.Minute)
		f.stop()
		f.simulator.SetListLag(10 * time.Second)
		f.destroy(old, shownAsDeleted)
		f.join(f.launch(serverSpec{name: "a", address: old.address}), kubelet{nodeIP: old.address})
		f.start()
		f.pass(2 * time.Minute)
		require.NotEmpty(t, f.events("a", "ServerMismatch"))
	})
}

func TestASlowAnswerAboutTheOldServerDoesNotReachItsSuccessor(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		old := f.addNode("a")
		f.pass(time.Minute)
		f.editNode("a", func(node *corev1.Node) { node.Status.Addresses = nil })
		f.onWrite = func(_, after *corev1.Node) {
			assert.NotContains(t, after.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: old.address.String()})
		}
		answer := f.simulator.Inject(calls.Fault{Hang: true})
		f.start()
		f.pass(time.Second)
		f.silence(old)
		f.join(f.launch(serverSpec{name: "a"}), kubelet{})
		f.pass(time.Second)
		answer()
		f.pass(time.Minute)
	})
}

func TestANodeWithAHiddenServerKeepsNothingOfADeletedOneWithItsName(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		old := f.addNode("a")
		f.pass(time.Minute)
		cure := f.simulator.Inject(calls.Fault{Match: func(call calls.Call) bool { return call.Write }})
		f.silence(old)
		f.deleteNode("a")
		successor := f.addNode("a")
		f.pass(time.Minute)
		h.hideServer(successor.id)
		f.pass(time.Minute)
		cure()
		f.pass(10 * time.Minute)
		require.Empty(t, h.nextHops())
		require.False(t, h.hasGroup(old))
	})
}

func TestASuccessorDoesNotGetThePublicAddressOfTheServerThatIsStillListed(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		old := f.launch(serverSpec{name: "a", public: true})
		f.join(old, kubelet{nodeIP: old.address})
		f.pass(time.Minute)
		f.stop()
		f.simulator.SetListLag(10 * time.Second)
		f.powerOff(old)
		successor := f.launch(serverSpec{name: "a"})
		f.editNode("a", func(node *corev1.Node) { node.Status.Addresses = nil })
		f.join(successor, kubelet{nodeIP: successor.address})
		f.start()
		f.pass(time.Minute)
		require.NotContains(t, f.node("a").Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: old.publicAddress.String()})
	})
}

func TestAnUninitializedNodeThatOutlivesItsHiddenServerIsKept(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		f.pass(time.Minute)
		// After this outage the framework is minutes away from its next try.
		endOutage := f.simulator.Inject(calls.Fault{Status: http.StatusInternalServerError})
		b := f.launch(serverSpec{name: "b"})
		f.join(b, kubelet{providerID: b.id})
		f.pass(8 * time.Minute)
		f.platform.hideServer(b.id)
		endOutage()
		f.pass(90 * time.Second)
		f.silence(b)
		f.pass(2 * time.Minute)
		require.NotNil(t, f.node("b"))
	})
}

func TestNoRouteStaysForANodeWhoseLastServerIsShownAsDeleted(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		old := f.addNode("a")
		f.pass(time.Minute)
		f.stop()
		f.destroy(old, notFound)
		f.destroy(f.addNode("a"), shownAsDeleted)
		f.start()
		f.pass(5 * time.Minute)
		require.Empty(t, h.nextHops())
	})
}

func TestAHiddenSuccessorIsNotRecordedAsTheServerThatIsStillListed(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		old := f.launch(serverSpec{name: "ecs-1"})
		f.join(old, kubelet{name: "worker"})
		f.start()
		f.pass(time.Minute - time.Second)
		f.simulator.SetListLag(longestLag)
		f.destroy(old, shownAsDeleted)
		successor := f.launch(serverSpec{name: "ecs-2"})
		h.hideServer(successor.id)
		f.join(successor, kubelet{name: "worker"})
		f.pass(2 * time.Minute)
		f.silence(successor)
		f.pass(5 * time.Minute)
		require.NotNil(t, f.node("worker"))
		f.requireWarning("worker", "ServerMismatch", "kubectl delete node worker")
	})
}

func TestANodeThatLeavesDuringASlowListingGetsNoRouteOrGroup(t *testing.T) {
	for name, leave := range map[string]func(*fixture, *machine){
		"deleted":  func(f *fixture, m *machine) { f.retire(m, "a") },
		"labelled": func(f *fixture, _ *machine) { f.setManaged("a", "false") },
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				m := f.launch(serverSpec{name: "a"})
				f.join(m, kubelet{providerID: m.id})
				f.editNode("a", func(node *corev1.Node) { node.Spec.Taints = nil })
				answer := f.simulator.Inject(calls.Fault{Hang: true})
				f.start()
				f.pass(time.Second)
				leave(f, m)
				f.pass(time.Second)
				answer()
				f.pass(time.Minute)
				require.Empty(t, h.Writes())
			})
		})
	}
}

func TestAReplacedServerThatIsStillListedGetsNoNewRoute(t *testing.T) {
	test := func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		old := f.addNode("worker")
		f.start()
		f.pass(time.Minute)
		f.setManaged("worker", "false")
		f.pass(time.Minute)
		f.simulator.SetListLag(longestLag)
		f.powerOff(old)
		successor := f.addNode("worker")
		f.setManaged("worker", "true")
		podCIDR := f.node("worker").Spec.PodCIDR
		for range 90 {
			f.pass(time.Second)
			require.NotEqual(t, old.id, h.nextHops()[podCIDR])
		}
		if f.uuidIsID {
			require.Equal(t, successor.id, h.nextHops()[podCIDR])
		}
	}
	t.Run("with UUIDs", func(t *testing.T) { onHuawei(t, test) })
	t.Run("without UUIDs", func(t *testing.T) { onHuaweiWithoutUUIDs(t, test) })
}
