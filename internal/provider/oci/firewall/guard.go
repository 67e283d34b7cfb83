package firewall

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A security list serves everything in its subnets, and any one rule that admits a client lets it in. So a Service's
// source ranges hold only while no other rule opens that port wider, and its own rules open the port of its neighbours
// too. Whichever comes second is refused, and what serves already stays.

// guard finds the listeners that must not be opened, and the rules that must not be written.
func (p *planner) guard(ctx context.Context) error {
	if err := p.guardRanges(ctx); err != nil {
		return err
	}
	if p.Frozen {
		return nil
	}
	for _, l := range p.admitted() {
		for _, subnet := range p.Subnets {
			if err := p.guardOthers(ctx, subnet, l); err != nil {
				return err
			}
		}
	}
	for _, target := range p.Targets {
		if !target.Clients || !p.writesBackends() {
			continue
		}
		if err := p.guardNodePort(ctx, target); err != nil {
			return err
		}
	}
	return nil
}

// object refuses a listener that is not open yet. One that is open stays so, and the Service is told with that kind of problem.
func (p *planner) object(l Listener, problem func(cloud.Reason, string, ...any) cloud.Problem, why string) {
	if !l.Open {
		p.plan.Refusals[l.Port] = cmp.Or(p.plan.Refusals[l.Port], why)
		return
	}
	p.report(l.Port, problem(cloud.ReasonUnenforced, "port %s stays open, but %s", l.Port, why))
}

func (p *planner) report(on Port, problem cloud.Problem) {
	problem.Port = cloud.Port{Protocol: on.Protocol, Number: int32(on.Number)}
	p.plan.Report(problem)
}

// guardRanges checks that the Service's own source ranges hold.
func (p *planner) guardRanges(ctx context.Context) error {
	if len(p.Access.Ranges) == 0 || p.Access.RangesUnsure {
		return nil
	}
	if p.Access.Elsewhere {
		p.guardUsersRanges()
		return nil
	}
	if err := p.guardNewGroups(ctx); err != nil {
		return err
	}
	groups := slices.DeleteFunc(append(slices.Clone(p.Groups), p.front), func(id string) bool { return id == "" })
	opening := slices.ContainsFunc(p.Listeners, func(l Listener) bool { return !l.Open })
	rules, err := p.RulesAt(ctx, End{Subnets: p.Subnets, Groups: groups, Insist: opening && p.Access.AdmitsClients()}, p.NotBefore)
	if err != nil && !api.Hidden(err) {
		return err
	}
	unenforced := p.unenforced()
	if err != nil && !p.Exists && unenforced == "" {
		return err
	}
	for _, l := range p.Listeners {
		bypass := p.bypass(rules, l.Port)
		switch {
		case bypass != "" && unenforced != "" && l.Open:
			p.object(l, cloud.Blocker, bypass+". Besides, "+unenforced)
		case unenforced != "":
			p.object(l, cloud.Warning, unenforced)
		case bypass != "":
			p.object(l, cloud.Blocker, bypass)
		case l.Open:
		case err != nil:
			p.object(l, cloud.Blocker, "another rule may admit more than the source ranges: "+cloud.Describe(err))
		default:
			p.refuseIfClaimed(l)
		}
	}
	return nil
}

// guardNewGroups keeps a balancer that serves out of NSGs which would undo its source ranges.
func (p *planner) guardNewGroups(ctx context.Context) error {
	joining := slices.DeleteFunc(slices.Clone(p.Groups), func(id string) bool { return slices.Contains(p.Attached, id) })
	if !p.Exists || len(joining) == 0 {
		return nil
	}
	rules, err := p.RulesAt(ctx, End{Groups: joining, Insist: true}, time.Now().Add(-p.settle/5))
	if err != nil && !api.Hidden(err) {
		return err
	}
	var why string
	if err != nil {
		why = "one may admit more than the source ranges: " + cloud.Describe(err)
	}
	for _, l := range p.Listeners {
		if l.Open {
			why = cmp.Or(why, p.bypass(rules, l.Port))
		}
	}
	if why != "" {
		p.Groups, p.plan.StaysInGroups = p.Attached, true
		p.plan.Report(cloud.Blocker(cloud.ReasonUnenforced, "%s: the balancer does not move to these groups, since %s", p.Access.Groups.Key, why))
	}
	return nil
}

// unenforced is empty while the mode is invalid, since the one that was meant may well write rules for clients.
func (p *planner) unenforced() string {
	if p.Access.Unsure {
		return ""
	}
	return p.Access.Unenforced()
}

// guardUsersRanges is for ranges that the user enforces. Their word covers their own rules, but no rule can stop another Service's.
func (p *planner) guardUsersRanges() {
	var rules Rules
	for _, subnet := range p.Subnets {
		for _, l := range p.listsOf(subnet) {
			rules.addList(l)
		}
	}
	for _, l := range p.Listeners {
		if bypass := p.bypass(rules, l.Port); bypass != "" {
			p.object(l, cloud.Blocker, bypass)
		} else if !l.Open {
			p.refuseIfClaimed(l)
		}
	}
}

// bypass describes another's rule that admits more than the source ranges.
func (p *planner) bypass(rules Rules, to Port) string {
	for _, h := range rules.holders {
		for _, w := range h.rules {
			// Nothing comes to a public IPv4 address from a private one.
			harmless := func() bool { return !p.InVCN && !to.IPv6 && isPrivate(w.Source) }
			if !admits(w, to) || belongsTo(w, p.Owner.UID) || harmless() || withinRanges(w.Source, p.Access.Ranges) {
				continue
			}
			if owner := ownerOf(w); owner.UID != "" {
				return undoneBy(owner, h.name, w.Source)
			}
			if !p.Access.Elsewhere {
				return fmt.Sprintf("a rule in %s admits %s, beyond the source ranges; narrow or remove that rule; or use another port or subnet, or accept it with %s: \"true\"",
					h.name, w.Source, spec.ElsewhereKey)
			}
		}
	}
	return ""
}

func undoneBy(owner cloud.Owner, where, source string) string {
	return fmt.Sprintf("a rule of the Service %s in %s admits %s, beyond the source ranges; on both Services %s", owner, where, source, moveAway)
}

// refuseIfClaimed looks for a wider rule that another Service is about to write.
func (p *planner) refuseIfClaimed(l Listener) {
	for _, other := range p.claims.others(l.Port, p.Owner.UID) {
		if source := other.undoes(p.ownClaim()); source != "" && p.service(other.owner.UID) != nil {
			p.object(l, cloud.Blocker, undoneBy(other.owner, "the subnet's security list", source))
		}
	}
}

// guardOthers checks that a listener's rules in the list of a subnet open no neighbour and no instance.
func (p *planner) guardOthers(ctx context.Context, subnet api.Subnet, l Listener) error {
	list, ok := p.listFor(subnet)
	if !ok || !p.clientsInLists() {
		return nil
	}
	warned := false
	for _, r := range p.listenerRules(l) {
		written, needless := l.Open && p.ownRuleCovers(subnet, r), p.unmarkedRuleCovers(subnet, r)
		if needless && (written || !r.restricted) || written && warned {
			continue
		}
		harm, err := p.harmOf(ctx, list, r, written)
		if err != nil {
			return err
		}
		if needless {
			p.withheld[r] = p.withheld[r] || harm != ""
			continue
		}
		harm = cmp.Or(harm, p.harmToInstances(list, r, written))
		switch {
		case harm == "":
			p.warnOfInstances(list, l)
		case written:
			warned = true
			p.object(l, cloud.Warning, fmt.Sprintf("its rule for %s in %s can %s; %s", r.peer, listName(list), harm, moveAway))
		case l.Open:
			p.withhold(r, l.Port, refusalOf(r, list, harm))
		default:
			p.object(l, cloud.Blocker, refusalOf(r, list, harm))
		}
	}
	return nil
}

// guardNodePort checks the rules that let clients through to a node port. The nodes' list may serve balancers too.
func (p *planner) guardNodePort(ctx context.Context, target Target) error {
	list, ok := p.listFor(target.Subnet)
	for _, r := range p.nodePortRulesInList(target) {
		if !ok || p.ownRuleCovers(target.Subnet, r) || p.unmarkedRuleCovers(target.Subnet, r) {
			continue
		}
		harm, err := p.harmOf(ctx, list, r, false)
		if err != nil {
			return err
		}
		if harm != "" {
			p.withhold(r, target.Port, refusalOf(r, list, harm))
		}
	}
	return nil
}

// withhold leaves out a rule of a port that serves. Only the first of each port is reported.
func (p *planner) withhold(r rule, on Port, why string) {
	p.withheld[r] = true
	if !p.toldOfWithheld[on] {
		p.toldOfWithheld[on] = true
		p.report(on, cloud.Blocker(cloud.ReasonUnenforced, "port %s does not admit %s: %s", on, r.peer, why))
	}
}

const moveAway = spec.UseGroups + "; or use another port or subnet"

func refusalOf(r rule, list api.SecurityList, harm string) string {
	return fmt.Sprintf("a rule for %s in %s would %s; %s", r.peer, listName(list), harm, moveAway)
}

// restrictedBy returns the Services that have a rule in the list which enforces source ranges on the port.
func restrictedBy(list api.SecurityList, on Port) (owners []cloud.Owner) {
	seen := map[string]bool{}
	for _, w := range list.Ingress {
		if isRestricted(w) && !seen[w.Description] && admits(w, on) {
			seen[w.Description] = true
			owners = append(owners, ownerOf(w))
		}
	}
	return owners
}

// clash refuses, at the moment of writing, a rule for a port that another Service has restricted since the plan read the list.
// That Service may be of another cluster, where no claim reaches.
func clash(planned, current api.SecurityList, uid string, added []rule) error {
	for _, r := range added {
		if r.egress || slices.ContainsFunc(current.Ingress, func(w api.Rule) bool { return covers(w, r) }) {
			continue
		}
		known := restrictedBy(planned, r.to())
		for _, owner := range restrictedBy(current, r.to()) {
			if owner.UID != uid && !slices.Contains(known, owner) {
				return &cloud.Pending{What: "another look, since the Service " + owner.String() + " has just restricted the same port"}
			}
		}
	}
	return nil
}

var uniqueLocal = netip.MustParsePrefix("fc00::/7")

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"), uniqueLocal,
}

// isPrivate also holds for a source that is no range, such as an NSG.
func isPrivate(source string) bool {
	_, err := netip.ParsePrefix(source)
	return err != nil || withinRanges(source, privateRanges)
}
