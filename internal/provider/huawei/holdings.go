package huawei

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Holdings lists the resources that carry the mark of a Service of that cluster. A key that may not
// list one kind of resource cannot have made any.
func (b *Balancers) Holdings(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.Holding, err error) {
	for _, list := range []func(context.Context, string, time.Time) ([]cloud.Holding, error){b.elb.Holdings, b.dnat.Holdings, b.firewall.Holdings} {
		holdings, err := list(ctx, cluster, notBefore)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return nil, err
		}
		all = slices.Concat(all, holdings)
	}
	return all, nil
}
