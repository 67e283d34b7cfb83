package routes_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
)

const (
	cidrA = "172.16.0.0/24"
	cidrB = "172.16.1.0/24"
	cidrC = "172.16.2.0/24"
)

var checkOff = sim.AddressPair{IPAddress: "1.1.1.1/0"}

func TestPodsReachEachOtherAcrossSubnetsInBothFamilies(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			f := newFixture(t, func(o *sim.Options) { o.Profile = profile })
			a := f.join("a", cidrA, "fd00:16::/64")
			f.setPairs(a, `{"ip_address":"10.0.1.200","mac_address":"fa:16:3e:00:00:01"}`)
			f.converge()
			// The second interface has the lower address, and OTC's ECS does not say which is primary.
			b := f.joinAs(sim.ServerSpec{Name: "b", NICs: append(f.farSubnet(), sim.NICSpec{})}, cidrB, "fd00:16:0:1::/64")
			require.Error(t, f.connect(a, "172.16.0.2", b, "172.16.1.2"))
			f.converge()
			require.NoError(t, f.connect(a, "172.16.0.2", b, "172.16.1.2"))
			require.NoError(t, f.connect(b, "fd00:16:0:1::2", a, "fd00:16::2"))
			require.Equal(t, []sim.AddressPair{{IPAddress: "10.0.1.200", MAC: "fa:16:3e:00:00:01"}, checkOff}, f.pairs(a, 0))
			require.Empty(t, f.pairs(b, 1))
			require.Equal(t, 2, f.calls()["UpdatePort"])
			require.Equal(t, "hawser/v1 cluster=ours node=a pair="+a.NICs[0].ID, f.Cloud.RouteTables()[0].Routes[0].Description)

			f.leave("b")
			f.converge()
			f.leave("a")
			f.restart()
			f.converge()
			require.Empty(t, f.hops(0))
			require.Empty(t, f.hops(1), "a table that no Node uses is emptied too")
			require.Equal(t, []sim.AddressPair{{IPAddress: "10.0.1.200", MAC: "fa:16:3e:00:00:01"}}, f.pairs(a, 0))
			require.Empty(t, f.pairs(b, 0))
		})
	}
}

func TestAWaveOfNodesSharesUpdatesAndThenCostsOneRead(t *testing.T) {
	f := newFixture(t)
	f.farSubnet()
	for i := range 50 {
		f.join(fmt.Sprint("n", i), fmt.Sprintf("172.16.%d.0/24", i))
	}
	f.converge()
	require.Equal(t, 1, f.calls()["UpdateRouteTable"])
	require.NoError(t, f.pass())
	require.Equal(t, map[string]int{"ShowRouteTable": 1}, f.calls())

	f.options.Recheck = 0
	f.restart()
	require.NoError(t, f.pass())
	require.Empty(t, f.Writes())
	require.NoError(t, f.pass())
	require.Equal(t, map[string]int{"ShowRouteTable": 1, "ListRouteTables": 2, "ListPorts": 2}, f.calls())
}

func TestForeignRoutesStayAndAreExplained(t *testing.T) {
	f := newFixture(t)
	other := f.join("other")
	f.edit("add", cidrA, other, "by hand")
	f.edit("add", cidrB, other, "hawser/v1 cluster=ours-2 node=b")
	f.edit("add", cidrC, other, "hawser/v2 cluster=ours node=c")
	before := f.Cloud.RouteTables()
	f.converge()
	a := f.join("a", cidrA)
	f.join("b", cidrB)
	err := f.pass()
	require.ErrorContains(t, err, cidrA+" through ecs "+other.ID+" is not this cluster's, so it is left alone")
	require.ErrorContains(t, err, "belongs to cluster ours-2")
	require.Equal(t, before, f.Cloud.RouteTables())
	require.Empty(t, f.pairs(a, 0))
	require.Empty(t, f.Writes())
}

func TestUnknownMarkIsNone(t *testing.T) {
	f := newFixture(t)
	other := f.join("other")
	f.edit("add", cidrA, other, "hawser/v2 cluster=ours node=a")
	f.edit("add", cidrB, other, "hawser/v1 cluster=ours node=b hawser/v2 cluster=ours node=b")
	require.Empty(t, f.plan().Steps)
}

func TestARouteThatChangedSinceItWasSeenIsNotDeleted(t *testing.T) {
	f := newFixture(t)
	a, b := f.join("a", cidrA, cidrB, cidrC), f.join("b")
	f.converge()
	f.leave("a")
	plan := f.plan()
	f.edit("mod", cidrA, a, "taken over")
	f.edit("mod", cidrB, b, "hawser/v1 cluster=ours node=b")
	_, err := plan.Apply(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]string{cidrA: a.ID, cidrB: b.ID}, f.hops(0))

	f.edit("mod", cidrB, b, "note: hawser/v1 cluster=ours node=b (keep)")
	f.converge()
	require.Equal(t, map[string]string{cidrA: a.ID}, f.hops(0))
}

func TestOneBadRouteDoesNotFailTheRest(t *testing.T) {
	f := newFixture(t)
	for i := range 8 {
		f.join(fmt.Sprint("n", i), fmt.Sprintf("172.16.%d.0/24", i))
	}
	f.join("refused", "172.16.9.0/24")
	f.Cloud.Inject(sim.Fault{Status: http.StatusBadRequest, Message: "not that one", Match: func(c sim.Call) bool {
		return strings.Contains(c.Body, "172.16.9.0/24")
	}})
	f.join("inside", "10.0.1.0/25")
	f.join("subnet", "10.0.1.0/24")
	err := f.pass()
	require.ErrorContains(t, err, "not that one")
	require.ErrorContains(t, err, "10.0.1.0/25 overlaps 10.0.1.0/24")
	require.ErrorContains(t, err, "choose a --cluster-cidr that overlaps no subnet")
	require.Len(t, f.hops(0), 8)
}

func TestAFullTableIsExplainedAndFreedRoomIsUsed(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	for i := range 199 {
		f.edit("add", fmt.Sprintf("192.168.%d.0/24", i), a, "")
	}
	f.converge()
	f.Writes()
	b := f.join("b", cidrB)
	require.ErrorContains(t, f.pass(), "full, at 200 routes; delete routes that nothing needs")
	require.Empty(t, f.Writes())
	f.leave("a")
	f.converge()
	require.Equal(t, b.ID, f.hops(0)[cidrB])
}

func TestDriftIsRepairedWithoutADeletion(t *testing.T) {
	f := newFixture(t)
	f.options.Recheck = 0
	f.restart()
	f.join("a", cidrA)
	long := strings.Repeat("b", 253)
	b, c := f.join(long, cidrB), f.join("c", cidrC)
	f.converge()
	f.leave("a")
	successor := f.join("a", cidrA)
	f.edit("del", cidrB, b, "")
	f.setPairs(c, "")
	f.converge()
	f.converge()
	require.Equal(t, map[string]string{cidrA: successor.ID, cidrB: b.ID, cidrC: c.ID}, f.hops(0))
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(c, 0))
	for _, call := range f.Cloud.Writes() {
		require.NotContains(t, call.Body, `"del"`)
	}
}

func TestTwoNodesDoNotFightOverOnePodCIDR(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.converge()
	f.join("b", cidrA)
	f.needed[0], f.needed[1] = f.needed[1], f.needed[0]
	require.ErrorContains(t, f.pass(), "the Node a has the pod CIDR "+cidrA+" too")
	require.Equal(t, map[string]string{cidrA: a.ID}, f.hops(0))
}

func TestOnlyNamedTablesAreUsed(t *testing.T) {
	f := newFixture(t)
	f.farSubnet()
	f.Cloud.Deny("ListRouteTables")
	a := f.join("a", cidrA)
	name := func(id string) {
		f.options.TableIDs = []string{id, id}
		f.restart()
	}
	name(f.Cloud.RouteTables()[1].ID)
	f.converge()
	require.Empty(t, f.hops(0))
	require.Equal(t, map[string]string{cidrA: a.ID}, f.hops(1))

	name("mistyped")
	require.ErrorContains(t, f.pass(), `[Routes] route-table-id names "mistyped"`)
	_, err := f.Cloud.AddVPC("other", netip.MustParsePrefix("10.1.0.0/16"))
	require.NoError(t, err)
	name(f.Cloud.RouteTables()[2].ID)
	require.ErrorContains(t, f.pass(), "names no table of VPC "+a.VPCID)
}

func TestAMissingActionIsNamed(t *testing.T) {
	for operation, action := range map[string]string{
		"ListRouteTables": "vpc:routeTables:list", "ShowRouteTable": "vpc:routeTables:get", "UpdateRouteTable": "vpc:routeTables:update",
		"ShowPort": "vpc:ports:get", "UpdatePort": "vpc:ports:update",
	} {
		t.Run(operation, func(t *testing.T) {
			f := newFixture(t)
			f.join("a", cidrA)
			allow := f.Cloud.Deny(operation)
			require.ErrorContains(t, f.pass(), "allow the IAM action "+action)
			allow()
			poll.Until(t, "a good pass", f.pass)
			f.converge()
		})
	}
}

func TestAnErrorDeletesNothing(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.converge()
	f.Writes()
	for _, fault := range []sim.Fault{{Service: "ecs"}, {Operation: "ListRouteTables"}, {Operation: "ShowRouteTable", Status: http.StatusNotFound}} {
		f.restart()
		remove := f.Cloud.Inject(fault)
		require.Error(t, f.pass())
		remove()
	}
	f.restart()
	remove := f.Cloud.Inject(sim.Fault{Operation: "ShowPort"})
	require.Equal(t, cloud.RouteUnknown, f.plan().Nodes["a"].State)
	require.Error(t, f.pass())
	remove()
	require.NoError(t, f.Cloud.DeleteServer(a.ID, sim.Gone))
	f.restart()
	require.Equal(t, cloud.RouteUnknown, f.plan().Nodes["a"].State)
	require.Error(t, f.pass())
	require.Empty(t, f.Writes(), "the route goes with the Node, not with the server")
}

func TestALostReplyIsNoFailure(t *testing.T) {
	f := newFixture(t)
	f.Cloud.Inject(sim.Fault{Operation: "UpdateRouteTable", LoseReply: true, Status: http.StatusGatewayTimeout})
	f.join("a", cidrA)
	f.converge()
	f.leave("a")
	f.converge()
	require.Equal(t, 2, f.calls()["UpdateRouteTable"])
}
