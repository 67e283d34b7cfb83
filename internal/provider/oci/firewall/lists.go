package firewall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/listing"
	"hawser.io/hawser/internal/provider/oci/spec"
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
			if slices.EqualFunc(rulesOf(known), rulesOf(listed), func(a, b api.Rule) bool { return a.Description == b.Description && ruleOf(a) == ruleOf(b) }) {
				return listing.UseListed
			}
			return listing.ReadByID
		},
	})
}

func rulesOf(l api.SecurityList) []api.Rule { return slices.Concat(l.Ingress, l.Egress) }

func listName(l api.SecurityList) string { return "security list " + cmp.Or(l.Name, l.ID) }

func ownersIn(l api.SecurityList) []cloud.Owner {
	owners := map[string]cloud.Owner{}
	for _, w := range rulesOf(l) {
		if owner := ownerOf(w); owner.UID != "" {
			owners[owner.UID] = owner
		}
	}
	return slices.Collect(maps.Values(owners))
}

func (p *planner) writesLists() bool {
	return p.Access.Mode != config.ModeNone && p.Access.Mode != spec.ModeNSG
}

func (p *planner) clientsInLists() bool { return p.Access.AdmitsClients() && !p.grouped }

func (p *planner) writesBackends() bool {
	return p.Access.Mode == config.ModeAll || p.Access.Mode == config.ModeBackend || p.keepsPaths()
}

// keepsPaths holds for a Service that has moved to the mode NSG without naming usable groups of the nodes. Its rules in
// the lists are then all that lets the balancer reach the nodes.
func (p *planner) keepsPaths() bool {
	if p.Access.Mode != spec.ModeNSG || p.Access.ReachesNodes() && !p.astray {
		return false
	}
	return slices.ContainsFunc(p.lists.Find(mirror.Owned(p.Owner.UID)), func(l api.SecurityList) bool {
		return slices.ContainsFunc(rulesOf(l), func(w api.Rule) bool {
			return belongsTo(w, p.Owner.UID) && slices.ContainsFunc(p.Targets, func(t Target) bool { return t.Number == ruleOf(w).port })
		})
	})
}

// observeLists reads the lists of the subnets, and any other that holds rules of the Service.
func (p *planner) observeLists(ctx context.Context) error {
	if err := p.resolveDoubts(ctx); err != nil {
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
	for _, l := range p.lists.Find(mirror.Owned(p.Owner.UID)) {
		holding = append(holding, l.Compartment)
	}
	strict := func(compartment string) bool {
		return slices.Contains(holding, compartment) || p.Release && p.Written && p.writesLists() && slices.Contains(compartments, compartment)
	}
	surveyed := slices.Concat(compartments, holding)
	if p.Release || p.Frozen && len(p.Subnets) == 0 {
		// The subnets may have been unreadable just now, and their lists are most likely here.
		surveyed = append(surveyed, p.Compartment, p.config.Compartment)
	}
	if err := survey(ctx, p, p.lists, surveyed, strict); err != nil {
		return err
	}
	if p.Release {
		return cloud.Ignore(p.readLists(ctx, all, compartments), cloud.Forbidden)
	}
	err := p.readLists(ctx, needed, compartments)
	if p.Access.Unsure {
		// The mode that was meant may need no right to the lists.
		return cloud.Ignore(err, cloud.Forbidden)
	}
	return err
}

// readLists follows those lists of the subnets that lie outside the compartments which have been listed.
func (p *planner) readLists(ctx context.Context, subnets []api.Subnet, listed []string) error {
	for _, subnet := range subnets {
		for _, id := range subnet.SecurityLists {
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
	}
	return nil
}

func (f *Firewall) listsOf(subnet api.Subnet) (lists []api.SecurityList) {
	for _, id := range subnet.SecurityLists {
		if l, ok := f.lists.One(id); ok {
			lists = append(lists, l)
		}
	}
	return lists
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

func (p *planner) ownRuleCovers(subnet api.Subnet, r rule) bool {
	return p.coveredIn(subnet, r, func(w api.Rule) bool { return belongsTo(w, p.Owner.UID) })
}

func (p *planner) unmarkedRuleCovers(subnet api.Subnet, r rule) bool {
	return p.coveredIn(subnet, r, func(w api.Rule) bool { return ownerOf(w).UID == "" })
}

func (p *planner) coveredIn(subnet api.Subnet, r rule, counts func(api.Rule) bool) bool {
	matches := func(w api.Rule) bool { return covers(w, r) && counts(w) }
	return slices.ContainsFunc(p.listsOf(subnet), func(l api.SecurityList) bool {
		return slices.ContainsFunc(l.Ingress, matches) || slices.ContainsFunc(l.Egress, matches)
	})
}

// wantedInLists returns the Service's rules by list. One that an unmarked rule allows already is not added, unless
// it is restricted: that note is what keeps the Services of other clusters from opening the port wider.
func (p *planner) wantedInLists() map[string][]rule {
	wanted := map[string][]rule{}
	backends := p.writesBackends()
	if p.Release || !p.writesLists() && !backends {
		return wanted
	}
	want := func(subnet api.Subnet, r rule) {
		target, ok := p.listFor(subnet)
		if !ok {
			p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "subnet %s has no security list to hold the rules; give it one, or %s", subnet.ID, spec.UseGroups))
			return
		}
		ours := func(w api.Rule) bool { return belongsTo(w, p.Owner.UID) && covers(w, r) && ruleOf(w).peer == r.peer }
		switch {
		case p.withheld[r]:
			wanted[target.ID] = append(wanted[target.ID], p.partsOf(r, target)...)
		case r.restricted || slices.ContainsFunc(rulesOf(target), ours) || !p.unmarkedRuleCovers(subnet, r):
			wanted[target.ID] = append(wanted[target.ID], r)
		}
	}
	for _, subnet := range p.Subnets {
		for _, l := range p.admitted() {
			for _, r := range p.listenerRules(l) {
				if p.clientsInLists() {
					want(subnet, r)
				}
			}
		}
		for _, target := range p.Targets {
			if backends && !target.unplaced() {
				p.wantPath(subnet, target, want)
			}
		}
	}
	return wanted
}

// partsOf returns the Service's rules that a withheld one would have replaced. Their clients are still welcome.
func (p *planner) partsOf(withheld rule, l api.SecurityList) (parts []rule) {
	for _, w := range l.Ingress {
		if r := ruleOf(w); r.to() == withheld.to() && within(r.peer, withheld.peer) && belongsTo(w, p.Owner.UID) {
			parts = append(parts, r)
		}
	}
	return parts
}

func (p *planner) wantPath(from api.Subnet, to Target, want func(api.Subnet, rule)) {
	for _, peer := range textsOf(to.Subnet.Ranges(to.IPv6)) {
		want(from, rule{egress: true, peer: peer, protocol: to.Protocol, port: to.Number})
	}
	for _, peer := range textsOf(from.Ranges(to.IPv6)) {
		want(to.Subnet, rule{peer: peer, protocol: to.Protocol, port: to.Number})
	}
	if to.Clients {
		for _, r := range p.nodePortRulesInList(to) {
			want(to.Subnet, r)
		}
	}
}

// planLists writes each list once. Those that only lose rules come last.
func (p *planner) planLists() {
	wanted := p.wantedInLists()
	ids := slices.Collect(maps.Keys(wanted))
	holding := p.lists.Find(mirror.Owned(p.Owner.UID))
	for _, l := range holding {
		ids = append(ids, l.ID)
	}
	p.warnOfUnplaced(holding, wanted)
	// Until the balancer is in its new group, the lists are what lets its traffic in.
	keep := p.Frozen || p.grouped && p.Exists && !slices.Contains(p.Attached, p.front)
	var shrinking []listChange
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		l, _ := p.lists.One(id)
		change := listChange{owner: p.Owner, planned: l, want: func(have []api.Rule) []rule {
			if keep {
				return slices.Concat(p.narrowed(have), wanted[id])
			}
			return slices.Concat(p.keptForUnplaced(have), wanted[id])
		}}
		e := change.edit(l)
		p.needRoomInList(l, e)
		if len(e.add) == 0 {
			shrinking = append(shrinking, change)
		} else {
			p.editList(change)
		}
	}
	for _, change := range shrinking {
		p.editList(change)
	}
	if p.Release {
		p.reportUnmarked()
	}
}

func (p *planner) editList(change listChange) {
	apply := func(ctx context.Context) error { return p.writeList(ctx, change) }
	revoke := func(ctx context.Context) error { return p.narrowList(ctx, change.planned) }
	p.addEditStep(listName(change.planned), change.edit(change.planned), apply, revoke)
}

// narrowList takes away what is revoked. If even the narrower rules do not fit, the wider ones go without them.
func (p *planner) narrowList(ctx context.Context, l api.SecurityList) error {
	err := p.writeList(ctx, listChange{owner: p.Owner, planned: l, want: p.narrowed})
	if !cloud.Is(err, cloud.QuotaExceeded) {
		return err
	}
	return p.writeList(ctx, listChange{owner: p.Owner, planned: l, want: func(have []api.Rule) (rules []rule) {
		for _, w := range have {
			if belongsTo(w, p.Owner.UID) && !p.revokes(w) {
				rules = append(rules, ruleOf(w))
			}
		}
		return rules
	}})
}

// reportUnmarked tells of what Oracle's controller may have written for the Service's node ports. Nothing proves that it did.
func (p *planner) reportUnmarked() {
	var names []string
	for _, subnet := range slices.Concat(p.Subnets, p.OtherSubnets) {
		for _, l := range p.listsOf(subnet) {
			if slices.ContainsFunc(rulesOf(l), func(w api.Rule) bool {
				r := ruleOf(w)
				return w.Description == "" && slices.ContainsFunc(p.Targets, func(t Target) bool { return t.Number == r.port && t.Protocol == r.protocol })
			}) {
				names = append(names, cmp.Or(l.Name, l.ID))
			}
		}
	}
	if len(names) > 0 {
		p.plan.Report(cloud.Warning(cloud.ReasonUnproven, "rules for the Service's ports stay in the security lists %s, since they carry no mark; "+
			"if Oracle's controller wrote them, remove them by hand", cloud.Summarize(slices.Compact(slices.Sorted(slices.Values(names))))))
	}
}
