package firewall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/census"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/spec"
)

func newLists(client *api.Client, settle time.Duration) *census.Census[string, api.SecurityList] {
	return census.New(census.Source[string, api.SecurityList]{
		List: client.SecurityLists, Get: client.SecurityList, Scope: mirror.Under, Settle: settle,
		Keys: func(l api.SecurityList) []mirror.Key {
			keys := []mirror.Key{mirror.Under(l.Compartment)}
			for _, owner := range ownersIn(l) {
				keys = append(keys, mirror.Owned(owner.UID))
			}
			return keys
		},
		Judge: func(known, listed api.SecurityList) census.Verdict {
			if slices.EqualFunc(rulesOf(known), rulesOf(listed), func(a, b api.Rule) bool { return a.Description == b.Description && ruleOf(a) == ruleOf(b) }) {
				return census.Take
			}
			return census.Ask
		},
	})
}

func rulesOf(l api.SecurityList) []api.Rule { return slices.Concat(l.Ingress, l.Egress) }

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
	if p.writesLists() || p.Access.Guarded() {
		needed = p.Subnets
	}
	all := slices.Concat(p.Subnets, p.Elsewhere)
	if p.writesBackends() {
		for _, target := range p.Targets {
			needed = append(slices.Clip(needed), target.Subnet)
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
	if p.Release {
		// The subnets may have been unreadable just now, and their lists are most likely here.
		surveyed = append(surveyed, p.Compartment, p.config.Compartment)
	}
	if err := survey(ctx, p, p.lists, surveyed, strict); err != nil {
		return err
	}
	if p.Release {
		return cloud.Ignore(p.readLists(ctx, all, compartments), cloud.Forbidden)
	}
	return p.readLists(ctx, needed, compartments)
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

// wantedInLists returns the Service's rules by list. One that an unmarked rule allows already is not added, unless
// it is restricted: that note is what keeps other Services from opening the port wider.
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
		ours := slices.ContainsFunc(rulesOf(target), func(w api.Rule) bool { return belongsTo(w, p.Owner.UID) && covers(w, r) })
		allowed := slices.ContainsFunc(p.listsOf(subnet), func(l api.SecurityList) bool {
			return slices.ContainsFunc(rulesOf(l), func(w api.Rule) bool { return covers(w, r) && ownerOf(w).UID == "" })
		})
		if ours || !allowed || r.restricted {
			wanted[target.ID] = append(wanted[target.ID], r)
		}
	}
	for _, subnet := range p.Subnets {
		for _, l := range p.admitted() {
			for _, r := range p.clientRules(l.Port, p.Access.Guarded()) {
				if p.writesLists() && p.Access.AdmitsClients() && p.victimOf(p.listsOf(subnet), r) == "" {
					want(subnet, r)
				}
			}
		}
		for _, target := range p.Targets {
			if backends {
				p.wantPath(subnet, target, want)
			}
		}
	}
	return wanted
}

func (p *planner) clientRules(to Port, restricted bool) (rules []rule) {
	for _, source := range p.sources(to.IPv6) {
		rules = append(rules, rule{peer: source, protocol: to.Protocol, port: to.Number, restricted: restricted})
	}
	return rules
}

func (p *planner) wantPath(from api.Subnet, to Target, want func(api.Subnet, rule)) {
	for _, peer := range textsOf(to.Subnet.Ranges(to.IPv6)) {
		want(from, rule{egress: true, peer: peer, protocol: to.Protocol, port: to.Number})
	}
	for _, peer := range textsOf(from.Ranges(to.IPv6)) {
		want(to.Subnet, rule{peer: peer, protocol: to.Protocol, port: to.Number})
	}
	if to.Clients {
		for _, r := range p.clientRules(to.Port, false) {
			want(to.Subnet, r)
		}
	}
}

// planLists writes each list once. Those that only lose rules come last.
func (p *planner) planLists() {
	wanted := p.wantedInLists()
	ids := slices.Collect(maps.Keys(wanted))
	for _, l := range p.lists.Find(mirror.Owned(p.Owner.UID)) {
		ids = append(ids, l.ID)
	}
	// Until the balancer is in its new group, the lists are what lets its traffic in.
	keepAll := !p.Release && (p.Frozen || p.Access.Mode == spec.ModeNSG && p.Exists && !slices.Contains(p.Attached, p.front))
	var shrinking []cloud.Step
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		l, _ := p.lists.One(id)
		change := listChange{owner: p.Owner, want: wanted[id], keepAll: keepAll}
		e := editOf(rulesOf(l), p.Owner.UID, change.want, keepAll)
		if e.empty() {
			continue
		}
		step := cloud.Step{
			Verb: cloud.Update, Resource: "security list " + cmp.Or(l.Name, id), Changes: e.changes(), Disruptive: len(e.remove) > 0, Lane: Lane,
			Apply: func(ctx context.Context) error { return p.writeList(ctx, id, change) },
		}
		if len(e.add) == 0 {
			shrinking = append(shrinking, step)
		} else {
			p.plan.Steps = append(p.plan.Steps, step)
		}
	}
	p.plan.Steps = append(p.plan.Steps, shrinking...)
	if p.Release {
		p.reportUnmarked()
	}
}

// reportUnmarked tells of what Oracle's controller may have written for the Service's node ports. Nothing proves that it did.
func (p *planner) reportUnmarked() {
	var names []string
	for _, subnet := range slices.Concat(p.Subnets, p.Elsewhere) {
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
