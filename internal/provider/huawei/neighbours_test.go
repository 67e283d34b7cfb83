package huawei_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// openToAll names the nodes on which a security group admits everyone to the Service's node port.
func (c *tightCluster) openToAll(s *rig.Service) []string {
	return c.openToAllOn(s.Spec.Ports[0].NodePort)
}

func (c *tightCluster) openToAllOn(number int32) (names []string) {
	port := fmt.Sprint(number)
	for _, node := range c.Nodes {
		for _, group := range c.Cloud.State().SecurityGroups {
			opens := slices.ContainsFunc(group.Rules, func(r sim.SecurityGroupRule) bool { return r.Ports == port && r.RemotePrefix == "0.0.0.0/0" })
			if opens && slices.Contains(c.groupsOf(node.Name), group.ID) {
				names = append(names, node.Name)
			}
		}
	}
	return names
}

func TestDNATOpensAllNodes(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		c := tighten(r.Rig)
		s, other := r.forwarded("web").Annotate(manageGroup, "true"), r.forwarded("other").Annotate(manageGroup, "true")
		s.Endpoints[0].Node, other.Endpoints[0].Node, other.Spec.Ports[0].Port = "a-1", "a-2", 81
		s.Converge()
		other.Converge()
		r.Service("balanced", manageGroup, "true").Converge()
		require.Equal(t, []string{"a-1"}, c.openToAll(s))
		require.Equal(t, []string{"a-2"}, c.openToAll(other))
		s.Serves("a-1")

		r.Restart()
		r.Node("a-1").Ready = false
		s.Converge()
		s.Serves("a-2")
		require.Equal(t, []string{"a-2"}, c.openToAll(s))
		notReady(t, s.Unannotate(manageGroup), "security groups block")
		require.Empty(t, c.openToAll(s))
		r.Cloud.ResetCalls()
		s.Settle()
		require.Empty(t, r.Cloud.Calls(), "a group that has gone is not looked for again")
	})
}

func TestADNATRuleInTheClustersGroupMovesOnceThatReachesOtherNodes(t *testing.T) {
	r := newNATRig(t)
	c := tighten(r.Rig)
	s := r.forwarded("web")
	s.Endpoints[0].Node = "a-1"
	s.Settle()
	// A rule for the node port, in the cluster's group, on the rule's node alone.
	c.Nodes = c.Nodes[:1]
	balanced := r.Service("balanced", manageGroup, "true")
	balanced.Converge()
	c.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule", fmt.Sprintf(
		`{"security_group_id":%q,"description":%q,"direction":"ingress","protocol":"tcp","multiport":"30001","remote_ip_prefix":"0.0.0.0/0"}`,
		c.managed()[0].ID, s.Snapshot().Owner.Mark()))
	r.Restart()
	refused(r.Rig, s.Annotate(manageGroup, "true"))
	ready(t, s)

	c.join("a-3")
	balanced.Converge()
	s.Converge()
	require.Equal(t, []string{"a-1"}, c.openToAll(s))
	s.Serves("a-1")
}

func TestForeignMadePublic(t *testing.T) {
	r := rig.New(t)
	id, eip := addBalancer(r, inSubnet(r)), addEIP(r)
	addListener(r, id, 22)
	const why = "listeners that are not of namespace shop"
	for _, annotations := range [][]string{{newEIP, rig.PublicIP}, {"elb.eip-id", eip.ID}, {"elb.custom-eip-id", eip.ID}} {
		s := r.Service("web", "elb.id", id).Annotate(annotations...)
		refused(r, s, why)
		notReady(t, s, why)
		s.Delete()
	}
	s := r.Service("web", "elb.id", id)
	s.Spec.LoadBalancerIP = eip.Address.String()
	refused(r, s, why)
	s.Spec.LoadBalancerIP = ""
	s.Converge()
	refused(r, s.Annotate(newEIP, rig.PublicIP), why)
	require.Nil(t, s.Balancer().EIP)

	r.SetDefaults(`{"existing-resource-namespaces":["shop"]}`)
	s.Annotate(newEIP, rig.PublicIP).Converge()
	require.NotNil(t, s.Balancer().EIP)

	r.SetDefaults(`{}`)
	refused(r, s, why)
	ready(t, s)
}

func TestAnOwnerDoesNotMakeTheServicesOnItsLBPublic(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"existing-resource-namespaces":["infra"]}`)
	owner := r.Service("owner")
	owner.Converge()
	sharer := r.Service("guest", "elb.id", owner.Balancer().ID)
	sharer.Namespace, sharer.Spec.Ports[0].Port = "infra", 81
	sharer.Converge()
	refused(r, owner.Annotate(newEIP, rig.PublicIP), "listeners that are not of namespace shop")
	owner.Unannotate(newEIP).Annotate("hawser.io/ipv6-bandwidth-id", addSharedBandwidth(r)).Spec.IPFamilies = dualStack
	refused(r, owner, "ipv6-bandwidth-id")
	sharer.Delete()
}

func TestTenancyGaps(t *testing.T) {
	r := rig.New(t)
	subnet, bandwidth := r.Cloud.DefaultSubnet().ID, addSharedBandwidth(r)
	inAutocreate := func(fields string, id string) []string {
		return []string{"elb.class", "performance", "elb.autocreate", "{" + fmt.Sprintf(fields, id) + "}"}
	}
	for _, annotations := range [][]string{
		{"elb.subnet-id", subnet},
		{"elb.backend.subnet-id", subnet},
		{"elb.enterpriseID", teamA},
		{"elb.acl-id", addIPGroup(r, officeRange), "elb.acl-status", "on", "elb.acl-type", "white"},
		{"hawser.io/ipv6-bandwidth-id", bandwidth},
		{newEIP, fmt.Sprintf(`{"share_type":"WHOLE","share_id":%q}`, bandwidth)},
		inAutocreate(`"vip_subnet_cidr_id":%q`, subnet),
		inAutocreate(`"ipv6_vip_virsubnet_id":%q`, subnet),
		inAutocreate(`"elb_virsubnet_ids":[%q]`, subnet),
		inAutocreate(`"type":"public","bandwidth_sharetype":"WHOLE","bandwidth_id":%q`, bandwidth),
	} {
		const why = "namespace shop may not name existing cloud resources"
		r.SetDefaults(`{}`)
		serving, newcomer := r.Service("serving", annotations...), r.Service("newcomer", annotations...)
		serving.Spec.IPFamilies, newcomer.Spec.IPFamilies = dualStack, dualStack
		serving.Converge()

		r.SetDefaults(`{"existing-resource-namespaces":["infra"]}`)
		refused(r, newcomer, why)
		notReady(t, newcomer, why)
		failsCheck(t, r, newcomer)
		refused(r, serving, why)
		ready(t, serving)
		newcomer.Delete()
		serving.Delete()
	}

	r.SetDefaults(fmt.Sprintf(`{"existing-resource-namespaces":[],"subnet-id":%q,"eip-auto-create-option":{"share_type":"WHOLE","share_id":%q}}`, subnet, bandwidth))
	s := r.Service("by-default", newEIP, `{"ip_type":"5_bgp"}`, "elb.subnet-id", subnet)
	s.Converge()
	refused(r, s.Annotate("elb.acl-id", addIPGroup(r, officeRange), "elb.acl-status", "on", "elb.acl-type", "black"), "may not name")
}

func TestAnAddressComesAfterTheNarrowingOfTheSameEdit(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.protocol-port", "http:80")
	s.Converge()
	mend := r.Cloud.Inject(sim.Fault{Operation: "CreateIpGroup", Status: http.StatusBadRequest})
	s.Spec.LoadBalancerSourceRanges, s.Spec.IPFamilies = []string{officeRange}, dualStack
	syncDespiteErrors(s.Annotate(newEIP, rig.PublicIP))
	require.Nil(t, s.Balancer().EIP)
	require.False(t, s.Balancer().IPv6VIP.IsValid())
	mend()
	require.Len(t, s.Converge().Addresses, 2)
	require.NotNil(t, s.Balancer().EIP)
	from(r, office).Answer(traffic.HTTP, s.At(80))
}

func TestClientsReachAHostPortOnlyOnTheNodesOfItsPods(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("ssh", manageGroup, "true", "hws-hostNetwork", "true", "elb.id", addBalancer(c.Rig, inSubnet(c.Rig)+`,"ip_target_enable":true`))
	s.AddPod("a", "a-1", c.Node("a-1").InternalIPs[0].String()).Converge()
	c.Service("other", manageGroup, "true").Converge()
	require.Equal(t, []string{"a-1"}, c.openToAllOn(rig.PodPort))
	c.inside().Answer(traffic.HTTP, s.At(80))
}
