package huawei_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// useShippedPolicy limits the key to deploy/iam-policy.json, less some of its actions.
func useShippedPolicy(r *rig.Rig, without ...string) {
	text, err := os.ReadFile("../../../deploy/iam-policy.json")
	require.NoError(r.T, err)
	document := string(text)
	for _, action := range without {
		require.Contains(r.T, document, action)
		document = strings.Replace(document, action, "none", 1)
	}
	require.NoError(r.T, r.Cloud.SetPolicy([]byte(document)))
}

// allow adds an ingress rule to the nodes' own group. fields is JSON.
func (c *tightCluster) allow(fields string) string {
	return c.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule",
		fmt.Sprintf(`{"security_group_id":%q,"direction":"ingress",%s}`, c.tight, fields))
}

func groupCalls(calls []sim.Call) (operations []string) {
	for _, call := range calls {
		if strings.Contains(call.Operation, "SecurityGroup") || strings.Contains(call.Operation, "Port") {
			operations = append(operations, call.Operation)
		}
	}
	return operations
}

func TestStockSecurityGroup(t *testing.T) {
	tightClusters(t, func(t *testing.T, c *tightCluster) {
		useShippedPolicy(c.Rig)
		before := c.Cloud.State().SecurityGroups
		s := c.Service("web", newEIP, rig.PublicIP).AddPort(corev1.ProtocolUDP, 53)
		s.Converge()
		s.Serves("a-1", "a-2")
		c.InternetClient().Reaches(traffic.UDP, s.At(53), "a-1", "a-2")
		c.requireRules("tcp 30001 "+c.source, "udp 30002 "+c.source, "icmp "+c.source)

		c.join("a-3")
		s.Spec.Ports = s.Spec.Ports[:1]
		s.Converge()
		s.Serves("a-1", "a-2", "a-3")
		c.requireRules("tcp 30001 " + c.source)
		c.Cloud.ResetCalls()
		s.Converge()
		require.Empty(t, c.Cloud.Calls())

		s.Delete()
		require.Equal(t, before, c.Cloud.State().SecurityGroups)
	})
}

func TestGroupsThatAdmitTheLoadBalancerCostNoWriteAndFewReads(t *testing.T) {
	bothKindsTight(t, func(t *testing.T, c *tightCluster) {
		c.allow(fmt.Sprintf(`"protocol":"tcp","multiport":"30000-32767","remote_ip_prefix":%q`, c.source))
		var all []*rig.Service
		for i := range 5 {
			all = append(all, c.Service(fmt.Sprint("web-", i)))
			all[i].Converge()
		}
		require.Empty(t, groupCalls(c.Cloud.Writes()))
		c.Cloud.ResetCalls()
		driftCheck(t, all...)
		require.Subset(t, []string{"ListPorts", "ShowSecurityGroup"}, groupCalls(c.Cloud.Calls()))
		require.LessOrEqual(t, len(groupCalls(c.Cloud.Calls())), 3)
	})
}

func TestOnlyTheNodesThatBlockTheLoadBalancerGetHawsersGroup(t *testing.T) {
	r := rig.New(t)
	s, open := r.Service("web", newEIP, rig.PublicIP), r.Nodes
	s.Converge()
	c := tighten(r)
	r.Nodes = append(r.Nodes, open...)
	s.Converge()
	s.Serves("a-1", "a-2", "node-1", "node-2", "node-3")
	require.Len(t, c.groupsOf("node-1"), 1)
}

func TestARuleThatTheUserRemovesIsReplacedAndThenStays(t *testing.T) {
	c := tighten(rig.New(t))
	rule := c.allow(`"remote_ip_prefix":"0.0.0.0/0"`)
	s := c.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	c.Console(http.MethodDelete, "/v3/{p}/vpc/security-group-rules/"+rule, "", "")
	driftCheck(t, s)
	s.Serves("a-1", "a-2")

	c.allow(`"remote_ip_prefix":"0.0.0.0/0"`)
	require.Empty(t, s.Plan().Steps, "a group that is opened for a while takes no rule away")
	c.Restart()
	allow := c.Cloud.Deny("ShowSecurityGroup")
	syncDespiteErrors(s)
	allow()
	c.requireRules("tcp 30001 " + c.source)
}

func TestARuleForOneHostInTheSubnetAdmitsNoNewLoadBalancer(t *testing.T) {
	c := tighten(rig.New(t))
	c.allow(`"remote_ip_prefix":"10.0.1.250/32"`)
	s := c.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	s.Serves("a-1", "a-2")
}

func TestAServiceThatGetsNoRuleIsNotReadyAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*tightCluster, *rig.Service)
		names   string
	}{
		"the annotation": {func(_ *tightCluster, s *rig.Service) { s.Annotate(manageGroup, "false") }, manageGroup},
		"the default":    {func(c *tightCluster, _ *rig.Service) { c.SetDefaults(`{"manage-security-group":false}`) }, manageGroup},
		"the switch":     {func(c *tightCluster, _ *rig.Service) { c.SetDefaults(`{"disable-create-security-group":true}`) }, "disable-create-security-group"},
		"the policy":     {func(c *tightCluster, _ *rig.Service) { useShippedPolicy(c.Rig, "vpc:securityGroups:create") }, "vpc:securityGroups:create"},
		"a deny rule":    {func(c *tightCluster, _ *rig.Service) { c.allow(`"protocol":"tcp","multiport":"30001","action":"deny"`) }, "deny rule"},
	} {
		t.Run(name, func(t *testing.T) {
			c := tighten(rig.New(t))
			s := c.Service("web")
			test.prepare(c, s)
			syncDespiteErrors(s)
			require.NotEmpty(t, s.Status.LoadBalancer.Ingress)
			require.False(t, s.Verdict.Ready)
			require.Contains(t, s.Verdict.Message, "TCP 30001 from "+c.source)
			require.Contains(t, s.Verdict.Message, test.names)
			require.Empty(t, c.managed())

			c.allow(fmt.Sprintf(`"protocol":"tcp","multiport":"30001","priority":1,"remote_ip_prefix":%q`, c.source))
			driftCheck(t, s)
			require.True(t, s.Verdict.Ready, s.Verdict.Message)
			c.inside().Reaches(traffic.HTTP, s.At(80), "a-1", "a-2")
		})
	}
}

func TestClientsAreAdmittedOnlyOnRequest(t *testing.T) {
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		c := tighten(r.Rig)
		s := r.forwarded("web")
		s.Endpoints[0].Node = "a-1"
		notReady(t, s, "TCP 30001 from 0.0.0.0/0", manageGroup)
		require.Empty(t, groupCalls(c.Cloud.Writes()))
	})
	t.Run("IP as a backend", func(t *testing.T) {
		c := tighten(rig.New(t))
		s := c.Service("web", "elb.id", addBalancer(c.Rig, inSubnet(c.Rig)+`,"ip_target_enable":true`))
		notReady(t, s, "TCP 30001 from 0.0.0.0/0", manageGroup)
		c.requireRules("tcp 30001 " + c.source)
	})
}

func TestWithoutTheRightToReadGroupsNothingIsWrittenOrReported(t *testing.T) {
	for _, action := range []string{"vpc:ports:get", "vpc:securityGroups:get"} {
		c := tighten(rig.New(t))
		useShippedPolicy(c.Rig, action)
		s := c.Service("web")
		s.Converge()
		require.Empty(t, groupCalls(c.Cloud.Writes()))
		c.Cloud.ResetCalls()
		s.Converge()
		require.Empty(t, c.Cloud.Calls())
	}
}

func TestAStockGroupLimitsNoNumberOfServices(t *testing.T) {
	c := tighten(rig.New(t, func(o *sim.Options) {
		o.Quotas, o.CarriesTraffic = sim.LiftedQuotas, func(name string) bool { return strings.HasSuffix(name, "-59") }
	}))
	var all []*rig.Service
	for i := range 60 {
		all = append(all, c.Service(fmt.Sprint("web-", i)))
		all[i].Spec.Ports[0].Protocol, all[i].Spec.Ports[0].NodePort = corev1.ProtocolUDP, int32(30000+i)
		all[i].Converge()
	}
	c.Restart()
	for _, s := range all[:59] {
		s.Delete()
	}
	c.requireRules("udp 30000-32767 "+c.source, "icmp "+c.source)
	c.inside().Reaches(traffic.UDP, all[59].At(80), "a-1", "a-2")
}

func TestRulesOutlastEditsOfTheSetting(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("dns")
	s.Spec.Ports[0].Protocol = corev1.ProtocolUDP
	s.Converge()
	c.Writes()
	for _, value := range []string{"perhaps", "true", "perhaps", ""} {
		c.Restart()
		s.Annotate(manageGroup, value).Settle()
		c.requireRules("udp 30001 "+c.source, "icmp "+c.source)
	}
	require.NotContains(t, c.Writes(), "DeleteSecurityGroupRule")
	s.Annotate(manageGroup, "false").Settle()
	require.Empty(t, c.managed())
}

func TestAPodWithoutAHealthCheckProvesNoGroupOpen(t *testing.T) {
	r := rig.New(t, rig.ClosedSecurityGroup)
	r.OwnPrograms = true
	s := r.Service("web", "elb.enable-cross-vpc", "true", "elb.health-check-flag", "off", "elb.protocol-port", "http:80", "hawser.io/manage-security-group", "true")
	s.Spec.AllocateLoadBalancerNodePorts, s.Spec.Ports[0].NodePort = new(false), 0
	s.AddPod("web-1", "node-1", "172.16.0.2").Converge()
	s.Unannotate("hawser.io/manage-security-group").Converge()
	s.Endpoints = nil
	s.AddPod("web-2", "node-2", "172.16.1.2").Converge()
	servers := r.Cloud.State().Servers
	i := slices.IndexFunc(servers, func(server sim.Server) bool { return server.Name == "node-2" })
	require.Len(t, servers[i].NICs[0].SecurityGroupIDs, 2, "the pod's new node has Hawser's group")
}

func TestRulesWithAnUnknownMarkAreSomeoneElses(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web", manageGroup, "true")
	s.Converge()
	for i, description := range []string{"hawser/v2 kind=Gateway uid=1", "hawser/v1 cluster=cluster-1 shared hawser/v2 kind=Gateway uid=1"} {
		c.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule", fmt.Sprintf(
			`{"security_group_id":%q,"direction":"ingress","protocol":"tcp","multiport":"%d","remote_ip_prefix":%q,"description":%q}`, c.managed()[0].ID, 8000+i, c.source, description))
	}
	s.Delete()
	c.requireRules("tcp 8000 "+c.source, "tcp 8001 "+c.source)
	c.Kept = 1
}

func TestAGroupThatGetsARuleDuringItsDeletionStays(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web", manageGroup, "true")
	s.Converge()
	id, added := c.managed()[0].ID, false
	c.Cloud.Inject(sim.Fault{Operation: "ShowPort", Match: func(call sim.Call) bool {
		if strings.HasSuffix(call.Path, c.nicOf("a-1")) && !added {
			added = true
			c.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule",
				fmt.Sprintf(`{"security_group_id":%q,"direction":"ingress","protocol":"tcp","multiport":"22","remote_ip_prefix":"10.9.0.0/16"}`, id))
		}
		return false
	}})
	s.MarkDeleted()
	syncDespiteErrors(s)
	c.requireRules("tcp 22 10.9.0.0/16")
	c.Kept = 1
}

func (c *tightCluster) nicOf(name string) string {
	servers := c.Cloud.State().Servers
	return servers[slices.IndexFunc(servers, func(s sim.Server) bool { return s.Name == name })].NICs[0].ID
}
