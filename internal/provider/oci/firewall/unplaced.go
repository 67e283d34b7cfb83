package firewall

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// The IAM policy may hide a backend's instance, and a restarted controller then does not know its subnet.
// That is no reason to believe that the backend needs no rules.

func (t Target) unplaced() bool { return t.Subnet.ID == "" }

func (p *planner) hasUnplacedTargets() bool { return slices.ContainsFunc(p.Targets, Target.unplaced) }

// mayLeadTo reports whether a rule of a list can be on the way to a target whose subnet is not known.
func (r rule) mayLeadTo(t Target) bool {
	if !t.unplaced() || r.to() != t.Port {
		return false
	}
	// A rule for ingress does not tell which nodes it is for.
	return !r.egress || slices.ContainsFunc(t.Addresses, func(at netip.Addr) bool {
		return !at.IsValid() || overlaps(r.peer, netip.PrefixFrom(at, at.BitLen()))
	})
}

// keptForUnplaced returns the Service's rules in a list that such targets may need.
func (p *planner) keptForUnplaced(have []api.Rule) []rule {
	if !p.hasUnplacedTargets() || !p.writesBackends() {
		return nil
	}
	return slices.DeleteFunc(p.narrowed(have), func(r rule) bool { return !slices.ContainsFunc(p.Targets, r.mayLeadTo) })
}

// warnOfUnplaced tells of the first such target for which the lists hold no rule of the Service.
func (p *planner) warnOfUnplaced(lists []api.SecurityList, wanted map[string][]rule) {
	if p.Release || p.Frozen || !p.hasUnplacedTargets() || !p.writesBackends() {
		return
	}
	var kept []rule
	for _, l := range lists {
		// The rules for known subnets may be all that there is.
		kept = append(kept, slices.DeleteFunc(p.keptForUnplaced(rulesOf(l)), func(r rule) bool { return !r.egress && slices.Contains(wanted[l.ID], r) })...)
	}
	for _, t := range p.Targets {
		if t.HiddenNode != "" && !slices.ContainsFunc(kept, func(r rule) bool { return r.mayLeadTo(t) }) {
			p.plan.Report(cloud.Warning(cloud.ReasonUnusable, "no subnet that Hawser can see holds the node %s, so it gets no security rule for %s; "+
				"let the controller read its instance, or add the rule yourself", t.HiddenNode, t.Port))
			return
		}
	}
}
