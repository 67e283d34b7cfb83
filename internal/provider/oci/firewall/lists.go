package firewall

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/spec"
)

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

func (p *planner) listsWithOwnRules() []api.SecurityList {
	return p.lists.Find(mirror.Owned(p.Owner.UID))
}

func (p *planner) ownRulesIn(l api.SecurityList) []api.Rule {
	return append(p.ownRules(l.Ingress), p.ownRules(l.Egress)...)
}

func (p *planner) ownListRules() (rules []api.Rule) {
	for _, l := range p.listsWithOwnRules() {
		rules = append(rules, p.ownRulesIn(l)...)
	}
	return rules
}

func (p *planner) writesLists() bool {
	return p.Access.Mode != config.ModeNone && p.Access.Mode != spec.ModeNSG
}

func (p *planner) clientsInLists() bool { return p.Access.AdmitsClients() && !p.usesOwnGroup }

func (p *planner) writesBackends() bool {
	return p.Access.Mode == config.ModeAll || p.Access.Mode == config.ModeBackend || p.keepsNodeRules()
}

// keepsNodeRules reports whether the Service switched to NSG mode without naming usable NSGs of the nodes. Only its old rules in the lists
// then let the balancer reach the nodes.
func (p *planner) keepsNodeRules() bool {
	if p.Access.Mode != spec.ModeNSG || p.Access.ReachesNodes() && !p.badNodeGroup {
		return false
	}
	return slices.ContainsFunc(p.ownListRules(), func(w api.Rule) bool {
		return slices.ContainsFunc(p.Targets, func(t Target) bool { return t.Number == ruleOf(w).port })
	})
}

func isUnmarked(w api.Rule) bool { return ownerOf(w).UID == "" }

// rulesLike returns the list's rules in the direction of r.
func rulesLike(l api.SecurityList, r rule) []api.Rule {
	if r.egress {
		return l.Egress
	}
	return l.Ingress
}

// coveredIn reports whether a rule that counts, in any list of the subnet, allows all that r does.
func (p *planner) coveredIn(subnet api.Subnet, r rule, counts func(api.Rule) bool) bool {
	matches := func(w api.Rule) bool { return covers(w, r) && counts(w) }
	return slices.ContainsFunc(p.listsOf(subnet), func(l api.SecurityList) bool { return slices.ContainsFunc(rulesLike(l, r), matches) })
}

// wantedInLists returns the Service's rules by list. It skips a rule that an unmarked one already covers, unless it is restricted: that
// note stops Services of other clusters from opening the port wider.
func (p *planner) wantedInLists() map[string][]rule {
	wanted := map[string][]rule{}
	backends := p.writesBackends()
	if p.Release || !p.writesLists() && !backends {
		return wanted
	}
	want := func(subnet api.Subnet, r rule) {
		target, ok := p.listFor(subnet)
		if !ok {
			p.plan.Report(cloud.Blocker(cloud.ReasonUnusable,
				"subnet %s has no security list to hold the rules; give it one, or %s", subnet.ID, spec.UseGroups))
			return
		}
		ours := func(w api.Rule) bool { return covers(w, r) && p.owns(w) && ruleOf(w).peer == r.peer }
		switch {
		case p.withheld.Has(r):
			wanted[target.ID] = append(wanted[target.ID], p.narrowerRules(r, target)...)
		case r.restricted || slices.ContainsFunc(rulesLike(target, r), ours) || !p.coveredIn(subnet, r, isUnmarked):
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
			if backends && !target.subnetUnknown() {
				p.wantNodeRules(subnet, target, want)
			}
		}
	}
	return wanted
}

// narrowerRules returns the rules that stay because their wider replacement is withheld.
func (p *planner) narrowerRules(withheld rule, l api.SecurityList) []rule {
	return slices.DeleteFunc(convertRules(p.ownRules(l.Ingress)), func(r rule) bool { return r.to() != withheld.to() || !within(r.peer, withheld.peer) })
}

func (p *planner) wantNodeRules(from api.Subnet, to Target, want func(api.Subnet, rule)) {
	for _, peer := range textsOf(to.Subnet.Ranges(to.IPv6)) {
		want(from, to.egressTo(peer))
	}
	for _, peer := range textsOf(from.Ranges(to.IPv6)) {
		want(to.Subnet, to.from(peer))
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
	holding := p.listsWithOwnRules()
	for _, l := range holding {
		ids = append(ids, l.ID)
	}
	p.warnOfUnknownSubnets(holding, wanted)
	// Until the balancer has joined its new NSG, only the lists let its traffic in.
	keep := p.keepsRules() || p.usesOwnGroup && p.Exists && !slices.Contains(p.Attached, p.ownGroupID)
	var shrinking []listChange
	for _, id := range distinct(ids) {
		l, _ := p.lists.One(id)
		change := listChange{owner: p.Owner, planned: l, want: func(have []api.Rule) []rule {
			if keep {
				return slices.Concat(p.narrowed(have), wanted[id])
			}
			return slices.Concat(p.keptForUnknownSubnets(have), wanted[id])
		}}
		e := p.plannedEdit(change)
		p.countListUsage(l, e)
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

// plannedEdit leaves out the rules of other owners, which are most of a long list.
func (p *planner) plannedEdit(change listChange) edit {
	return change.edit(p.ownRulesIn(change.planned))
}

func (p *planner) editList(change listChange) {
	apply := func(ctx context.Context) error { return p.writeList(ctx, change) }
	revoke := func(ctx context.Context) error { return p.narrowList(ctx, change.planned) }
	p.addEditStep(listName(change.planned), p.plannedEdit(change), apply, revoke)
}

// narrowList removes revoked access. If the narrower rules do not fit, it removes the wider ones anyway.
func (p *planner) narrowList(ctx context.Context, l api.SecurityList) error {
	err := p.writeList(ctx, listChange{owner: p.Owner, planned: l, want: p.narrowed})
	if !cloud.Is(err, cloud.QuotaExceeded) {
		return err
	}
	return p.writeList(ctx, listChange{owner: p.Owner, planned: l, want: func(have []api.Rule) []rule {
		return convertRules(slices.DeleteFunc(p.ownRules(have), p.revokes))
	}})
}

// reportUnmarked warns of unmarked rules for the node ports. Oracle's controller may have written them, but without
// proof they stay.
func (p *planner) reportUnmarked() {
	var names []string
	mayBeOracles := func(w api.Rule) bool {
		r := ruleOf(w)
		return w.Description == "" && slices.ContainsFunc(p.Targets, func(t Target) bool { return t.Number == r.port && t.Protocol == r.protocol })
	}
	for _, l := range p.listsOf(slices.Concat(p.Subnets, p.OtherSubnets)...) {
		if slices.ContainsFunc(rulesOf(l), mayBeOracles) {
			names = append(names, cmp.Or(l.Name, l.ID))
		}
	}
	if len(names) > 0 {
		p.plan.Report(cloud.Warning(cloud.ReasonUnproven, "rules for the Service's ports stay in the security lists %s, since they carry no mark; "+
			"if Oracle's controller wrote them, remove them by hand", cloud.Summarize(distinct(names))))
	}
}
