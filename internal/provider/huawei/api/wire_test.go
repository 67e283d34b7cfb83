package api

import (
	"reflect"
	"strings"
	"testing"

	eip "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v2/model"
	eip3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/eip/v3/model"
	v2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v2/model"
	v3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/elb/v3/model"
	"github.com/stretchr/testify/assert"
)

// The wire structs are narrower than the SDK's models. Each of their fields must be in one of the
// models that it stands for, with the same JSON type.
func TestWireStructsAgreeWithTheSDK(t *testing.T) {
	for _, types := range [][]any{
		{Balancer{}, v3.LoadBalancer{}},
		{BalancerFields{}, v3.CreateLoadBalancerOption{}},
		{sharedBalancer{}, v2.CreateLoadbalancerReq{}},
		{Listener{}, v3.Listener{}},
		{ListenerFields{}, v3.CreateListenerOption{}},
		{Pool{}, v3.Pool{}},
		{PoolFields{}, v3.CreatePoolOption{}},
		{Monitor{}, v3.HealthMonitor{}},
		{MonitorFields{}, v3.CreateHealthMonitorOption{}},
		{Member{}, v3.Member{}},
		{Member{}, v3.MemberInfo{}},
		{BatchResult{}, v3.BatchMember{}},
		{MemberFields{}, v3.CreateMemberOption{}, v3.BatchUpdateMembersOption{}},
		{IPGroup{}, v3.IpGroup{}},
		{IPGroupFields{}, v3.CreateIpGroupOption{}},
		{Certificate{}, v3.CertificateInfo{}},
		{CertificateFields{}, v3.CreateCertificateOption{}},
		{Zone{}, v3.AvailabilityZone{}},
		{Flavor{}, v3.Flavor{}},
		{Quotas{}, v3.Quota{}},
		{vpcQuotas{}, eip.ResourceResp{}},
		{EIP{}, eip.PublicipShowResp{}},
		{EIPRequest{}, eip.CreatePublicipRequestBody{}},
		{eipInstance{}, eip3.AssociatePublicipsOption{}},
	} {
		assertWithinModels(t, types[0], types[1:]...)
	}
}

func assertWithinModels(t *testing.T, ours any, models ...any) {
	t.Helper()
	theirs, shape := map[string]reflect.Kind{}, map[string]reflect.Kind{}
	for _, model := range models {
		flatten(reflect.TypeOf(model), "", theirs)
	}
	flatten(reflect.TypeOf(ours), "", shape)
	assert.NotEmpty(t, shape)
	for path, kind := range shape {
		assert.Equal(t, theirs[path], kind, "%T: %s", ours, path)
	}
}

// flatten records the JSON type of every leaf under its path.
func flatten(t reflect.Type, path string, into map[string]reflect.Kind) {
	switch t.Kind() {
	case reflect.Pointer:
		flatten(t.Elem(), path, into)
	case reflect.Slice:
		flatten(t.Elem(), path+"[]", into)
	case reflect.Int32, reflect.Int64:
		into[path] = reflect.Int
	case reflect.Struct:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case field.Anonymous, field.Name == "value":
				// The SDK's enumerations and our Field both wrap a bare value.
				flatten(field.Type, path, into)
			case name != "" && name != "-":
				flatten(field.Type, path+"."+name, into)
			}
		}
	default:
		into[path] = t.Kind()
	}
}
