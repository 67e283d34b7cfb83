package api

import (
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"

	"hawser.io/hawser/test/jsonfields"
)

func TestRouteStructsAgreeWithTheSDK(t *testing.T) {
	jsonfields.AssertSubset(t, RouteTable{}, model.RouteTableResp{})
	jsonfields.AssertSubset(t, routeTableFields{}, model.UpdateRouteTableReq{})
	jsonfields.AssertSubset(t, RoutedPort{}, model.NeutronPort{})
	jsonfields.AssertSubset(t, addressPairs{}, model.NeutronUpdatePortOption{})
}
