package api

import (
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/nat/v2/model"

	"hawser.io/hawser/test/shape"
)

func TestNATWireStructsAgreeWithTheSDK(t *testing.T) {
	shape.AssertWithin(t, NATGateway{}, model.NatGatewayResponseBody{})
	shape.AssertWithin(t, DNATRule{}, model.NatGatewayDnatRuleResponseBody{})
	shape.AssertWithin(t, DNATFields{}, model.CreateNatGatewayDnatOption{})
	shape.AssertWithin(t, DNATFields{}, model.UpdateNatGatewayDnatRuleOption{})
}
