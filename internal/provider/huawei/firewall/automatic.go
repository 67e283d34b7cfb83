package firewall

import (
	"context"
	"slices"
	"time"
)

// This file decides on the rules of a Service that has no setting for them. It gets those that the nodes' own
// groups lack, and only for the load balancer's own ranges.

const (
	// recentSurvey is how old a survey may be that a new Service, or the removal of a rule, rests on.
	recentSurvey = 10 * time.Second
	// mostSingleRules is how full the group gets with rules for single node ports. Further Services share a rule
	// for all node ports, which leaves the other half to the Services that ask for rules.
	mostSingleRules = maxRules / 2
)

// readSurvey finds out what the groups of the Service's members admit.
func (p *planner) readSurvey(ctx context.Context) {
	if p.wanted == nil || p.spec.ManageSecurityGroup.V {
		return
	}
	paths := p.wanted.Paths
	p.survey = p.shared.nodeGroups.about(paths)
	// The steps of a live Service wait for no read. The plan that follows them does.
	if len(p.plan.Steps) > 0 && !p.isNew() || !slices.ContainsFunc(paths, func(path Path) bool { return len(path.NICs) > 0 }) {
		return
	}
	notBefore, recent := p.snapshot.NotBefore, time.Now().Add(-recentSurvey)
	mayLoseRules := p.spec.AutomaticRules && p.shared.wasAsked(p.snapshot.Owner.UID) && !p.anyBlocked()
	if (p.isNew() || mayLoseRules) && notBefore.Before(recent) {
		notBefore = recent
	}
	p.survey, p.unread = p.shared.nodeGroups.get(ctx, paths, notBefore, p.patience())
}

// access says how an interface's own groups treat a path. Where they leave a doubt, the members' health decides.
func (p *planner) access(port Port, path Path, nic string) access {
	a := p.survey.access(nic, path.opening())
	switch {
	case a.blocked() && port.ToPods && port.Answers && !port.Unprobed:
		return accessPartial
	case a == accessPartial && path.FromBalancer && !port.Answers:
		return accessDoubtful
	}
	return a
}

// needsRule reports whether a rule of Hawser's would let more of a path through. A deny rule is the user's decision.
func (a access) needsRule() bool { return a == accessMissing || a == accessDoubtful }

// anyBlocked reports whether some member needs a rule for the load balancer.
func (p *planner) anyBlocked() bool {
	return p.wanted != nil && slices.ContainsFunc(p.wanted.Ports, func(port Port) bool {
		return slices.ContainsFunc(port.Paths, func(path Path) bool {
			return path.FromBalancer && slices.ContainsFunc(path.NICs, func(nic string) bool { return p.access(port, path, nic).needsRule() })
		})
	})
}

// addAutomatic fills in the demand. Without mayAdd it only keeps the rules that there are.
func (p *planner) addAutomatic(d *demand, mayAdd bool) {
	d.automatic, d.servesMeanwhile = true, true
	rules := p.shared.rules()
	var paths []Path
	for _, port := range p.wanted.Ports {
		for _, path := range port.Paths {
			if !path.FromBalancer {
				continue
			}
			members := map[access][]string{}
			for _, nic := range path.NICs {
				a := p.access(port, path, nic)
				members[a] = append(members[a], nic)
			}
			blocked := slices.Concat(members[accessMissing], members[accessDoubtful])
			allOpen := len(path.NICs) > 0 && len(members[accessOpen]) == len(path.NICs)
			switch existing := d.ruleFor(rules, path.opening()); {
			case existing != nil && existing.automatic:
				// It stays even if the nodes' groups admit the path now, since they may have been opened only for a while.
				path.NICs = slices.Concat(blocked, members[accessUnknown], members[accessPartial])
			case len(blocked) > 0 && (mayAdd || existing != nil):
				path.NICs = blocked
			case existing != nil && (!allOpen || d.holds(rules) && time.Since(p.survey.at) > 2*recentSurvey):
				// The rule is from a time when the Service asked for it, and may still be needed.
				path.NICs = nil
			default:
				continue
			}
			paths = append(paths, path)
			d.servesMeanwhile = d.servesMeanwhile && len(members[accessOpen]) > 0
		}
	}
	d.add(paths)
}

// ruleFor returns the Service's own rule for an opening, or a shared one that covers it, or nil.
func (d *demand) ruleFor(rules []rule, need opening) *rule {
	i := slices.IndexFunc(rules, func(r rule) bool { return (r.shared || r.holder == d.owner.UID) && r.opening.covers(need) })
	if i < 0 {
		return nil
	}
	return &rules[i]
}

// fitted returns the demand as it suits the group: once that is half full, a node port that has no rule of its own
// takes the one for all node ports.
func (d *demand) fitted(rules []rule) *demand {
	if !d.automatic {
		return d
	}
	has := map[opening]bool{}
	for _, r := range rules {
		has[r.opening] = true
	}
	missing := slices.DeleteFunc(slices.Clone(d.openings), func(o opening) bool { return has[o] })
	crowded := len(rules)+len(missing) > mostSingleRules
	fitted := *d
	fitted.openings, fitted.nics = slices.Clone(d.openings), slices.Clone(d.nics)
	for i, o := range fitted.openings {
		if !has[o] && (crowded || has[o.widened()]) {
			fitted.openings[i] = o.widened()
		}
	}
	fitted.add(nil)
	return &fitted
}
