package status

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/internal/sandbox/workload"
	"hawser.io/hawser/test/rig"
)

// matchMachines gives each Node the system UUID of its server, or the record of the machine that was matched.
func (f *fixture) matchMachines() {
	for _, node := range f.Nodes {
		f.editNode(node.Name, func(n *corev1.Node) {
			n.Status.NodeInfo.SystemUUID = "uuid-of-" + node.Name
			n.Annotations = map[string]string{cloud.MatchAnnotation: "server=" + f.serverOf(node.Name) + " uuid=uuid-of-" + node.Name}
		})
	}
}

// takeOver lets the kubelet of another machine report for a Node. The Node's addresses stay.
func (f *fixture) takeOver(node, uuid string) {
	f.editNode(node, func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID = uuid })
}

// replace hands Nodes to new servers of their names, whose system UUIDs do not tell which servers they are. The old ones run on.
func (b *balancer) replace(nodes ...string) {
	for _, node := range nodes {
		b.launch(node)
		b.takeOver(node, "another-"+node)
	}
	b.list()
}

// answer lets a Node's server pass the health checks of the Service web, so that its member would outlast an ordinary hand-over.
func (f *fixture) answer(node string) {
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(f.Node(node).InternalIPs[0], port) }
	program, err := workload.Start(f.Simulator.Network(), workload.Config{Pod: node, TCP: []netip.AddrPort{at(30001), at(32000), at(rig.KubeProxyPort)}})
	require.NoError(f.t, err)
	f.t.Cleanup(program.Kill)
}

// withOwnGroup names the servers that have a security group besides the default one.
func withOwnGroup(r *rig.Rig) (names []string) {
	for _, server := range r.Cloud.State().Servers {
		if slices.ContainsFunc(server.NICs, func(nic sim.Port) bool { return len(nic.SecurityGroupIDs) > 1 }) {
			names = append(names, server.Name)
		}
	}
	return names
}

func TestAMismatchedNodeGetsNoTrafficEvenAsTheLastMember(t *testing.T) {
	onEveryBalancer(t, func(_ *testing.T, b *balancer) {
		b.matchMachines()
		b.answer("node-1")
		b.open()
		b.replace("node-1")
		b.requireMembers("node-2", "node-3")
		b.requireQuietRestart()
		b.replace("node-2", "node-3")
		b.requireMembers()
		b.requireNotReady("web", cloud.ReasonNoBackends, "3 of 3 have the providerID or address of another machine")
	})
}

func TestADNATRuleLeavesAMismatchedNodeEvenWithoutAnother(t *testing.T) {
	onEveryGateway(t, func(_ *testing.T, b *balancer, _ *rig.Rig) {
		b.matchMachines()
		b.replace("node-1", "node-2", "node-3")
		b.requireMembers()
		b.requireNotReady("web", cloud.ReasonNoBackends, "another machine")
	})
}

func TestTrafficFollowsANodeToItsNewServer(t *testing.T) {
	for name, kind := range map[string][]string{
		"shared": {"elb.class", "shared"}, "dedicated": nil, "IP as backend": {"elb.enable-cross-vpc", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				b := huaweiBalancer(f, r, kind...)
				b.setPods(false, 3)
				b.answer("node-1")
				b.open(local, annotated("hawser.io/manage-security-group", "true"))
				b.requireMembers("node-1")
				id, address := b.launch("successor")
				b.takeOver("node-1", id)
				b.list()
				b.requireMembers(address.String())
				require.Equal(t, []string{"successor"}, withOwnGroup(r))
				b.requireQuietRestart()
			})
		})
	}
}

func TestADNATRuleFollowsANodeToItsNewServer(t *testing.T) {
	onEveryGateway(t, func(t *testing.T, b *balancer, r *rig.Rig) {
		old := forwardedNode(r)
		id, _ := b.launch("successor")
		b.takeOver(old, id)
		b.list()
		require.Len(t, b.members(), 1)
		require.NotContains(t, b.members(), old)
	})
}

func TestAnUninitialisedNodeGetsNoGroupAndTrafficOnlyOnProof(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r)
		taint := func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider}}
		}
		b.editNode("node-1", taint)
		b.open(annotated("hawser.io/manage-security-group", "true"))
		b.requireMembers("node-2", "node-3")
		require.ElementsMatch(t, []string{"node-2", "node-3"}, withOwnGroup(r))

		b.takeOver("node-1", b.serverOf("node-1"))
		b.pass(b.reaction)
		b.requireMembers("node-1", "node-2", "node-3")
		require.ElementsMatch(t, []string{"node-2", "node-3"}, withOwnGroup(r), "a system UUID is ground for traffic, but not yet for a write")

		b.editNode("node-1", func(n *corev1.Node) { n.Spec.Taints = nil })
		b.editNode("node-2", taint)
		b.editNode("node-3", unmanaged)
		b.pass(b.reaction)
		b.requireMembers("node-1", "node-2")
		require.ElementsMatch(t, []string{"node-1", "node-2"}, withOwnGroup(r))
	})
}
