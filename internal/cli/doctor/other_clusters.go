package doctor

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
)

// checkOtherClusters finds the addresses that Services of the same names have under another cluster id.
// That is no failure, since two clusters may share a project. It returns no check if there are none.
func checkOtherClusters(ctx context.Context, lister cloud.Lister, v *view.View, services []*corev1.Service) []cloud.Check {
	const name = "other clusters"
	services = slices.DeleteFunc(slices.Clone(services), func(s *corev1.Service) bool { return service.ActionOf(v.Options, s) != service.Serve })
	if len(services) == 0 {
		return nil
	}
	marked, _, err := lister.Marks(ctx, services)
	if err != nil {
		return []cloud.Check{cloud.Skipped.Of(name, "%s", cloud.Describe(err))}
	}
	slices.SortFunc(marked, func(a, b cloud.Marked) int { return cmp.Compare(a.ID, b.ID) })
	var checks []cloud.Check
	for _, s := range services {
		own := v.Outline(s).Owner
		// A Service on an existing load balancer or a NAT gateway has a mark for each port, and moves as a whole.
		told := map[string]bool{own.UID: true}
		for _, m := range marked {
			if !m.Owner.HasNameOf(own) || m.Owner.InCluster(own.Cluster) || told[m.Owner.UID] {
				continue
			}
			told[m.Owner.UID] = true
			check := cloud.Warned.Of("Service "+own.String(), "its name is also on the %s %s %v, of the cluster %s", m.Kind, m.ID, m.Addresses, m.Owner.Cluster)
			checks = append(checks, check.FixedBy("none, if that cluster lives on; if this one replaces it, run %s", cloud.AdoptCommand(own, m.ID)))
		}
	}
	if len(checks) == 0 {
		return nil
	}
	return []cloud.Check{group(name, "this cluster's id is "+v.ClusterID, checks)}
}
