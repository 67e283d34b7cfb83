package api

import (
	"testing"

	v2 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"
	v3 "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v3/model"

	"hawser.io/hawser/test/jsonfields"
)

func TestSecurityGroupStructsAgreeWithTheSDK(t *testing.T) {
	jsonfields.AssertSubset(t, SecurityGroup{}, v3.SecurityGroupInfo{})
	jsonfields.AssertSubset(t, RankedGroup{}, v3.SecurityGroupInfo{})
	jsonfields.AssertSubset(t, SecurityGroupFields{}, v3.CreateSecurityGroupOption{})
	jsonfields.AssertSubset(t, SecurityRule{}, v3.SecurityGroupRule{})
	jsonfields.AssertSubset(t, SecurityRuleFields{}, v3.CreateSecurityGroupRuleOption{})
	jsonfields.AssertSubset(t, SecuredPort{}, v2.NeutronPort{})
	jsonfields.AssertSubset(t, portGroups{}, v2.NeutronUpdatePortOption{})
	jsonfields.AssertSubset(t, portGroups{}, v3.InsertSecurityGroupOption{})
	jsonfields.AssertSubset(t, portGroups{}, v3.RemoveSecurityGroupOption{})
}
