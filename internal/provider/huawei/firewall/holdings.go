package firewall

import (
	"context"
	"maps"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// OwnedResources lists the groups and rules that carry the mark of a Service of that cluster.
func (f *Firewall) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	g := f.group(cluster)
	c, _, err := g.census.Get(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	for _, uid := range slices.Sorted(maps.Keys(c.owned)) {
		for _, group := range c.owned[uid] {
			if owner, _ := cloud.ParseMark(group.Description); owner.Cluster == cluster {
				all = append(all, cloud.OwnedResource{Owner: owner, Kind: "security group", ID: group.ID})
			}
		}
	}
	have, _ := g.observe()
	for _, r := range have.rules {
		if owner, ok := cloud.ParseMark(r.Description); ok && r.holder != "" {
			all = append(all, cloud.OwnedResource{Owner: owner, Kind: "security group rule", ID: r.ID})
		}
	}
	return all, nil
}
