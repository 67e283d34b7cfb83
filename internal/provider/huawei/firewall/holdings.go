package firewall

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Holdings lists the rules that carry the mark of a Service of that cluster.
func (f *Firewall) Holdings(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.Holding, err error) {
	g := f.group(cluster)
	if _, _, err := g.census.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	have, _ := g.observe()
	for _, r := range have.rules {
		if owner, ok := cloud.ParseMark(r.Description); ok && r.holder != "" {
			all = append(all, cloud.Holding{Owner: owner, Kind: "security group rule", ID: r.ID})
		}
	}
	return all, nil
}
