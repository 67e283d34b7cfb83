package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	nodecontroller "hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/parallel"
)

func checkNodes(ctx context.Context, inv *inventory.Inventory, v *view.View) cloud.Check {
	const name = "Nodes"
	all := nodecontroller.List(v.Nodes.GetStore())
	// Nodes that the listing lacks then share the next one, and are read by id side by side.
	found, err := parallel.Map(ctx, all, func(node *corev1.Node) (inventory.Result, error) {
		server, err := inv.Describe(ctx, cloud.NodeOf(node))
		return inventory.Result{Server: server, Err: err}, nil
	})
	if err != nil {
		return cloud.Failed.Of(name, "%v", err)
	}
	var faults []cloud.Check
	var inside, healthy, named, missing int
	for i, node := range all {
		if err := nodecontroller.CheckLabels(node); err != nil {
			faults = append(faults, cloud.Failed.Of(node.Name, "%v", err))
		}
		if inv.Outside(cloud.NodeOf(node)) {
			faults = append(faults, checkOutside(node)...)
			continue
		}
		inside++
		server, err := found[i].Server, found[i].Err
		if err != nil && !errors.Is(err, inventory.ErrNoServer) && !errors.Is(err, inventory.ErrAmbiguous) {
			return cloud.Failed.Of(name, "%s", cloud.Describe(err))
		}
		if inv.Understands(node.Spec.ProviderID) {
			named++
			if errors.Is(err, inventory.ErrMayBeHidden) {
				missing++
			}
		}
		check := checkNode(inv, node, server, err)
		if check.Verdict == cloud.Passed {
			healthy++
		} else {
			faults = append(faults, check)
		}
	}
	if missing > 0 && missing == named {
		return cloud.Failed.Of(name, "this project has none of the %s that the Nodes name", count(named, "server")).
			FixedBy("check the region, the project-id or compartment, and the credentials in the cloud-config; they seem to be another project's")
	}
	if err := inv.CheckHomeNetwork(); err != nil {
		faults = append(faults, cloud.Warned.Of("network", "%v", err))
	}
	detail := fmt.Sprintf("%d of %d are initialised and have a running server", healthy, inside)
	if inside < len(all) {
		detail += fmt.Sprintf("; outside the cloud: %d", len(all)-inside)
	}
	return group(name, detail, faults)
}

func checkOutside(node *corev1.Node) []cloud.Check {
	if !cloud.Uninitialized(node) || cloud.NodeOf(node).BadManagedLabel() {
		return nil
	}
	check := cloud.Warned.Of(node.Name, "it is outside this cloud, and is not initialised yet")
	if cloud.NodeOf(node).Unmanaged() {
		return []cloud.Check{check.FixedBy("a running controller removes its taint within seconds; if that lasts, see kubectl describe node %s", node.Name)}
	}
	return []cloud.Check{check.FixedBy("unless another cloud's controller serves it, run: %s", inventory.LabelOutsideCommand(node.Name))}
}

func checkNode(inv *inventory.Inventory, node *corev1.Node, server *cloud.Server, lookupErr error) cloud.Check {
	const taint = cloudproviderapi.TaintExternalCloudProvider
	tainted := cloud.Uninitialized(node)
	neverInitialized := !tainted && node.Spec.ProviderID == ""
	var identityErr error
	if lookupErr == nil && !tainted {
		identityErr = nodecontroller.CheckIdentity(inv, node, server)
	}
	switch {
	case inventory.Contradicted(lookupErr):
		return cloud.Failed.Of(node.Name, "%v", lookupErr)
	case errors.Is(lookupErr, inventory.ErrTooEarly):
		return cloud.Warned.Of(node.Name, "%v", lookupErr)
	case neverInitialized && errors.Is(lookupErr, inventory.ErrNoServer):
		return cloud.Warned.Of(node.Name, "it is no server of this project, and Hawser leaves it to its kubelet").
			FixedBy("for a machine outside the cloud, run: %s", inventory.LabelOutsideCommand(node.Name))
	case neverInitialized:
		return cloud.Failed.Of(node.Name, "its kubelet registered it without --cloud-provider=external, or with %s=false, "+
			"so it has no providerID, zone or cloud addresses", cloud.ManagedLabel).
			FixedBy("see that the kubelet has the flag and not the label, then run: kubectl taint node %s %s=true:NoSchedule", node.Name, taint)
	case errors.Is(identityErr, inventory.ErrDoubtful):
		return cloud.Warned.Of(node.Name, "%v", identityErr)
	case identityErr != nil:
		return cloud.Failed.Of(node.Name, "%v", identityErr)
	case !tainted && !inv.Understands(node.Spec.ProviderID):
		return cloud.Warned.Of(node.Name, "another controller gave it the providerID %q, so it is not deleted with its server", node.Spec.ProviderID).
			FixedBy("a providerID cannot change: switch that controller off, then drain and delete the Node and restart its kubelet")
	case lookupErr != nil:
		return cloud.Failed.Of(node.Name, "%v", lookupErr)
	case tainted:
		return cloud.Warned.Of(node.Name, "it matches server %s, and is not initialised yet", server.ID).
			FixedBy("if that lasts, see kubectl describe node %s", node.Name)
	case slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "NoRouteCreated" }):
		return cloud.Failed.Of(node.Name, "it has no pod route").FixedBy("see the FailedToCreateRoute event in kubectl describe node %s", node.Name)
	case server.Power == cloud.Stopped:
		return cloud.Warned.Of(node.Name, "its server %s is stopped", server.ID).FixedBy("start or delete the server")
	}
	return cloud.Passed.Of(node.Name, "server %s", server.ID)
}
