package firewall

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

// keepLiveSettings replaces the settings that are invalid, or look as if they were dropped by mistake, with what the
// Service's rules show. The rules then go on following the nodes.
func (p *planner) keepLiveSettings(ctx context.Context) error {
	var own []api.Rule
	var inGroup bool
	for _, g := range p.ownGroups() {
		if !slices.Contains(p.Attached, g.ID) {
			continue
		}
		rules, err := p.groupRules(ctx, g.ID, p.NotBefore)
		if err != nil {
			return err
		}
		own, inGroup = append(own, rules...), true
	}
	for _, l := range p.lists.Find(mirror.Owned(p.Owner.UID)) {
		own = slices.Concat(own, l.Ingress, l.Egress)
	}
	own = slices.DeleteFunc(own, func(w api.Rule) bool { return !belongsTo(w, p.Owner.UID) })
	isNew := p.OnExistingLB && !slices.ContainsFunc(p.Listeners, func(l Listener) bool { return l.Open })
	if p.Access.LacksMode != "" && (isNew || inGroup) {
		p.Access.Unsure = true
		p.freeze(p.Access.LacksMode)
	}
	if p.Access.LacksRanges != "" && (isNew || slices.ContainsFunc(own, p.restricts)) {
		p.freeze(p.Access.LacksRanges)
	}
	p.present = slices.DeleteFunc(p.narrowed(own), func(r rule) bool { return !p.isClientRule(r) })
	p.keepLiveMode(own)
	return nil
}

func (p *planner) restricts(w api.Rule) bool {
	r := ruleOf(w)
	return p.isClientRule(r) && r.peer != everyone(r.to().IPv6).String()
}

// freeze keeps the rules as they are, and the ports that are not open yet shut.
func (p *planner) freeze(why string) {
	p.Frozen = true
	p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s", why))
	for _, l := range p.Listeners {
		if !l.Open {
			p.object(l, cloud.Blocker, why)
		}
	}
}

func (p *planner) keepLiveMode(own []api.Rule) {
	nodeGroups := p.nodeGroupsIn(own)
	toNodes := slices.ContainsFunc(own, p.leadsToNodes)
	switch {
	case p.Access.Unsure && len(nodeGroups) > 0:
		p.Access.Mode, p.Access.NodeGroups.V = spec.ModeNSG, nodeGroups
	case p.Access.Unsure && toNodes:
		p.Access.Mode = config.ModeBackend
	case p.Access.Unsure:
		p.Access.Mode = config.ModeNone
	case p.Access.Mode == spec.ModeNSG && p.Access.NodeGroups.Source != setting.Annotation && len(nodeGroups) > 0:
		p.Access.NodeGroups.V = nodeGroups
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s is missing, so the rules in %s stay; set it again, or to an empty value if rules of your own let the balancer reach the nodes",
			p.Access.NodeGroups.Key, cloud.Summarize(nodeGroups)))
	}
}

// leadsToNodes holds for a rule between the balancer and the nodes, and for one that admits clients to a node port.
func (p *planner) leadsToNodes(w api.Rule) bool {
	r := ruleOf(w)
	return !p.isClientRule(r) || !p.isListenerRule(r) && slices.Contains(p.NodePorts, r.port)
}
