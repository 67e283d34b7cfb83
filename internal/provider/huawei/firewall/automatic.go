package firewall

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A Service that does not set hawser.io/manage-security-group gets automatic rules. They admit only the load balancer's own ranges,
// and only where the nodes' groups do not.

const (
	// freshFor is the maximum age of the nodes' groups when planning a new Service or removing a rule.
	freshFor = 10 * time.Second
	// maxSingleRules is the size of the group at which automatic rules switch from single node ports to the whole range.
	// The other half stays free for Services that ask for rules.
	maxSingleRules = maxRules / 2
)

func (p *planner) readNodeGroups(ctx context.Context) {
	if p.wanted == nil || p.spec.ManageSecurityGroup.V {
		return
	}
	paths := p.wanted.Paths
	p.nodeGroups = p.shared.nodeGroupCache.cached(paths)
	// Do not delay a live Service's steps. The next plan reads the groups.
	if len(p.plan.Steps) > 0 && !p.isNew() || !slices.ContainsFunc(paths, func(path Path) bool { return len(path.NICs) > 0 }) {
		return
	}
	notBefore, recent := p.snapshot.NotBefore, time.Now().Add(-freshFor)
	mayLoseRules := p.spec.AutomaticRules && p.shared.wasAsked(p.snapshot.Owner.UID) && !p.anyBlocked()
	if (p.isNew() || mayLoseRules) && notBefore.Before(recent) {
		notBefore = recent
	}
	p.nodeGroups, p.readErr = p.shared.nodeGroupCache.get(ctx, paths, notBefore, p.timeout())
}

// access says how an interface's own groups treat a path. If the rules are ambiguous, the members' health decides.
func (p *planner) access(port Port, path Path, nic string) access {
	a := p.nodeGroups.access(nic, path.flow())
	switch {
	case a.blocked() && port.ToPods && port.Answers && !port.Unprobed:
		return accessPartial
	case a == accessPartial && path.FromBalancer && !port.Answers:
		return accessUnhealthy
	}
	return a
}

// needsRule is false for a deny rule, which is the user's decision.
func (a access) needsRule() bool { return a == accessMissing || a == accessUnhealthy }

func (p *planner) anyBlocked() bool {
	return p.wanted != nil && slices.ContainsFunc(p.wanted.Ports, func(port Port) bool {
		return slices.ContainsFunc(port.Paths, func(path Path) bool {
			return path.FromBalancer && slices.ContainsFunc(path.NICs, func(nic string) bool { return p.access(port, path, nic).needsRule() })
		})
	})
}

// addAutomatic adds the automatic rules to d. Without mayAdd it only keeps existing ones.
func (p *planner) addAutomatic(d *desired, mayAdd bool) {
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
			blocked := slices.Concat(members[accessMissing], members[accessUnhealthy])
			allOpen := len(path.NICs) > 0 && len(members[accessOpen]) == len(path.NICs)
			switch existing := d.ruleFor(rules, path.flow()); {
			case existing != nil && existing.automatic:
				// Keep the rule even if the nodes' groups admit the path now. They may have been opened only for a while.
				path.NICs = slices.Concat(blocked, members[accessUnknown], members[accessPartial])
			case len(blocked) > 0 && (mayAdd || existing != nil):
				path.NICs = blocked
			case existing != nil && (!allOpen || d.holds(rules) && time.Since(p.nodeGroups.at) > 2*freshFor):
				// The Service once asked for this rule, and may still need it.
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

// ruleFor returns the Service's own rule for a flow, or a shared one that covers it, or nil.
func (d *desired) ruleFor(rules []rule, need flow) *rule {
	i := slices.IndexFunc(rules, func(r rule) bool { return (r.shared || d.owns(r)) && r.flow.covers(need) })
	if i < 0 {
		return nil
	}
	return &rules[i]
}

// fitTo replaces a node port that has no rule with the whole range, if that has a rule or the group is half full.
func (d *desired) fitTo(rules []rule) *desired {
	if !d.automatic {
		return d
	}
	existing := sets.New[flow]()
	for _, r := range rules {
		existing.Insert(r.flow)
	}
	missing := slices.DeleteFunc(slices.Clone(d.flows), existing.Has)
	crowded := len(rules)+len(missing) > maxSingleRules
	fitted := *d
	fitted.flows = slices.Clone(d.flows)
	for i, o := range fitted.flows {
		if !existing.Has(o) && (crowded || existing.Has(o.widened())) {
			fitted.flows[i] = o.widened()
		}
	}
	fitted.flows = sortedFlows(fitted.flows)
	return &fitted
}
