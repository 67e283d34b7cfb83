package oci_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// A plausible mistake in one Service must neither cut traffic, nor let more in, nor hold up another Service.

func TestAMistypedSubnetHoldsUpNoOtherService(t *testing.T) {
	r := rig.NewOCI(t)
	typo := r.Service("typo", lb+"subnet1", "ocid1.subnet.oc1.sandbox-1.typo")
	plan, err := typo.Sync()
	require.NoError(t, err)
	require.Contains(t, rig.Messages(plan), "subnet1")
	r.Nodes = append(r.Nodes, cloud.Node{Name: "elsewhere", InternalIPs: []netip.Addr{netip.MustParseAddr("192.168.7.7")}})
	s := r.Service("web")
	s.Converge()
	s.Serves(allNodes...)
	typo.Unannotate(lb + "subnet1").Converge()
}

func TestAMistypedCompartmentIsNamedAndForgotten(t *testing.T) {
	const typo = "ocid1.compartment.oc1..typo"
	r := rig.NewOCI(t)
	s := r.Service("web", oracle+"compartment-id", typo)
	require.ErrorContains(t, failure(t, s), `compartment-id="`+typo+`"`)
	s.Unannotate(oracle + "compartment-id").Converge()
	r.Cloud.ResetCalls()
	_, err := r.Provider.OwnedResources(t.Context(), "cluster", time.Now())
	require.NoError(t, err)
	require.NotEmpty(t, r.Cloud.Calls())
	require.False(t, slices.ContainsFunc(r.Cloud.Calls(), func(call sim.Call) bool { return call.Query.Get("compartmentId") == typo }))
}

func TestRangesThatAnUnmarkedRuleEnforcesCannotBeUndone(t *testing.T) {
	r := rig.NewOCI(t)
	addRule(r, "balancers", tcpRule(visitors, 80))
	admin := restrict(r.Service("admin"), visitors)
	admin.Converge()
	require.Contains(t, rig.Messages(r.Service("open").Settle()), "would undo the source ranges of the Service shop/admin")
	admin.Serves(allNodes...)
	traffic.From(t, r.Cloud.Network(), outsiderIP).IsRefused(traffic.HTTP, admin.At(80))
}

func TestTheModeNSGKeepsTheWayToTheNodesUntilTheirGroupWorks(t *testing.T) {
	r := rig.NewOCI(t)
	s, group := r.Service("web"), addNodeGroup(r, "nodes")
	s.Converge()
	s.Annotate(modeKey, "NSG").Converge()
	s.Annotate(nodeGroupKey, group+"typo").Settle()
	ingress, _ := rulesIn(r, "balancers")
	require.Empty(t, ingress, "clients come in by the group")
	ingress, _ = rulesIn(r, "nodes")
	require.Len(t, ingress, 2)
	s.Serves(allNodes...)

	s.Annotate(nodeGroupKey, group).Converge()
	ingress, _ = rulesIn(r, "nodes")
	require.Empty(t, ingress)
	s.Serves(allNodes...)
}

func TestAMistypedNodeGroupCutsNothingAndHoldsUpNoNarrowing(t *testing.T) {
	r := rig.NewOCI(t)
	group := addNodeGroup(r, "nodes")
	s := restrict(r.Service("web", modeKey, "NSG", nodeGroupKey, group), visitors, outsiderIP+"/32")
	s.Converge()
	require.Contains(t, rig.Messages(restrict(s.Annotate(nodeGroupKey, group+"typo"), visitors).Settle()), nodeGroupKey)
	require.Len(t, r.Cloud.State().SecurityGroup(group).Rules, 2)
	s.Serves(allNodes...)
	traffic.From(t, r.Cloud.Network(), outsiderIP).IsRefused(traffic.HTTP, s.At(80))
}

func TestAMistypedKeyLeavesTLSOn(t *testing.T) {
	for _, key := range []string{"tls-secret", "ssl-ports"} {
		r := rig.NewOCI(t)
		addSecret(r, "shop/shop", traffic.NewCertificate(t, "shop.example"))
		s := r.Service("web", lb+"ssl-ports", "80", lb+"tls-secret", "shop")
		s.Converge()
		s.Annotate(lb+key+"s", s.Annotations[lb+key]).Unannotate(lb + key)
		require.Contains(t, rig.Messages(s.Settle()), "the nearest known key is "+lb+key)
		require.NotNil(t, r.Balancer(s).Listeners["TCP-80"].TLS)
	}
}

func TestAnOpenPortGainsNoProtocolOrFamilyThatEveryoneCouldUse(t *testing.T) {
	r := rig.NewOCI(t)
	addRule(r, "balancers", `{"protocol":"17","source":"0.0.0.0/0"}`)
	addRule(r, "balancers", `{"protocol":"6","source":"::/0"}`)
	s := restrict(r.Service("network", typeKey, "nlb", modeKey, "SL-All"), visitors)
	s.Converge()
	udp := s.Spec.Ports[0]
	udp.Protocol, udp.Name = corev1.ProtocolUDP, "udp"
	s.Spec.Ports = append(s.Spec.Ports, udp)
	require.Contains(t, rig.Messages(s.Settle()), "port UDP:80 is not opened")
	require.Equal(t, "TCP", r.Balancer(s).Listeners["TCP-80"].Protocol)

	s = restrict(r.Service("proxy"), visitors)
	s.Converge()
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	require.Contains(t, rig.Messages(s.Settle()), "port TCP:80 over IPv6 is not opened")
	require.False(t, r.Balancer(s).IPv6Address.IsValid())
}

func TestANamespaceThatMayNameNothingWritesIntoNoOtherSubnet(t *testing.T) {
	r := rig.NewOCI(t)
	r.Config.LoadBalancer.ExistingResourceNamespaces = []string{}
	require.Contains(t, rig.Messages(r.Service("nodes", lb+"subnet1", r.Cloud.NodeSubnet().ID).Settle()), "may not name existing cloud resources")
	require.Empty(t, r.Cloud.Writes())
	r.Service("usual", lb+"subnet1", r.Cloud.BalancerSubnet().ID).Converge()
}
