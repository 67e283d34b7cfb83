package cli

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node/securitygroup"
)

// recordedAttachments surveys the interfaces to which Hawser attached the Nodes' security group, by the record in the cluster.
type recordedAttachments struct{ securitygroup.Options }

func (r recordedAttachments) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	all, err := securitygroup.Leftovers(ctx, r.Options, nil)
	var unneeded []cloud.Leftover
	if err == nil && len(all) > 0 {
		unneeded, err = securitygroup.Leftovers(ctx, r.Options, s.Nodes)
	}
	if err != nil {
		s.Unlisted = append(s.Unlisted, cloud.Unlisted{Kind: "group attachments", Error: cloud.Describe(err), Needed: true})
		return nil
	}
	isUnneeded := map[string]bool{}
	for _, l := range unneeded {
		isUnneeded[l.ID] = true
	}
	for _, l := range all {
		// The detail would say that every Node is gone.
		l.Feature, l.Configured, l.Detail = cloud.FeatureGroups, !isUnneeded[l.ID], ""
		s.Leftovers = append(s.Leftovers, l)
	}
	return nil
}
