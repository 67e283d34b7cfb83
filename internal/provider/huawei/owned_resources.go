package huawei

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

type ownerIndex interface {
	OwnedResources(ctx context.Context, cluster string, notBefore time.Time) ([]cloud.OwnedResource, error)
}

// OwnedResources lists the resources of the cluster's Services.
// A key that may not list a kind cannot have created any.
func (b *Balancers) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	for _, part := range []ownerIndex{b.elb.Project, b.dnat, b.firewall} {
		found, err := part.OwnedResources(ctx, cluster, notBefore)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return nil, err
		}
		all = slices.Concat(all, found)
	}
	// After a change of the cluster id, some of a Service's resources still have the old one. They are no orphans of
	// that id: a deletion goes by the UID, and would take the live load balancer with them.
	return slices.DeleteFunc(all, func(r cloud.OwnedResource) bool { return b.elb.Project.MarkedElsewhere(r.Owner.UID, cluster) }), nil
}
