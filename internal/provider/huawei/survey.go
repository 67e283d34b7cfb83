package huawei

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/routes"
)

// Surveyors returns all that search for a cluster's traces, whichever features the cloud-config switches on.
func Surveyors(client *api.Client, cfg *config.Config, balancers *Balancers) []cloud.Surveyor {
	return []cloud.Surveyor{
		balancers,
		routes.Leftovers{Client: client, Config: cfg},
		firewall.NodeGroupSurveyor{Client: client, GroupID: cfg.SecurityGroupID},
	}
}

// Survey implements [cloud.Surveyor] for load balancers, DNAT rules and Hawser's own security groups.
func (b *Balancers) Survey(ctx context.Context, s *cloud.Survey) error {
	for _, part := range []struct {
		kind string
		cloud.Surveyor
	}{{"load balancers", b.elb}, {"DNAT rules", b.dnat}, {"security groups", b.firewall}} {
		err := part.Survey(ctx, s)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return err
		}
		s.NoteRefusal(part.kind, err)
	}
	return nil
}
