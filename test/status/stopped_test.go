package status

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestAStoppedServerLeavesItsPoolsUntilItRuns(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.open()
		b.withdrawals()
		b.switchOff("node-1")
		b.requireMembers("node-2", "node-3")
		b.requireQuietRestart()

		b.power(b.serverOf("node-1"), true)
		b.list()
		b.requireMembers("node-1", "node-2", "node-3")
		require.Zero(t, b.withdrawals())
		require.Empty(t, b.events(cloud.ReasonDriftRepaired))
	})
}

func TestAServerComesBackWithoutANodeController(t *testing.T) {
	onHuawei(t, func(_ *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r)
		b.open()
		b.switchOff("node-1")
		b.requireMembers("node-2", "node-3")
		b.power(b.serverOf("node-1"), true)
		b.pass(4 * driftPeriod)
		b.requireMembers("node-1", "node-2", "node-3")
	})
}

func TestAClusterThatIsStoppedAsAWholeKeepsItsLastMembers(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.open(annotated("hawser.io/max-backends", "3"))
		b.switchOff("node-1")
		b.Writes()
		b.switchOff("node-2", "node-3")
		require.Empty(t, b.Writes())
		b.requireMembers("node-2", "node-3")
		b.requireNotReady("web", cloud.ReasonNoBackends, "3 of 3 have a server that is stopped")
		b.requireQuietRestart()
		b.requireNotReady("web", cloud.ReasonNoBackends, "start the server")

		b.power(b.serverOf("node-1"), true)
		b.list()
		b.requireMembers("node-1")
		b.requireReady("web")
	})
}

func TestASubsetReplacesAStoppedServerAndKeepsTheReplacement(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.open(annotated("hawser.io/max-backends", "1"))
		first := b.members()[0]
		b.switchOff(first)
		second := b.members()
		require.Len(t, second, 1)
		require.NotContains(t, second, first)
		b.power(b.serverOf(first), true)
		b.list()
		b.requireMembers(second...)
	})
}

func TestUnderLocalTheLastServerWithAPodStays(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.setPods(false, 1, 2)
		b.open(local)
		b.switchOff("node-2")
		require.NotContains(t, b.members(), "node-2")
		b.requireReady("web")
		b.switchOff("node-3")
		require.Contains(t, b.members(), "node-3")
		require.NotContains(t, b.members(), "node-2")
		b.requireNotReady("web", cloud.ReasonNoBackends, "2 of 2 have a server that is stopped")
		b.requireQuietRestart()
	})
}

func TestThePodsOfAStoppedServerLeaveUnlessTheyAreTheLast(t *testing.T) {
	onHuawei(t, func(_ *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r, "elb.enable-cross-vpc", "true")
		b.setPods(false, 1, 2)
		b.open(func(s *rig.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) })
		b.switchOff("node-2")
		b.requireMembers("172.16.0.2")
		b.switchOff("node-3")
		b.requireMembers("172.16.0.2")
		b.requireNotReady("web", cloud.ReasonNoBackends, "stopped")
	})
}

func TestOnlyTheCloudsWordRemovesAReadyNodesMember(t *testing.T) {
	onEveryBalancer(t, func(_ *testing.T, b *balancer) {
		// The member's address then comes from the server alone.
		b.editNode("node-1", func(n *corev1.Node) { n.Status.Addresses[0].Address = "100.100.0.1" })
		b.open()
		b.remove(b.serverOf("node-1"), false)
		b.remove(b.serverOf("node-2"), true)
		b.list()
		b.requireMembers("node-1", "node-3")
		b.requireReady("web")
	})
}

func TestAStoppedServerThatVanishesStaysOut(t *testing.T) {
	onEveryBalancer(t, func(_ *testing.T, b *balancer) {
		b.open()
		b.switchOff("node-1")
		b.remove(b.serverOf("node-1"), false)
		b.list()
		b.requireMembers("node-2", "node-3")
		b.editNode("node-1", notReady)
		b.requireQuietRestart()
	})
}

func TestASelectorThatMatchesOnlyAStoppedServerIsNoTypo(t *testing.T) {
	onOCI(t, func(_ *testing.T, f *fixture, r *rig.OCI) {
		b := ociBalancer(f, r, "lb")
		b.editNode("node-1", func(n *corev1.Node) { n.Labels["pool"] = "edge" })
		b.open(annotated("oci.oraclecloud.com/node-label-selector", "pool=edge"))
		b.switchOff("node-1")
		b.requireMembers("node-1")
		b.requireNotReady("web", cloud.ReasonNoBackends, "1 of 1 have a server that is stopped")
	})
}

func TestTheDoctorTellsOfStoppedServers(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r)
		b.open()
		b.switchOff("node-1")
		b.stop()
		require.Regexp(t, `left out.*stopped or deleted: node-1`, runDoctor(f, r))
		b.switchOff("node-2", "node-3")
		require.Regexp(t, `FAILED.*3 of 3 have a server that is stopped`, runDoctor(f, r))
	})
}

// onEveryGateway runs a test on a Service of class dnat, on a cloud that can change a rule and on one that cannot.
func onEveryGateway(t *testing.T, test func(*testing.T, *balancer, *rig.Rig)) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				b := huaweiBalancer(f, r, "elb.class", "dnat", "natgateway.id", addNATGateway(t, r))
				b.reaction = driftPeriod / 2
				eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
				require.NoError(t, err)
				b.open(func(s *rig.Service) { s.Spec.LoadBalancerIP = eip.Address.String() })
				b.requireReady("web")
				test(t, b, r)
			}, func(o *sim.Options) { o.Profile = profile })
		})
	}
}

func (b *balancer) cordon(cordoned bool, nodes ...string) {
	for _, node := range nodes {
		b.editNode(node, func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
	}
	b.pass(b.reaction)
}

func TestDNATStaysOnDrained(t *testing.T) {
	onEveryGateway(t, func(t *testing.T, b *balancer, r *rig.Rig) {
		first := forwardedNode(r)
		b.cordon(true, first)
		second := forwardedNode(r)
		require.NotEqual(t, first, second, "the rule leaves a cordoned node")
		b.cordon(false, first)
		b.requireMembers(second)
		b.cordon(true, "node-1", "node-2", "node-3")
		b.requireMembers(second)
		b.requireReady("web")

		b.switchOff(second)
		third := forwardedNode(r)
		require.NotEqual(t, second, third, "a cordoned node is better than a stopped one")
		b.requireReady("web")
		b.power(b.serverOf(second), true)
		b.list()
		b.requireMembers(third)

		b.switchOff("node-1", "node-2", "node-3")
		b.requireMembers(third)
		b.requireNotReady("web", cloud.ReasonNoBackends, "3 of 3 have a server that is stopped")
		b.requireQuietRestart()
	})
}

func TestADNATRuleStaysWhileTheListingLacksItsServer(t *testing.T) {
	onEveryGateway(t, func(t *testing.T, b *balancer, r *rig.Rig) {
		before := b.targets()
		defer r.Cloud.HideServer(b.serverOf(forwardedNode(r)))()
		b.list()
		require.Equal(t, []netip.Addr{before[0]}, b.targets())
		b.requireReady("web")
	})
}

func TestARebootedServerComesBackWhileTheListingFails(t *testing.T) {
	onHuawei(t, func(_ *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r)
		b.open()
		b.switchOff("node-1")
		b.editNode("node-1", notReady)
		r.Cloud.Inject(sim.Fault{Service: "ecs"})
		b.pass(time.Minute)
		b.requireMembers("node-2", "node-3")

		b.power(b.serverOf("node-1"), true)
		b.editNode("node-1", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionTrue })
		b.pass(b.reaction)
		b.cordon(true, "node-2")
		b.requireMembers("node-1", "node-2", "node-3")
	})
}

func TestARestartWhileTheListingFailsMovesNoMember(t *testing.T) {
	for _, hang := range []bool{false, true} {
		onEveryBalancer(t, func(t *testing.T, b *balancer) {
			b.open()
			b.switchOff("node-1")
			b.editNode("node-2", notReady)
			b.stop()
			b.Writes()
			listsServers := func(c calls.Call) bool { return c.Operation == "ListServersDetails" || c.Operation == "ListInstances" }
			resume := b.Simulator.Inject(calls.Fault{Match: listsServers, Hang: hang})
			b.start()
			b.pass(2 * driftPeriod)
			require.NotEmpty(t, slices.DeleteFunc(b.Simulator.Calls(), func(c calls.Call) bool { return !listsServers(c) }))
			resume()
			b.pass(2 * driftPeriod)
			require.Empty(t, b.Writes())
			b.requireReady("web")
		})
	}
}
