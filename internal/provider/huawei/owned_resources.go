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
	return all, nil
}
