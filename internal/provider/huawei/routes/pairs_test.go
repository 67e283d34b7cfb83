package routes_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const pairByHand = `{"ip_address":"1.1.1.1/0"}`

func TestAPairThatWasThereBeforeStays(t *testing.T) {
	f := newFixture(t)
	early, late := f.join("early", cidrA), f.join("late", cidrB)
	f.setPairs(early, pairByHand)
	allow := f.Cloud.Deny("UpdateRouteTable")
	require.Error(t, f.pass())
	// Hawser remembers this port without a pair.
	f.setPairs(late, pairByHand)
	allow()
	f.converge()
	f.needed = nil
	f.converge()
	require.Empty(t, f.hops(0))
	require.NotContains(t, f.Writes(), "UpdatePort")
}

func TestRoutesWithoutARecordNeedNoWriteAndKeepTheirPair(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.edit("add", cidrA, a, "hawser/v1 cluster=ours node=a")
	f.setPairs(a, pairByHand)
	f.converge()
	require.Empty(t, f.Writes())
	f.leave("a")
	f.converge()
	require.Empty(t, f.hops(0))
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(a, 0))
}

func TestTheRecordOfAPairSurvivesAnEndAfterEitherWrite(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("long", 63)} {
		f := newFixture(t)
		a := f.join(name, cidrA)
		allow := f.Cloud.Deny("UpdatePort")
		require.Error(t, f.pass())
		allow()
		f.restart()
		f.converge()

		f.leave(name)
		allow = f.Cloud.Deny("UpdatePort")
		require.ErrorContains(t, f.pass(), "vpc:ports:update")
		require.Len(t, f.hops(0), 1, "the route holds the record")
		allow()
		allow = f.Cloud.Deny("UpdateRouteTable")
		require.Error(t, f.pass())
		allow()
		f.restart()
		f.converge()
		require.Empty(t, f.hops(0))
		require.Empty(t, f.pairs(a, 0))
	}
}

func TestAReplacedServerGetsItsCheckBack(t *testing.T) {
	f := newFixture(t)
	old := f.join("a", cidrA)
	f.converge()
	f.leave("a")
	successor := f.join("a", cidrA)
	table := f.Cloud.RouteTables()[0].ID
	f.Writes()
	require.Equal(t, []string{
		fmt.Sprintf("remove address pair 1.1.1.1/0 on port %s: Hawser added it, and no route leads to the server any more", old.NICs[0].ID),
		fmt.Sprintf("update route %s in route table %s (next hop %s -> %s): for Node a", cidrA, table, old.ID, successor.ID),
		fmt.Sprintf("add address pair 1.1.1.1/0 on port %s: the source/destination check would drop the pod traffic of Node a", successor.NICs[0].ID),
	}, rig.Texts(f.plan().Steps))
	require.Empty(t, f.Writes())
	f.converge()
	require.Empty(t, f.pairs(old, 0))
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(successor, 0))
}

func TestThePairFollowsAServerToAnotherNode(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.converge()
	f.Writes()
	f.needed[0].Name, f.needed[0].PodCIDRs[0] = "renamed", podRanges[1]
	f.converge()
	require.Equal(t, []string{"UpdateRouteTable"}, f.Writes())
	f.leave("renamed")
	f.converge()
	require.Empty(t, f.pairs(a, 0))
}

func TestAPairStaysForTheRoutesOfOthers(t *testing.T) {
	f := newFixture(t)
	a, b, gateway := f.join("a", cidrA), f.join("b", cidrB), f.join("gateway")
	f.setPairs(gateway, pairByHand)
	f.converge()
	f.edit("add", "192.168.0.0/24", a, "by hand")
	f.edit("mod", cidrB, gateway, f.Cloud.RouteTables()[0].Routes[1].Description)
	f.needed = nil
	f.converge()
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(a, 0))
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(gateway, 0))
	require.Empty(t, f.pairs(b, 0))
}

func TestAHandMadeRouteToAnExtraNICServes(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	b := f.joinAs(sim.ServerSpec{Name: "b", NICs: []sim.NICSpec{{}, {}}}, cidrB)
	f.Console(http.MethodPut, "/v1/{p}/routetables/"+f.Cloud.RouteTables()[0].ID, "routetable",
		fmt.Sprintf(`{"routes":{"add":[{"type":"eni","destination":%q,"nexthop":%q}]}}`, cidrB, b.NICs[1].ID))
	f.converge()
	require.Equal(t, b.NICs[1].ID, f.hops(0)[cidrB])
	require.NoError(t, f.connect(a, "172.16.0.2", b, "172.16.1.2"))
}

func TestAnUninitialisedNodeKeepsOnlyItsOwnRoute(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.join("b", cidrB)
	f.converge()
	f.leave("b")
	successor := f.join("c", cidrB)
	for i := range f.needed {
		f.needed[i].Uninitialized = true
	}
	require.Equal(t, cloud.RouteUnknown, f.plan().Nodes["c"].State)
	require.ErrorContains(t, f.pass(), "not initialised")
	require.Equal(t, map[string]string{cidrA: a.ID}, f.hops(0))
	require.Equal(t, []sim.AddressPair{checkOff}, f.pairs(a, 0))
	require.Empty(t, f.pairs(successor, 0))
}

func TestARouteOutsideThePodRangesIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	other := f.join("other")
	f.edit("add", "172.17.0.0/24", other, "hawser/v1 cluster=ours node=other")
	require.Empty(t, f.plan().Steps)
}

func TestTheRecordComesBackWithARouteThatWasDeletedByHand(t *testing.T) {
	f := newFixture(t)
	a := f.join("a", cidrA)
	f.converge()
	f.edit("del", cidrA, a, "")
	f.converge()
	f.restart()
	f.leave("a")
	f.converge()
	require.Empty(t, f.pairs(a, 0))
}

func TestNoRouteStaysOnTheOldServerWhileTheNewOneIsUnknown(t *testing.T) {
	for name, hide := range map[string]func(*fixture, sim.Server){
		"its port": func(f *fixture, s sim.Server) {
			f.Cloud.Inject(sim.Fault{Match: func(c sim.Call) bool { return strings.Contains(c.Path, s.NICs[0].ID) }})
		},
		"the server": func(f *fixture, s sim.Server) { require.NoError(f.T, f.Cloud.DeleteServer(s.ID, sim.Gone)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			old := f.join("a", cidrA)
			f.converge()
			successor := f.join("successor")
			f.needed[0].SystemUUID, f.needed[0].Match = successor.ID, cloud.Match{ServerID: successor.ID, SystemUUID: successor.ID}
			hide(f, successor)
			f.restart()
			require.Error(t, f.pass())
			require.Empty(t, f.hops(0))
			require.Empty(t, f.pairs(old, 0))
		})
	}
}
