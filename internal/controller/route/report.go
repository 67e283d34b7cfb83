package route

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/process/metric"
)

const parallelPatches = 16

var (
	missingRoutes    = metric.Gauge("hawser_routes_missing", "Initialised Nodes that lack a pod route in some table, or have no pod CIDR.")
	tableRoutes      = metric.Gauge("hawser_route_table_routes", "Routes in the fullest route table that holds pod routes, whoever made them.")
	tableLimit       = metric.Gauge("hawser_route_table_limit", "The most routes that this table can hold. It is 0 while pod routes are off.")
	unreadableTables = metric.Gauge("hawser_route_tables_unreadable", "Route tables for pod routes that could not be read in the last pass.")
)

func (c *controller) report(ctx context.Context, all []*corev1.Node, plan *cloud.RoutePlan) {
	nodes := slices.DeleteFunc(slices.Clone(all), c.isJoining)
	missing := 0
	for _, node := range nodes {
		status := plan.Nodes[node.Name]
		if lacksRoute(node, status) {
			missing++
		}
		for _, problem := range status.Problems {
			// An outage would otherwise put the same event on every working Node.
			if problem.Blocking || status.State != cloud.RouteUnknown || lacksRoute(node, status) {
				c.warn(node, problem)
			}
		}
	}
	for _, problem := range plan.Problems {
		c.reportTable(ctx, nodes, problem)
	}

	missingRoutes.WithLabelValues().Set(float64(missing))
	unreadableTables.WithLabelValues().Set(float64(plan.Unreadable))
	// An outage does not empty a table.
	if plan.Fullest.Limit > 0 || plan.Unreadable == 0 {
		tableRoutes.WithLabelValues().Set(float64(plan.Fullest.Used))
		tableLimit.WithLabelValues().Set(float64(plan.Fullest.Limit))
	}

	workqueue.ParallelizeUntil(ctx, parallelPatches, len(nodes), func(i int) {
		err := c.updateCondition(ctx, nodes[i], plan.Nodes[nodes[i].Name].State)
		node.LogError(ctx, err, "Cannot update the condition NetworkUnavailable", nodes[i])
	})
}

// reportTable puts the event on the newest Node, since a table has no object in the cluster, and on the Nodes that wait for a route.
func (c *controller) reportTable(ctx context.Context, nodes []*corev1.Node, problem cloud.Problem) {
	if c.warned.IsNew(&corev1.Node{}, problem) {
		klog.FromContext(ctx).Error(nil, "A route table needs attention", "reason", problem.Reason, "problem", problem.Message)
	}
	if len(nodes) == 0 {
		return
	}
	newest := slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, node := range nodes {
		if node == newest || problem.Blocking && !hasCondition(node, routeCreated) {
			c.warn(node, problem)
		}
	}
}

func (c *controller) warn(node *corev1.Node, problem cloud.Problem) {
	if c.warned.IsNew(node, problem) {
		c.Recorder.Event(node, corev1.EventTypeWarning, string(problem.Reason), strings.ReplaceAll(problem.Message, "\n", "; "))
	}
}
