package huawei_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// natRig is a rig with a gateway and an EIP.
type natRig struct {
	*rig.Rig
	gateway string
	eip     sim.EIP
}

func newNATRig(t *testing.T, tune ...func(*sim.Options)) natRig {
	t.Helper()
	r := natRig{Rig: rig.New(t, tune...)}
	r.gateway, r.eip = r.addGateway(""), addEIP(r.Rig)
	return r
}

func natOnBothClouds(t *testing.T, scenario func(*testing.T, natRig)) {
	t.Helper()
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			t.Parallel()
			scenario(t, newNATRig(t, func(o *sim.Options) { o.Profile, o.ProvisionTime = profile, 10*time.Millisecond }))
		})
	}
}

func (r natRig) addGateway(subnetID string) string {
	gateway, err := r.Cloud.AddNATGateway("nat", subnetID)
	require.NoError(r.T, err)
	return gateway.ID
}

// forwarded adds a Service of class dnat with a pod on node-1.
func (r natRig) forwarded(name string) *rig.Service {
	s := r.Service(name, "elb.class", "dnat", "natgateway.id", r.gateway).AddPod(name, "node-1", "172.16.0.1")
	s.Spec.LoadBalancerIP = r.eip.Address.String()
	return s
}

func (r natRig) natCalls() []sim.Call {
	return slices.DeleteFunc(r.Cloud.Calls(), func(c sim.Call) bool { return c.Service != "nat" })
}

func TestDNATCarriesTrafficAndFollowsPorts(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		s := r.forwarded("web").AddPort(corev1.ProtocolUDP, 80).AddPod("both", "node-1", "172.16.0.2")
		require.Equal(t, r.gateway, s.Plan().Lock)
		require.Equal(t, []netip.Addr{r.eip.Address}, s.Converge().Addresses)
		s.Serves("node-1")
		r.InternetClient().Reaches(traffic.UDP, s.At(80), "node-1")

		r.Cloud.ResetCalls()
		s.Converge()
		require.Empty(t, r.Cloud.Calls(), "a converged Service costs no call")
		s.Plan()
		require.NotEmpty(t, r.natCalls())
		for _, call := range r.natCalls() {
			require.Equal(t, http.StatusOK, call.Status, "the family of paths is remembered")
		}

		s.Spec.Ports = s.Spec.Ports[:1]
		s.Spec.Ports[0].Port = 8080
		s.Converge()
		r.InternetClient().Reaches(traffic.HTTP, s.At(8080), "node-1")
		require.Len(t, r.Cloud.State().DNATRules, 1)

		r.Restart()
		s.Unannotate("natgateway.id").Annotate("elb.class", "nonsense").Delete()
		require.Empty(t, r.Cloud.State().DNATRules)
		require.Len(t, r.Cloud.State().EIPs, 1)
	})
}

func TestDNATFailsOver(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		s := r.forwarded("web")
		s.Converge()
		r.Writes()
		s.Endpoints[0].Node = "node-2"
		s.Converge()
		require.Empty(t, r.Writes(), "under policy Cluster a working rule stays")

		r.Node("node-1").Ready = false
		s.Converge()
		s.Serves("node-2")
		require.Equal(t, map[sim.Profile][]string{
			sim.HuaweiCloud: {"UpdateDnatRule"}, sim.OTC: {"DeleteDnatRule", "CreateDnatRule"},
		}[r.Cloud.Profile()], r.Writes())

		r.Node("node-2").Excluded = cloud.ExcludedByLabel
		s.Converge()
		s.Serves("node-3")
		r.Node("node-3").Ready = false
		refused(r.Rig, s, "UnAvailableLoadBalancer: port TCP:80 has no node")
		s.Serves("node-3")

		r.Node("node-1").Ready = true
		r.Nodes = r.Nodes[:2]
		s.Converge()
		s.Serves("node-1")
	})
}

func TestDNATWithoutANodeDoesNotKeepAnOldNodePortOpen(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		s := r.forwarded("web").Annotate("hawser.io/manage-security-group", "true")
		s.Converge()
		for i := range r.Nodes {
			r.Nodes[i].Excluded = cloud.ExcludedByLabel
		}
		for range 2 {
			s.Spec.Ports[0].NodePort++
			s.Settle()
		}
		for _, group := range r.Cloud.State().SecurityGroups {
			for _, rule := range group.Rules {
				require.NotEqual(t, fmt.Sprint(s.Spec.Ports[0].NodePort-1), rule.Ports, "another Service may have that node port by now")
			}
		}
	})
}

func TestDNATFollowsReadyPodsUnderPolicyLocal(t *testing.T) {
	natOnBothClouds(t, func(_ *testing.T, r natRig) {
		s := r.forwarded("web")
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		s.Converge()
		s.Endpoints[0].State = cloud.EndpointLeaving
		refused(r.Rig, s, "UnAvailableLoadBalancer", "no ready endpoints")
		s.Serves("node-1")
		s.AddPod("second", "node-3", "172.16.0.3").Converge()
		s.Serves("node-3")
	})
}

func TestFrozenDNATOnlyFailsOver(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		s := r.forwarded("web")
		s.Converge()
		s.AddPort(corev1.ProtocolTCP, 443)
		defaults := r.Defaults
		r.Defaults = nil
		refused(r.Rig, s)
		r.Defaults = defaults
		refused(r.Rig, s.Unannotate("natgateway.id"), "InvalidSetting")

		s.Endpoints[0].Node, r.Node("node-1").Ready = "node-2", false
		r.Cloud.Inject(sim.Fault{Service: "nat", Match: func(c sim.Call) bool { return c.Method == http.MethodPost || c.Method == http.MethodPut }, Status: http.StatusBadRequest, Times: 1})
		_, err := s.Sync()
		require.Error(t, err)
		s.Settle()
		s.Serves("node-2")
		require.Len(t, r.Cloud.State().DNATRules, 1)
	})
}

func TestDNATReplacesRulesWhereUpdateIsUnpublished(t *testing.T) {
	r := newNATRig(t)
	s := r.forwarded("web")
	s.Converge()
	r.Cloud.Inject(sim.Fault{Operation: "UpdateDnatRule", Status: http.StatusNotFound})
	s.Endpoints[0].Node, r.Node("node-1").Ready = "node-2", false
	s.Converge()
	s.Serves("node-2")
}

func TestFrozenDNATReplacesARuleWhoseDeletionTookEffectLate(t *testing.T) {
	r := newNATRig(t, onOTC)
	s := r.forwarded("web")
	s.Converge()
	old := r.Cloud.State().DNATRules[0].ID
	s.Unannotate("elb.class").Spec.Ports[0].NodePort++
	mend := r.Cloud.Inject(sim.Fault{Operation: "DeleteDnatRule", Status: http.StatusGatewayTimeout})
	_, err := s.Sync()
	require.Error(t, err)
	mend()
	r.Console(http.MethodDelete, "/v2.0/dnat_rules/"+old, "", "")

	s.Settle()
	rules := r.Cloud.State().DNATRules
	require.Len(t, rules, 1)
	require.EqualValues(t, s.Spec.Ports[0].NodePort, rules[0].InternalPort)
}

func TestDNATKeepsThePortOfARuleThatIsBeingReplaced(t *testing.T) {
	r := newNATRig(t, onOTC)
	s, rival := r.forwarded("web"), r.forwarded("rival")
	s.Converge()
	r.Node("node-1").Ready = false
	mend := r.Cloud.Inject(sim.Fault{Operation: "CreateDnatRule", Status: http.StatusBadRequest})
	_, err := s.Sync()
	require.Error(t, err)
	require.Empty(t, r.Cloud.State().DNATRules)
	mend()

	refused(r.Rig, rival, "is held by the Service shop/web, whose DNAT rule is being replaced")
	s.Converge()
	require.Contains(t, r.Cloud.State().DNATRules[0].Description, s.UID)

	s.Delete()
	rival.Converge()
	require.Contains(t, r.Cloud.State().DNATRules[0].Description, rival.UID)
}

func TestDNATSubnetLabelPicksTheInterface(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		subnet := addSubnet(r.Rig, "10.0.128.0/24")
		r.Nodes = nil
		server := r.AddNode(sim.ServerSpec{Name: "twin", NICs: []sim.NICSpec{{SubnetID: r.Cloud.DefaultSubnet().ID}, {SubnetID: subnet.ID}}})
		s := r.forwarded("web")
		r.Node("twin").Labels = map[string]string{"node.kubernetes.io/subnetid": "gone"}
		refused(r.Rig, s, `node.kubernetes.io/subnetid="gone" names no subnet`)
		for i, id := range []string{r.Cloud.DefaultSubnet().ID, subnet.ID} {
			r.Node("twin").Labels["node.kubernetes.io/subnetid"] = id
			s.Converge()
			s.Serves("twin")
			require.Equal(t, server.NICs[i].Address, r.Cloud.State().DNATRules[0].Target)
		}
	})
}

func TestDNATDiagnosesBeforeItMakesAnything(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		s := r.forwarded("web").Annotate("natgateway.id", r.eip.ID)
		s.Spec.LoadBalancerIP = "192.0.2.200"
		refused(r.Rig, s, "does not exist in this project", `"192.0.2.200" is no EIP`)
		s.Spec.LoadBalancerIP = r.eip.Address.String()

		vpc, err := r.Cloud.AddVPC("other", netip.MustParsePrefix("10.9.0.0/16"))
		require.NoError(t, err)
		subnet, err := r.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: netip.MustParsePrefix("10.9.0.0/24")})
		require.NoError(t, err)
		refused(r.Rig, s.Annotate("natgateway.id", r.addGateway(subnet.ID)), "is in another VPC, "+vpc.ID)

		require.NoError(t, r.Cloud.SetNATGatewayStatus(r.gateway, "INACTIVE"))
		s.Annotate("natgateway.id", r.gateway).Plan()
		refused(r.Rig, s, "is INACTIVE")
		require.NoError(t, r.Cloud.SetNATGatewayStatus(r.gateway, "ACTIVE"))
		s.Converge()
		refused(r.Rig, r.forwarded("second"), "PortConflict: port TCP:80", "the Service shop/web of cluster cluster-1")
	})
}

func TestDNATLeavesForeignRulesAndRepairsItsOwn(t *testing.T) {
	t.Setenv("CLUSTER_ID", "legacy")
	r := newNATRig(t)
	id := r.Console(http.MethodPost, "/v2/{p}/dnat_rules", "dnat_rule", fmt.Sprintf(
		`{"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"tcp","external_service_port":22,"internal_service_port":22,"private_ip":"10.0.9.9"}`, r.gateway, r.eip.ID))
	s := r.forwarded("web").AddPort(corev1.ProtocolTCP, 22)
	require.Contains(t, rig.Messages(s.Settle()), "is held by DNAT rule "+id)
	own := r.Cloud.State().DNATRules[1]
	require.Contains(t, own.Description, `{"cluster_id":"legacy",`)

	r.Console(http.MethodDelete, "/v2/{p}/nat_gateways/"+r.gateway+"/dnat_rules/"+own.ID, "", "")
	_, err := s.Repair()
	require.NoError(t, err)
	s.Serves("node-1")
	s.Delete()
	require.Len(t, r.Cloud.State().DNATRules, 1)
	require.Equal(t, id, r.Cloud.State().DNATRules[0].ID)
}

func TestDNATLooksBeforeItRepeatsACreate(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		r.Timing.Settle = 300 * time.Millisecond
		r.Restart()
		r.Cloud.SetListLag(100 * time.Millisecond)
		for _, deleted := range []bool{true, false} {
			s := r.forwarded(fmt.Sprint("web-", deleted))
			r.Cloud.Inject(sim.Fault{Operation: "CreateDnatRule", LoseReply: true, Times: 1})
			_, err := s.Sync()
			require.Error(t, err)
			if r.Writes(); deleted {
				s.Delete()
				require.Empty(t, r.Cloud.Leftovers())
				continue
			}
			s.Converge()
			require.Empty(t, r.Writes())
			s.Serves("node-1")
		}
	})
}

func TestDNATRefusesEditsThatWouldMoveTheAddress(t *testing.T) {
	natOnBothClouds(t, func(_ *testing.T, r natRig) {
		s := r.forwarded("web")
		s.Converge()
		s.Spec.LoadBalancerIP = addEIP(r.Rig).Address.String()
		refused(r.Rig, s.Annotate("natgateway.id", r.addGateway("")), "ImmutableSetting", "keeps gateway "+r.gateway, "keeps address "+r.eip.Address.String())
		r.Restart()
		refused(r.Rig, s.Annotate("elb.class", "dedicated"), "keeps class dnat")
		refused(r.Rig, s.Unannotate("elb.class", "natgateway.id"), "keeps class dnat")
		s.Serves("node-1")

		balanced := r.Service("balanced")
		balanced.Spec.LoadBalancerIP = addEIP(r.Rig).Address.String()
		balanced.Converge()
		refused(r.Rig, balanced.Annotate("elb.class", "dnat", "natgateway.id", r.gateway), "ImmutableSetting", "class dedicated")
		balanced.Serves("node-1", "node-2", "node-3")
	})
}

func TestADefaultClassMovesNoServiceToOrFromDNAT(t *testing.T) {
	r := newNATRig(t)
	r.SetDefaults(`{"class":"shared"}`)
	balanced := r.Service("balanced")
	balanced.Converge()
	r.SetDefaults(`{"class":"dnat"}`)
	s := r.forwarded("web").Unannotate("elb.class")
	s.Converge()
	balanced.AddPort(corev1.ProtocolTCP, 443).Converge()
	require.Len(t, balanced.Balancer().Listeners, 2)

	r.SetDefaults(`{"class":"dedicated"}`)
	r.Restart()
	s.AddPort(corev1.ProtocolTCP, 443).Converge()
	require.Len(t, r.Cloud.State().DNATRules, 2)
	require.Len(t, r.Cloud.State().LoadBalancers, 1)
}

func TestLoadBalancersNeedNoNAT(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusInternalServerError} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			r := newNATRig(t)
			defer r.Cloud.Inject(sim.Fault{Service: "nat", Status: status})()
			s := r.Service("web")
			s.Converge()
			r.Restart()
			s.Plan()
			s.Delete()
			require.Empty(t, r.natCalls())

			unfinished := r.Service("unfinished")
			unfinished.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
			_, err := unfinished.Sync()
			require.Equal(t, status == http.StatusInternalServerError, err != nil, "only an outage leaves open whether it holds rules: %v", err)
			unfinished.Unsettled = true
		})
	}
}

func TestDNATNeedsItsOwnPermissionOnly(t *testing.T) {
	r := newNATRig(t)
	defer r.Cloud.Deny("elb")()
	s := r.forwarded("web")
	s.Converge()
	s.Serves("node-1")

	allow := r.Cloud.Deny("nat")
	r.Restart()
	s.MarkDeleted()
	_, err := s.Sync()
	require.True(t, cloud.Is(err, cloud.Forbidden), "rules that cannot be seen are not given up: %v", err)
	allow()
	s.Delete()
	require.Empty(t, r.Cloud.Leftovers())
}
