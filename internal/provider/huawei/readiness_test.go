package huawei_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestRefusedEditReady(t *testing.T) {
	r := rig.New(t)
	for key, value := range map[string]string{
		"elb.class": "shared", "elb.id": addBalancer(r, inSubnet(r)), "elb.subnet-id": addSubnet(r, "10.0.2.0/24").ID,
		"elb.availability-zones": r.Cloud.Zones()[2], "elb.l4-flavor-id": flavorID(r, "L4_flavor.elb.s2.large"),
		newEIP: `{"bandwidth_size":5,"ip_type":"5_sbgp"}`, "elb.eip-id": addEIP(r).ID,
	} {
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		notReady(t, s.Annotate(key, value), key)
		s.Serves(allNodes...)
		ready(t, s.Unannotate(key).Annotate(newEIP, rig.PublicIP))
	}
	for key, value := range map[string]string{"elb.l4-flavor-id": "Medium II", "elb.tags": "a=b", newEIP: `{"bandwidth_size":50}`} {
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		require.Contains(t, s.Annotate(key, value).Readiness().Message, "not in force yet")
		s.Converge()
	}
	for _, annotations := range [][]string{{newEIP, rig.PublicIP}, {"elb.eip-id", addEIP(r).ID}, {newEIP, rig.PublicIP, "elb.id", addBalancer(r, inSubnet(r))}} {
		s := r.Service("web", annotations...)
		s.Converge()
		notReady(t, s.Unannotate(annotations[0]), "no setting asks for a public address")
	}
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web")
		s.Converge()
		notReady(t, s.Annotate("natgateway.id", r.addGateway("")), "keeps gateway")
	})
}

func TestAChangedDefaultIsNoEdit(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"eip-auto-create-option":{"bandwidth_size":5}}`)
	plain, partial := r.Service("plain"), r.Service("partial", newEIP, `{"ip_type":"5_bgp"}`)
	plain.Converge()
	partial.Converge()
	r.SetDefaults(fmt.Sprintf(`{"class":"shared","availability-zones":%q,"tags":"a=b","eip-auto-create-option":{"bandwidth_size":9}}`, r.Cloud.Zones()[2]))
	plain.Converge()
	partial.Converge()

	partial.Delete()
	r.SetDefaults(`{}`)
	r.Restart()
	plain.Converge()
	notReady(t, plain.Annotate(newEIP, ""), "no setting asks for a public address")
}

func TestAnInheritedEIPIsNoEdit(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r))
	first, second := r.Service("first", "elb.id", id, newEIP, rig.PublicIP), r.Service("second", "elb.id", id)
	first.Spec.Ports[0].Port = 81
	first.Converge()
	second.Converge()
	first.Delete()
	ready(t, second)
}

func TestAnAddressWithoutMembersOfItsFamilyIsNotReady(t *testing.T) {
	r := rig.New(t)
	s := podMembers(r.Service("web", "elb.enable-cross-vpc", "true")).AddPod("a", "node-1", "172.16.0.1")
	s.Spec.IPFamilies = dualStack
	notReady(t, s, "IPv6")
	s.Spec.IPFamilies = dualStack[:1]
	require.Len(t, s.Converge().Addresses, 1)
}

func TestADisabledLoadBalancerIsNotReady(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r))
	s := r.Service("web", "elb.id", id)
	s.Converge()
	r.Console(http.MethodPut, "/v3/{p}/elb/loadbalancers/"+id, "loadbalancer", `{"admin_state_up":false}`)
	notReady(t, s, "disabled")
}

// staysReady is the verdict on a Service that was ready and has not been edited, before its steps run.
func staysReady(s *rig.Service) bool { return cloud.Judge(s.Plan(), nil, true).Ready }

func TestFollowingBackendsIsReadyUnlessThePortIsDown(t *testing.T) {
	t.Run("members and their rules", func(t *testing.T) {
		c := tighten(rig.New(t))
		s := c.Service("web", manageGroup, "true")
		s.Converge()
		s.Serves("a-1", "a-2")
		c.join("a-3")
		require.True(t, staysReady(s))
		c.Nodes = c.Nodes[2:]
		require.False(t, staysReady(s))
		s.Converge()
	})
	t.Run("an outage of security groups", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", manageGroup, "true")
		s.Converge()
		defer r.Cloud.Inject(sim.Fault{Operation: "ListSecurityGroups", Status: http.StatusBadGateway})()
		require.True(t, staysReady(s))
	})
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web").Annotate(manageGroup, "true")
		s.Converge()
		r.Node("node-1").Excluded = cloud.ExcludedByLabel
		require.True(t, staysReady(s))
		r.Node("node-1").Ready = false
		require.False(t, staysReady(s))
		s.Converge()
	})
}

func TestWaitingIsNoError(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.ProvisionTime = 2 * time.Second })
	r.Timing.Poll = time.Millisecond
	r.Restart()
	s := r.Service("web")
	_, err := s.Sync()
	require.ErrorContains(t, err, "to become active")
	plan, err := r.Balancers.Plan(context.Background(), s.Snapshot())
	require.NoError(t, err)
	require.ErrorContains(t, plan.Waiting, "PENDING_CREATE")
	require.Empty(t, plan.Steps)
	s.Converge()
}

func TestAnIPv6ServiceCanGainIPv4(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Spec.IPFamilies = dualStack[1:]
	s.Converge()
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
	require.Len(t, s.Converge().Addresses, 2)
	s.Serves(allNodes...)
}
