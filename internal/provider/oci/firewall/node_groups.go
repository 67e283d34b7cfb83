package firewall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// readNodeGroups returns the rules of the nodes' NSGs that can be used, and reports the others.
func (p *planner) readNodeGroups(ctx context.Context) (map[string][]api.Rule, error) {
	all := map[string][]api.Rule{}
	named := p.Access.NodeGroups
	if p.Access.Mode != spec.ModeNSG {
		return all, nil
	}
	for _, id := range named.V {
		owner, err := p.OtherOwner(ctx, id, p.Owner.UID)
		if err != nil {
			return nil, err
		}
		if owner != "" {
			p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "%s: %s", named.Key, ForeignGroup(id, owner)))
			continue
		}
		switch rules, err := p.groupRules(ctx, id, p.NotBefore); {
		case api.Hidden(err):
			p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "%s=%q: %s", named.Key, id, cloud.Describe(err)))
		case err != nil:
			return nil, err
		default:
			all[id] = rules
		}
	}
	p.badNodeGroup = len(all) < len(named.V)
	return all, nil
}

func (p *planner) wantedInNodeGroup(have []api.Rule) (rules []rule) {
	for _, target := range p.Targets {
		rules = append(rules, target.from(cmp.Or(p.ownGroupID, ownGroupPeer)))
		if target.Clients {
			rules = append(rules, p.nodePortRules(target, have)...)
		}
	}
	return rules
}

func (p *planner) nodeGroupsIn(rules []api.Rule) (ids []string) {
	for _, w := range p.ownRules(rules) {
		if isGroup(w.Destination) {
			ids = append(ids, w.Destination)
		}
	}
	return distinct(ids)
}

func (p *planner) clearNodeGroups(ctx context.Context, ids []string) error {
	return p.editNodeGroups(ctx, ids, func([]api.Rule) []rule { return nil })
}

func (p *planner) editNodeGroups(ctx context.Context, ids []string, want func(have []api.Rule) []rule) error {
	for _, id := range ids {
		rules, err := p.groupRules(ctx, id, p.NotBefore)
		if _, listed := p.groups.One(id); api.Hidden(err) && !listed {
			continue
		}
		if err != nil {
			return err
		}
		p.editGroup(groupResource(id), &id, editOf(rules, p.Owner.UID, want(rules)))
	}
	return nil
}

// maxSearchedGroups bounds the NSGs that are searched for stale rules, at one call each per process.
const maxSearchedGroups = 20

// removeStaleRules removes the Service's rules from NSGs that it no longer names. Its own NSG normally records those, but someone may have
// deleted that or its rules.
func (p *planner) removeStaleRules(ctx context.Context) error {
	others := slices.DeleteFunc(p.groups.Find(mirror.Under(p.Compartment)), func(g api.Group) bool { return uidOf(g) != "" || terminated(g) })
	var holding []string
	for _, g := range others {
		last, _, known := p.rules.Of(g.ID).Peek()
		named := p.Access.Mode == spec.ModeNSG && slices.Contains(p.Access.NodeGroups.V, g.ID)
		if named || !known && len(others) > maxSearchedGroups {
			continue
		}
		rules, err := p.readableRules(ctx, g.ID, time.Time{}, false)
		if api.Hidden(err) {
			// The group is listed, so the 404 may be transient. Use the last read, or its rules would leak.
			rules = last
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(rules, p.owns) {
			holding = append(holding, g.ID)
		}
	}
	return p.clearNodeGroups(ctx, holding)
}
