package huawei_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/basic"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/sdkerr"
	ecs "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2"
	ecsmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"
	eip "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v2"
	eipmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v2/model"
	elbv2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v2"
	v2model "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v2/model"
	elb "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v3/model"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/test/poll"
)

// sdk reaches the cloud through a tlsproxy. With keys and a project the SDK asks neither IAM nor metadata.
func (f fixture) sdk(service, secret string) *core.HcHttpClient {
	proxy := must(tlsproxy.Start(f.Domain(), f.Cloud))
	f.t.Cleanup(proxy.Close)
	credentials := must(basic.NewCredentialsBuilder().WithAk(f.AccessKey()).WithSk(secret).WithProjectId(f.ProjectID()).SafeBuild())
	return must(core.NewHcHttpClientBuilder().WithEndpoints([]string{f.Endpoint(service)}).WithCredential(credentials).
		WithHttpConfig(config.DefaultHttpConfig().WithHttpRoundTripper(proxy.Transport())).SafeBuild())
}

func (f fixture) elbClient() *elb.ElbClient { return elb.NewElbClient(f.sdk("elb", f.SecretKey())) }

// outcome is the status and code of a refusal, "ok", or "no answer".
func outcome[T any](_ T, err error) string {
	var refusal *sdkerr.ServiceResponseError
	switch {
	case errors.As(err, &refusal):
		return fmt.Sprint(refusal.StatusCode, " ", refusal.ErrorCode)
	case err != nil:
		return "no answer"
	}
	return "ok"
}

func createGroup(c *elb.ElbClient) string {
	return outcome(c.CreateIpGroup(&model.CreateIpGroupRequest{Body: &model.CreateIpGroupRequestBody{
		Ipgroup: &model.CreateIpGroupOption{IpList: []model.CreateIpGroupIpOption{{Ip: "192.0.2.0/24"}}},
	}}))
}

func TestTheSDKBuildsADedicatedLoadBalancerThatServesAndDeletesIt(t *testing.T) {
	f := newFixture(t, huawei.Options{Second: 10 * time.Millisecond})
	c, server, subnet := f.elbClient(), f.echo("a"), f.DefaultSubnet().IPv4SubnetID
	const name = "a b+c/é&=~"
	lb := must(c.CreateLoadBalancer(&model.CreateLoadBalancerRequest{Body: &model.CreateLoadBalancerRequestBody{Loadbalancer: &model.CreateLoadBalancerOption{
		Name: new(name), VipSubnetCidrId: &subnet, AvailabilityZoneList: f.Zones(), Tags: &[]model.Tag{{Key: new("k"), Value: new("v")}},
		Publicip: &model.CreateLoadBalancerPublicIpOption{NetworkType: "5_bgp",
			Bandwidth: &model.CreateLoadBalancerBandwidthOption{Name: new("b"), Size: new(int32(5))}},
	}}})).Loadbalancer
	listener := must(c.CreateListener(&model.CreateListenerRequest{Body: &model.CreateListenerRequestBody{Listener: &model.CreateListenerOption{
		LoadbalancerId: lb.Id, Protocol: "TCP", ProtocolPort: new(int32(80)),
	}}})).Listener
	pool := must(c.CreatePool(&model.CreatePoolRequest{Body: &model.CreatePoolRequestBody{Pool: &model.CreatePoolOption{
		ListenerId: &listener.Id, Protocol: "TCP", LbAlgorithm: "ROUND_ROBIN",
	}}})).Pool
	monitor := must(c.CreateHealthMonitor(&model.CreateHealthMonitorRequest{Body: &model.CreateHealthMonitorRequestBody{Healthmonitor: &model.CreateHealthMonitorOption{
		PoolId: pool.Id, Type: "TCP", Delay: 1, Timeout: 1, MaxRetries: 1,
	}}})).Healthmonitor
	member := model.BatchCreateMembersOption{Address: server.Address.String(), ProtocolPort: nodePort, SubnetCidrId: &subnet}
	added := *must(c.BatchCreateMembers(&model.BatchCreateMembersRequest{PoolId: pool.Id, Body: &model.BatchCreateMembersRequestBody{
		Members: []model.BatchCreateMembersOption{member, member},
	}})).Members
	require.Equal(t, []string{"successful", "existed"}, []string{added[0].RetStatus, added[1].RetStatus})

	f.awaitHealth(huawei.HealthOnline)
	require.Equal(t, "a 203.0.113.7", f.ask(client, netip.MustParseAddrPort(*lb.Eips[0].EipAddress+":80")))
	listed := *must(c.ListLoadBalancers(&model.ListLoadBalancersRequest{Name: &[]string{name, "zz"}})).Loadbalancers
	require.Equal(t, listener.Id, listed[0].Listeners[0].Id)
	require.Equal(t, "v", *listed[0].Tags[0].Value)
	require.Equal(t, monitor.Id, must(c.ShowPool(&model.ShowPoolRequest{PoolId: pool.Id})).Pool.HealthmonitorId)
	members := *must(c.ListAllMembers(&model.ListAllMembersRequest{LoadbalancerId: &[]string{lb.Id}})).Members
	require.Equal(t, server.ID, *members[0].InstanceId)
	require.Equal(t, "ONLINE", members[0].Status[0].OperatingStatus)
	require.Len(t, *must(c.ListFlavors(&model.ListFlavorsRequest{Type: &[]string{"L4"}})).Flavors, 3)
	require.Len(t, (*must(c.ListAvailabilityZones(&model.ListAvailabilityZonesRequest{})).AvailabilityZones)[0], 3)
	require.EqualValues(t, 500, must(c.ShowQuota(&model.ShowQuotaRequest{})).Quota.MembersPerPool)
	var tree bytes.Buffer
	f.Tree(&tree)
	require.Contains(t, tree.String(), "└── member 10.0.1.2:30080 weight 1 ONLINE")
	require.Len(t, f.Leftovers(), 6)

	eips := eip.NewEipClient(f.sdk("vpc", f.SecretKey()))
	release := &eipmodel.DeletePublicipRequest{PublicipId: *lb.Eips[0].EipId}
	require.Equal(t, "500 VPC.0516", outcome(eips.DeletePublicip(release)))
	require.Equal(t, "409 ELB.8907", outcome(c.DeleteLoadBalancer(&model.DeleteLoadBalancerRequest{LoadbalancerId: lb.Id})))
	must(c.DeleteLoadBalancerForce(&model.DeleteLoadBalancerForceRequest{LoadbalancerId: lb.Id}))
	require.Len(t, f.Leftovers(), 1, "the EIP outlives its load balancer")
	must(eips.DeletePublicip(release))
	require.Empty(t, f.Leftovers())
}

func TestTheSDKBindsAnEIPToASharedLoadBalancer(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	c, eips := elbv2.NewElbClient(f.sdk("elb", f.SecretKey())), eip.NewEipClient(f.sdk("vpc", f.SecretKey()))
	lb := must(c.CreateLoadbalancer(&v2model.CreateLoadbalancerRequest{Body: &v2model.CreateLoadbalancerRequestBody{
		Loadbalancer: &v2model.CreateLoadbalancerReq{VipSubnetId: f.DefaultSubnet().IPv4SubnetID},
	}})).Loadbalancer
	made := must(eips.CreatePublicip(&eipmodel.CreatePublicipRequest{Body: &eipmodel.CreatePublicipRequestBody{
		Publicip: &eipmodel.CreatePublicipOption{Type: "5_bgp"},
		Bandwidth: &eipmodel.CreatePublicipBandwidthOption{Name: new("b"), Size: new(int32(1)),
			ShareType: eipmodel.GetCreatePublicipBandwidthOptionShareTypeEnum().PER},
	}})).Publicip
	require.Equal(t, "PENDING_CREATE", made.Status.Value())
	update := func(option eipmodel.UpdatePublicipOption) string {
		return must(eips.UpdatePublicip(&eipmodel.UpdatePublicipRequest{PublicipId: *made.Id,
			Body: &eipmodel.UpdatePublicipsRequestBody{Publicip: &option}})).Publicip.Status.Value()
	}
	require.Equal(t, "DOWN", update(eipmodel.UpdatePublicipOption{PortId: &lb.VipPortId, Alias: new("x")}), "an alias hides the port")
	require.Equal(t, "ELB", update(eipmodel.UpdatePublicipOption{PortId: &lb.VipPortId}))

	f.dedicated("")
	s := f.service(*f.State().LoadBalancer(lb.Id), "TCP", "")
	s.add(f.echo("a"), 1)
	require.Len(t, *must(c.ListLoadbalancers(&v2model.ListLoadbalancersRequest{})).Loadbalancers, 1, "v2 sees no dedicated ones")
	require.Equal(t, s.pool, (*must(c.ListListeners(&v2model.ListListenersRequest{})).Listeners)[0].DefaultPoolId)
	require.Equal(t, lb.VipSubnetId, (*must(c.ListMembers(&v2model.ListMembersRequest{PoolId: s.pool})).Members)[0].SubnetId)
	public := netip.MustParseAddrPort(*made.PublicIpAddress + ":80")
	require.Contains(t, f.ask(client, public), "a 100.125.")
	require.Equal(t, "DOWN", update(eipmodel.UpdatePublicipOption{}), "a missing port unbinds")
	require.Empty(t, f.ask(client, public))
}

func TestTheSDKReadsServers(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	c := ecs.NewEcsClient(f.sdk("ecs", f.SecretKey()))
	first := must(f.AddServer(huawei.ServerSpec{Name: "node-1", EIP: true, IPv6: true, NICs: []huawei.NICSpec{{}, {}}}))
	second := must(f.AddServer(huawei.ServerSpec{Name: "node-10"}))
	show := func(id string) (*ecsmodel.ShowServerResponse, error) {
		return c.ShowServer(&ecsmodel.ShowServerRequest{ServerId: id})
	}
	leaders := map[string]bool{}
	for range 10 {
		addresses := must(show(first.ID)).Server.Addresses[f.DefaultVPC().ID]
		require.Len(t, addresses, 5)
		leaders[addresses[0].Addr] = true
	}
	require.Greater(t, len(leaders), 1, "addresses come in no fixed order")
	page := must(c.ListServersDetails(&ecsmodel.ListServersDetailsRequest{Name: new("node-1"), Limit: new(int32(1)), Offset: new(int32(2))}))
	require.EqualValues(t, 2, *page.Count, "names match loosely")
	require.Equal(t, first.ID, (*page.Servers)[0].Id)
	require.Len(t, *must(c.ListServerInterfaces(&ecsmodel.ListServerInterfacesRequest{ServerId: first.ID})).InterfaceAttachments, 2)

	require.NoError(t, f.DeleteServer(first.ID, huawei.Gone))
	require.NoError(t, f.DeleteServer(second.ID, huawei.ShownAsDeleted))
	require.Equal(t, "404 Ecs.0114", outcome(show(first.ID)))
	require.Equal(t, "DELETED", must(show(second.ID)).Server.Status)
	require.Equal(t, "404 APIGW.0101", outcome(ecs.NewEcsClient(f.sdk("vpc", f.SecretKey())).ShowServer(&ecsmodel.ShowServerRequest{ServerId: second.ID})))
}

func TestBadSignaturesAreRefusedAndLockTheKey(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	good, bad := f.elbClient(), elb.NewElbClient(f.sdk("elb", "wrong"))
	f.SetClockSkew(16 * time.Minute)
	require.Equal(t, "401 APIGW.0301", createGroup(good))
	f.SetClockSkew(14 * time.Minute)
	require.Equal(t, "ok", createGroup(good))
	for i, afterwards := range []string{"ok", "401 APIGW.0301"} {
		failures := 5 + i
		for range failures {
			require.Equal(t, "401 APIGW.0301", createGroup(bad))
		}
		require.Equal(t, afterwards, createGroup(good), "after %d failures", failures)
	}
}

func TestFaultsApplyToTheChosenCalls(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	c := f.elbClient()
	seen := make(chan int, 10)
	f.OnWrite(func(huawei.Call) { seen <- len(f.State().IPGroups) })

	f.Inject(huawei.Fault{Operation: "CreateIpGroup", Skip: 1, Times: 1, Status: http.StatusConflict})
	require.Equal(t, []string{"ok", "409 ELB.8907"}, []string{createGroup(c), createGroup(c)})
	f.Inject(huawei.Fault{Service: "elb", Times: 1, LoseReply: true})
	require.Equal(t, "no answer", createGroup(c))
	f.Inject(huawei.Fault{Times: 1, LoseReply: true, Status: http.StatusGatewayTimeout})
	require.Equal(t, "504 APIGW.0203", createGroup(c))
	allow := f.Deny("elb")
	require.Equal(t, "403 ELB.9802", createGroup(c))
	allow()
	require.Equal(t, []int{1, 2, 3}, []int{<-seen, <-seen, <-seen}, "a call whose reply is lost takes effect")
	require.Len(t, f.Writes(), 5)

	arrived, done := make(chan bool, 1), make(chan string)
	release := f.Inject(huawei.Fault{Hang: true, Match: func(huawei.Call) bool { arrived <- true; return true }})
	go func() { done <- createGroup(c) }()
	<-arrived
	require.Len(t, f.State().IPGroups, 3)
	release()
	require.Equal(t, "ok", <-done)

	f.SetRateLimit(1)
	poll.UntilTrue(t, "the rate limit to refuse a call", func() bool { return outcome(c.ShowQuota(&model.ShowQuotaRequest{})) == "429 APIGW.0308" })
	require.Panics(t, func() { f.Inject(huawei.Fault{Operation: "CreateIPGroups"}) })
}

func TestListsPageAndCanLagBehindWrites(t *testing.T) {
	f := newFixture(t, huawei.Options{MaxPageSize: 2})
	c := f.elbClient()
	count := func() (n int) {
		for request := (&model.ListIpGroupsRequest{Limit: new(int32(100))}); ; {
			page := must(c.ListIpGroups(request))
			require.LessOrEqual(t, len(*page.Ipgroups), 2)
			n += len(*page.Ipgroups)
			if request.Marker = page.PageInfo.NextMarker; request.Marker == nil {
				return n
			}
		}
	}
	for range 5 {
		createGroup(c)
	}
	f.SetListLag(time.Hour)
	id := f.elb("ipgroup", `"ip_list":[]`)
	require.Equal(t, "ok", outcome(c.ShowIpGroup(&model.ShowIpGroupRequest{IpgroupId: id})))
	require.Equal(t, 5, count())
	f.SetListLag(0)
	require.Equal(t, 6, count())
}

func TestALoadBalancerTakesNoChildrenUntilItIsProvisioned(t *testing.T) {
	f := newFixture(t, huawei.Options{ProvisionTime: time.Hour})
	c := f.elbClient()
	lb := must(c.CreateLoadBalancer(&model.CreateLoadBalancerRequest{Body: &model.CreateLoadBalancerRequestBody{
		Loadbalancer: &model.CreateLoadBalancerOption{VpcId: new(f.DefaultVPC().ID), AvailabilityZoneList: f.Zones()},
	}})).Loadbalancer
	require.Equal(t, "PENDING_CREATE", lb.ProvisioningStatus)
	require.Empty(t, lb.VipAddress, "no subnet was named")
	require.Equal(t, "409 ELB.8907", outcome(c.CreateListener(&model.CreateListenerRequest{Body: &model.CreateListenerRequestBody{
		Listener: &model.CreateListenerOption{LoadbalancerId: lb.Id, Protocol: "TCP", ProtocolPort: new(int32(80))},
	}})))
}
