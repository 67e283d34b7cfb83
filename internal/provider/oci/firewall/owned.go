package firewall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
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
		if !terminated(g) {
			s.Owners = append(s.Owners, formerOwner(g))
		}
	})
	return nil
}

// OwnedResources lists the security lists that hold rules of the cluster's Services, and the NSGs of those and the known Services.
func (f *Firewall) OwnedResources(
	ctx context.Context, cluster string, compartments []string, known []cloud.Owner, notBefore time.Time,
) (all []cloud.OwnedResource, _ error) {
	for _, compartment := range distinct(slices.Concat(compartments, f.lists.Scopes(), f.groups.Scopes())) {
		_, listsErr := f.lists.Sync(ctx, compartment, notBefore)
		_, groupsErr := f.groups.Sync(ctx, compartment, notBefore)
		if err := cmp.Or(listsErr, groupsErr); err != nil {
			return nil, err
		}
	}
	f.lists.Each(func(l api.SecurityList) {
		for _, owner := range ownersIn(l) {
			if owner.Cluster == cluster {
				all = append(all, cloud.OwnedResource{Owner: owner, Kind: "security rules", ID: l.ID})
				known = append(known, owner)
			}
		}
	})
	byUID := map[string]cloud.Owner{}
	for _, owner := range known {
		byUID[owner.UID] = owner
	}
	// An NSG cannot carry the cluster's id, since Oracle's controller ignores one with an extra tag. So match by UID.
	f.groups.Each(func(g api.Group) {
		owner, ours := byUID[uidOf(g)]
		if left := formerOwner(g); left.UID != "" {
			owner, ours = left, left.Cluster == cluster
		}
		if ours && !terminated(g) {
			all = append(all, cloud.OwnedResource{Owner: owner, Kind: "network security group", ID: g.ID, Created: g.Created})
		}
	})
	return all, nil
}

// Quotas gives the use of the fullest list that holds rules of a Service.
func (f *Firewall) Quotas() []cloud.Quota {
	most := 0
	f.lists.Each(func(l api.SecurityList) {
		if len(ownersIn(l)) > 0 {
			most = max(most, len(l.Ingress), len(l.Egress))
		}
	})
	if most == 0 {
		return nil
	}
	return []cloud.Quota{{Resource: "security_list_rules", Used: most, Limit: spec.RulesPerList}}
}
