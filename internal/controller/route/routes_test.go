package route_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/test/fakecluster"
)

func TestRangesThatKubernetesRefusesAreRefused(t *testing.T) {
	for _, flag := range []string{"172.16.0.0", "172.16.0.0/16,", "172.16.0.0/16,172.17.0.0/16", "172.16.0.0/16, fd00::/48"} {
		_, err := route.ParseRanges(flag)
		require.ErrorContains(t, err, flag)
	}
}

// provider notes what it is asked, and finds every route complete.
type provider struct{ podCIDRs, ranges string }

func (p *provider) Plan(_ context.Context, nodes []cloud.RoutedNode, ranges cloud.PodRanges) (*cloud.RoutePlan, error) {
	p.ranges = fmt.Sprint(ranges)
	plan := &cloud.RoutePlan{Nodes: map[string]*cloud.RouteStatus{}}
	for _, node := range nodes {
		p.podCIDRs += fmt.Sprint(node.PodCIDRs)
		plan.Nodes[node.Name] = &cloud.RouteStatus{State: cloud.RouteComplete}
	}
	return plan, nil
}

// preview has one Node for each list of pod CIDRs.
func preview(t *testing.T, ranges cloud.PodRanges, podCIDRs ...[]string) (*provider, *route.Report) {
	nodes := cache.NewSharedIndexInformer(nil, &corev1.Node{}, 0, nil)
	for i, cidrs := range podCIDRs {
		require.NoError(t, nodes.GetStore().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}, Spec: corev1.NodeSpec{PodCIDRs: cidrs}}))
	}
	p := &provider{}
	report, err := route.Preview(t.Context(), route.Options{Nodes: nodes, Cloud: p, Outside: cloud.Node.Unmanaged, Ranges: ranges})
	require.NoError(t, err)
	return p, report
}

func TestOnlyPodCIDRsInTheClustersRangesAreRouted(t *testing.T) {
	ranges, err := route.ParseRanges(" 172.16.0.0/16,fd00::/48 ")
	require.NoError(t, err)
	p, report := preview(t, ranges, []string{"172.16.0.0/12", "FD00:0::/64"})
	require.Equal(t, "[fd00::/64]", p.podCIDRs)
	require.Equal(t, []string{"n0"}, report.Unrouted)
	require.Contains(t, report.Problems[0].Message, "Node n0: the pod CIDR 172.16.0.0/12 is not within --cluster-cidr")
}

func TestAPreviewInfersTheRanges(t *testing.T) {
	p, _ := preview(t, nil, []string{"172.16.3.0/24", "fd00:0:0:3::/64"})
	require.Equal(t, "[172.16.0.0/16 fd00::/56]", p.ranges)
	p, report := preview(t, nil, []string{"172.16.3.0/24"}, []string{"172.19.0.0/24"})
	require.Equal(t, "[172.16.0.0/14]", p.ranges)
	require.Empty(t, report.Problems)
}

// panicking counts the plans that it is asked for.
type panicking struct{ plans int }

func (p *panicking) Plan(context.Context, []cloud.RoutedNode, cloud.PodRanges) (*cloud.RoutePlan, error) {
	p.plans++
	panic("an odd reply")
}

func TestAPanicEndsOnlyItsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		nodes := coreinformers.NewNodeInformer(fakecluster.New(t), 0, nil)
		go nodes.RunWithContext(ctx)
		p := &panicking{}
		require.NoError(t, route.Run(ctx, route.Options{Nodes: nodes, Cloud: p, Period: 10 * time.Second}))
		require.Equal(t, 3, p.plans)
	})
}
