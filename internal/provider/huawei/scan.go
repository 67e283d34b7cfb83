package huawei

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/routes"
)

// Scanners returns every orphan scanner, even for features that are switched off.
func Scanners(client *api.Client, cfg *config.Config, balancers *Balancers) []cloud.Scanner {
	return []cloud.Scanner{
		balancers,
		routes.Leftovers{Client: client, Config: cfg},
		firewall.NodeGroupScanner{Client: client, GroupID: cfg.SecurityGroupID},
	}
}

// Scan implements [cloud.Scanner] for load balancers, DNAT rules and Hawser's own security groups.
func (b *Balancers) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	for _, part := range []struct {
		kind string
		cloud.Scanner
	}{{"load balancers", b.elb.Project}, {"DNAT rules", b.dnat}, {"security groups", b.firewall}} {
		err := part.Scan(ctx, s)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return err
		}
		s.NoteRefusal(part.kind, err)
	}
	return nil
}
