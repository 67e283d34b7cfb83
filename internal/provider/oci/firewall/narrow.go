package firewall

import (
	"slices"

	"hawser.io/hawser/internal/provider/oci/api"
)

// Revoking access never waits. Even if a Service cannot get the rules that it asks for, its existing rules are narrowed to the ports and
// sources that it still wants.

// narrowed returns what may stay of the Service's rules in one list or group. It never admits a new source.
func (p *planner) narrowed(have []api.Rule) (rules []rule) {
	if p.Release {
		return nil
	}
	for _, r := range convertRules(p.ownRules(have)) {
		rules = append(rules, p.narrow(r)...)
	}
	return rules
}

func (p *planner) narrow(r rule) (rules []rule) {
	switch {
	case r.port != 0 && !p.isListenerRule(r) && !slices.Contains(p.NodePorts, r.port):
		return nil
	case !p.isClientRule(r), p.Access.RangesInvalid, len(p.Access.Ranges) == 0 && !p.Exposed, withinRanges(r.peer, p.clients()):
		return []rule{r}
	}
	for _, source := range ofFamily(p.clients(), r.to().IPv6) {
		if within(source, r.peer) {
			narrower := r
			narrower.peer = source
			rules = append(rules, narrower)
		}
	}
	return rules
}

// revokes reports whether one of the Service's rules admits more than may stay.
func (p *planner) revokes(w api.Rule) bool {
	return p.Release || !slices.Contains(p.narrow(ruleOf(w)), ruleOf(w))
}

func (p *planner) isListenerRule(r rule) bool {
	return !r.egress && !isGroup(r.peer) && slices.Contains(p.Ports, r.to())
}

// isClientRule reports whether a rule admits clients rather than the balancer. A node port may have both kinds.
func (p *planner) isClientRule(r rule) bool {
	if r.egress || isGroup(r.peer) || r.port == 0 {
		return false
	}
	ofBalancer := func(s api.Subnet) bool { return slices.Contains(textsOf(s.Ranges(r.to().IPv6)), r.peer) }
	return p.isListenerRule(r) || len(p.Subnets) > 0 && !slices.ContainsFunc(p.Subnets, ofBalancer)
}

// followsNodes reports whether an edit changes only node rules, and not who may connect.
func (p *planner) followsNodes(e edit) bool {
	return !p.Release && !slices.ContainsFunc(e.add, p.isListenerRule) && !slices.ContainsFunc(e.remove, func(w api.Rule) bool {
		return p.isListenerRule(ruleOf(w)) || p.isClientRule(ruleOf(w)) && p.revokes(w)
	})
}
