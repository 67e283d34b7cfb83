package api

import (
	"testing"

	v2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"
	v3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v3/model"

	"hawser.io/hawser/test/shape"
)

func TestSecurityGroupStructsAgreeWithTheSDK(t *testing.T) {
	shape.AssertWithin(t, SecurityGroup{}, v3.SecurityGroupInfo{})
	shape.AssertWithin(t, RankedGroup{}, v3.SecurityGroupInfo{})
	shape.AssertWithin(t, SecurityGroupFields{}, v3.CreateSecurityGroupOption{})
	shape.AssertWithin(t, SecurityRule{}, v3.SecurityGroupRule{})
	shape.AssertWithin(t, SecurityRuleFields{}, v3.CreateSecurityGroupRuleOption{})
	shape.AssertWithin(t, SecuredPort{}, v2.NeutronPort{})
	shape.AssertWithin(t, portGroups{}, v2.NeutronUpdatePortOption{})
	shape.AssertWithin(t, portGroups{}, v3.InsertSecurityGroupOption{})
	shape.AssertWithin(t, portGroups{}, v3.RemoveSecurityGroupOption{})
}
