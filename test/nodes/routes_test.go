package nodes

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics/legacyregistry"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
)

// firstCIDR is the pod CIDR of the first Node that joins.
const firstCIDR = "172.16.0.0/24"

// routeByHand adds, changes or deletes a route of the cluster's table as a person would.
func (h *huawei) routeByHand(action, kind, destination, hop, description string) {
	h.Console(http.MethodPut, "/v1/{p}/routetables/"+h.Cloud.RouteTables()[0].ID, "routetable", fmt.Sprintf(
		`{"routes":{%q:[{"type":%q,"destination":%q,"nexthop":%q,"description":%q}]}}`, action, kind, destination, hop, description))
}

func (h *huawei) fillRouteTable(routes int) {
	for i := range routes {
		h.routeByHand("add", "peering", fmt.Sprintf("192.168.%d.0/24", i), "peer", "")
	}
}

func (h *huawei) sourceCheckIsOff(m *machine) bool {
	return slices.Contains(h.port(m).AddressPairs, sim.AddressPair{IPAddress: "1.1.1.1/0"})
}

// addRoutedSubnet returns a subnet that has a route table of its own.
func (h *huawei) addRoutedSubnet() (subnetID, tableID string) {
	subnet, err := h.Cloud.AddSubnet(sim.SubnetSpec{Name: "far", CIDR: netip.MustParsePrefix("10.0.2.0/24")})
	require.NoError(h.T, err)
	table, err := h.Cloud.AddRouteTable("far", subnet.ID)
	require.NoError(h.T, err)
	return subnet.ID, table.ID
}

func (f *fixture) networkReason(name string) string {
	return conditionOf(f.node(name), corev1.NodeNetworkUnavailable).Reason
}

func (f *fixture) isUnrouted(name string) bool {
	return hasTaint(f.node(name), corev1.TaintNodeNetworkUnavailable)
}

func (f *fixture) setNetworkUnavailable(name, reason string) {
	f.editNode(name, func(node *corev1.Node) {
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeNetworkUnavailable })
		node.Status.Conditions = append(node.Status.Conditions,
			corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue, Reason: reason})
	})
}

func (f *fixture) routeEvents(name, reason string) string {
	return strings.Join(f.events(name, reason), "\n")
}

func routeGauge(t *testing.T, name string) int {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return int(family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	require.FailNow(t, "there is no such metric", name)
	return 0
}

func TestRoutesOffKeepsTaint(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		h.Cloud.Deny("UpdateRouteTable")
		a := f.addNode("a")
		f.addNode("calico")
		f.start()
		f.pass(time.Minute)
		require.True(t, f.isUnrouted("a"))
		require.Contains(t, f.routeEvents("a", "FailedToCreateRoute"), "vpc:routeTables:update")
		require.False(t, h.sourceCheckIsOff(a), "a server that got no route keeps its check")

		f.stop()
		f.setNetworkUnavailable("calico", "CalicoIsDown")
		h.routesEnabled = false
		f.start()
		f.pass(time.Minute)
		require.False(t, f.isUnrouted("a"))
		require.Equal(t, "CalicoIsDown", f.networkReason("calico"))
	})
}

func TestCorrectHandRouteTaints(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		a := f.addNode("a")
		h.routeByHand("add", "ecs", firstCIDR, a.id, "by hand")
		before := h.Cloud.RouteTables()
		f.start()
		f.pass(time.Minute)
		require.Equal(t, "RouteCreated", f.networkReason("a"))
		require.Empty(t, f.events("a", "FailedToCreateRoute"))
		require.True(t, h.sourceCheckIsOff(a))

		f.deleteNode("a")
		f.pass(time.Minute)
		require.Equal(t, before, h.Cloud.RouteTables())
		require.True(t, h.sourceCheckIsOff(a), "the route that stays relies on it")
	})
}

func TestOverlappingRoutesUnseen(t *testing.T) {
	const failed, overlap = "FailedToCreateRoute", "RouteOverlap"
	for name, c := range map[string]struct {
		kind, destination, description string
		// reason is that of the only event, if there is one.
		reason           string
		refused, tainted bool
	}{
		"inside another cluster's":       {"ecs", "172.16.0.0/23", "hawser/v1 cluster=theirs node=x", failed, true, true},
		"inside another cluster's range": {"ecs", "172.16.0.0/16", "hawser/v1 cluster=theirs node=x", failed, true, true},
		"inside a hand-made one":         {"ecs", "172.16.0.0/23", "", failed, true, true},
		"around a hand-made one":         {"ecs", "172.16.0.128/25", "", overlap, false, true},
		"around another cluster's":       {"ecs", "172.16.0.0/25", "hawser/v1 cluster=theirs node=x", overlap, false, true},
		"inside a narrow peering":        {"peering", "172.16.0.0/22", "", overlap, false, false},
		"inside a wide one to a gateway": {"vpn", "172.16.0.0/12", "", "", false, false},
		"inside a default route":         {"ecs", "0.0.0.0/0", "", "", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				other := f.launch(serverSpec{name: "other"})
				h.routeByHand("add", c.kind, c.destination, other.id, c.description)
				a := f.addNode("a")
				f.start()
				f.pass(time.Minute)
				require.Equal(t, c.refused, h.nextHops()[firstCIDR] != a.id)
				require.Equal(t, c.tainted, f.isUnrouted("a"))
				require.Equal(t, other.id, h.nextHops()[c.destination])
				for _, reason := range []string{failed, overlap} {
					require.Equal(t, reason == c.reason, strings.Contains(f.routeEvents("a", reason), c.destination), reason)
				}

				h.routeByHand("del", c.kind, c.destination, other.id, "")
				f.pass(time.Minute)
				require.Equal(t, map[string]string{firstCIDR: a.id}, h.nextHops())
				require.False(t, f.isUnrouted("a"))
			})
		})
	}
	t.Run("that come later", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			a, other := f.addNode("a"), f.launch(serverSpec{name: "other"})
			f.start()
			f.pass(time.Minute)
			h.routeByHand("add", "ecs", "172.16.0.0/23", other.id, "hawser/v1 cluster=theirs node=x")
			h.routeByHand("add", "ecs", "172.16.0.0/25", other.id, "")
			f.pass(time.Minute)
			require.Len(t, f.events("a", overlap), 2)
			require.Equal(t, a.id, h.nextHops()[firstCIDR])
			require.False(t, f.isUnrouted("a"))
		})
	})
}

func TestRoutesSilentlyAbsent(t *testing.T) {
	t.Run("no pod range", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, _ *huawei) {
			f.addNode("a")
			f.editNode("a", func(node *corev1.Node) { node.Spec.PodCIDR, node.Spec.PodCIDRs = "", nil })
			f.start()
			f.pass(2 * time.Minute)
			require.Len(t, f.events("a", "FailedToCreateRoute"), 1)
			require.Contains(t, f.routeEvents("a", "FailedToCreateRoute"), "--allocate-node-cidrs")
			require.False(t, f.isUnrouted("a"))
			require.Equal(t, 1, routeGauge(t, "hawser_routes_missing"))
		})
	})
	t.Run("one wrong table", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			const wrong = "00000000-0000-4000-8000-000000000000"
			h.routeTableIDs = []string{wrong, h.Cloud.RouteTables()[0].ID}
			a := f.addNode("a")
			f.start()
			f.pass(time.Minute)
			require.Equal(t, map[string]string{firstCIDR: a.id}, h.nextHops())
			require.Equal(t, "RouteCreated", f.networkReason("a"))
			require.Contains(t, f.routeEvents("a", "FailedToCreateRoute"), `route-table-id names "`+wrong)
			require.Equal(t, 1, routeGauge(t, "hawser_route_tables_unreadable"))
		})
	})
	for _, operation := range []string{"ShowRouteTable", "UpdateRouteTable"} {
		t.Run("one table hangs in "+operation, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				_, far := h.addRoutedSubnet()
				h.routeTableIDs = []string{far, h.Cloud.RouteTables()[0].ID}
				end := h.Cloud.Inject(sim.Fault{Operation: operation, Hang: true, Match: func(c sim.Call) bool { return strings.Contains(c.Path, far) }})
				f.start()
				a := f.addNode("a")
				f.pass(15 * time.Second)
				require.Equal(t, a.id, h.nextHops()[firstCIDR])
				require.True(t, h.sourceCheckIsOff(a))
				require.Contains(t, f.routeEvents("a", "FailedToCreateRoute"), far)
				end()
				f.pass(time.Minute)
				require.Len(t, h.Cloud.RouteTables()[1].Routes, 1)
				require.Equal(t, "RouteCreated", f.networkReason("a"))
			})
		})
	}
	t.Run("a table that fills up", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			h.fillRouteTable(198)
			f.addNode("a")
			f.start()
			f.pass(time.Minute)
			require.Contains(t, f.routeEvents("a", "RouteTableNearlyFull"), "199 of 200")
			require.Equal(t, 199, routeGauge(t, "hawser_route_table_routes"))
			require.Equal(t, 200, routeGauge(t, "hawser_route_table_limit"))
			require.Zero(t, routeGauge(t, "hawser_routes_missing"))
			f.addNode("b")
			f.addNode("c")
			f.pass(time.Minute)
			require.Equal(t, 1, routeGauge(t, "hawser_routes_missing"))
			require.Contains(t, f.routeEvents("c", "FailedToCreateRoute"), "is full")
			require.True(t, f.isUnrouted("c"))
		})
	})
	t.Run("a full table comes into use", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			subnet, _ := h.addRoutedSubnet()
			h.fillRouteTable(200)
			f.join(f.launch(serverSpec{name: "a", subnet: subnet}), kubelet{})
			f.start()
			f.pass(time.Minute)
			f.addNode("b")
			f.pass(time.Minute)
			require.Len(t, h.Cloud.RouteTables()[1].Routes, 2)
			require.False(t, f.isUnrouted("a"))
			require.True(t, f.isUnrouted("b"))
			require.Equal(t, 2, routeGauge(t, "hawser_routes_missing"))
		})
	})
}

func TestRoutesOutliveNodes(t *testing.T) {
	// The Node joins, and leaves again, at each point of a slow pass over an empty cluster.
	for delay := time.Duration(0); delay < 12*time.Second; delay += time.Second {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			a := f.launch(serverSpec{name: "a"})
			f.start()
			f.pass(delay)
			f.join(a, kubelet{})
			poll.Options{Timeout: time.Minute, Interval: 10 * time.Millisecond}.UntilTrue(t, "the route", func() bool {
				synctest.Wait()
				return len(h.nextHops()) > 0
			})
			f.deleteNode("a")
			f.pass(time.Minute)
			require.Empty(t, h.nextHops(), delay)
			require.False(t, h.sourceCheckIsOff(a), delay)
		}, func(o *sim.Options) { o.Latency = time.Second })
	}
}

func TestANodeOutsideTheCloudIsNeitherRoutedNorTainted(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		a := f.addNode("a")
		f.join(f.outsideMachine("aws", netip.MustParseAddr("192.168.7.7")), kubelet{providerID: "aws:///eu-west-1a/i-1"})
		f.setNetworkUnavailable("aws", "NoRouteCreated")
		f.start()
		f.pass(time.Minute)
		require.Equal(t, map[string]string{firstCIDR: a.id}, h.nextHops())
		require.False(t, f.isUnrouted("aws"))
		require.Zero(t, routeGauge(t, "hawser_routes_missing"))

		f.setNetworkUnavailable("aws", "NoRouteCreated")
		f.editNode("a", func(node *corev1.Node) { node.Labels[cloud.ManagedLabel] = "false" })
		f.pass(time.Minute)
		require.True(t, f.isUnrouted("aws"), "its own cloud's controller has set the condition again")
		require.Empty(t, h.nextHops())
		require.False(t, h.sourceCheckIsOff(a))
		require.False(t, f.isUnrouted("a"))

		f.editNode("a", func(node *corev1.Node) { delete(node.Labels, cloud.ManagedLabel) })
		f.pass(2 * time.Second)
		require.Equal(t, map[string]string{firstCIDR: a.id}, h.nextHops())
	})
}

func TestAnOutageTaintsNoRoutedNode(t *testing.T) {
	for _, fault := range []sim.Fault{
		{Service: "vpc"}, {Service: "ecs"}, {Service: "vpc", Hang: true}, {Operation: "ShowPort"},
		{Operation: "ShowRouteTable", Status: http.StatusNotFound}, {Operation: "ListRouteTables", Status: http.StatusForbidden},
	} {
		onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
			f.addNode("a")
			f.start()
			f.pass(time.Minute)
			h.Writes()
			h.Cloud.Inject(fault)
			f.pass(3 * time.Minute)
			f.start()
			f.pass(3 * time.Minute)
			require.Equal(t, "RouteCreated", f.networkReason("a"), fault)
			require.Zero(t, routeGauge(t, "hawser_routes_missing"), fault)
			require.Empty(t, h.Writes(), fault)
		})
	}
}

func TestANewNodeHearsThatTheRoutesCannotBeRead(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		h.Cloud.Deny("ListRouteTables")
		f.addNode("a")
		f.addNode("b")
		f.start()
		f.pass(2 * time.Minute)
		for _, name := range []string{"a", "b"} {
			require.Len(t, f.events(name, "FailedToCreateRoute"), 1)
			require.Contains(t, f.routeEvents(name, "FailedToCreateRoute"), "vpc:routeTables:list")
		}
		require.Equal(t, 2, routeGauge(t, "hawser_routes_missing"))
	})
}

func TestAPodCIDROutsideTheClusterCIDRIsNotRouted(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		f.editNode("a", func(node *corev1.Node) { node.Spec.PodCIDRs = []string{"172.16.0.0/12"} })
		f.start()
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
		require.True(t, f.isUnrouted("a"))
		require.Contains(t, f.routeEvents("a", "FailedToCreateRoute"), "not within --cluster-cidr")
	})
}

func TestASourceCheckIsRepairedWithinAMinuteAmongManyNodes(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		for i := range 60 {
			f.addNode(fmt.Sprint("n", i))
		}
		f.start()
		f.pass(2 * time.Minute)
		require.Len(t, h.nextHops(), 60)
		for _, m := range f.machines {
			h.Console(http.MethodPut, "/v2.0/ports/"+h.port(m).ID, "port", `{"allowed_address_pairs":[]}`)
		}
		f.pass(time.Minute)
		for _, m := range f.machines {
			require.True(t, h.sourceCheckIsOff(m), m.name)
		}
	})
}

func TestNodesThatTrickleInShareUpdatesOfTheTable(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		for i := range 20 {
			f.addNode(fmt.Sprint("n", i))
			f.pass(time.Second)
		}
		f.pass(time.Minute)
		require.Len(t, h.nextHops(), 20)
		updates := slices.DeleteFunc(h.Writes(), func(operation string) bool { return operation != "UpdateRouteTable" })
		require.LessOrEqual(t, len(updates), 3)
	})
}

func TestRoutesFollowNewNodesSoonAfterAWrite(t *testing.T) {
	for name, c := range map[string]struct {
		nodes int
		// apart is the time between two Nodes, and within how long the last one may wait.
		apart, within time.Duration
	}{
		"one":          {1, 0, 3 * time.Second},
		"190 at once":  {190, 0, 4 * time.Second},
		"190 in a row": {190, 20 * time.Millisecond, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				machines := []*machine{f.addNode("first")}
				for i := range c.nodes {
					machines = append(machines, f.launch(serverSpec{name: fmt.Sprint("n", i)}))
				}
				h.groupID = ""
				f.start()
				poll.UntilTrue(t, "the first route", func() bool { return f.networkReason("first") == "RouteCreated" })
				h.Cloud.ResetCalls()
				for _, m := range machines[1:] {
					f.join(m, kubelet{})
					time.Sleep(c.apart)
				}
				f.pass(c.within)
				// Each port is read for the plan, read again and updated. Each pass with a write costs the table five calls.
				require.LessOrEqual(t, len(h.Cloud.Calls()), 3*c.nodes+60)
				hops := h.nextHops()
				for _, node := range f.allNodes() {
					require.Contains(t, hops, node.Spec.PodCIDR)
					require.Equal(t, "RouteCreated", f.networkReason(node.Name))
				}
				for _, server := range h.Cloud.State().Servers {
					require.Contains(t, server.NICs[0].AddressPairs, sim.AddressPair{IPAddress: "1.1.1.1/0"}, server.Name)
				}
			}, func(o *sim.Options) { o.Latency = 50 * time.Millisecond })
		})
	}
}

func TestNewNodesDoNotHastenARouteUpdateThatKeepsFailing(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		defer h.Cloud.Deny("UpdateRouteTable")()
		f.addNode("first")
		f.pass(2 * time.Second)
		require.Contains(t, h.Writes(), "UpdateRouteTable")
		h.Cloud.ResetCalls()
		for i := range 30 {
			f.addNode(fmt.Sprint("n", i))
		}
		f.pass(5 * time.Second)
		require.NotContains(t, h.Writes(), "UpdateRouteTable")
	})
}

func TestARestartOfTheNetworkPluginTaintsNoNodeThatIsRoutedInPart(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		f.start()
		f.pass(time.Minute)
		h.routeByHand("add", "ecs", "172.16.0.128/25", f.launch(serverSpec{name: "other"}).id, "")
		f.pass(time.Minute)
		f.editNode("a", func(node *corev1.Node) {
			i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeNetworkUnavailable })
			node.Status.Conditions[i].Reason = "FlannelIsUp"
		})
		f.pass(time.Minute)
		require.False(t, f.isUnrouted("a"))
	})
}

func TestARebootAndAResizeLeaveTheRouteAlone(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.addNode("a")
		nodes := []*machine{f.addNode("b"), h.launchBareMetal(f, "metal")}
		f.joinMatched(nodes[1], kubelet{})
		f.start()
		f.pass(time.Minute)
		h.Writes()
		for _, m := range nodes {
			f.powerOff(m)
			f.pass(2 * time.Minute)
			h.resize(m, "s6.2xlarge.2")
			f.start()
			f.pass(time.Minute)
			f.powerOn(m)
			f.pass(2 * time.Minute)
			require.False(t, f.isUnrouted(m.name))
		}
		require.Empty(t, h.Writes())
	})
}
