package firewall

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A security list serves every balancer in its subnets, and any one rule that admits a client lets it in. So a
// Service's source ranges hold only while no other rule opens that port wider. Whichever comes second is refused.

// holder is a list or a group with the rules that apply to a balancer.
type holder struct {
	name  string
	rules []api.Rule
}

var privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"}

// guard finds the listeners that must not be opened.
func (p *planner) guard(ctx context.Context) error {
	var holders []holder
	if p.Access.Guarded() && p.Access.AdmitsClients() {
		var err error
		groups := slices.DeleteFunc(append(slices.Clone(p.Groups), p.front), func(id string) bool { return id == "" })
		if holders, err = p.holders(ctx, p.Subnets, groups, p.NotBefore); err != nil {
			return err
		}
	}
	for _, l := range p.Listeners {
		if why := cmp.Or(p.Access.Unenforced(), p.bypass(holders, l.Port), p.harm(l.Port)); why != "" {
			p.plan.Refusals[l.Port] = why
		}
	}
	return nil
}

func (f *Firewall) holders(ctx context.Context, subnets []api.Subnet, groups []string, notBefore time.Time) (holders []holder, _ error) {
	for _, subnet := range subnets {
		for _, l := range f.listsOf(subnet) {
			holders = append(holders, holder{"security list " + cmp.Or(l.Name, l.ID), rulesOf(l)})
		}
	}
	for _, id := range groups {
		rules, err := f.groupRules(ctx, id, notBefore)
		if err != nil {
			return nil, err
		}
		holders = append(holders, holder{"network security group " + id, rules})
	}
	return holders, nil
}

// bypass describes another's rule that admits more than the source ranges.
func (p *planner) bypass(holders []holder, to Port) string {
	sources := p.sources(to.IPv6)
	for _, h := range holders {
		for _, w := range h.rules {
			prefix, err := netip.ParsePrefix(w.Source)
			// Nothing in the VCN comes to a public address from a private one.
			inside := err != nil || withinAny(w.Source, privateRanges)
			if w.Source == "" || belongsTo(w, p.Owner.UID) && !p.Frozen || !reaches(w, to.Protocol, to.Number) ||
				err == nil && prefix.Addr().Is6() != to.IPv6 || inside && !p.Private || withinAny(w.Source, sources) {
				continue
			}
			if belongsTo(w, p.Owner.UID) {
				return fmt.Sprintf("its rules go on admitting %s, beyond the source ranges, until the Service's other errors are corrected", w.Source)
			}
			whose, remedy := "a rule", "narrow or remove that rule"
			if owner := ownerOf(w); owner.UID != "" {
				whose, remedy = "a rule of the Service "+owner.String(), "on both Services "+spec.UseGroups
			}
			return fmt.Sprintf("%s in %s admits %s, beyond the source ranges; %s; or use another port or subnet, or accept it with %s: \"true\"",
				whose, h.name, w.Source, remedy, spec.ElsewhereKey)
		}
	}
	return ""
}

// harm describes another Service whose source ranges the port's rules would undo.
func (p *planner) harm(to Port) string {
	if !p.writesLists() || !p.Access.AdmitsClients() {
		return ""
	}
	for _, subnet := range p.Subnets {
		for _, r := range p.clientRules(to, false) {
			if victim := p.victimOf(p.listsOf(subnet), r); victim != "" {
				return fmt.Sprintf("a rule for %s in the subnet's security list would undo the source ranges of the Service %s on the same port; "+
					"%s; or use another port or subnet", r.peer, victim, spec.UseGroups)
			}
		}
	}
	return ""
}

func (p *planner) victimOf(lists []api.SecurityList, r rule) string {
	return victimOf(lists, p.Owner.UID, r)
}

// victimOf names a Service that would admit more than its source ranges if r were added.
func victimOf(lists []api.SecurityList, uid string, r rule) string {
	var victims []string
	for _, l := range lists {
		for _, w := range l.Ingress {
			if covers(w, r) {
				// It would let in nobody new.
				return ""
			}
			if theirs := ruleOf(w); theirs.restricted && theirs.protocol == r.protocol && theirs.port == r.port && !belongsTo(w, uid) &&
				strings.Contains(theirs.peer, ":") == strings.Contains(r.peer, ":") {
				victims = append(victims, ownerOf(w).String())
			}
		}
	}
	if r.egress || len(victims) == 0 {
		return ""
	}
	return slices.Min(victims)
}

// clash refuses, at the moment of writing, a rule that has come to undo another Service's source ranges.
func clash(l api.SecurityList, uid string, added []rule) error {
	for _, r := range added {
		if victim := victimOf([]api.SecurityList{l}, uid, r); victim != "" {
			return &cloud.Pending{What: "another look, since the Service " + victim + " has just restricted the same port"}
		}
	}
	return nil
}
