package firewall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A security list applies to everything in its subnets, and one matching rule is enough to admit a client. So another rule for the same
// port can bypass a Service's source ranges, and the Service's own rules open that port of its neighbours too. In a conflict, the later
// Service is refused and open listeners stay open.

// checkConflicts finds the listeners that must not be opened, and the rules that must not be written.
func (p *planner) checkConflicts(ctx context.Context) error {
	if err := p.checkRanges(ctx); err != nil {
		return err
	}
	if p.Frozen {
		return nil
	}
	for _, l := range p.admitted() {
		for _, subnet := range p.Subnets {
			if err := p.checkExposure(ctx, subnet, l); err != nil {
				return err
			}
		}
	}
	for _, target := range p.Targets {
		if !target.Clients || !p.writesBackends() {
			continue
		}
		if err := p.checkNodePort(ctx, target); err != nil {
			return err
		}
	}
	return nil
}

// refuseOrReport refuses a listener that is not open yet. An open one stays open, and gets a problem instead.
func (p *planner) refuseOrReport(l Listener, problem func(cloud.Reason, string, ...any) cloud.Problem, why string) {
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

// checkRanges looks for rules that bypass the source ranges.
func (p *planner) checkRanges(ctx context.Context) error {
	if len(p.Access.Ranges) == 0 || p.Access.RangesInvalid {
		return nil
	}
	if p.Access.EnforcedElsewhere {
		p.checkUserEnforcedRanges()
		return nil
	}
	if err := p.checkNewGroups(ctx); err != nil {
		return err
	}
	groups := slices.DeleteFunc(append(slices.Clone(p.Groups), p.ownGroupID), func(id string) bool { return id == "" })
	opening := slices.ContainsFunc(p.Listeners, func(l Listener) bool { return !l.Open })
	rules, err := p.RulesAt(ctx, End{Subnets: p.Subnets, Groups: groups, RetryRefused: opening && p.Access.AdmitsClients()}, p.NotBefore)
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
			p.refuseOrReport(l, cloud.Blocker, bypass+". Besides, "+unenforced)
		case unenforced != "":
			p.refuseOrReport(l, cloud.Warning, unenforced)
		case bypass != "":
			p.refuseOrReport(l, cloud.Blocker, bypass)
		case l.Open:
		case err != nil:
			p.refuseOrReport(l, cloud.Blocker, "another rule may admit more than the source ranges: "+cloud.Describe(err))
		default:
			p.refuseIfClaimed(l)
		}
	}
	return nil
}

// checkNewGroups stops an existing balancer from joining NSGs that would bypass its source ranges.
func (p *planner) checkNewGroups(ctx context.Context) error {
	joining := slices.DeleteFunc(slices.Clone(p.Groups), func(id string) bool { return slices.Contains(p.Attached, id) })
	if !p.Exists || len(joining) == 0 {
		return nil
	}
	rules, err := p.RulesAt(ctx, End{Groups: joining, RetryRefused: true}, time.Now().Add(-p.settle/5))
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
		p.Groups = p.Attached
		p.plan.StaysInGroups = true
		p.plan.Report(cloud.Blocker(cloud.ReasonUnenforced, "%s: the balancer does not move to these groups, since %s", p.Access.Groups.Key, why))
	}
	return nil
}

// unenforced says why the mode cannot enforce source ranges. It is empty for an invalid mode, since the intended one might.
func (p *planner) unenforced() string {
	if p.Access.RulesInvalid {
		return ""
	}
	return p.Access.Unenforced()
}

// checkUserEnforcedRanges is for ranges that the user enforces. Only other Services' rules count as a bypass.
func (p *planner) checkUserEnforcedRanges() {
	var rules Rules
	rules.addLists(p.listsOf(p.Subnets...)...)
	for _, l := range p.Listeners {
		if bypass := p.bypass(rules, l.Port); bypass != "" {
			p.refuseOrReport(l, cloud.Blocker, bypass)
		} else if !l.Open {
			p.refuseIfClaimed(l)
		}
	}
}

// bypass describes a rule of another owner that admits more than the source ranges.
func (p *planner) bypass(rules Rules, to Port) string {
	for _, set := range rules.ruleSets {
		for _, w := range set.rules {
			// A private source cannot reach a public IPv4 address.
			harmless := func() bool { return !p.InVCN && !to.IPv6 && isPrivate(w.Source) }
			if !admits(w, to) || p.owns(w) || harmless() || withinRanges(w.Source, p.Access.Ranges) {
				continue
			}
			if owner := ownerOf(w); owner.UID != "" {
				return bypassMessage(owner, set.name, w.Source)
			}
			if !p.Access.EnforcedElsewhere {
				return fmt.Sprintf("a rule in %s admits %s, beyond the source ranges; narrow or remove that rule; "+
					"or use another port or subnet, or accept it with %s: \"true\"", set.name, w.Source, spec.ElsewhereKey)
			}
		}
	}
	return ""
}

func bypassMessage(owner cloud.Owner, where, source string) string {
	return fmt.Sprintf("a rule of the Service %s in %s admits %s, beyond the source ranges; on both Services %s", owner, where, source, conflictRemedy)
}

// refuseIfClaimed looks for a wider rule that another Service is about to write.
func (p *planner) refuseIfClaimed(l Listener) {
	for _, other := range p.claims.others(l.Port, p.Owner.UID) {
		if source := other.bypasses(p.ownClaim()); source != "" && p.service(other.owner.UID) != nil {
			p.refuseOrReport(l, cloud.Blocker, bypassMessage(other.owner, "the subnet's security list", source))
		}
	}
}

// checkExposure checks that a listener's rules in a subnet's list expose no other listener and no instance.
func (p *planner) checkExposure(ctx context.Context, subnet api.Subnet, l Listener) error {
	list, ok := p.listFor(subnet)
	if !ok || !p.clientsInLists() {
		return nil
	}
	warned := false
	for _, r := range p.listenerRules(l) {
		written := l.Open && p.coveredIn(subnet, r, p.owns)
		redundant := p.coveredIn(subnet, r, isUnmarked)
		if redundant && (written || !r.restricted) || written && warned {
			continue
		}
		exposed, err := p.exposure(ctx, list, r, written)
		if err != nil {
			return err
		}
		if redundant {
			if exposed != "" {
				p.withheld.Insert(r)
			}
			continue
		}
		exposed = cmp.Or(exposed, p.instanceExposure(list, r, written))
		switch {
		case exposed == "":
			p.warnOfInstances(list, l)
		case written:
			warned = true
			p.refuseOrReport(l, cloud.Warning, fmt.Sprintf("its rule for %s in %s can %s; %s", r.peer, listName(list), exposed, conflictRemedy))
		case l.Open:
			p.withhold(r, l.Port, exposureMessage(r, list, exposed))
		default:
			p.refuseOrReport(l, cloud.Blocker, exposureMessage(r, list, exposed))
		}
	}
	return nil
}

// checkNodePort is checkExposure for a node port, since the nodes' list may apply to balancers too.
func (p *planner) checkNodePort(ctx context.Context, target Target) error {
	list, ok := p.listFor(target.Subnet)
	for _, r := range p.nodePortRulesInList(target) {
		if !ok || p.coveredIn(target.Subnet, r, p.owns) || p.coveredIn(target.Subnet, r, isUnmarked) {
			continue
		}
		exposed, err := p.exposure(ctx, list, r, false)
		if err != nil {
			return err
		}
		if exposed != "" {
			p.withhold(r, target.Port, exposureMessage(r, list, exposed))
		}
	}
	return nil
}

// withhold leaves out a rule for a port that is already open. Only the first for each port is reported.
func (p *planner) withhold(r rule, on Port, why string) {
	p.withheld.Insert(r)
	if !p.withheldPorts.Has(on) {
		p.withheldPorts.Insert(on)
		p.report(on, cloud.Blocker(cloud.ReasonUnenforced, "port %s does not admit %s: %s", on, r.peer, why))
	}
}

const conflictRemedy = spec.UseGroups + "; or use another port or subnet"

func exposureMessage(r rule, list api.SecurityList, exposed string) string {
	return fmt.Sprintf("a rule for %s in %s would %s; %s", r.peer, listName(list), exposed, conflictRemedy)
}

// restrictedBy returns the Services that have a rule in the list which enforces source ranges on the port.
func restrictedBy(list api.SecurityList, on Port) (owners []cloud.Owner) {
	seen := sets.New[string]()
	for _, w := range list.Ingress {
		if isRestricted(w) && !seen.Has(w.Description) && admits(w, on) {
			seen.Insert(w.Description)
			owners = append(owners, ownerOf(w))
		}
	}
	return owners
}
