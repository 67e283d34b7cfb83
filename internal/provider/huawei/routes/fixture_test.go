package routes_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/routes"
	"hawser.io/hawser/internal/provider/huawei/servers"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/test/rig"
)

// fixture calls Routes as the route controller does. It starts without Nodes.
type fixture struct {
	*rig.Rig
	proxy   *tlsproxy.Server
	options routes.Options
	routes  *routes.Routes
	needed  []cloud.RoutedNode
}

func newFixture(t *testing.T, tune ...func(*sim.Options)) *fixture {
	r := rig.New(t, tune...)
	proxy, err := tlsproxy.Start(r.Cloud.Domain(), r.Cloud)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	f := &fixture{Rig: r, proxy: proxy, options: routes.Options{ClusterID: "ours", Timing: routes.Timing{Timeout: time.Minute, Recheck: time.Hour}}}
	f.restart()
	return f
}

func (f *fixture) restart() {
	client, err := api.New(f.Config, api.WithTransport(f.proxy.Transport()), api.WithTuning(transport.Options{Rate: 1e6, Backoff: time.Millisecond}))
	require.NoError(f.T, err)
	f.routes = routes.New(client, inventory.New(servers.New(client, f.Config)), f.options)
}

func (f *fixture) join(name string, cidrs ...string) sim.Server {
	return f.joinAs(sim.ServerSpec{Name: name}, cidrs...)
}

func (f *fixture) joinAs(spec sim.ServerSpec, cidrs ...string) sim.Server {
	server := f.AddNode(spec)
	node := cloud.RoutedNode{Node: f.Nodes[len(f.Nodes)-1]}
	for _, cidr := range cidrs {
		node.PodCIDRs = append(node.PodCIDRs, netip.MustParsePrefix(cidr))
	}
	if len(cidrs) > 0 {
		f.needed = append(f.needed, node)
	}
	return server
}

func (f *fixture) leave(name string) {
	f.needed = slices.DeleteFunc(f.needed, func(n cloud.RoutedNode) bool { return n.Name == name })
}

var podRanges = cloud.PodRanges{netip.MustParsePrefix("172.16.0.0/16"), netip.MustParsePrefix("fd00:16::/48")}

func (f *fixture) plan() *cloud.RoutePlan {
	f.T.Helper()
	plan, err := f.routes.Plan(f.T.Context(), f.needed, podRanges)
	require.NoError(f.T, err)
	return plan
}

// pass returns the failures of the steps, and all problems but the warning of a table that fills up.
func (f *fixture) pass() error {
	plan, err := f.routes.Plan(f.T.Context(), f.needed, podRanges)
	if err != nil {
		return err
	}
	failed, err := plan.Apply(f.T.Context())
	problems := plan.Problems
	for name, status := range plan.Nodes {
		err = errors.Join(err, failed[name])
		problems = append(problems, status.Problems...)
	}
	for _, problem := range problems {
		if problem.Reason != cloud.ReasonRouteQuota {
			err = errors.Join(err, errors.New(problem.Message))
		}
	}
	return err
}

// converge checks that one pass is enough.
func (f *fixture) converge() {
	f.T.Helper()
	require.NoError(f.T, f.pass())
	plan := f.plan()
	require.Empty(f.T, plan.Steps)
	for _, node := range f.needed {
		require.Equal(f.T, cloud.RouteComplete, plan.Nodes[node.Name].State, node.Name)
	}
}

// hops returns the next hops of a table, by destination. Table 0 is the default one.
func (f *fixture) hops(table int) map[string]string {
	hops := map[string]string{}
	for _, route := range f.Cloud.RouteTables()[table].Routes {
		hops[route.Destination.String()] = route.NextHop
	}
	return hops
}

// edit changes the default table as a person would.
func (f *fixture) edit(action, destination string, hop sim.Server, description string) {
	f.T.Helper()
	f.Console(http.MethodPut, "/v1/{p}/routetables/"+f.Cloud.RouteTables()[0].ID, "routetable", fmt.Sprintf(
		`{"routes":{%q:[{"type":"ecs","destination":%q,"nexthop":%q,"description":%q}]}}`, action, destination, hop.ID, description))
}

func (f *fixture) setPairs(server sim.Server, pairs string) {
	f.Console(http.MethodPut, "/v2.0/ports/"+server.NICs[0].ID, "port", `{"allowed_address_pairs":[`+pairs+`]}`)
}

func (f *fixture) pairs(server sim.Server, nic int) []sim.AddressPair {
	all := f.Cloud.State().Servers
	return all[slices.IndexFunc(all, func(s sim.Server) bool { return s.ID == server.ID })].NICs[nic].AddressPairs
}

// farSubnet adds a subnet with a table of its own, and returns the NICs of a server in it.
func (f *fixture) farSubnet() []sim.NICSpec {
	subnet, err := f.Cloud.AddSubnet(sim.SubnetSpec{Name: "far", CIDR: netip.MustParsePrefix("10.0.2.0/24")})
	require.NoError(f.T, err)
	_, err = f.Cloud.AddRouteTable("far", subnet.ID)
	require.NoError(f.T, err)
	return []sim.NICSpec{{SubnetID: subnet.ID}}
}

func (f *fixture) connect(from sim.Server, fromPod string, to sim.Server, toPod string) error {
	target := netip.MustParseAddr(toPod)
	listener, err := f.Cloud.Network().ListenTCP(netip.AddrPortFrom(target, 80))
	require.NoError(f.T, err)
	defer listener.Close()
	source := sim.PodAddress{ServerID: from.ID, Address: netip.MustParseAddr(fromPod)}
	_, err = f.Cloud.DialPodToPod(f.T.Context(), source, sim.PodAddress{ServerID: to.ID, Address: target}, 80)
	return err
}

func (f *fixture) calls() map[string]int {
	counts := map[string]int{}
	for _, call := range f.Cloud.Calls() {
		counts[call.Operation]++
	}
	f.Cloud.ResetCalls()
	return counts
}
