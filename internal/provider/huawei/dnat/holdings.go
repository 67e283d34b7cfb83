package dnat

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Holdings lists the rules that carry the mark of a Service of that cluster.
func (d *DNAT) Holdings(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.Holding, err error) {
	if _, _, err := d.project.census.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	d.project.rules.Each(func(rule api.DNATRule) {
		if owner, ok := ownerOf(rule.Description); ok && owner.Cluster == cluster {
			all = append(all, cloud.Holding{Owner: owner, Kind: "DNAT rule", ID: rule.ID, Created: rule.Created.Parse()})
		}
	})
	return all, nil
}
