package lb

import (
	"cmp"
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/setting"
)

// userGroups returns the network security groups (NSGs) in the annotation, or else the balancer's current ones.
func (p *planner) userGroups() []string {
	if asked := p.spec.Access.Groups; asked.Source == setting.Annotation && !p.onExistingLB && !p.frozen {
		return asked.V
	}
	return p.balancer.Groups
}

// checkGroups keeps the balancer out of another Service's own NSG: it would share those rules, and block that group's deletion.
func (p *planner) checkGroups(ctx context.Context) error {
	asked := p.spec.Access.Groups
	if p.onExistingLB || p.readErr != nil {
		return nil
	}
	for _, id := range asked.V {
		owner, err := p.firewall.OtherOwner(ctx, id, p.owner.UID)
		switch {
		case err != nil:
			return err
		case owner == "":
		case slices.Contains(p.balancer.Groups, id):
			p.warn(cloud.ReasonUnusable, "%s: %s", asked.Key, firewall.ForeignGroup(id, owner))
		default:
			p.refuse(cloud.ReasonUnusable, "%s: %s", asked.Key, firewall.ForeignGroup(id, owner))
		}
	}
	return nil
}

// groups are the NSGs that the balancer should be in. The Service's own has no OCID until a step has created it.
func (p *planner) groups() []string {
	groups := p.userGroups()
	if p.rules.StaysInGroups {
		groups = p.balancer.Groups
	}
	groups = except(groups, p.rules.Obsolete)
	if own := p.rules.Group; own != nil && !slices.Contains(groups, *own) {
		groups = append(groups, cmp.Or(*own, "the Service's own"))
	}
	return groups
}

func (p *planner) planGroups() {
	var needs []cloud.StepID
	// Only a move into or out of the Service's own group depends on the rules.
	if own := p.rules.Group; own != nil && !slices.Contains(p.balancer.Groups, *own) || len(p.rules.Obsolete) > 0 {
		needs = []cloud.StepID{firewall.StepID}
	}
	p.moveToGroups(p.groups, needs...)
}

// planLeavingGroups removes a frozen Service's balancer from the groups that it no longer names, since each may admit
// clients. It does nothing if the Service also names a new group, which may be their replacement.
func (p *planner) planLeavingGroups() {
	asked, has := p.spec.Access.Groups, p.balancer.Groups
	joins := len(except(asked.V, has)) > 0
	// After a failed read, the Service's own group may not be known as such.
	if asked.Source != setting.Annotation || asked.Invalid || joins || p.onExistingLB || p.readErr != nil {
		return
	}
	owns := p.firewall.Owns(p.owner.UID)
	kept := without(has, func(id string) bool { return !slices.Contains(asked.V, id) && !owns(id) })
	p.moveToGroups(func() []string { return kept })
}

// moveToGroups calls groups again when it sends, since an earlier step may create one.
func (p *planner) moveToGroups(groups func() []string, needs ...cloud.StepID) {
	var d cloud.Changes
	if !d.Compare("network security groups", joined(p.balancer.Groups), joined(groups())) {
		return
	}
	leaves := len(except(p.balancer.Groups, groups())) > 0
	p.add(write{
		step:    cloud.Step{Verb: cloud.Update, Resource: "the groups of the " + p.spec.Kind.Noun(), Changes: d, Disruptive: leaves, ID: groupsStep},
		request: func() api.Write { return api.UpdateGroups(p.balancer.ID, groups()) },
	}, needs...)
}
