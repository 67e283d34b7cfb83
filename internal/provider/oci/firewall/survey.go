package firewall

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Scan adds the owners of all marked rules and groups. It follows a call of [Firewall.OwnedResources].
func (f *Firewall) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	lists, err := f.lists.Sync(ctx, f.config.Compartment, s.NotBefore)
	if err != nil {
		return err
	}
	groups, err := f.groups.Sync(ctx, f.config.Compartment, s.NotBefore)
	if err != nil {
		return err
	}
	s.NoteRefusal("security lists", lists.Refusal)
	s.NoteRefusal("network security groups", groups.Refusal)
	f.lists.Each(func(l api.SecurityList) { s.Owners = append(s.Owners, ownersIn(l)...) })
	f.groups.Each(func(g api.Group) {
		if !ended(g) {
			s.Owners = append(s.Owners, leftBy(g))
		}
	})
	return nil
}
