package route

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
)

func (o Options) splitOutside(nodes []*corev1.Node) (inside, outside []*corev1.Node) {
	for _, node := range nodes {
		if o.Outside(cloud.NodeOf(node)) {
			outside = append(outside, node)
		} else {
			inside = append(inside, node)
		}
	}
	return inside, outside
}

// plan returns a status for every Node, even with an error.
func (o Options) plan(ctx context.Context, nodes []*corev1.Node) (*cloud.RoutePlan, error) {
	var wanted []cloud.RoutedNode
	statuses := make(map[string]*cloud.RouteStatus, len(nodes))
	for _, node := range nodes {
		cidrs, status := o.podCIDRs(node)
		statuses[node.Name] = status
		if len(cidrs) > 0 {
			wanted = append(wanted, cloud.RoutedNode{Node: cloud.NodeOf(node), PodCIDRs: cidrs})
		}
	}
	plan, err := o.Cloud.Plan(ctx, wanted, o.Ranges)
	if err != nil {
		problem := cloud.Blocker(cloud.ReasonRouteFailed, "Could not read the routes: %s", cloud.Describe(err))
		plan = &cloud.RoutePlan{Problems: []cloud.Problem{problem}, Unreadable: 1}
	}
	for _, node := range wanted {
		found := cmp.Or(plan.Nodes[node.Name], &cloud.RouteStatus{State: cloud.RouteUnknown})
		statuses[node.Name].Limit(found.State, found.Problems...)
	}
	plan.Nodes = statuses
	return plan, err
}

func (o Options) podCIDRs(node *corev1.Node) (cidrs []netip.Prefix, status *cloud.RouteStatus) {
	status = &cloud.RouteStatus{State: cloud.RouteComplete}
	if len(node.Spec.PodCIDRs) == 0 {
		// Its network plugin may hand out addresses in some other way, so the Node is not tainted.
		status.Limit(cloud.RouteUnknown, cloud.Blocker(cloud.ReasonRouteFailed,
			"the Node has no pod CIDR (spec.podCIDR), so it gets no route; run kube-controller-manager with --allocate-node-cidrs=true "+
				"and a --cluster-cidr that has room, or set [Routes] enabled = false"))
	}
	for _, text := range node.Spec.PodCIDRs {
		cidr, _ := netip.ParsePrefix(text)
		_, inRange := o.Ranges.Containing(cidr)
		if inRange {
			cidrs = append(cidrs, cidr.Masked())
			continue
		}
		// Such a route would never be deleted. One that exists is left alone, so the Node may well work.
		status.Limit(cloud.RoutePartial, cloud.Blocker(cloud.ReasonRouteFailed,
			"the pod CIDR %s is not within --cluster-cidr %v; give Hawser the value that kube-controller-manager has", text, o.Ranges))
	}
	return cidrs, status
}

// isJoining reports whether it is too early to expect a route: other controllers are still setting the Node up.
func (o Options) isJoining(node *corev1.Node) bool {
	return cloud.Uninitialized(node) || len(node.Spec.PodCIDRs) == 0 && time.Since(node.CreationTimestamp.Time) < min(o.Period, time.Minute)
}

// lacksRoute goes by the Node's condition while the state of its routes is unknown.
func lacksRoute(node *corev1.Node, status *cloud.RouteStatus) bool {
	return status.State < cloud.RouteUnknown || status.State == cloud.RouteUnknown && !hasCondition(node, routeCreated)
}

// Report is what the controller would do.
type Report struct {
	Steps []cloud.Step
	// Problems name their Node, if they have one.
	Problems []cloud.Problem
	// Nodes counts the Nodes that should have routes, and Unrouted names those that lack one.
	Nodes    int
	Unrouted []string
	// Fullest is the table in use that has the least room.
	Fullest cloud.Quota
}

// Preview plans as the controller does, and writes nothing. Without Ranges it infers them from the Nodes.
func Preview(ctx context.Context, o Options) (*Report, error) {
	nodes, _ := o.splitOutside(node.List(o.Nodes.GetStore()))
	if len(o.Ranges) == 0 {
		o.Ranges = inferRanges(nodes)
	}
	plan, err := o.plan(ctx, nodes)
	if err != nil {
		return nil, err
	}
	report := &Report{Steps: plan.Steps, Problems: plan.Problems, Fullest: plan.Fullest}
	for _, node := range slices.DeleteFunc(nodes, o.isJoining) {
		status := plan.Nodes[node.Name]
		report.Nodes++
		if lacksRoute(node, status) {
			report.Unrouted = append(report.Unrouted, node.Name)
		}
		for _, problem := range status.Problems {
			problem.Message = "Node " + node.Name + ": " + problem.Message
			report.Problems = append(report.Problems, problem)
		}
	}
	return report, nil
}
