package dnat

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Marks lists the rules of any cluster's Services.
func (d *DNAT) Marks(ctx context.Context) (all []cloud.Marked, _ error) {
	refusal, _, err := d.project.listing.Get(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	d.project.rules.Each(func(rule api.DNATRule) { all = append(all, cloud.Marked{OwnedResource: resourceOf(rule)}) })
	return cloud.OfServices(all), refusal
}

// Describe gives the gateway and the EIP of the Service's rules, for `hawser list`.
func (d *DNAT) Describe(ctx context.Context, snapshot *cloud.Snapshot) (cloud.Description, error) {
	if _, err := d.project.list(ctx, snapshot.NotBefore); err != nil {
		return cloud.Description{}, err
	}
	d.adopt(snapshot)
	p := &planner{DNAT: d, snapshot: snapshot, own: d.project.owned(snapshot.Owner.UID)}
	if len(p.own) == 0 {
		return cloud.Description{}, nil
	}
	rule := p.own[0]
	gateway := &cloud.Frontend{Kind: "NAT gateway", ID: rule.GatewayID, Class: string(spec.DNAT), Addresses: resourceOf(rule).Addresses}
	eips, _, err := d.project.eips.Get(ctx, snapshot.NotBefore)
	if i := slices.IndexFunc(eips, func(e model.EIP) bool { return e.ID == rule.EIPID }); i >= 0 {
		gateway.Bandwidth = eips[i].Limit()
	}
	return cloud.Description{Frontend: gateway, Existing: true, Health: p.health()}, cloud.Ignore(err, cloud.Forbidden)
}
