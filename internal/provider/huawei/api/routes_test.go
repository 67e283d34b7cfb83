package api

import (
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"

	"hawser.io/hawser/test/shape"
)

func TestRouteStructsAgreeWithTheSDK(t *testing.T) {
	shape.AssertWithin(t, RouteTable{}, model.RouteTableResp{})
	shape.AssertWithin(t, routeTableFields{}, model.UpdateRouteTableReq{})
	shape.AssertWithin(t, RoutedPort{}, model.NeutronPort{})
	shape.AssertWithin(t, addressPairs{}, model.NeutronUpdatePortOption{})
}
