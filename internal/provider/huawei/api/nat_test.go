package api

import (
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/nat/v2/model"
)

func TestNATWireStructsAgreeWithTheSDK(t *testing.T) {
	assertWithinModels(t, NATGateway{}, model.NatGatewayResponseBody{})
	assertWithinModels(t, DNATRule{}, model.NatGatewayDnatRuleResponseBody{})
	assertWithinModels(t, DNATFields{}, model.CreateNatGatewayDnatOption{})
	assertWithinModels(t, DNATFields{}, model.UpdateNatGatewayDnatRuleOption{})
}
