package firewall

import (
	"slices"

	"hawser.io/hawser/internal/provider/oci/api"
)

// Narrowing never waits. Whatever keeps a Service from getting the rules that it asks for, those that it has are cut
// down to the ports and clients that it still wants.

// narrowed returns what may stay of the Service's rules in one list or group. It admits nobody whom they do not.
func (p *planner) narrowed(have []api.Rule) (rules []rule) {
	for _, w := range have {
		if !p.Release && belongsTo(w, p.Owner.UID) {
			rules = append(rules, p.narrow(ruleOf(w))...)
		}
	}
	return rules
}

func (p *planner) narrow(r rule) (rules []rule) {
	switch {
	case r.port != 0 && !p.isListenerRule(r) && !slices.Contains(p.NodePorts, r.port):
		return nil
	case !p.isClientRule(r), p.Access.RangesUnsure, len(p.Access.Ranges) == 0 && !p.Exposed, withinRanges(r.peer, p.clients()):
		return []rule{r}
	}
	for _, source := range p.sources(r.to().IPv6) {
		if within(source, r.peer) {
			rules = append(rules, rule{peer: source, protocol: r.protocol, port: r.port, restricted: r.restricted})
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

// isClientRule tells a rule for clients from one for the balancer. A node port may have both.
func (p *planner) isClientRule(r rule) bool {
	if r.egress || isGroup(r.peer) || r.port == 0 {
		return false
	}
	ofBalancer := func(s api.Subnet) bool { return slices.Contains(textsOf(s.Ranges(r.to().IPv6)), r.peer) }
	return p.isListenerRule(r) || len(p.Subnets) > 0 && !slices.ContainsFunc(p.Subnets, ofBalancer)
}

// followsNodes reports whether an edit changes only the ways to the nodes, and not who may connect.
func (p *planner) followsNodes(e edit) bool {
	return !p.Release && !slices.ContainsFunc(e.add, p.isListenerRule) && !slices.ContainsFunc(e.remove, func(w api.Rule) bool {
		return p.isListenerRule(ruleOf(w)) || p.isClientRule(ruleOf(w)) && p.revokes(w)
	})
}
