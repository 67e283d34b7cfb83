package firewall

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

func newLists(client *api.Client, settle time.Duration) *listing.Cache[string, api.SecurityList] {
	return listing.New(listing.Source[string, api.SecurityList]{
		List: client.SecurityLists, Get: client.SecurityList, Scope: mirror.Under, Settle: settle,
		Keys: func(l api.SecurityList) []mirror.Key {
			keys := []mirror.Key{mirror.Under(l.Compartment)}
			for _, owner := range ownersIn(l) {
				keys = append(keys, mirror.Owned(owner.UID))
			}
			return keys
		},
		Resolve: func(known, listed api.SecurityList) listing.Resolution {
			same := func(a, b api.Rule) bool { return a.Description == b.Description && ruleOf(a) == ruleOf(b) }
			if slices.EqualFunc(rulesOf(known), rulesOf(listed), same) {
				return listing.UseListed
			}
			return listing.ReadByID
		},
	})
}

// observeLists reads the lists of the subnets, and any other that holds rules of the Service.
func (p *planner) observeLists(ctx context.Context) error {
	if err := p.rereadUnanswered(ctx); err != nil {
		return err
	}
	var needed []api.Subnet
	if p.writesLists() {
		needed = slices.Clone(p.Subnets)
	}
	all := slices.Concat(p.Subnets, p.OtherSubnets)
	if p.writesBackends() {
		for _, target := range p.Targets {
			needed = append(needed, target.Subnet)
		}
	}
	var compartments, holding []string
	for _, subnet := range all {
		compartments = append(compartments, subnet.Compartment)
	}
	for _, l := range p.listsWithOwnRules() {
		holding = append(holding, l.Compartment)
	}
	required := func(compartment string) bool {
		return slices.Contains(holding, compartment) || p.Release && p.Written && p.writesLists() && slices.Contains(compartments, compartment)
	}
	toList := slices.Concat(compartments, holding)
	if p.Release || p.Frozen && len(p.Subnets) == 0 {
		// The subnets may be unreadable, so also look where their lists most likely are.
		toList = append(toList, p.Compartment, p.config.Compartment)
	}
	if err := syncListings(ctx, p, p.lists, toList, required); err != nil {
		return err
	}
	if p.Release {
		return cloud.Ignore(p.readLists(ctx, all, compartments), cloud.Forbidden)
	}
	err := p.readLists(ctx, needed, compartments)
	if p.Access.RulesInvalid {
		// The mode is invalid, and the intended one may need no permission for lists.
		return cloud.Ignore(err, cloud.Forbidden)
	}
	return err
}

// readLists reads the subnets' lists that lie outside the listed compartments.
func (p *planner) readLists(ctx context.Context, subnets []api.Subnet, listed []string) error {
	for _, id := range listIDs(subnets) {
		l, known := p.lists.One(id)
		if known && slices.Contains(listed, l.Compartment) {
			continue
		}
		var err error
		if known {
			_, err = p.lists.Sync(ctx, l.Compartment, p.NotBefore)
		} else {
			_, _, err = p.lists.Reread(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Firewall) listsOf(subnets ...api.Subnet) (lists []api.SecurityList) {
	for _, id := range listIDs(subnets) {
		if l, ok := f.lists.One(id); ok {
			lists = append(lists, l)
		}
	}
	return lists
}

func listIDs(subnets []api.Subnet) (ids []string) {
	for _, subnet := range subnets {
		ids = append(ids, subnet.SecurityLists...)
	}
	return ids
}

// listFor returns the list to edit for a subnet: the one that the cloud-config names, else the oldest.
func (p *planner) listFor(subnet api.Subnet) (api.SecurityList, bool) {
	lists := p.listsOf(subnet)
	if i := slices.IndexFunc(lists, func(l api.SecurityList) bool { return l.ID == p.config.LoadBalancer.SecurityLists[subnet.ID] }); i >= 0 {
		return lists[i], true
	}
	if len(lists) == 0 {
		return api.SecurityList{}, false
	}
	return slices.MinFunc(lists, func(a, b api.SecurityList) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
	}), true
}
