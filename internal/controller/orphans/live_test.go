package orphans_test

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/fakecluster/fakeview"
)

// sweep is a confirmed deletion in a cluster that has the rig's Nodes and the objects.
func (a huaweiAccount) sweep(tune func(*orphans.Live), objects ...runtime.Object) string {
	a.t.Helper()
	ctx, cancel := context.WithCancel(a.context())
	defer cancel()
	for i, n := range a.Nodes {
		spec := corev1.NodeSpec{ProviderID: n.ProviderID, PodCIDRs: []string{fmt.Sprintf("172.16.%d.0/24", i)}}
		objects = append(objects, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Spec: spec})
	}
	provider, inv := a.connect()
	options := view.Options{Balancers: provider.Balancers, Servers: inv, Traits: huawei.Traits, ClusterID: a.ClusterID}
	v, err := fakeview.ConnectAndStart(ctx, fakecluster.New(a.t, objects...), options)
	require.NoError(a.t, err)
	live := &orphans.Live{Cloud: provider, Sweep: &orphans.Sweep{View: v, Servers: inv}}
	if tune != nil {
		tune(live)
	}
	a.Simulator.ResetCalls()
	report, err := live.Search(ctx)
	require.NoError(a.t, err)
	live.Delete(ctx, report, silently)
	require.False(a.t, report.Failed(), text(report))
	return text(report)
}

func routesInUse(l *orphans.Live) { l.InUse = []cloud.Feature{cloud.FeatureRoutes} }

func heldLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cloud-controller-manager"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("node-1"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NowMicro())},
	}
}

func TestANodesRouteGoesOnlyOnRequestAndOnceNoControllerKeepsItUp(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.rig.Configure("[Routes]", "enabled=true")
		a.routeNode("node-1", "172.16.0.0/24", true)
		require.Contains(t, a.sweep(routesInUse, heldLease()), "the controller keeps up for Nodes: 2")
		require.Contains(t, a.sweep(nil), "a Node may still need it")
		a.rig.Configure()
		require.Contains(t, a.sweep(nil, heldLease()), "--in-use=routes")
		require.Equal(t, []string{"172.16.0.0/24"}, a.destinations())
		require.Len(t, a.pairs("node-1"), 2)
		a.sweep(routesInUse, heldLease())
		require.Empty(t, a.destinations())
		require.Equal(t, []string{"10.9.9.9"}, a.pairs("node-1"))
	})
}

func TestTheRoutesOfATableThatIsNoLongerNamedGoAlone(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		dropped, err := a.rig.Cloud.AddRouteTable("dropped")
		require.NoError(t, err)
		a.routeNode("node-1", "172.16.0.0/24", true)
		a.addRoute(dropped.ID, "172.16.0.0/24", a.server("node-1"), a.rig.Cloud.RouteTables()[0].Routes[0].Description)
		a.rig.Configure("[Routes]", "enabled=true", "route-table-id="+a.table())
		require.Contains(t, a.sweep(routesInUse, heldLease()), "route "+dropped.ID+"/172.16.0.0/24")
		require.Len(t, a.rig.Cloud.RouteTables()[0].Routes, 1)
		require.Len(t, a.destinations(), 1)
		require.Len(t, a.pairs("node-1"), 2)
	})
}

func TestARouteToAServerThatIsNoNodeGoesOnlyByID(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.routeNode("node-2", "172.16.1.0/24", true)
		a.routeNode("node-3", "172.16.2.0/24", true)
		running := a.server("node-2")
		a.destroy(a.server("node-3"))
		a.Nodes = a.Nodes[:1]
		require.Contains(t, a.sweep(routesInUse), "--id "+running)
		require.Equal(t, []string{"172.16.1.0/24"}, a.destinations())
		a.sweep(func(l *orphans.Live) { l.Sweep.IDs = []string{running} })
		require.Empty(t, a.destinations())
		require.Len(t, a.port(running).AddressPairs, 1)
	})
}

func TestAWrongKubeconfigDeletesNothingOfALiveCluster(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.furnish()
		idle := a.Service("idle", "hawser.io/backends", "pod-hosts")
		idle.Settle()
		a.Nodes = nil
		a.rig.AddNode(sim.ServerSpec{Name: "of-another-cluster"})
		require.Contains(t, a.sweep(func(l *orphans.Live) { routesInUse(l); l.Sweep.UnsureOfCluster = true }), "may be another cluster's")
		require.Empty(t, a.Writes())
		require.Contains(t, a.sweep(func(l *orphans.Live) { routesInUse(l); l.Trusted = true }), "the id is that of another cluster, which still runs")
		require.Empty(t, a.Writes())
	})
}

func TestTheClustersGroupIsNoLeftoverWhileAServiceNeedsIt(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		web := a.Service("web", manageGroup, "true")
		web.Converge()
		require.NotContains(t, a.sweep(nil, web.Service), "security group")
		require.Empty(t, a.Writes())
		require.Contains(t, a.sweep(nil), "hawser-cluster-1, with")
		require.Empty(t, a.Simulator.Leftovers())
	})
}

func TestARouteOutsideTheControllersRangeIsListed(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.rig.Configure("[Routes]", "enabled=true")
		a.routeNode("node-1", "172.16.0.0/24", true)
		a.routeNode("node-2", "172.16.1.0/24", true)
		a.sweep(func(l *orphans.Live) {
			routesInUse(l)
			l.PodRanges = cloud.PodRanges{netip.MustParsePrefix("172.16.0.0/24")}
		}, heldLease())
		require.Equal(t, []string{"172.16.0.0/24"}, a.destinations())
	})
}

func TestTheRouteOfANodeWhoseServerIsUnseenStays(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.routeNode("node-1", "172.16.0.0/24", true)
		a.destroy(a.server("node-1"))
		require.Contains(t, a.sweep(nil), "a Node may still need it")
		require.Empty(t, a.Writes())
	})
}

func TestARebuiltClusterListsAllThatItsPredecessorLeft(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.rig.Configure("[Routes]", "enabled=true")
		a.Service("old", manageGroup, "true").Converge()
		a.routeNode("node-1", "172.16.0.0/24", true)
		a.destroyNodes()
		a.Nodes = nil
		a.rig.AddNode(sim.ServerSpec{Name: "new"})
		list := a.sweep(func(l *orphans.Live) { l.Sweep.UnsureOfCluster = true }, heldLease(), a.Service("new").Service)
		for _, want := range []string{"Service shop/old", "hawser-cluster-1, with", "/172.16.0.0/24", "--destroyed"} {
			require.Contains(t, list, want)
		}
		require.Empty(t, a.Writes())
	})
}

func TestAPairIsNotJudgedWithoutTheRoutes(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.rig.Configure("[Routes]", "enabled=true")
		a.routeNode("node-1", "172.16.0.0/24", true)
		a.rig.Cloud.Deny("ListRouteTables")
		list := a.sweep(routesInUse)
		require.Contains(t, list, "Not searched: route tables")
		require.NotContains(t, list, "no route")
	})
}

func TestOtherIDsAreOfferedOnlyIfNothingHasThisOne(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.addRoute(a.table(), "172.17.0.0/24", a.addServer("stranger"), "hawser/v1 cluster=other node=stranger")
		require.Contains(t, a.sweep(nil), "other: 1 resources")
		web := a.Service("web")
		web.Converge()
		require.NotContains(t, a.sweep(nil, web.Service), "other")
	})
}

// nodeCounter notes how many Nodes a survey was given.
type nodeCounter struct{ nodes int }

func (c *nodeCounter) Scan(_ context.Context, s *cloud.OrphanScan) error {
	c.nodes = len(s.Nodes)
	return nil
}

func TestANodeThatJoinsWhileTheCloudIsListedCounts(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		counter := &nodeCounter{}
		a.Simulator.Inject(calls.Fault{Operation: "ListLoadBalancers", Times: 1, Status: http.StatusServiceUnavailable})
		a.sweep(func(l *orphans.Live) {
			l.Scanners = append(l.Scanners, counter)
			time.AfterFunc(time.Millisecond, func() {
				_, err := l.Sweep.View.Client.CoreV1().Nodes().Create(t.Context(),
					&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new"}}, metav1.CreateOptions{})
				assert.NoError(t, err)
			})
		})
		require.Equal(t, len(a.Nodes)+1, counter.nodes)
	})
}
