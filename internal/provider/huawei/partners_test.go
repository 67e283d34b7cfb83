package huawei_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func onOTC(o *sim.Options) { o.Profile = sim.OTC }

func bothClouds(t *testing.T, scenario func(t *testing.T, r *rig.Rig), tune ...func(*sim.Options)) {
	t.Helper()
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			scenario(t, rig.New(t, append(tune, func(o *sim.Options) { o.Profile = profile })...))
		})
	}
}

func TestOTCGetsOnlyRequestsThatItKnows(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", newEIP, rig.PublicIP, "elb.enterpriseID", "0", "elb.idle-timeout", "900", "elb.protocol-port", "http:81").
			AddPort(corev1.ProtocolUDP, 80).AddPort(corev1.ProtocolTCP, 81)
		s.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"}
		s.Converge()
		require.Equal(t, s.Snapshot().Owner.ShortMark(), s.Balancer().EIP.Bandwidth.Name)
		s.Serves(allNodes...)
		r.InternetClient().Reaches(traffic.UDP, s.At(80), allNodes...)
		r.Restart()
		s.Annotate("elb.keep-eip", "true").Delete()
		require.Equal(t, keptName, r.Cloud.State().EIPs[0].Bandwidth.Name)
		r.Kept = 1
		for _, call := range r.Cloud.Calls() {
			require.Less(t, call.Status, http.StatusBadRequest, call)
		}
	}, onOTC, slowSeconds)
}

func TestWhatOTCLacksIsExplained(t *testing.T) {
	r := rig.New(t, onOTC)
	id, _ := addCertificate(r, "shop.example")
	refused(r, r.Service("tls", "elb.protocol-port", "tls:80", "elb.cert-id", id), `elb.protocol-port="tls": this cloud or region does not offer it`)
	refused(r, r.Service("whole", newEIP, `{"share_type":"WHOLE","share_id":"b1"}`), "allocate it yourself")
	require.Contains(t, rig.Messages(r.Service("drain", "elb.connection-drain-enable", "true").Settle()), "this cloud does not drain connections")

	r = rig.New(t, onOTC, func(o *sim.Options) { o.Region = "eu-nl" })
	refused(r, r.Service("shared", "elb.class", "union"), "does not offer it; use dedicated")
	refused(r, r.Service("cross", "elb.enable-cross-vpc", "true"), "does not offer it; remove it")
}

func TestRoutesThatAreNotOfferedHaveFallbacks(t *testing.T) {
	bothKinds(t, func(_ *testing.T, r *rig.Rig, _ string) {
		r.Configure("profile=g42")
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		s.Serves(allNodes...)
	}, onOTC)
}

func TestDedicatedLBWanted(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Domain, o.Region = "partner-cloud.test", "eu-west-0" })
	for _, class := range []string{"dedicated", "performance"} {
		s := r.Service(class, "elb.class", class)
		s.Converge()
		require.True(t, s.Balancer().Dedicated)
		s.Serves(allNodes...)
	}
}

func TestEnterpriseProjectRequired(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
		create := func(annotations ...string) []string {
			s := r.Service("web", newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop", corev1.AnnotationLoadBalancerSourceRangesKey, officeRange).Annotate(annotations...)
			s.Converge()
			defer s.Delete()
			state := r.Cloud.State()
			return []string{state.LoadBalancers[0].EnterpriseProjectID, state.EIPs[0].EnterpriseProjectID, state.IPGroups[0].EnterpriseProjectID, state.Certificates[0].EnterpriseProjectID}
		}
		create()
		for _, call := range r.Cloud.Writes() {
			require.NotContains(t, call.Body, "enterprise_project_id")
		}
		r.Configure("enterprise-project-id=" + teamA)
		require.Equal(t, []string{teamA, teamA, teamA, teamA}, create())
		require.Equal(t, []string{teamB, teamB, teamB, teamB}, create("elb.enterpriseID", teamB))
	})
}

func TestSameNameTwoClusters(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		first := r.Service("gateway", newEIP, rig.PublicIP)
		first.Converge()
		before := first.Balancer()

		r.ClusterID = "cluster-2"
		r.Restart()
		second := r.Service("gateway", newEIP, rig.PublicIP)
		second.Converge()
		require.Equal(t, before.Name, second.Balancer().Name)
		require.NotEqual(t, before.ID, second.Balancer().ID)
		second.Delete()
		for _, call := range r.Cloud.Writes() {
			require.False(t, call.Method != http.MethodPost && call.Path[len(call.Path)-36:] == before.ID, call)
		}

		r.ClusterID = "cluster-1"
		first.Serves(allNodes...)
	})
}

func TestAShortQuotaKeepsTrafficAndFillsEveryPort(t *testing.T) {
	r := rig.New(t, onOTC, func(o *sim.Options) { o.Quotas.Members = 8 })
	s := r.Service("web").AddPort(corev1.ProtocolTCP, 81)
	s.Converge()
	s.Serves(allNodes...)
	r.Cloud.OnWrite(func(call sim.Call) {
		for _, pool := range r.Cloud.State().Pools {
			require.True(t, len(pool.Members) > 0 || s.Snapshot().Release, call)
		}
	})
	r.Nodes = nil
	for i := range 3 {
		r.AddNode(sim.ServerSpec{Name: fmt.Sprint("next-", i)})
	}
	s.Converge()
	s.Serves("next-0", "next-1", "next-2")
	for _, call := range r.Cloud.Writes() {
		require.Less(t, call.Status, http.StatusBadRequest, call)
	}
}
