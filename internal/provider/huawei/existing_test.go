package huawei_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestServicesShareALoadBalancerThatStaysUntouched(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r)+withEIP(r))
	addListener(r, id, 22)
	before := *r.Cloud.State().LoadBalancer(id)

	first, second := r.Service("first", "elb.id", id, "elb.class", "shared"), r.Service("second", "elb.id", id, "elb.autocreate", `{"type":"public"}`)
	first.Converge()
	refused(r, second, "PortConflict: port TCP:80 of load balancer "+id+" is held by the Service shop/first")
	second.Spec.Ports[0].Port = 22
	refused(r, second, `is held by listener "by-hand"`)
	second.Spec.Ports[0].Port = 81
	second.AddPort(corev1.ProtocolUDP, 80).Converge()
	require.Equal(t, first.Address(), second.Address())
	first.Serves(allNodes...)

	refused(r, first.Unannotate("elb.id"), "ImmutableSetting: kubernetes.io/elb.id was removed")
	first.Delete()
	r.InternetClient().Reaches(traffic.HTTP, second.At(81), allNodes...)
	second.Delete()
	after := *r.Cloud.State().LoadBalancer(id)
	require.Equal(t, before, after)
}

func TestTheEIPOfASharedLoadBalancerGoesWithItsLastService(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r))
	first, second := r.Service("first", "elb.id", id, newEIP, rig.PublicIP), r.Service("second", "elb.id", id, newEIP, rig.PublicIP)
	first.Spec.Ports[0].Port = 81
	first.Converge()
	second.Converge()
	first.Delete()
	second.Serves(allNodes...)
	second.Delete()
	require.Empty(t, r.Cloud.State().EIPs)
}

func TestLBWithoutPrivateAddress(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, withEIP(r))
	refused(r, r.Service("web", "elb.class", "performance", "elb.id", id), "UnusableResource: load balancer "+id+" has no private IPv4 address")
	for _, call := range r.Cloud.Calls() {
		require.Less(t, call.Status, 400, call)
	}
	refused(r, r.Service("lost", "elb.id", "no-such-id"), `elb.id="no-such-id": there is no such load balancer`)
}

func TestLBWithoutL4Flavor(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r)+fmt.Sprintf(`,"l7_flavor_id":%q`, flavorID(r, "L7_flavor.elb.s1.small")))
	s := r.Service("web", "elb.id", id, "elb.protocol-port", "http:80", newEIP, rig.PublicIP).AddPort(corev1.ProtocolTCP, 443)
	refused(r, s, "load balancer "+id+" has no layer 4 flavor")
}

func TestCCEManifestAsIs(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r)+withEIP(r))
	s := r.Service("web", "elb.class", "performance", "elb.id", id, "elb.health-check-flag", "off",
		"elb.session-affinity-mode", "SOURCE_IP", "elb.session-affinity-option", `{"persistence_timeout":"30"}`)
	s.Spec.Ports[0].Port = 443
	plan := s.Converge()
	lb := s.Balancer()
	require.Equal(t, []netip.Addr{lb.EIP.Address, lb.VIP}, plan.Addresses)
	require.Len(t, lb.Listeners, 1)
	require.Equal(t, sim.Stickiness{Type: "SOURCE_IP", Minutes: 30}, lb.Listeners[0].Pool.Stickiness)
	require.Nil(t, lb.Listeners[0].Pool.Monitor)
	counts, err := r.InternetClient().Count(traffic.HTTP, s.At(443), 9)
	require.NoError(t, err)
	require.Len(t, counts, 1)
}

func TestTheOwnersEIPOnTheirLoadBalancerIsLeftBound(t *testing.T) {
	r := rig.New(t)
	id, theirs := addBalancer(r, inSubnet(r)), addEIP(r)
	s := r.Service("web", "elb.id", id, newEIP, rig.PublicIP)
	s.Converge()
	require.NoError(t, r.Cloud.UnbindEIP(s.Balancer().EIP.ID))
	require.NoError(t, r.Cloud.BindEIP(theirs.ID, id))
	r.Restart()
	refused(r, s, "is kept unbound until the Service goes")
	refused(r, s)
	s.Delete()
	require.Equal(t, theirs.ID, r.Cloud.State().LoadBalancer(id).EIP.ID)
}

func TestAnIPGroupThatOthersUseDoesNotBlockDeletion(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", corev1.AnnotationLoadBalancerSourceRangesKey, officeRange)
	s.Converge()
	foreign := addListener(r, addBalancer(r, inSubnet(r)), 22)
	r.Console("PUT", "/v3/{p}/elb/listeners/"+foreign, "listener", fmt.Sprintf(`{"ipgroup":{"ipgroup_id":%q}}`, s.Listener(80).AccessList.IPGroupID))
	r.Restart()
	require.Contains(t, rig.Messages(s.Delete()), "ResourceKept: IP group")
	r.Kept = 1
}
