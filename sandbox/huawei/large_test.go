package huawei_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

func TestOnlyChosenLoadBalancersCarryTraffic(t *testing.T) {
	f := newFixture(t, huawei.Options{Second: time.Millisecond, CarriesTraffic: func(name string) bool { return name == "chosen" }})
	server := f.echo("a")
	chosen, other := f.service(f.dedicated(`,"name":"chosen"`), "TCP", ""), f.service(f.dedicated(""), "TCP", "")
	for _, s := range []service{chosen, other} {
		s.add(server, 1)
		s.monitor(`"type":"TCP"`)
	}
	f.awaitHealth(huawei.HealthOnline, huawei.HealthOnline)
	require.Equal(t, map[string]int{"a": 1}, chosen.tally(1))
	require.Equal(t, map[string]int{"": 1}, other.tally(1))

	require.NoError(t, f.SetServerStatus(server.ID, "SHUTOFF"))
	f.awaitHealth(huawei.HealthOffline, huawei.HealthOffline)
}

func TestTrafficFollowsAnEIPToAnotherLoadBalancer(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	eip := must(f.AddEIP(huawei.EIPSpec{}))
	front := netip.AddrPortFrom(eip.Address, 80)
	for _, name := range []string{"a", "b"} {
		s := f.service(f.dedicated(""), "TCP", "")
		s.add(f.echo(name), 1)
		require.NoError(t, f.BindEIP(eip.ID, s.lb.ID))
		require.Equal(t, name+" "+client.String(), f.ask(client, front))
		require.NoError(t, f.UnbindEIP(eip.ID))
		require.Empty(t, f.ask(client, front))
	}
}

func TestARuleForARemoteGroupAdmitsServersThatJoinLater(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	inGroup := []string{must(f.AddSecurityGroup("members-only")).ID}
	s := f.service(f.dedicated(`,"ip_target_enable":true`), "TCP", "")
	s.add(f.echoServer(huawei.ServerSpec{Name: "a", SecurityGroupIDs: inGroup}), 1)
	insider := must(f.AddServer(huawei.ServerSpec{Name: "insider", SecurityGroupIDs: inGroup}))
	outsider := must(f.AddServer(huawei.ServerSpec{Name: "outsider"}))
	require.NotEmpty(t, f.ask(insider.Address, s.front))
	require.Empty(t, f.ask(outsider.Address, s.front))

	require.NoError(t, f.DeleteServer(insider.ID, huawei.Gone))
	require.Empty(t, f.ask(insider.Address, s.front))
}

// BenchmarkLargeCloud fills a cloud as the scale benchmark does, lists its members and deletes a third of its servers.
func BenchmarkLargeCloud(b *testing.B) {
	const servers, balancers, membersEach = 5000, 1000, 100
	for b.Loop() {
		f := newFixture(b, huawei.Options{
			SubnetCIDR: netip.MustParsePrefix("10.0.0.0/18"), Quotas: huawei.LiftedQuotas,
			CarriesTraffic: func(string) bool { return false },
		})
		began := time.Now()
		lap := func(unit string) {
			b.ReportMetric(time.Since(began).Seconds(), unit)
			began = time.Now()
		}
		all := make([]huawei.Server, servers)
		for i := range all {
			all[i] = must(f.AddServer(huawei.ServerSpec{Name: fmt.Sprint("node-", i)}))
		}
		lap("s/servers")
		for i := range balancers {
			f.addFullBalancer(all[i*membersEach%servers:][:membersEach])
		}
		lap("s/balancers")
		require.Equal(b, balancers*membersEach, f.countMembers())
		lap("s/listing")
		require.Len(b, f.State().Members, balancers*membersEach)
		lap("s/state")
		for _, server := range all[:servers/3] {
			require.NoError(b, f.DeleteServer(server.ID, huawei.Gone))
		}
		lap("s/deletions")
	}
}

func (f fixture) addFullBalancer(servers []huawei.Server) {
	subnet := f.DefaultSubnet().IPv4SubnetID
	var lb huawei.LoadBalancer
	lb.ID = f.elb("loadbalancer", `"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]`, subnet, f.Zones()[0])
	s := f.service(lb, "TCP", "")
	s.monitor(`"type":"TCP"`)
	var members []string
	for _, server := range servers {
		members = append(members, fmt.Sprintf(`{"address":%q,"protocol_port":%d,"subnet_cidr_id":%q}`, server.Address, nodePort, subnet))
	}
	f.do(post, "elb", s.members()+"/batch-add", `{"members":[%s]}`, strings.Join(members, ","))
}

func (f fixture) countMembers() (count int) {
	for marker := ""; ; {
		var page struct {
			Info struct {
				Next  string `json:"next_marker"`
				Count int    `json:"current_count"`
			} `json:"page_info"`
		}
		require.NoError(f.t, f.Console(get, "elb", v3+"members?limit=2000"+marker, nil, &page))
		if count += page.Info.Count; page.Info.Next == "" {
			return count
		}
		marker = "&marker=" + page.Info.Next
	}
}
