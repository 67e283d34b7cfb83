package api

import (
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"
)

func TestRouteStructsAgreeWithTheSDK(t *testing.T) {
	assertWithinModels(t, RouteTable{}, model.RouteTableResp{})
	assertWithinModels(t, routeTableFields{}, model.UpdateRouteTableReq{})
	assertWithinModels(t, RoutedPort{}, model.NeutronPort{})
	assertWithinModels(t, addressPairs{}, model.NeutronUpdatePortOption{})
}
