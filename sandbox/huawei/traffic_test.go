package huawei_test

import (
	"fmt"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
)

func tcpService(t *testing.T, opts huawei.Options) service {
	f := newFixture(t, opts)
	return f.service(f.dedicated(""), "TCP", `,"keepalive_timeout":4000`)
}

var quick = huawei.Options{Second: 10 * time.Millisecond}

func TestAlgorithmsWeightsAndStickinessShareOutConnections(t *testing.T) {
	s := tcpService(t, huawei.Options{})
	s.add(s.echo("a"), 2)
	s.add(s.echo("b"), 1)
	s.add(s.echo("c"), 0)
	require.Equal(t, map[string]int{"a": 4, "b": 2}, s.tally(6))
	s.update("pool", s.pool, `"session_persistence":{"type":"SOURCE_IP"}`)
	require.Len(t, s.tally(6), 1)
	s.update("pool", s.pool, `"session_persistence":null`)
	require.Len(t, s.tally(6), 2)
	s.update("pool", s.pool, `"lb_algorithm":"SOURCE_IP"`)
	require.Len(t, s.tally(6), 1)
}

func TestLeastConnectionsFillsTheIdleMember(t *testing.T) {
	s := tcpService(t, huawei.Options{})
	s.update("pool", s.pool, `"lb_algorithm":"LEAST_CONNECTIONS"`)
	for _, name := range []string{"a", "b"} {
		s.add(s.echo(name), 1)
		for range 3 {
			require.Equal(t, name+" 203.0.113.7", talk(s.dial(client, s.front)))
		}
	}
}

func TestWeightZeroKeepsConnectionsAndRemovalCutsThem(t *testing.T) {
	s := tcpService(t, huawei.Options{})
	member := s.members() + "/" + s.add(s.echo("a"), 1)
	open := s.dial(client, s.front)
	require.NotEmpty(t, talk(open))
	s.do(put, "elb", member, `{"member":{"weight":0}}`)
	require.NotEmpty(t, talk(open))
	require.Empty(t, s.ask(client, s.front))
	s.do(del, "elb", member, "")
	require.Empty(t, talk(open))
}

func TestADrainingMemberKeepsItsConnectionsUntilTheTimeout(t *testing.T) {
	for timeout, survives := range map[int]bool{4000: true, 10: false} {
		s := tcpService(t, quick)
		s.update("pool", s.pool, `"connection_drain":{"enable":true,"timeout":%d}`, timeout)
		member, open := s.add(s.echo("a"), 1), s.dial(client, s.front)
		require.NotEmpty(t, talk(open))
		s.do(del, "elb", s.members()+"/"+member, "")
		require.Empty(t, s.ask(client, s.front))
		poll.UntilTrue(s.t, "the change to reach the open connection", func() bool { return (talk(open) != "") == survives })
	}
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	s := tcpService(t, quick)
	s.add(s.echo("a"), 1)
	s.update("listener", s.listener, `"keepalive_timeout":10`)
	conn := s.dial(client, s.front)
	require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func TestOnlyMembersThatPassGetTraffic(t *testing.T) {
	s := tcpService(t, quick)
	a := s.echo("a")
	s.monitor(`"type":"TCP"`)
	s.add(a, 1)
	s.add(must(s.AddServer(huawei.ServerSpec{Name: "deaf"})), 1)
	s.awaitHealth("ONLINE", "OFFLINE")
	require.Equal(t, map[string]int{"a": 4}, s.tally(4))
	require.NoError(t, s.SetServerStatus(a.ID, "SHUTOFF"))
	require.Empty(t, s.ask(client, s.front))
	s.awaitHealth("OFFLINE", "OFFLINE")
	require.NoError(t, s.SetServerStatus(a.ID, "ACTIVE"))
	s.awaitHealth("ONLINE", "OFFLINE")
	require.NoError(t, s.DeleteServer(a.ID, huawei.Gone))
	s.awaitHealth("OFFLINE", "OFFLINE")
}

func TestAMemberGetsNoTrafficBeforeItsProbesPass(t *testing.T) {
	s := tcpService(t, huawei.Options{Second: time.Hour})
	s.monitor(`"type":"TCP"`)
	s.add(s.echo("a"), 1)
	s.awaitHealth("INITIAL")
	require.Empty(t, s.ask(client, s.front))
}

func (f fixture) allow(group, fields string) {
	f.t.Helper()
	f.create("vpc", "/v3/{p}/vpc/security-group-rules", "security_group_rule", `"security_group_id":%q,"direction":"ingress",%s`, group, fields)
}

func (f fixture) guardedEcho() (huawei.Server, string) {
	group := must(f.AddSecurityGroup("tight")).ID
	return f.echoServer(huawei.ServerSpec{Name: "a", SecurityGroupIDs: []string{group}}), group
}

func TestSecurityGroupsFilterProbesButNotLayer4Clients(t *testing.T) {
	s := tcpService(t, quick)
	server, group := s.guardedEcho()
	s.add(server, 1)
	s.monitor(`"type":"TCP"`)
	s.awaitHealth("OFFLINE")
	s.allow(group, `"protocol":"tcp","multiport":"30000-32767","remote_ip_prefix":"10.0.1.0/24"`)
	s.awaitHealth("ONLINE")
	require.Equal(t, "a 203.0.113.7", s.ask(client, s.front))
	s.update("loadbalancer", s.lb.ID, `"ip_target_enable":true`)
	require.Empty(t, s.ask(client, s.front))
}

func TestUDPIsForwardedOnceItsProbeAndPingAreAllowed(t *testing.T) {
	f := newFixture(t, quick)
	s := f.service(f.shared(), "UDP", "")
	server, group := f.guardedEcho()
	f.allow(group, `"protocol":"udp","remote_ip_prefix":"100.125.0.0/16"`)
	s.add(server, 1)
	s.add(must(s.AddServer(huawei.ServerSpec{Name: "deaf"})), 1)
	s.monitor(`"type":"UDP_CONNECT"`)
	f.awaitHealth("OFFLINE", "OFFLINE")
	f.allow(group, `"protocol":"icmp"`)
	f.awaitHealth("ONLINE", "OFFLINE")
	conn := must(f.Network().DialUDP(client, s.front))
	defer conn.Close()
	require.Contains(t, talk(conn), "a 100.125.")
}

func TestAccessListsApplyWithoutClosingTheListener(t *testing.T) {
	s := tcpService(t, huawei.Options{})
	s.add(s.echo("a"), 1)
	open, other := s.dial(client, s.front), netip.MustParseAddr("192.0.2.1")
	require.NotEmpty(t, talk(open))
	admitted := func() [2]bool { return [2]bool{s.ask(client, s.front) != "", s.ask(other, s.front) != ""} }
	group := s.elb("ipgroup", `"ip_list":[{"ip":"203.0.113.0/24"}]`)
	s.update("listener", s.listener, `"ipgroup":{"ipgroup_id":%q}`, group)
	require.Equal(t, [2]bool{true, false}, admitted())
	s.update("ipgroup", group, `"ip_list":[{"ip":"192.0.2.1"}]`)
	require.Equal(t, [2]bool{false, true}, admitted())
	s.update("listener", s.listener, `"ipgroup":{"type":"black"}`)
	require.Equal(t, [2]bool{true, false}, admitted())
	s.update("listener", s.listener, `"ipgroup":{"enable_ipgroup":false}`)
	require.Equal(t, [2]bool{true, true}, admitted())
	require.NotEmpty(t, talk(open))
	require.ErrorContains(t, s.Console(del, "elb", v3+"ipgroups/"+group, nil, nil), "409")
}

func TestMembersSeeTheSourceThatTheirKindImplies(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	server := f.echoServer(huawei.ServerSpec{Name: "a", IPv6: true})
	s := f.service(f.dedicated(fmt.Sprintf(`,"ipv6_vip_virsubnet_id":%q`, f.DefaultSubnet().ID)), "TCP", "")
	s.add(server, 1)
	require.Empty(t, f.ask(server.Address, s.front), "a member cannot be a client too")
	client6, front6 := netip.MustParseAddr("2001:db8:ffff::7"), netip.AddrPortFrom(s.lb.IPv6VIP, 80)
	require.Empty(t, f.ask(client6, front6), "IPv6 needs an IPv6 member")
	f.create("elb", s.members(), "member", `"address":%q,"protocol_port":%d,"subnet_cidr_id":%q`, server.IPv6Address, nodePort, f.DefaultSubnet().ID)
	require.Equal(t, "a "+client6.String(), f.ask(client6, front6))

	s = f.service(f.dedicated(`,"ip_target_enable":true`), "TCP", "")
	f.create("elb", s.members(), "member", `"address":%q,"protocol_port":%d`, server.Address, nodePort)
	require.Equal(t, "a "+s.lb.Source.String(), f.ask(client, s.front))
}

func TestChangesReachTheDataPathOnlyAfterTheLag(t *testing.T) {
	for lag, arrives := range map[time.Duration]bool{time.Hour: false, 10 * time.Millisecond: true} {
		s := tcpService(t, huawei.Options{ApplyLag: lag})
		s.add(s.echo("a"), 1)
		poll.UntilTrue(s.t, "the change to reach new connections", func() bool { return (s.ask(client, s.front) != "") == arrives })
	}
}

func TestDNATRulesForwardAndCanBeMoved(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	gateway, public := must(f.AddNATGateway("g", "")), must(f.AddEIP(huawei.EIPSpec{}))
	fields := func(server huawei.Server) string {
		return fmt.Sprintf(`"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"TCP","external_service_port":80,"internal_service_port":%d,"port_id":%q`,
			gateway.ID, public.ID, nodePort, server.NICs[0].ID)
	}
	front, b := netip.AddrPortFrom(public.Address, 80), f.echo("b")
	rule := f.create("nat", "/v2/{p}/dnat_rules", "dnat_rule", "%s", fields(f.echo("a")))
	require.Equal(t, "a 203.0.113.7", f.ask(client, front))
	require.ErrorContains(t, f.Console(post, "nat", "/v2/{p}/dnat_rules", `{"dnat_rule":{`+fields(b)+`}}`, nil), "400 NAT.0305")
	f.do(put, "nat", "/v2/{p}/dnat_rules/"+rule, `{"dnat_rule":{%s}}`, fields(b))
	require.Equal(t, "b 203.0.113.7", f.ask(client, front))
	f.do(del, "nat", "/v2/{p}/nat_gateways/"+gateway.ID+"/dnat_rules/"+rule, "")
	require.Empty(t, f.ask(client, front))
}
