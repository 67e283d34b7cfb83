package dnat

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Scan adds the owners of all marked rules, and the interfaces that the cluster's rules forward to.
func (d *DNAT) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	refusal, _, err := d.project.census.Get(ctx, s.NotBefore)
	if err != nil {
		return err
	}
	d.project.rules.Each(func(rule api.DNATRule) {
		owner, marked := ownerOf(rule.Description)
		if !marked {
			return
		}
		s.Owners = append(s.Owners, owner)
		if owner.Cluster == s.Cluster && rule.PortID != "" {
			s.Links = append(s.Links, cloud.Link{Role: "is the target of DNAT rule " + rule.ID, NIC: rule.PortID})
		}
	})
	return refusal
}
