package huawei

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Credentials for the wrong project find nothing, just as after a deletion in the console. This file tells the two apart.

// projectPlacement is followed by the id of the project that a Service's resources are in.
const projectPlacement = "project "

// recordProject sets the project as the placement, unless the Service has another.
func (b *Balancers) recordProject(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, plan *cloud.Plan) error {
	// An EIP that the Service names may have been recorded since the snapshot was taken.
	a := s.Address
	namesEIP := a.EIPID.Given || a.CustomEIPID.Given || a.LoadBalancerIP.Is4() && !a.LoadBalancerIP.IsPrivate()
	recordsOther := snapshot.Placement != "" && !strings.HasPrefix(snapshot.Placement, projectPlacement)
	if plan.Placement != "" || namesEIP || recordsOther {
		return nil
	}
	id, err := b.elb.ProjectID(ctx)
	plan.Placement = projectPlacement + id
	return err
}

// whyWrongProject explains why the credentials may be for another project than a Service whose resources are missing, or returns "".
func (b *Balancers) whyWrongProject(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (string, error) {
	if len(snapshot.Published()) == 0 && snapshot.Placement == "" {
		return "", nil
	}
	id, err := b.elb.ProjectID(ctx)
	if err != nil || snapshot.Placement == projectPlacement+id || b.elb.KnowsNamed(ctx, snapshot, s) || b.dnat.HasGateway(ctx, s) {
		return "", err
	}
	found, err := b.elb.HasServerOf(ctx, snapshot.Nodes.All)
	if err != nil {
		return "", fmt.Errorf("nothing of the Service is found, and its project cannot be checked: %w", err)
	}
	if found {
		return "", nil
	}
	why := "project " + id + " has neither the Service's resources nor a server of this cluster, so the credentials may be for another project"
	if strings.HasPrefix(snapshot.Placement, projectPlacement) {
		why += " (the Service was served in " + snapshot.Placement + ")"
	}
	return why + "; correct region, project-id and the key in the cloud-config", nil
}

// checkProject keeps a Service of which nothing is found from losing its finalizer, or from getting a second
// load balancer, in the wrong project. It reports whether the plan may stand.
func (b *Balancers) checkProject(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, plan *cloud.Plan) (bool, error) {
	why, err := b.whyWrongProject(ctx, snapshot, s)
	switch {
	case err != nil || why == "":
		return err == nil, err
	case snapshot.Release:
		return false, fmt.Errorf("%s, or remove the Service's finalizer if nothing of it is left", why)
	}
	problem := cloud.Blocker(cloud.ReasonUnproven, "%s, or create the Service again without its status", why)
	*plan = cloud.Plan{Problems: slices.Insert(plan.Problems, 0, problem)}
	return false, nil
}
