package huawei_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const internalKey = "hawser.io/internal"

func goPrivate(s *rig.Service) *rig.Service {
	return s.Unannotate(newEIP, "elb.eip-id", "hawser.io/ipv6-bandwidth-id").Annotate(internalKey, "true")
}

func requirePrivate(r *rig.Rig, s *rig.Service, balancerID string) {
	r.T.Helper()
	lb := r.Cloud.State().LoadBalancer(balancerID)
	require.Nil(r.T, lb.EIP)
	require.Equal(r.T, lb.VIP, s.Address())
}

func TestAPublicServiceBecomesPrivateAndPublicAgain(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		for _, class := range []string{"shared", "dedicated"} {
			t.Run(string(profile)+"/"+class, func(t *testing.T) {
				r := rig.New(t, func(o *sim.Options) { o.Profile = profile })
				s := r.Service("web", "elb.class", class, newEIP, rig.PublicIP)
				s.Converge()
				id, public := s.Balancer().ID, s.At(80)

				refused(r, s.Unannotate(newEIP), `to be private set hawser.io/internal: "true"`)
				require.False(t, s.Verdict.Ready)

				require.Equal(t, []string{
					"update public address (EIP " + public.Addr().String() + " -> none): the Service asks to be private", "delete EIP " + public.Addr().String(),
				}, rig.Texts(goPrivate(s).Plan().Steps))
				s.Converge()
				requirePrivate(r, s, id)
				require.Empty(t, r.Cloud.State().EIPs)
				from(r, "10.0.0.200").Reaches(traffic.HTTP, s.At(80), allNodes...)

				s.Unannotate(internalKey).Annotate(newEIP, rig.PublicIP).Converge()
				require.Equal(t, r.Cloud.State().LoadBalancer(id).EIP.Address, s.Address())
			})
		}
	}
}

func TestWhatBecomesOfTheEIPOfAPrivateService(t *testing.T) {
	const cce = `{"type":"public","bandwidth_size":5}`
	cases := map[string]struct {
		public func(*rig.Rig, *rig.Service)
		left   int
	}{
		"the ConfigMap's is released": {func(r *rig.Rig, _ *rig.Service) { r.SetDefaults(`{"eip-auto-create-option":` + rig.PublicIP + `}`) }, 0},
		"that of elb.autocreate is released": {func(_ *rig.Rig, s *rig.Service) {
			s.Annotate("elb.autocreate", cce).Converge()
			s.Annotate("elb.autocreate", `{"type":"inner"}`)
		}, 0},
		"keep-eip keeps it":     {func(_ *rig.Rig, s *rig.Service) { s.Annotate(newEIP, rig.PublicIP, "elb.keep-eip", "true") }, 1},
		"the user's is unbound": {func(r *rig.Rig, s *rig.Service) { s.Annotate("elb.eip-id", addEIP(r).ID) }, 1},
		"one that was named later stays": {func(_ *rig.Rig, s *rig.Service) {
			s.Annotate(newEIP, rig.PublicIP).Converge()
			s.Unannotate(newEIP).Annotate("elb.eip-id", s.Balancer().EIP.ID)
		}, 1},
		"one that was never adopted is unbound": {func(r *rig.Rig, s *rig.Service) {
			id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
			legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
			legacyEIP(r, id, "shop_web")
			publish(r, s, id)
			goPrivate(s)
		}, 1},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web")
			c.public(r, s)
			s.Settle()
			id := s.Balancer().ID
			goPrivate(s).Settle()
			require.True(t, s.Verdict.Ready, s.Verdict.Message)
			requirePrivate(r, s, id)
			s.Delete()
			require.Len(t, r.Cloud.State().EIPs, c.left)
			require.Empty(t, r.Cloud.State().LoadBalancers)
			r.Kept = len(r.Cloud.Leftovers())
		})
	}
}

func TestInternalBesideAPublicSettingChangesNothing(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	refused(r, s.Annotate(internalKey, "true"), "asks for a public address, and hawser.io/internal for none")
	refused(r, s.Unannotate(newEIP).Annotate(internalKey, "ture"), "use true or false")

	for _, other := range [][]string{
		{newEIP, rig.PublicIP}, {"elb.eip-id", "a"}, {"elb.custom-eip-id", "a"}, {"hawser.io/ipv6-bandwidth-id", "a"}, {"elb.class", "dnat"},
		{"elb.autocreate", `{"type":"public","bandwidth_size":5}`}, {"elb.autocreate", `{"type":"public","bandwidth_size":5}`, "elb.id", "a"},
	} {
		findings, _ := spec.Check(r.Service("check", internalKey, "true").Annotate(other...).Service, nil)
		require.Contains(t, rig.Messages(&cloud.Plan{Problems: cloud.ProblemsOf(findings)}), "and hawser.io/internal for none", other)
		require.True(t, setting.HasError(findings))
	}
	byAddress := r.Service("check", internalKey, "true")
	byAddress.Spec.LoadBalancerIP = "198.18.0.9"
	refused(r, byAddress, `spec.loadBalancerIP="198.18.0.9": asks for a public address`)
}

func TestBecomingPrivateWaitsForNoOtherSetting(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	id := s.Balancer().ID
	goPrivate(s).Annotate("elb.lb-algorithm", "fastest").Settle()
	requirePrivate(r, s, id)
	require.Len(t, r.Cloud.State().EIPs, 1, "while a setting is faulty, nothing is released")
	s.Unannotate("elb.lb-algorithm").Converge()
	require.Empty(t, r.Cloud.State().EIPs)
}

func TestNothingOpensWhileTheEIPCannotBeUnbound(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Profile = sim.OTC })
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	s.Converge()
	lb := s.Balancer()
	remove := r.Cloud.Inject(calls.Fault{Operation: "DisassociatePublicip", Status: http.StatusNotFound, Code: "APIGW.0101"})
	goPrivate(s).AddPort(corev1.ProtocolTCP, 81).Spec.LoadBalancerSourceRanges = []string{"0.0.0.0/0"}
	r.AddNode(sim.ServerSpec{Name: "node-4"})
	_, err := s.Sync()
	require.ErrorContains(t, err, "unbind the EIP from load balancer "+lb.ID+" in the console")
	require.False(t, s.Verdict.Ready)
	require.Equal(t, lb.EIP.Address, s.Address(), "the status says what is")
	require.Len(t, s.Balancer().Listeners, 1)
	require.Equal(t, []string{"192.0.2.0/24"}, s.Listener(80).IPGroup.IPs())
	require.Len(t, s.Listener(80).Pool.Members, 4)

	require.NoError(t, r.Cloud.UnbindEIP(lb.EIP.ID))
	s.Converge()
	remove()
	requirePrivate(r, s, lb.ID)
	require.Len(t, s.Balancer().Listeners, 2)
	require.Empty(t, r.Cloud.State().EIPs)
}

func TestAPrivateServiceLosesItsIPv6Bandwidth(t *testing.T) {
	r := rig.New(t)
	bandwidth, err := r.Cloud.AddSharedBandwidth("company", 100)
	require.NoError(t, err)
	s := r.Service("web", newEIP, rig.PublicIP, "hawser.io/ipv6-bandwidth-id", bandwidth.ID)
	s.Spec.IPFamilies = append(s.Spec.IPFamilies, corev1.IPv6Protocol)
	s.Converge()
	before := s.Balancer()
	require.Equal(t, bandwidth.ID, before.IPv6Bandwidth.ID)
	goPrivate(s).Converge()
	requirePrivate(r, s, before.ID)
	require.Empty(t, s.Balancer().IPv6Bandwidth.ID)
	require.Equal(t, before.IPv6VIP, s.Balancer().IPv6VIP)
}

func TestPrivateServicesOnOneLoadBalancer(t *testing.T) {
	r := rig.New(t)
	owner := r.Service("web", newEIP, rig.PublicIP)
	owner.Converge()
	id := owner.Balancer().ID
	sharer := r.Service("api", "elb.id", id, internalKey, "true")
	sharer.Spec.Ports[0].Port = 81
	refused(r, sharer, "its public address is not this Service's to take away")
	sharer.Unannotate(internalKey).Converge()

	refused(r, goPrivate(owner), "others may rely on its address (TCP:81)")
	require.False(t, owner.Verdict.Ready)
	goPrivate(sharer)
	owner.Converge()
	sharer.Converge()
	owner.Converge()
	requirePrivate(r, owner, id)
	requirePrivate(r, sharer, id)
	require.Empty(t, r.Cloud.State().EIPs)

	refused(r, owner.Unannotate(internalKey).Annotate(newEIP, rig.PublicIP), "the Service shop/api has hawser.io/internal")
}
