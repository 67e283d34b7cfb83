package api

import (
	"testing"

	v2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"
	v3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v3/model"
)

func TestSecurityGroupStructsAgreeWithTheSDK(t *testing.T) {
	assertWithinModels(t, SecurityGroup{}, v3.SecurityGroupInfo{})
	assertWithinModels(t, RankedGroup{}, v3.SecurityGroupInfo{})
	assertWithinModels(t, SecurityGroupFields{}, v3.CreateSecurityGroupOption{})
	assertWithinModels(t, SecurityRule{}, v3.SecurityGroupRule{})
	assertWithinModels(t, SecurityRuleFields{}, v3.CreateSecurityGroupRuleOption{})
	assertWithinModels(t, SecuredPort{}, v2.NeutronPort{})
	assertWithinModels(t, portGroups{}, v2.NeutronUpdatePortOption{})
	assertWithinModels(t, portGroups{}, v3.InsertSecurityGroupOption{})
	assertWithinModels(t, portGroups{}, v3.RemoveSecurityGroupOption{})
}
