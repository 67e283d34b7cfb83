package status

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const officeAddress = "172.31.5.9"

func TestAServiceThatDoesNotAskIgnoresNodesOutsideTheCloud(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.joinFromOutside("office", officeAddress)
		b.joinFromOutside("lookalike", b.Nodes[2].InternalIPs[0].Next().String())
		b.open()
		b.requireMembers("node-1", "node-2", "node-3")
		b.requireReady("web")
		require.Empty(t, b.warnings())
	})
}

func TestUnderLocalPodsOutsideTheCloudAreExplained(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.joinFromOutside("office", officeAddress)
		b.setPods(false, 3)
		b.open(local)
		require.NotContains(t, b.members(), "office")
		b.requireNotReady("web", cloud.ReasonNoBackends, "1 of 1 are outside the cloud")
		remedy := "kubernetes.io/elb.enable-cross-vpc"
		if slices.Contains(b.outside, backends.OutsideNodesKey) {
			remedy = backends.OutsideNodesKey
		}
		b.requireNotReady("web", cloud.ReasonNoBackends, remedy)
	})
}

func TestAServiceCanAskForNodesOutsideTheCloud(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.joinFromOutside("office", officeAddress)
		if b.outside == nil {
			b.open(annotated(backends.OutsideNodesKey, "true"))
			b.requireMembers("node-1", "node-2", "node-3")
			require.NotEmpty(t, b.events(cloud.ReasonIgnoredSetting))
			return
		}
		b.joinFromOutside("lookalike", b.Nodes[2].InternalIPs[0].Next().String())
		b.joinFromOutside("public", "203.0.113.7")
		b.open(annotated(b.outside...))
		b.requireMembers("node-1", "node-2", "node-3", "office")
		b.requireReady("web")
		skipped := strings.Join(b.events(cloud.ReasonBackendSkipped), "\n")
		require.Regexp(t, "left out lookalike.*would lead to another machine", skipped)
		require.Regexp(t, "left out public.*IPv4 address", skipped)
		b.requireQuietRestart()

		b.annotate("web", backends.OutsideNodesKey, "ture")
		b.pass(b.reaction)
		b.requireNotReady("web", cloud.ReasonInvalidSetting, "ture")
		b.requireMembers("node-1", "node-2", "node-3", "office")

		b.annotate("web", backends.OutsideNodesKey, "false")
		b.pass(b.reaction)
		b.requireMembers("node-1", "node-2", "node-3")
	})
}

func TestANodeThatIsLabelledAsOutsideLeavesEvenAsTheLastMember(t *testing.T) {
	onEveryBalancer(t, func(_ *testing.T, b *balancer) {
		b.open(annotated(b.outside...))
		for _, node := range b.Nodes {
			b.editNode(node.Name, unmanaged)
		}
		b.pass(2 * b.reaction)
		b.requireMembers()
		b.requireNotReady("web", cloud.ReasonNoBackends, "no backends")

		b.editNode("node-2", func(n *corev1.Node) { delete(n.Labels, cloud.ManagedLabel) })
		b.pass(2 * b.reaction)
		b.requireMembers("node-2")
	})
}

func TestADNATRuleNeverStaysOnANodeOutsideTheCloud(t *testing.T) {
	onEveryGateway(t, func(_ *testing.T, b *balancer, _ *rig.Rig) {
		for _, node := range b.Nodes {
			b.editNode(node.Name, unmanaged)
		}
		b.pass(b.reaction)
		b.requireMembers()
		b.requireNotReady("web", cloud.ReasonNoBackends, "3 of 3 are outside the cloud")
		b.editNode("node-2", func(n *corev1.Node) { delete(n.Labels, cloud.ManagedLabel) })
		b.pass(b.reaction)
		b.requireMembers("node-2")
		b.requireReady("web")
	})
}

func TestPodsOutsideTheCloudAreMembersOnlyOnRequest(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r, "elb.enable-cross-vpc", "true", backends.OutsideNodesKey, "false")
		b.joinFromOutside("office", officeAddress)
		b.setPods(false, 2, 3)
		b.open(func(s *rig.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) })
		b.requireMembers("172.16.0.2")
		require.Empty(t, b.warnings())
		b.annotate("web", backends.OutsideNodesKey, "true")
		b.pass(b.reaction)
		b.requireMembers("172.16.0.2", "172.16.0.3")
	})
}

func TestNodesOutsideTheCloudDoNotPlaceALoadBalancer(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		vpc, err := r.Cloud.AddVPC("other", netip.MustParsePrefix("172.31.0.0/16"))
		require.NoError(t, err)
		_, err = r.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: netip.MustParsePrefix("172.31.5.0/24")})
		require.NoError(t, err)
		for _, host := range []string{"11", "12", "13", "14"} {
			f.joinFromOutside("a-"+host, "172.31.5."+host)
			f.editNode("a-"+host, func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = r.Cloud.Zones()[2] })
		}
		f.pass(followTime)
		huaweiBalancer(f, r, "elb.enable-cross-vpc", "true").open()
		lb := r.Cloud.State().LoadBalancers[0]
		require.True(t, r.Cloud.DefaultSubnet().CIDR.Contains(lb.VIP), lb.VIP)
		require.ElementsMatch(t, r.Cloud.Zones()[:2], lb.Zones)
	})
}

func TestAnNLBThatKeepsTheClientsAddressTakesOnlyInstances(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		b := ociBalancer(f, r, "nlb")
		b.joinFromOutside("office", officeAddress)
		b.setPods(false, 2, 3)
		b.open(local, annotated(b.outside...))
		b.requireMembers("node-1", "node-2", "node-3")
		require.Contains(t, b.events(cloud.ReasonIgnoredSetting)[0], "is-preserve-source to false")

		b.annotate("web", "oci-network-load-balancer.oraclecloud.com/is-preserve-source", "false")
		b.pass(3 * b.reaction)
		b.requireMembers("node-1", "node-2", "node-3", "office")
	})
}

func TestOnOCIARuleThatAnOutsideNodeLacksIsReported(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		b := ociBalancer(f, r, "lb")
		b.joinFromOutside("office", officeAddress)
		b.open(annotated(b.outside...))
		b.requireReady("web")
		require.Contains(t, b.events(cloud.ReasonUnusable)[0], "cannot reach office outside the cloud: no rule allows egress")
		for _, node := range []string{"node-1", "node-2", "node-3"} {
			require.NoError(t, b.client.CoreV1().Nodes().Delete(t.Context(), node, metav1.DeleteOptions{}))
		}
		b.pass(3 * b.reaction)
		b.requireNotReady("web", cloud.ReasonUnusable, "cannot reach office")
	})
}
