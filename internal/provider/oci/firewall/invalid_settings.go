package firewall

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

// inferSettings replaces settings that are invalid, or seem to have been removed by mistake, with what the Service's existing rules show.
// That way the node rules keep following the nodes.
func (p *planner) inferSettings(ctx context.Context) error {
	var own []api.Rule
	var inGroup bool
	for _, g := range p.ownGroups() {
		if !p.isAttached(g) {
			continue
		}
		rules, err := p.groupRules(ctx, g.ID, p.NotBefore)
		if err != nil {
			return err
		}
		own = append(own, rules...)
		inGroup = true
	}
	own = append(p.ownRules(own), p.ownListRules()...)
	isNew := p.OnExistingLB && !slices.ContainsFunc(p.Listeners, func(l Listener) bool { return l.Open })
	if p.Access.LacksMode != "" && (isNew || inGroup) {
		p.Access.RulesInvalid = true
		p.freeze(p.Access.LacksMode)
	}
	if p.Access.LacksRanges != "" && (isNew || slices.ContainsFunc(own, p.restricts)) {
		p.freeze(p.Access.LacksRanges)
	}
	p.clientRulesInCloud = slices.DeleteFunc(p.narrowed(own), func(r rule) bool { return !p.isClientRule(r) })
	p.inferMode(own)
	return nil
}

func (p *planner) restricts(w api.Rule) bool {
	r := ruleOf(w)
	return p.isClientRule(r) && r.peer != everyone(r.to().IPv6).String()
}

// freeze keeps the rules as they are, and opens no new port.
func (p *planner) freeze(why string) {
	p.Frozen = true
	p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s", why))
	for _, l := range p.Listeners {
		if !l.Open {
			p.refuseOrReport(l, cloud.Blocker, why)
		}
	}
}

func (p *planner) inferMode(own []api.Rule) {
	nodeGroups := p.nodeGroupsIn(own)
	toNodes := slices.ContainsFunc(own, p.leadsToNodes)
	switch {
	case p.Access.RulesInvalid && len(nodeGroups) > 0:
		p.Access.Mode, p.Access.NodeGroups.V = spec.ModeNSG, nodeGroups
	case p.Access.RulesInvalid && toNodes:
		p.Access.Mode = config.ModeBackend
	case p.Access.RulesInvalid:
		p.Access.Mode = config.ModeNone
	case p.Access.Mode == spec.ModeNSG && p.Access.NodeGroups.Source != setting.Annotation && len(nodeGroups) > 0:
		p.Access.NodeGroups.V = nodeGroups
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s is missing, so the rules in %s stay; "+
			"set it again, or to an empty value if rules of your own let the balancer reach the nodes", p.Access.NodeGroups.Key, cloud.Summarize(nodeGroups)))
	}
}

// leadsToNodes is true for a node rule, and for a rule that admits clients to a node port.
func (p *planner) leadsToNodes(w api.Rule) bool {
	r := ruleOf(w)
	return !p.isClientRule(r) || !p.isListenerRule(r) && slices.Contains(p.NodePorts, r.port)
}
