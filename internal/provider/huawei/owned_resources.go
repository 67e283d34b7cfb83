package huawei

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// OwnedResources lists the resources that carry the mark of a Service of that cluster. A key that may not
// list one kind of resource cannot have made any.
func (b *Balancers) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	for _, list := range []func(context.Context, string, time.Time) ([]cloud.OwnedResource, error){b.elb.Project.OwnedResources, b.dnat.OwnedResources, b.firewall.OwnedResources} {
		holdings, err := list(ctx, cluster, notBefore)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return nil, err
		}
		all = slices.Concat(all, holdings)
	}
	return all, nil
}
