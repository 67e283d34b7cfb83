package huawei_test

import (
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	vpc "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/vpc/v2/model"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

func (f fixture) editRoutes(table huawei.RouteTable, action string, routes ...string) error {
	body := fmt.Sprintf(`{"routetable":{"routes":{%q:[%s]}}}`, action, strings.Join(routes, ","))
	return f.Console(put, "vpc", "/v1/{p}/routetables/"+table.ID, body, nil)
}

func via(server huawei.Server, destination string) string {
	return fmt.Sprintf(`{"type":"ecs","destination":%q,"nexthop":%q}`, destination, server.ID)
}

func TestTheSDKEditsARouteTable(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	server := must(f.AddServer(huawei.ServerSpec{Name: "a"}))
	c := vpc.NewVpcClient(f.sdk("vpc", f.SecretKey()))
	must(f.AddRouteTable("unused"))
	listed := *must(c.ListRouteTables(&model.ListRouteTablesRequest{SubnetId: new(f.DefaultSubnet().ID)})).Routetables
	require.Len(t, listed, 1)
	require.True(t, listed[0].Default)
	edit := func(action model.RouteTableRouteAction) []model.RouteTableRoute {
		body := &model.UpdateRoutetableReqBody{Routetable: &model.UpdateRouteTableReq{Routes: &action}}
		return must(c.UpdateRouteTable(&model.UpdateRouteTableRequest{RoutetableId: listed[0].Id, Body: body})).Routetable.Routes
	}
	route := model.RouteTableRoute{Type: "ecs", Destination: "172.16.0.0/24", Nexthop: server.ID, Description: new("pods")}
	require.Contains(t, edit(model.RouteTableRouteAction{Add: &[]model.AddRouteTableRoute{model.AddRouteTableRoute(route)}}), route)

	var raw struct{ Routetables []map[string]any }
	require.NoError(t, f.Console(get, "vpc", "/v1/{p}/routetables?id="+listed[0].Id, nil, &raw))
	require.NotContains(t, raw.Routetables[0], "routes")

	route.Type, route.Nexthop = "vip", "10.0.1.200"
	require.Contains(t, edit(model.RouteTableRouteAction{Mod: &[]model.ModRouteTableRoute{model.ModRouteTableRoute(route)}}), route)
	require.NotContains(t, edit(model.RouteTableRouteAction{Del: &[]model.DelRouteTableRoute{{Destination: route.Destination}}}), route)
}

func TestOneBadRouteRefusesTheWholeUpdate(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	table, server := f.RouteTables()[0], must(f.AddServer(huawei.ServerSpec{Name: "a"}))
	require.NoError(t, f.editRoutes(table, "add", via(server, "172.16.0.0/24")))
	var many []string
	for i := range 199 {
		many = append(many, via(server, fmt.Sprintf("172.17.%d.0/24", i)))
	}
	for want, bad := range map[string]string{
		"exists already":      via(server, "172.16.0.0/24"),
		"twice":               via(server, "172.16.1.0/24"),
		"overlaps the subnet": via(server, "10.0.0.0/8"),
		"is not a CIDR":       via(server, "172.16.2.1/24"),
		"is no ecs":           via(huawei.Server{}, "172.16.2.0/24"),
		"must be one of":      `{"type":"local","destination":"172.16.2.0/24","nexthop":"-"}`,
		"must not contain":    `{"type":"vpn","destination":"172.16.2.0/24","nexthop":"x","description":"<"}`,
		"at most 200":         strings.Join(many, ","),
	} {
		require.ErrorContains(t, f.editRoutes(table, "add", via(server, "172.16.1.0/24"), bad), want)
	}
	require.ErrorContains(t, f.editRoutes(table, "del", via(server, "172.16.1.0/24")), "no route")
	require.Len(t, f.RouteTables()[0].Routes, 1)
	require.NoError(t, f.editRoutes(table, "add", many...))
}

func TestPodsNeedRoutesBothWaysAndBothSourceChecksOff(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	far := must(f.AddSubnet(huawei.SubnetSpec{Name: "far", CIDR: netip.MustParsePrefix("10.0.2.0/24")}))
	tableA, tableB := f.RouteTables()[0], must(f.AddRouteTable("far", far.ID))
	a := must(f.AddServer(huawei.ServerSpec{Name: "a"}))
	b := must(f.AddServer(huawei.ServerSpec{Name: "b", NICs: []huawei.NICSpec{{SubnetID: far.ID}}}))
	from := huawei.PodAddress{ServerID: a.ID, Address: netip.MustParseAddr("172.16.0.2")}
	to := huawei.PodAddress{ServerID: b.ID, Address: netip.MustParseAddr("172.16.1.2")}
	f.listen(to.Address)
	unreachable := func(why string) {
		t.Helper()
		_, err := f.DialPodToPod(t.Context(), from, to, nodePort)
		require.ErrorIs(t, err, syscall.EHOSTUNREACH)
		require.ErrorContains(t, err, why)
	}
	require.NoError(t, f.editRoutes(tableB, "add", via(b, "172.16.1.0/24")))
	unreachable("does not route 172.16.1.2")
	require.NoError(t, f.editRoutes(tableA, "add", via(a, "172.16.1.0/24"), via(b, "172.16.0.0/16")))
	unreachable("does not route 172.16.1.2")
	require.NoError(t, f.editRoutes(tableA, "mod", via(b, "172.16.1.0/24")))
	for _, server := range []huawei.Server{a, b} {
		unreachable(server.NICs[0].ID)
		f.do(put, "vpc", "/v2.0/ports/"+server.NICs[0].ID, `{"port":{"allowed_address_pairs":[{"ip_address":"1.1.1.1/0"}]}}`)
	}
	unreachable("does not route 172.16.0.2")
	require.NoError(t, f.editRoutes(tableB, "add", via(a, "172.16.0.0/24")))
	require.NoError(t, must(f.DialPodToPod(t.Context(), from, to, nodePort)).Close())
	require.NoError(t, f.SetServerStatus(b.ID, "SHUTOFF"))
	unreachable("does not run")
}
