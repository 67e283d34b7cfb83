package routes_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/routes"
)

// provider finds every needed route complete.
type provider struct {
	err     error
	deleted []netip.Prefix
}

func (p *provider) Observe(_ context.Context, needed []cloud.Route) (cloud.RouteState, error) {
	return cloud.RouteState{Complete: needed}, p.err
}

func (p *provider) Create(context.Context, cloud.Route) error { return p.err }

func (p *provider) Delete(_ context.Context, to netip.Prefix) error {
	p.deleted = append(p.deleted, to)
	return p.err
}

func serve(t *testing.T, p cloud.Routes, podCIDRs ...string) (*routes.Routes, chan string) {
	nodes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	require.NoError(t, nodes.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.NodeSpec{PodCIDRs: podCIDRs}}))
	ranges, err := routes.ParseRanges(" 172.16.0.0/16,fd00::/48 ")
	require.NoError(t, err)
	events := record.NewFakeRecorder(10)
	return routes.New(p, corelisters.NewNodeLister(nodes), ranges, events), events.Events
}

func TestRangesThatTheFrameworkRefusesAreRefused(t *testing.T) {
	for _, flag := range []string{"172.16.0.0", "172.16.0.0/16,", "172.16.0.0/16,172.17.0.0/16", "172.16.0.0/16, fd00::/48"} {
		_, err := routes.ParseRanges(flag)
		require.ErrorContains(t, err, flag)
	}
}

func TestOnlyPodCIDRsInTheClustersRangesAreRouted(t *testing.T) {
	r, _ := serve(t, &provider{}, "172.16.0.0/12", "FD00:0::/64")
	listed, err := r.ListRoutes(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []*cloudprovider.Route{{Name: "a", TargetNode: "a", DestinationCIDR: "FD00:0::/64"}}, listed)
	err = r.CreateRoute(t.Context(), "", "", &cloudprovider.Route{TargetNode: "a", DestinationCIDR: "172.16.0.0/12"})
	require.ErrorContains(t, err, "not within --cluster-cidr")
}

func TestADestinationThatANodeHasIsNotDeleted(t *testing.T) {
	p := &provider{}
	r, _ := serve(t, p, "172.16.0.0/24")
	for _, to := range []string{"172.16.0.0/24", "172.16.1.0/24"} {
		require.NoError(t, r.DeleteRoute(t.Context(), "", &cloudprovider.Route{DestinationCIDR: to}))
	}
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("172.16.1.0/24")}, p.deleted)
}

func TestAFailedListingIsToldOnceToAWaitingNode(t *testing.T) {
	r, events := serve(t, &provider{err: errors.New("allow the action")}, "172.16.0.0/24")
	for range 2 {
		_, err := r.ListRoutes(t.Context(), "")
		require.Error(t, err)
	}
	require.Len(t, events, 1)
	require.Equal(t, "Warning FailedToCreateRoute Could not read the routes: allow the action", <-events)
}

// faulty hangs on IPv4 routes, and panics on all else.
type faulty struct{ cloud.Routes }

func (f faulty) Create(ctx context.Context, route cloud.Route) error {
	if route.Destination.Addr().Is4() {
		<-ctx.Done()
		return ctx.Err()
	}
	return f.Routes.Create(ctx, route)
}

func TestOneRouteCannotStallOrEndTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := serve(t, faulty{})
		create := func(to string) error {
			return r.CreateRoute(t.Context(), "", "", &cloudprovider.Route{TargetNode: "a", DestinationCIDR: to})
		}
		began := time.Now()
		for range 5 {
			require.ErrorContains(t, create("172.16.0.0/24"), "a later pass")
		}
		require.Equal(t, 10*time.Second, time.Since(began))

		require.ErrorContains(t, create("fd00::/64"), "internal error")
		require.ErrorContains(t, r.DeleteRoute(t.Context(), "", &cloudprovider.Route{DestinationCIDR: "fd00::/64"}), "internal error")
		_, err := r.ListRoutes(t.Context(), "")
		require.ErrorContains(t, err, "internal error")
	})
}
