package huawei_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// Enterprise projects.
const teamA, teamB = "a0a0a0a0-0000-4000-8000-000000000001", "b0b0b0b0-0000-4000-8000-000000000002"

func TestClassesInBothDialects(t *testing.T) {
	r := rig.New(t)
	for class, dedicated := range map[string]bool{"shared": false, "union": false, "dedicated": true, "Performance": true} {
		s := r.Service("web", "elb.class", class)
		s.Converge()
		require.Equal(t, dedicated, s.Balancer().Dedicated, class)
	}
}

func TestClassicAPIGone(t *testing.T) {
	r := rig.New(t)
	refused(r, r.Service("classic", "elb.class", "elasticity", "elb.mark", "3"),
		`InvalidSetting: kubernetes.io/elb.class="elasticity": the cloud has withdrawn the API of classic load balancers; use dedicated or shared`)

	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	remove := r.Cloud.Inject(sim.Fault{Service: "elb", Status: http.StatusNotFound, Code: "APIGW.0101"})
	_, err := s.Repair()
	require.ErrorContains(t, err, "not offered here")
	s.MarkDeleted()
	_, err = s.Sync()
	require.ErrorContains(t, err, "not offered here", "it is not taken to mean that the load balancer is gone")
	remove()
}

func TestSubnetAnnotationIgnored(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		b, c := addSubnet(r, "10.0.2.0/24"), addSubnet(r, "10.0.3.0/24")
		r.Configure("[Vpc]", "subnet-id="+c.ID)
		for id, want := range map[string]sim.Subnet{b.ID: b, b.IPv4SubnetID: b, "": c} {
			s := r.Service("web", "elb.subnet-id", id)
			s.Converge()
			require.True(t, want.CIDR.Contains(s.Address()), s.Address())
			s.Serves(allNodes...)
		}
		refused(r, r.Service("lost", "elb.subnet-id", "nowhere"), `elb.subnet-id="nowhere": there is no such subnet`)
	})
}

func TestAutocreate(t *testing.T) {
	r := rig.New(t)
	b, backend, zone := addSubnet(r, "10.0.2.0/24"), addSubnet(r, "10.0.3.0/24"), r.Cloud.Zones()[2]
	s := r.Service("web", "elb.class", "performance", "elb.enterpriseID", teamA, "elb.tags", "env=prod, team=web", "elb.autocreate", fmt.Sprintf(`{
		"type": "public", "name": "front", "vip_subnet_cidr_id": %q, "vip_address": "10.0.2.50", "elb_virsubnet_ids": [%q], "ipv6_vip_virsubnet_id": %q,
		"bandwidth_name": "cce-bandwidth", "bandwidth_chargemode": "bandwidth", "bandwidth_size": 9, "bandwidth_sharetype": "PER", "eip_type": "5_sbgp",
		"available_zone": [%q], "l4_flavor_name": "L4_flavor.elb.s1.small", "l7_flavor_name": "L7_flavor.elb.s1.small"
	}`, b.IPv4SubnetID, backend.ID, r.Cloud.DefaultSubnet().ID, zone))
	plan := s.Converge()
	lb := s.Balancer()
	require.Equal(t, []netip.Addr{lb.EIP.Address, netip.MustParseAddr("10.0.2.50")}, plan.Addresses, "public first, then private")
	require.Equal(t,
		[]any{"front", []string{zone}, []string{backend.ID}, true, flavorID(r, "L4_flavor.elb.s1.small"), flavorID(r, "L7_flavor.elb.s1.small"), teamA, "prod", "web"},
		[]any{lb.Name, lb.Zones, lb.BackendNetworkIDs, lb.IPv6VIP.IsValid(), lb.L4FlavorID, lb.L7FlavorID, lb.EnterpriseProjectID, lb.Tags["env"], lb.Tags["team"]})
	require.Equal(t, []any{"5_sbgp", "cce-bandwidth", "bandwidth", 9, teamA},
		[]any{lb.EIP.Type, lb.EIP.Bandwidth.Name, lb.EIP.Bandwidth.ChargeMode, lb.EIP.Bandwidth.Size, lb.EIP.EnterpriseProjectID})
	require.Equal(t, 10, s.Listener(80).Pool.Monitor.Timeout)
	s.Serves(allNodes...)

	r.SetDefaults(`{"eip-auto-create-option":` + rig.PublicIP + `}`)
	inner := r.Service("inner", "elb.autocreate", `{"available_zone":[""],"l4_flavor_name":""}`)
	inner.Converge()
	lb = inner.Balancer()
	require.Equal(t, []any{"cce-lb-" + string(inner.UID), false, true}, []any{lb.Name, lb.Dedicated, lb.EIP == nil})
}

func TestZonesAndFlavorsByID(t *testing.T) {
	r := rig.New(t)
	zones, l4, l7 := r.Cloud.Zones(), flavorID(r, "L4_flavor.elb.s1.small"), flavorID(r, "L7_flavor.elb.s1.small")
	s := r.Service("web", "elb.availability-zones", zones[2]+";"+zones[0], "elb.l4-flavor-id", l4)
	s.Converge()
	require.ElementsMatch(t, []string{zones[0], zones[2]}, s.Balancer().Zones)
	require.Equal(t, []string{l4, ""}, []string{s.Balancer().L4FlavorID, s.Balancer().L7FlavorID})

	s.Annotate("elb.protocol-port", "http:80").Converge()
	require.Equal(t, l7, s.Balancer().L7FlavorID, "an HTTP port brings a layer 7 flavor of the same sort")
	s.Serves(allNodes...)

	named := r.Service("named", "elb.l7-flavor-id", l7)
	named.Converge()
	require.Equal(t, l7, named.Balancer().L7FlavorID)
	named.Serves(allNodes...)
	refused(r, r.Service("lost", "elb.availability-zones", "mars-1a"), "choose from "+zones[0])
}

func TestImmutableEditsAreRefused(t *testing.T) {
	r := rig.New(t)
	for key, value := range map[string]string{
		"elb.class": "shared", "elb.id": addBalancer(r, inSubnet(r)), "elb.subnet-id": addSubnet(r, "10.0.2.0/24").ID,
		"elb.availability-zones": r.Cloud.Zones()[2], "elb.l4-flavor-id": flavorID(r, "L4_flavor.elb.s2.large"),
		"elb.enterpriseID": teamB, newEIP: `{"bandwidth_size":5,"ip_type":"5_sbgp"}`,
	} {
		s := r.Service("web", newEIP, rig.PublicIP, "elb.enterpriseID", teamA)
		s.Converge()
		address := s.Address()
		refused(r, s.Annotate(key, value), "ImmutableSetting: kubernetes.io/"+key)
		s.Annotate("elb.lb-algorithm", "LEAST_CONNECTIONS").Settle()
		require.Equal(t, "LEAST_CONNECTIONS", s.Listener(80).Pool.Algorithm, "other edits still apply")
		require.Equal(t, address, s.Address())
	}
}

func TestABadEditKeepsSettingsAndMembersMoving(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", "elb.lb-algorithm", "LEAST_CONNECTIONS", "elb.health-check-option", `{"delay":7}`)
		s.Converge()
		s.Annotate("elb.lb-algorithm", "FASTEST", "elb.health-check-option", `{"delay":7`, "elb.adaptive-wieght", "true").AddPort(corev1.ProtocolSCTP, 9)
		refused(r, s, `elb.lb-algorithm="FASTEST": use ROUND_ROBIN, LEAST_CONNECTIONS or SOURCE_IP`, "invalid JSON at line 1",
			"the nearest known key is kubernetes.io/elb.adaptive-weight", `spec.ports="SCTP:9": the cloud's load balancers carry only TCP and UDP`)

		r.AddNode(sim.ServerSpec{Name: "node-4"})
		r.Node("node-1").Excluded = "are gone"
		s.Settle()
		pool := s.Listener(80).Pool
		require.Equal(t, []any{"LEAST_CONNECTIONS", 7, 3}, []any{pool.Algorithm, pool.Monitor.Delay, len(pool.Members)})
		require.Equal(t, r.Node("node-4").InternalIPs[0], pool.Members[2].Address)
	})
}

func TestClusterWideDefaults(t *testing.T) {
	r := rig.New(t)
	earlier := r.Service("earlier")
	earlier.Converge()
	zones, small, medium := r.Cloud.Zones(), flavorID(r, "L4_flavor.elb.s1.small"), flavorID(r, "L4_flavor.elb.s2.medium")
	r.SetDefaults(fmt.Sprintf(`{"availability-zones":%q,"l4-flavor-id":%q,"eip-auto-create-option":%s,"business-name":"shop-eu"}`, zones[2], small, rig.PublicIP))

	plain := r.Service("plain")
	plain.Converge()
	lb := plain.Balancer()
	require.Equal(t, []any{[]string{zones[2]}, small, true, "k8s_service_shop-eu_shop_plain"}, []any{lb.Zones, lb.L4FlavorID, lb.EIP != nil, lb.Name})

	own := r.Service("own", "elb.availability-zones", zones[1], "elb.l4-flavor-id", medium, newEIP, "")
	own.Converge()
	lb = own.Balancer()
	require.Equal(t, []any{[]string{zones[1]}, medium, false}, []any{lb.Zones, lb.L4FlavorID, lb.EIP != nil})

	r.Writes()
	earlier.Converge()
	require.Empty(t, r.Writes(), "a default never changes an existing load balancer, least of all its exposure")
}

func TestUnknownDefaultsChangeNoSetting(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"lb-algorithm":"LEAST_CONNECTIONS","health-check-flag":"off","idle-timeout":99}`)
	s := r.Service("web")
	s.Converge()
	r.Defaults = nil
	r.Restart()
	refused(r, s)
	refused(r, r.Service("new"))
	r.AddNode(sim.ServerSpec{Name: "node-4"})
	s.Converge()
	require.Len(t, s.Listener(80).Pool.Members, 4)
}

func TestARetainedLoadBalancerLosesItsMarks(t *testing.T) {
	for key, value := range map[string]string{"elb.instance-reclaim-policy": "retain", "elb.persist-autocreate": "true"} {
		bothKinds(t, func(t *testing.T, r *rig.Rig, class string) {
			r.SetDefaults(fmt.Sprintf(`{"class":%q,"instance-reclaim-policy":"alwaysDelete"}`, class))
			s := r.Service("web", key, value, newEIP, rig.PublicIP, "elb.tags", "env=prod")
			s.Converge()
			s.Delete()
			lb := s.Balancer()
			require.Empty(t, lb.Listeners)
			require.Equal(t, sim.Tags{"env": "prod"}, lb.Tags)
			require.NotContains(t, lb.Description+lb.EIP.Alias, string(s.UID))
			r.Kept = 2
		})
	}
}

func TestLoadBalancerIP(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		for _, address := range []string{"10.0.1.200", addEIP(r).Address.String()} {
			s := r.Service("web")
			s.Spec.LoadBalancerIP = address
			s.Converge()
			require.Equal(t, address, s.Address().String())
			s.Serves(allNodes...)

			s.Spec.LoadBalancerIP = addEIP(r).Address.String()
			refused(r, s, "ImmutableSetting: spec.loadBalancerIP")
		}
		s := r.Service("lost")
		s.Spec.LoadBalancerIP = "192.0.2.99"
		refused(r, s, "neither a free EIP of this project nor in subnet")
	})
}

func TestCustomEIPReplacesAndRestores(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		own, custom := s.Address(), addEIP(r)
		s.Annotate("elb.custom-eip-id", custom.ID, "elb.custom-eip-status", "{}").Converge()
		require.Equal(t, custom.Address, s.Address())
		s.Serves(allNodes...)

		s.Unannotate("elb.custom-eip-id").Converge()
		require.Equal(t, own, s.Address())
		s.Annotate("elb.custom-eip-id", custom.ID).Converge()
		s.Delete()
		left := r.Cloud.State().EIPs
		require.Len(t, left, 1)
		require.Equal(t, custom.ID, left[0].ID)
	})
}

func TestIPFamilies(t *testing.T) {
	r := rig.New(t)
	bandwidth, err := r.Cloud.AddSharedBandwidth("v6", 10)
	require.NoError(t, err)
	visitor := from(r, "2001:db8:ffff::1")

	dual := r.Service("dual", newEIP, rig.PublicIP)
	dual.Converge()
	dual.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	plan := dual.Annotate("hawser.io/ipv6-bandwidth-id", bandwidth.ID).Converge()
	lb := dual.Balancer()
	require.Equal(t, []netip.Addr{lb.EIP.Address, lb.IPv6VIP}, plan.Addresses)
	require.Equal(t, bandwidth.ID, lb.IPv6Bandwidth.ID)
	dual.Serves(allNodes...)
	visitor.Reaches(traffic.HTTP, netip.AddrPortFrom(lb.IPv6VIP, 80), allNodes...)

	only := r.Service("only", "hawser.io/ipv6-bandwidth-id", bandwidth.ID)
	only.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	require.Len(t, only.Converge().Addresses, 1)
	visitor.Reaches(traffic.HTTP, only.At(80), allNodes...)

	shared := r.Service("shared", "elb.class", "shared")
	shared.Spec.IPFamilies = dual.Spec.IPFamilies
	refused(r, shared, "a shared load balancer has only IPv4")
	shared.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	require.Contains(t, rig.Messages(shared.Settle()), "IgnoredSetting: spec.ipFamilies")
	shared.Serves(allNodes...)
}

func TestKeysWithoutEffectAreReported(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.mark", "0")
	s.Converge()
	for _, key := range []string{"connection-limit", "port", "listen-ports", "pool-protocol", "actions.redirect"} {
		refused(r, s.Annotate("elb."+key, "1"), "IgnoredSetting: kubernetes.io/elb."+key+`="1": ignored: `)
	}
	r.SetDefaults(`{"lb-provider":"vlb","health-check":"on","primary-nic":"force"}`)
	refused(r, s)
}
