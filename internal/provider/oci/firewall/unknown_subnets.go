package firewall

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// IAM policy may hide a node's instance, so that its subnet is unknown after a restart. The node still needs its rules.

func (t Target) subnetUnknown() bool { return t.Subnet.ID == "" }

func (p *planner) hasUnknownSubnets() bool {
	return slices.ContainsFunc(p.Targets, Target.subnetUnknown)
}

// mayLeadTo reports whether the rule may serve a target whose subnet is unknown.
func (r rule) mayLeadTo(t Target) bool {
	if !t.subnetUnknown() || r.to() != t.Port {
		return false
	}
	// An ingress rule does not say which nodes it is for.
	return !r.egress || slices.ContainsFunc(t.Addresses, func(at netip.Addr) bool {
		return !at.IsValid() || overlaps(r.peer, netip.PrefixFrom(at, at.BitLen()))
	})
}

// keptForUnknownSubnets returns the Service's rules that targets in unknown subnets may need.
func (p *planner) keptForUnknownSubnets(have []api.Rule) []rule {
	if !p.hasUnknownSubnets() || !p.writesBackends() {
		return nil
	}
	return slices.DeleteFunc(p.narrowed(have), func(r rule) bool { return !slices.ContainsFunc(p.Targets, r.mayLeadTo) })
}

// warnOfUnknownSubnets reports the first target in an unknown subnet that has no rule.
func (p *planner) warnOfUnknownSubnets(lists []api.SecurityList, wanted map[string][]rule) {
	if p.Release || p.Frozen || !p.hasUnknownSubnets() || !p.writesBackends() {
		return
	}
	var kept []rule
	for _, l := range lists {
		// An ingress rule that a known subnet needs proves nothing about the others.
		forKnownSubnet := func(r rule) bool { return !r.egress && slices.Contains(wanted[l.ID], r) }
		kept = append(kept, slices.DeleteFunc(p.keptForUnknownSubnets(rulesOf(l)), forKnownSubnet)...)
	}
	for _, t := range p.Targets {
		if t.HiddenNode != "" && !slices.ContainsFunc(kept, func(r rule) bool { return r.mayLeadTo(t) }) {
			p.plan.Report(cloud.Warning(cloud.ReasonUnusable, "no subnet that Hawser can see holds the node %s, so it gets no security rule for %s; "+
				"let the controller read its instance, or add the rule yourself", t.HiddenNode, t.Port))
			return
		}
	}
}
