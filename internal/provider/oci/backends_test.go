package oci_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func backendsOf(r *rig.OCI, s *rig.Service, set string) (addresses []netip.Addr) {
	for _, b := range r.Balancer(s).BackendSets[set].Backends {
		addresses = append(addresses, b.Address)
	}
	return addresses
}

func TestANodeInAnotherSubnetGetsItsRules(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{Private: true})
		r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{SubnetID: subnet.ID}})
		s.Converge()
		s.Serves("node-1", "node-2", "node-3", "node-4")

		r.Nodes = r.Nodes[:3]
		r.Restart()
		s.Converge()
		ingress, _ := rulesIn(r, subnet.SecurityListIDs[0])
		require.Empty(t, ingress)
	})
}

func TestOldBackendsStayUntilANewOnePasses(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		s.Serves(allNodes...)
		fresh := r.AddNode(sim.InstanceSpec{Name: "node-4"})
		require.NoError(t, r.Cloud.SetInstanceState(fresh.ID, sim.Stopped))
		for _, name := range allNodes {
			r.Node(name).Excluded = cloud.ExcludedByLabel
		}
		poll.Until(t, "the new backend", func() error {
			if plan, err := s.Sync(); err != nil || !plan.Recheck || len(backendsOf(r, s, "TCP-80")) != 4 {
				return errors.Join(err, fmt.Errorf("the backends are %v", backendsOf(r, s, "TCP-80")))
			}
			return nil
		})
		require.NoError(t, r.Cloud.SetInstanceState(fresh.ID, sim.Running))
		s.Converge()
		require.Equal(t, []netip.Addr{fresh.Address}, backendsOf(r, s, "TCP-80"))
	})
}

func TestTheLimitOnBackendsIsKeptWithAStableSubset(t *testing.T) {
	r := rig.NewOCI(t, func(o *sim.Options) { o.CarriesTraffic = func(string) bool { return false } })
	for i := range 37 {
		r.AddNode(sim.InstanceSpec{Name: fmt.Sprint("more-", i), AvailabilityDomain: r.Cloud.Zones()[i%3]})
	}
	s := r.Service("web")
	for port := range int32(11) {
		s.AddPort(corev1.ProtocolTCP, 8000+port)
	}
	s.Converge()
	require.Len(t, backendsOf(r, s, "TCP-80"), 40)

	for port := range int32(4) {
		s.AddPort(corev1.ProtocolTCP, 9000+port)
	}
	require.Contains(t, rig.Messages(s.Settle()), "leaves room for 32 of the 40 eligible nodes")
	require.Len(t, backendsOf(r, s, "TCP-9003"), 32)

	r.AddNode(sim.InstanceSpec{Name: "late"})
	r.Restart()
	require.Empty(t, s.Plan().Steps, "a new node moves no backend")
	s.Annotate("hawser.io/max-backends", "6").Converge()
	require.Len(t, backendsOf(r, s, "TCP-80"), 6)
	require.Contains(t, rig.Messages(s.AddPort(corev1.ProtocolTCP, 1).Settle()), "needs 17 listeners, and a load balancer takes 16")
}

func TestPolicyLocal(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		makeLocal(s).AddPod("pod", "node-2", "172.16.0.2").Converge()
		s.Serves("node-2")
		require.Len(t, backendsOf(r, s, "TCP-80"), 3, "the probe tells where the pods are")
		require.Equal(t, prefixOf(s) == nlb, clientSeen(r, s) == traffic.Internet)

		s.Annotate("hawser.io/health-check-port", "10256").Converge()
		require.Equal(t, r.Node("node-2").InternalIPs[:1], backendsOf(r, s, "TCP-80"), "this probe cannot")
		r.EndpointsUnknown = true
		require.Contains(t, rig.Messages(s.Settle()), "grant the controller list and watch on endpointslices")
	})
}

func TestPolicies(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
		s.Converge()
		poll.Until(t, "a client to stay with one node", func() error {
			counts, err := r.InternetClient().Count(traffic.HTTP, s.At(80), 20)
			if err == nil && len(counts) != 1 {
				return fmt.Errorf("it reaches %v", counts)
			}
			return err
		})
		key, policy := oracle+"loadbalancer-policy", "LEAST_CONNECTIONS"
		if prefixOf(s) == nlb {
			key, policy = nlb+"backend-policy", "THREE_TUPLE"
		}
		s.Spec.SessionAffinity = corev1.ServiceAffinityNone
		s.Annotate(key, strings.ToLower(policy)).Converge()
		require.Equal(t, policy, r.Balancer(s).BackendSets["TCP-80"].Policy)
	})
}

func TestABackendHasAnAddressThatTheCloudKnows(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		second := r.AddNode(sim.InstanceSpec{Name: "node-4", SecondaryVNICs: []sim.VNICSpec{{}}})
		r.Node("node-4").InternalIPs = []netip.Addr{second.VNICs[1].Address, second.Address}
		own := r.Node("node-1").InternalIPs[0]
		r.Node("node-1").InternalIPs = []netip.Addr{netip.MustParseAddr("192.168.7.1"), own}
		r.Node("node-2").ProviderID = ""
		s.Converge()
		require.ElementsMatch(t, []netip.Addr{own, r.Nodes[1].InternalIPs[0], r.Nodes[2].InternalIPs[0], second.VNICs[1].Address}, backendsOf(r, s, "TCP-80"))
		s.Serves("node-1", "node-2", "node-3", "node-4")
	})
}

func TestUnhealthyBackendsAreCounted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		r.Silence(netip.AddrPortFrom(r.Nodes[0].InternalIPs[0], rig.KubeProxyPort))
		poll.Until(t, "one to count", func() error {
			if health := s.Plan().Health; len(health) != 1 || health[0].Failing != 1 || health[0].Healthy != 2 {
				return fmt.Errorf("the health is %v", health)
			}
			return nil
		})
	})
}
