package api

import (
	"testing"

	eip "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v2/model"
	eip3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v3/model"
	v2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v2/model"
	v3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v3/model"

	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/test/jsonfields"
)

// The wire structs are narrower than the SDK's models. Each of their fields must be in one of the
// models that it stands for, with the same JSON type.
func TestWireStructsAgreeWithTheSDK(t *testing.T) {
	for _, types := range [][]any{
		{model.Balancer{}, v3.LoadBalancer{}},
		{model.BalancerFields{}, v3.CreateLoadBalancerOption{}},
		{sharedBalancer{}, v2.CreateLoadbalancerReq{}},
		{withoutIPv6Bandwidth{}, v3.UpdateLoadBalancerOption{}},
		{model.Listener{}, v3.Listener{}},
		{model.ListenerFields{}, v3.CreateListenerOption{}},
		{model.Pool{}, v3.Pool{}},
		{model.PoolFields{}, v3.CreatePoolOption{}},
		{model.Monitor{}, v3.HealthMonitor{}},
		{model.MonitorFields{}, v3.CreateHealthMonitorOption{}},
		{model.Member{}, v3.Member{}},
		{model.Member{}, v3.MemberInfo{}},
		{BatchResult{}, v3.BatchMember{}},
		{model.MemberFields{}, v3.CreateMemberOption{}, v3.BatchUpdateMembersOption{}},
		{model.IPGroup{}, v3.IpGroup{}},
		{model.IPGroupFields{}, v3.CreateIpGroupOption{}},
		{model.Certificate{}, v3.CertificateInfo{}},
		{model.CertificateFields{}, v3.CreateCertificateOption{}},
		{model.Ref{}, v3.SecurityPolicy{}},
		{Zone{}, v3.AvailabilityZone{}},
		{model.Flavor{}, v3.Flavor{}},
		{model.Quotas{}, v3.Quota{}},
		{vpcQuotas{}, eip.ResourceResp{}},
		{model.EIP{}, eip.PublicipShowResp{}},
		{model.Bandwidth{}, eip.BandwidthResp{}},
		{model.EIPRequest{}, eip.CreatePublicipRequestBody{}},
		{model.BandwidthFields{}, eip.UpdateBandwidthOption{}},
		{tagList{}, eip.ShowPublicipTagsResponse{}},
		{tagRequest{}, eip.BatchCreatePublicipTagsRequestBody{}},
		{tagRequest{}, v2.BatchDeleteLoadbalancerTagsRequestBody{}},
		{zoneList{}, v3.BatchAddAvailableZonesRequestBody{}},
		{eipInstance{}, eip3.AssociatePublicipsOption{}},
	} {
		jsonfields.AssertSubset(t, types[0], types[1:]...)
	}
}
