package oci_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// onPrivateNLB gives each test a private Service whose pods see the client's address, and a way to give the cluster a public node.
func onPrivateNLB(t *testing.T, test func(t *testing.T, r *rig.OCI, s *rig.Service, addPublicNode func() sim.Instance)) {
	t.Helper()
	for _, place := range []string{"in the list", "in its group"} {
		t.Run(place, func(t *testing.T) {
			r := rig.NewOCI(t)
			s := makeLocal(r.Service("web", typeKey, "nlb", nlb+"internal", "true")).AddPod("pod", "node-1", "172.16.0.1")
			enforcements[place](r, s)
			test(t, r, s, func() sim.Instance {
				groups := r.Cloud.State().Instances[0].VNICs[0].NSGIDs
				return r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{PublicIP: true, NSGIDs: groups}})
			})
		})
	}
}

func TestAPrivateServiceOpensNoPublicNodeToTheInternet(t *testing.T) {
	onPrivateNLB(t, func(t *testing.T, r *rig.OCI, s *rig.Service, addPublicNode func() sim.Instance) {
		node := addPublicNode()
		requireOnlyPrivateClients := func() {
			t.Helper()
			s.Settle()
			traffic.From(t, r.Cloud.Network(), insiderIP).Reaches(traffic.HTTP, s.At(80), "node-1")
			require.NotContains(t, admittedTo(r, s.Spec.Ports[0].NodePort), "0.0.0.0/0")
		}
		requireOnlyPrivateClients()
		requireReady(t, s)

		addInvalidSetting(s).Spec.Ports[0].NodePort += 7
		requireOnlyPrivateClients()

		// The next public node must not find the port open.
		require.NoError(t, r.Cloud.RemoveInstance(node.ID))
		r.Nodes = r.Nodes[:3]
		r.Restart()
		s.Unannotate(nlb + retriesKey)
		requireOnlyPrivateClients()

		restrict(s, "10.0.0.0/16").Converge()
		require.NotContains(t, admittedTo(r, s.Spec.Ports[0].NodePort), "192.168.0.0/16")
	})
}

func TestANodePortThatAdmitsEveryoneAlreadyStaysSo(t *testing.T) {
	onPrivateNLB(t, func(t *testing.T, r *rig.OCI, s *rig.Service, addPublicNode func() sim.Instance) {
		s.Converge()
		addPublicNode()
		r.Restart()
		r.Writes()
		require.Contains(t, rig.Messages(s.Settle()), "the nodes' public IPs")
		require.Equal(t, []string{"UpdateBackendSet"}, r.Writes())
		requireReady(t, s)

		s.AddPort(corev1.ProtocolTCP, 81).Settle()
		require.Contains(t, admittedTo(r, s.Spec.Ports[0].NodePort), "0.0.0.0/0")
		require.NotContains(t, admittedTo(r, s.Spec.Ports[1].NodePort), "0.0.0.0/0")
		restrict(s, "10.0.0.0/16").Converge()
	})
}

func TestAPrivateServiceOpensNoGlobalIPv6AddressOfANode(t *testing.T) {
	r := rig.NewOCI(t)
	subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{IPv6CIDR: netip.MustParsePrefix("2001:db8:64::/64")})
	r.Nodes = nil
	r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{SubnetID: subnet.ID, IPv6: true}})
	s := makeLocal(dualStack(r.Service("web", typeKey, "nlb", nlb+"internal", "true", modeKey, "SL-All"))).AddPod("pod", "node-4", "172.16.0.1")
	settlesReady(t, inSubnet(s, addSubnet(r, "10.0.65.0/24", sim.SubnetSpec{IPv6CIDR: localPrefix})))
	sources := admittedTo(r, s.Spec.Ports[0].NodePort)
	require.NotContains(t, sources, "::/0")
	require.Contains(t, sources, "2001:db8:64::/64")
}

func TestAPublicServiceThatDropsPrivateRangesAdmitsEveryone(t *testing.T) {
	r := rig.NewOCI(t)
	s := makeLocal(r.Service("web", typeKey, "nlb", modeKey, "SL-All")).AddPod("pod", "node-1", "172.16.0.1")
	restrict(s, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16").Converge()
	restrict(s).Converge()
	s.Serves("node-1")
}

// The user's rules cover the way from the balancer, so only the rules for clients show that the mode writes to the nodes.
func TestClientsFollowANodePortWhileTheModeIsInvalid(t *testing.T) {
	r := rig.NewOCI(t)
	openPaths(r)
	s := makeLocal(r.Service("web", typeKey, "nlb", modeKey, "SL-All")).AddPod("pod", "node-1", "172.16.0.1")
	restrict(s, visitors).Converge()
	s.Spec.Ports[0].NodePort += 7
	s.Annotate(modeKey, "perhaps").Settle()
	require.Equal(t, []string{visitors}, admittedTo(r, s.Spec.Ports[0].NodePort))
	s.Serves("node-1")
}
