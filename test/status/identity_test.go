package status

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/workload"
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

// makeUnconfirmed makes a Node one of k3s on bare metal, which is not believed to be its server while another Node has its server's id as its system UUID.
func (b *balancer) makeUnconfirmed(node string) {
	b.stop()
	for _, other := range b.Nodes {
		b.takeOver(other.Name, b.serverOf(other.Name))
	}
	b.editNode(node, func(n *corev1.Node) { n.Spec.ProviderID, n.Status.NodeInfo.SystemUUID = "k3s://"+node, "board" })
	b.Writes()
	b.start()
	// The Node controller does this.
	b.Inventory.SetCluster(func() (nodes []cloud.Node) {
		list, _ := b.client.CoreV1().Nodes().List(b.t.Context(), metav1.ListOptions{})
		for _, n := range list.Items {
			nodes = append(nodes, cloud.NodeOf(&n))
		}
		return nodes
	})
	b.list()
	b.pass(2 * driftPeriod)
	require.ErrorIs(b.t, b.Inventory.Known(cloud.Node{Name: node, SystemUUID: "board"}).Err, inventory.ErrUnconfirmed)
}

func TestAnUnconfirmedNodeKeepsWhatItHas(t *testing.T) {
	t.Run("member", func(t *testing.T) {
		onEveryBalancer(t, func(t *testing.T, b *balancer) {
			b.open()
			b.makeUnconfirmed("node-1")
			require.Empty(t, b.Writes())
		})
	})
	t.Run("member at another address than the InternalIP", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			b := huaweiBalancer(f, r)
			b.editNode("node-1", func(n *corev1.Node) { n.Status.Addresses[0].Address = "100.100.0.1" })
			b.answer("node-2")
			b.open()
			b.makeUnconfirmed("node-1")
			require.Empty(t, b.Writes())
		})
	})
	t.Run("DNAT rule", func(t *testing.T) {
		onEveryGateway(t, func(t *testing.T, b *balancer, r *rig.Rig) {
			b.makeUnconfirmed(forwardedNode(r))
			require.Empty(t, b.Writes())
			b.requireReady("web")
		})
	})
}

func TestAMemberWithoutAKnownServerKeepsTheServicesOwnGroup(t *testing.T) {
	for name, lose := range map[string]func(*balancer, *rig.Rig){
		"unconfirmed": func(b *balancer, _ *rig.Rig) { b.makeUnconfirmed("node-2") },
		"not listed":  func(b *balancer, r *rig.Rig) { r.Cloud.HideServer(b.serverOf("node-2")) },
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				r.Console(http.MethodPost, "/v3/{p}/elb/loadbalancers", "loadbalancer", fmt.Sprintf(
					`{"availability_zone_list":[%q],"vip_subnet_cidr_id":%q,"ip_target_enable":true}`,
					r.Cloud.Zones()[0], r.Cloud.DefaultSubnet().IPv4SubnetID))
				b := huaweiBalancer(f, r, "elb.id", r.Cloud.State().LoadBalancers[0].ID, "hws-hostNetwork", "true", "hawser.io/manage-security-group", "true")
				b.setPods(true, 1, 2)
				b.open()
				lose(b, r)
				b.list()
				b.pass(2 * driftPeriod)
				require.ElementsMatch(t, []string{"node-2", "node-3"}, withOwnGroup(r))
				b.setPods(true, 2)
				b.pass(2 * driftPeriod)
				require.Equal(t, []string{"node-3"}, withOwnGroup(r))
			})
		})
	}
}

func TestAnNLBBackendFollowsAnInstanceThatIsReplacedAtItsAddress(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		b := ociBalancer(f, r, "nlb")
		b.open()
		// The controller sees only the outcome, so the address never stops being wanted.
		b.stop()
		old := b.serverOf("node-1")
		b.remove(old, false)
		successor, err := r.Cloud.AddInstance(ocisim.InstanceSpec{Name: "node-1", VNICSpec: ocisim.VNICSpec{Address: b.Node("node-1").InternalIPs[0]}})
		require.NoError(t, err)
		b.editNode("node-1", func(n *corev1.Node) { n.Spec.ProviderID = successor.ID })
		b.start()
		b.pass(2 * time.Minute)
		var instances []string
		for _, set := range r.Cloud.State().Balancers[0].BackendSets {
			for _, backend := range set.Backends {
				instances = append(instances, backend.TargetID)
			}
		}
		require.ElementsMatch(t, []string{successor.ID, b.serverOf("node-2"), b.serverOf("node-3")}, instances)
		b.requireQuietRestart()
	})
}
