package huawei_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

// checkCalls runs lines of "service METHOD path body => answer". The answer is ok, or a part of the refusal, in which
// case nothing may have changed.
func checkCalls(t *testing.T, profile huawei.Profile, table string) {
	for line := range strings.Lines(strings.TrimSpace(table)) {
		call, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		f := newFixture(t, huawei.Options{Profile: profile})
		server := must(f.AddServer(huawei.ServerSpec{Name: "a", NICs: []huawei.NICSpec{{}, {}}}))
		s := f.service(f.dedicated(`,"l4_flavor_id":"`+f.FlavorID("L4")+`"`), "TCP", "")
		member, subnet := s.add(server, 1), f.DefaultSubnet()
		parts := append(strings.SplitN(strings.NewReplacer(
			"$v3/", v3, "$lb", s.lb.ID, "$listener", s.listener, "$pool", s.pool, "$member", member, "$eip", must(f.AddEIP(huawei.EIPSpec{})).ID,
			"$network", subnet.ID, "$subnet", subnet.IPv4SubnetID, "$zones", `"availability_zone_list":["`+f.Zones()[0]+`"]`,
			"$primary", server.Address.String(), "$secondary", server.NICs[1].Address.String(), "$port", server.NICs[0].ID,
			"$group", f.DefaultSecurityGroupID(), "$gateway", must(f.AddNATGateway("g", "")).ID,
		).Replace(call), " ", 4), "")
		before := f.State()
		if err := f.Console(parts[1], parts[0], parts[2], parts[3], nil); want == "ok" {
			assert.NoError(t, err, call)
		} else {
			assert.ErrorContains(t, err, want, call)
			assert.Equal(t, before, f.State(), call)
		}
	}
}

func TestBadCallsAreRefusedAndChangeNothing(t *testing.T) {
	checkCalls(t, huawei.HuaweiCloud, `
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet",$zones}} => ok
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$network",$zones}} => could not be found
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","elb_virsubnet_ids":["$subnet"],$zones}} => could not be found
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet"}} => availability_zone_list
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","Name":"x",$zones}} => unknown field "Name"
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","guaranteed":false,$zones}} => guaranteed
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","enterprise_project_id":"",$zones}} => 400 ELB.1202
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","vip_address":"$primary",$zones}} => already allocated
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","tags":[{"key":"a/b"}],$zones}} => not allowed
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","publicip":{"network_type":"5_bgp","bandwidth":{"size":5}},$zones}} => name is required
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","publicip_ids":["$eip"],$zones}} => ok
elb POST $v3/loadbalancers [] => not a JSON object
elb POST /v2/{p}/elb/loadbalancers {"loadbalancer":{"vip_subnet_id":"$subnet","tags":[]}} => Unrecognized attribute 'tags'
elb GET /v2/{p}/elb/loadbalancers/$lb => 404
elb GET /v2.0/lbaas/loadbalancers => 404 APIGW.0101
elb GET /v3/other/elb/loadbalancers => 400 Common.0018
elb GET $v3/loadbalancers?name= => must not be empty
elb GET $v3/loadbalancers?marker=$lb => together with limit
elb POST $v3/listeners {"listener":{"loadbalancer_id":"$lb","protocol":"UDP","protocol_port":80}} => ok
elb POST $v3/listeners {"listener":{"loadbalancer_id":"$lb","protocol":"TCP","protocol_port":80}} => 400 ELB.6200
elb POST $v3/listeners {"listener":{"loadbalancer_id":"$lb","protocol":"HTTP","protocol_port":81}} => no L7 flavor
elb POST $v3/listeners {"listener":{"loadbalancer_id":"$lb","protocol":"SCTP","protocol_port":81}} => must be one of
elb PUT $v3/listeners/$listener {"listener":{"protocol_port":81}} => unknown field
elb PUT $v3/listeners/$listener {"listener":{"transparent_client_ip_enable":false}} => can only be true
elb PUT $v3/listeners/$listener {"listener":{"keepalive_timeout":9}} => from 10 to 4000
elb PUT $v3/listeners/$listener {"listener":{"member_timeout":9}} => HTTP and HTTPS listeners only
elb DELETE $v3/listeners/$listener => 409 ELB.8907
elb DELETE $v3/pools/$pool => 409 ELB.8907
elb POST $v3/pools {"pool":{"listener_id":"$listener","protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}} => already using pool
elb PUT $v3/pools/$pool {"pool":{"session_persistence":{"type":"SOURCE_IP","persistence_timeout":61}}} => from 1 to 60
elb PUT $v3/pools/$pool {"pool":{"session_persistence":{"type":"SOURCE_IP","cookie_name":""}}} => only with APP_COOKIE
elb POST $v3/pools/$pool/members {"member":{"address":"$primary","protocol_port":30080,"subnet_cidr_id":"$subnet"}} => already present
elb POST $v3/pools/$pool/members {"member":{"address":"$secondary","protocol_port":1,"subnet_cidr_id":"$subnet"}} => ok
elb POST $v3/pools/$pool/members {"member":{"address":"10.0.2.9","protocol_port":1,"subnet_cidr_id":"$subnet"}} => not in subnet
elb POST $v3/pools/$pool/members {"member":{"address":"10.0.2.9","protocol_port":1}} => 400 ELB.8939
elb POST $v3/pools/$pool/members/batch-add {"members":[{"address":"$primary","protocol_port":1,"subnet_cidr_id":"$subnet"},{}]} => address is required
elb POST $v3/pools/$pool/members/batch-update {"members":[{"id":"$member","weight":0}]} => ok
elb POST $v3/pools/$pool/members/batch-delete {"members":[{"id":"$member","address":"$primary"}]} => Give either
elb POST $v3/healthmonitors {"healthmonitor":{"pool_id":"$pool","type":"UDP_CONNECT","delay":1,"timeout":1,"max_retries":1}} => must be one of
elb POST $v3/healthmonitors {"healthmonitor":{"pool_id":"$pool","type":"TCP","delay":1,"timeout":1,"max_retries":1,"monitor_port":0}} => monitor_port
elb POST $v3/certificates {"certificate":{"certificate":"x"}} => PEM
elb POST /v2.0/{p}/loadbalancers/$lb/tags/action {"action":"create","tags":[{"key":"a.b","value":""}]} => ok
vpc POST /v1/{p}/publicips {"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","name":"b","size":5,"id":""}} => id must not be empty
vpc POST /v1/{p}/publicips {"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","name":"b","size":301}} => multiple of 50
vpc POST /v1/{p}/publicips {"publicip":{"type":"5_bgp","alias":"a:b"},"bandwidth":{"share_type":"PER","name":"b","size":5}} => alias
vpc POST /v3/{p}/eip/publicips/$eip/associate-instance {"publicip":{"associate_instance_type":"ELB","associate_instance_id":"$lb"}} => ok
vpc GET /v1/{p}/subnets/$subnet => 404 VPC.0202
vpc POST /v3/{p}/vpc/security-group-rules {"security_group_rule":{"security_group_id":"$group","direction":"ingress","remote_ip_prefix":"0.0.0.0/0"}} => 409 VPC.9902
vpc POST /v1/{p}/security-group-rules {"security_group_rule":{"security_group_id":"$group","direction":"ingress","protocol":"tcp","port_range_min":1,"port_range_max":10}} => ok
vpc PUT /v3/{p}/ports/$port/remove-security-groups {"port":{"security_groups":["$group"]}} => at least one
vpc PUT /v2.0/ports/$port {"port":{"allowed_address_pairs":[{"ip_address":"0.0.0.0/0"}]}} => not valid
nat POST /v2/{p}/dnat_rules {"dnat_rule":{"nat_gateway_id":"$gateway","floating_ip_id":"$eip","protocol":"tcp","external_service_port":1,"internal_service_port":1}} => Exactly one
`)
}

func TestOTCKnowsOnlyWhatItsReferenceLists(t *testing.T) {
	checkCalls(t, huawei.OTC, `
elb POST /v2.0/lbaas/loadbalancers {"loadbalancer":{"vip_subnet_id":"$subnet"}} => ok
elb GET /v2/{p}/elb/loadbalancers => 404 APIGW.0101
elb POST $v3/pools/$pool/members/batch-add {} => 404 APIGW.0101
elb POST $v3/loadbalancers {"loadbalancer":{"vip_subnet_cidr_id":"$subnet","enterprise_project_id":"0",$zones}} => 400 ELB.1202
elb PUT $v3/pools/$pool {"pool":{"connection_drain":{"enable":true}}} => not supported
elb PUT $v3/pools/$pool/members/$member {"member":{"protocol_port":1}} => cannot be updated
elb POST $v3/pools/$pool/members {"member":{"address":"$secondary","protocol_port":1,"subnet_cidr_id":"$subnet"}} => primary NIC
elb POST $v3/listeners {"listener":{"loadbalancer_id":"$lb","protocol":"TLS","protocol_port":81}} => must be one of
elb POST /v2.0/{p}/loadbalancers/$lb/tags/action {"action":"create","tags":[{"key":"a.b","value":""}]} => not allowed
vpc PUT /v1/{p}/publicips/$eip {"publicip":{"alias":"a"}} => not supported
vpc GET /v1/{p}/ports => 404 APIGW.0101
vpc POST /v2.0/{p}/security-groups/$group/instance/action {"action":"add","ports":[{"id":"$port"}]} => ok
nat POST /v2.0/dnat_rules {"dnat_rule":{"nat_gateway_id":"$gateway","floating_ip_id":"$eip","protocol":"tcp","external_service_port":1,"internal_service_port":1,"port_id":"$port"}} => ok
nat GET /v2/{p}/dnat_rules => 404 APIGW.0101
`)
}

func TestOTCIgnoresUnlistedFilters(t *testing.T) {
	for profile, want := range map[huawei.Profile]int{huawei.HuaweiCloud: 0, huawei.OTC: 1} {
		f := newFixture(t, huawei.Options{Profile: profile})
		must(f.AddEIP(huawei.EIPSpec{}))
		var page struct{ PublicIPs []struct{} }
		require.NoError(t, f.Console(get, "vpc", "/v1/{p}/publicips?port_id=other", nil, &page))
		require.Len(t, page.PublicIPs, want, profile)
	}
}

func TestQuotasAreEnforced(t *testing.T) {
	f := newFixture(t, huawei.Options{Quotas: huawei.Quotas{IPGroups: huawei.NoneAllowed}})
	create := func() error { return f.Console(post, "elb", v3+"ipgroups", `{"ipgroup":{"ip_list":[]}}`, nil) }
	require.ErrorContains(t, create(), "409 ELB.8905")
	f.SetQuotas(huawei.Quotas{IPGroups: 1})
	require.NoError(t, create())
	require.ErrorContains(t, create(), "409 ELB.8905")
}

func TestConsoleWorkIsUncountedAndStateIsACopy(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	f.Deny("elb")
	f.dedicated(`,"tags":[{"key":"k","value":"v"}]`)
	require.Empty(t, f.Calls())
	require.Empty(t, f.Leftovers())
	lb := f.State().LoadBalancers[0]
	lb.Tags["k"], lb.Zones[0] = "changed", "changed"
	require.Equal(t, huawei.Tags{"k": "v"}, f.State().LoadBalancers[0].Tags)
	require.Equal(t, f.Zones()[:1], f.State().LoadBalancers[0].Zones)
}
