package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/nodes/inventory"
)

func checkNodes(ctx context.Context, inv *inventory.Inventory, v *view.View) cloud.Check {
	const name = "Nodes"
	var nodes []*corev1.Node
	for _, obj := range v.Nodes.GetStore().List() {
		nodes = append(nodes, obj.(*corev1.Node))
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	var faults []cloud.Check
	named, missing := 0, 0
	for _, node := range nodes {
		server, err := inv.Describe(ctx, cloud.NodeOf(node))
		if err != nil && !errors.Is(err, inventory.ErrNoServer) && !errors.Is(err, inventory.ErrAmbiguous) {
			return cloud.Failed.Of(name, "%s", cloud.Describe(err))
		}
		if inv.Understands(node.Spec.ProviderID) {
			if named++; err != nil {
				missing++
			}
		}
		if check := checkNode(node, inv.Understands(node.Spec.ProviderID), server, err); check.Verdict != cloud.Passed {
			faults = append(faults, check)
		}
	}
	if missing > 0 && missing == named {
		return cloud.Failed.Of(name, "this project has none of the %s that the Nodes name", count(named, "server")).
			FixedBy("check the region, the project-id or compartment, and the credentials in the cloud-config; they seem to be another project's")
	}
	return group(name, fmt.Sprintf("%d of %d are initialised and have a running server", len(nodes)-len(faults), len(nodes)), faults)
}

func checkNode(node *corev1.Node, named bool, server *cloud.Server, unmatched error) cloud.Check {
	const taint = cloudproviderapi.TaintExternalCloudProvider
	switch tainted := cloud.Uninitialized(node); {
	case !tainted && node.Spec.ProviderID == "" && errors.Is(unmatched, inventory.ErrNoServer):
		return cloud.Doubtful.Of(node.Name, "it is no server of this project, and Hawser leaves it to its kubelet")
	case !tainted && node.Spec.ProviderID == "":
		return cloud.Failed.Of(node.Name, "its kubelet registered it without --cloud-provider=external, so it has no providerID, zone or cloud addresses").
			FixedBy("restart the kubelet with that flag, then run: kubectl taint node %s %s=true:NoSchedule", node.Name, taint)
	case !tainted && !named:
		return cloud.Doubtful.Of(node.Name, "another controller gave it the providerID %q, so it is not deleted with its server", node.Spec.ProviderID).
			FixedBy("a providerID cannot change: switch that controller off, then drain and delete the Node and restart its kubelet")
	case unmatched != nil:
		return cloud.Failed.Of(node.Name, "%v", unmatched)
	case tainted:
		return cloud.Doubtful.Of(node.Name, "it matches server %s, and is not initialised yet", server.ID).FixedBy("if that lasts, see kubectl describe node %s", node.Name)
	case slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "NoRouteCreated" }):
		return cloud.Failed.Of(node.Name, "it has no pod route").FixedBy("see the FailedToCreateRoute event in kubectl describe node %s", node.Name)
	case server.Power == cloud.Stopped:
		return cloud.Doubtful.Of(node.Name, "its server %s is stopped", server.ID).FixedBy("start or delete the server")
	}
	return cloud.Passed.Of(node.Name, "server %s", server.ID)
}
