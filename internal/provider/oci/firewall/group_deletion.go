package firewall

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
)

// A Service's NSG outlives it while another balancer is in the group. The group is then tagged with the full mark, so
// that the last Service that names it, or the orphan sweep, may delete it.

// formerOwner returns the deleted Service that left the group behind, if any.
func formerOwner(g api.Group) cloud.Owner {
	owner, _ := mark.OwnerOf(g.Tags)
	if owner.Unknown() || owner.UID != uidOf(g) {
		return cloud.Owner{}
	}
	return owner
}

func (p *planner) mayDelete(g api.Group) bool {
	return uidOf(g) == p.Owner.UID || formerOwner(g).UID != "" && formerOwner(g).Cluster == p.Owner.Cluster
}

// confirmOwnership rereads a group and its etag, and fails unless the Service may still delete it.
func (p *planner) confirmOwnership(ctx context.Context, id string) (api.Group, error) {
	g, err := p.client.Group(ctx, id)
	if err != nil || p.mayDelete(g) {
		return g, err
	}
	p.groups.Put(g)
	return g, errors.New("left alone, since its tags no longer show that it is this Service's")
}

// deleteGroup is the only way to delete an NSG.
func (p *planner) deleteGroup(id string) {
	p.addStep(cloud.Step{Verb: cloud.Delete, Resource: groupResource(id)}, func(ctx context.Context) error {
		g, err := p.confirmOwnership(ctx, id)
		if err == nil {
			err = p.client.DeleteGroup(ctx, id, g.Etag)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		// After a failure the next plan must read the rules again, to learn whether the group was deleted anyway.
		p.edited[id] = time.Now()
		if err == nil {
			p.groups.Remove(id)
			delete(p.edited, id)
		}
		return err
	}, nil)
}

// PlanMarks plans only to tag a deleted Service's NSGs with the full mark. It makes no call.
func (f *Firewall) PlanMarks(w Wanted) *Plan {
	p := &planner{Firewall: f, Wanted: w, plan: Plan{Claim: func() error { return nil }}}
	for _, g := range p.ownGroups() {
		p.markAsLeftover(g)
	}
	return &p.plan
}

func (p *planner) markAsLeftover(g api.Group) {
	if !p.Release || formerOwner(g).UID != "" {
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: groupResource(g.ID), Changes: cloud.Changes{{Field: "tag " + mark.Tag, To: p.Owner.Mark()}}}
	p.addStep(step, func(ctx context.Context) error {
		g, err := p.confirmOwnership(ctx, g.ID)
		if err != nil {
			return err
		}
		tags := api.Tags{}
		maps.Copy(tags, g.Tags)
		tags[mark.Tag] = p.Owner.Mark()
		p.groups.Touch(g.ID)
		return p.groups.Record(p.client.UpdateGroup(ctx, g.ID, g.Etag, g.Name, tags))
	}, nil)
}

// deleteLeftoverGroups deletes the NSGs of deleted Services that this Service names, if it was their last user.
func (p *planner) deleteLeftoverGroups(ctx context.Context) error {
	for _, id := range p.Access.Groups.V {
		g, known := p.groups.One(id)
		unused := !slices.Contains(p.Attached, id) && len(p.Surroundings.Members(id)) == 0
		if !known || terminated(g) || uidOf(g) == p.Owner.UID || !p.mayDelete(g) || !unused {
			continue
		}
		if _, err := p.groupRules(ctx, id, p.NotBefore); err != nil {
			return p.waitIfHidden(ctx, g, err)
		}
		p.deleteGroup(id)
	}
	return nil
}

// waitIfHidden turns a 404 for a group into a wait. Only a listing can tell "deleted" from "not allowed".
func (p *planner) waitIfHidden(ctx context.Context, g api.Group, err error) error {
	if !api.Hidden(err) {
		return err
	}
	if _, err := p.groups.Sync(ctx, g.Compartment, time.Now()); err != nil {
		return err
	}
	return &cloud.Pending{What: "the cloud to show whether network security group " + g.ID + " still exists", After: p.settle / 5}
}

// dropGroup deletes a group of the Service that its balancer is not in.
func (p *planner) dropGroup(ctx context.Context, g api.Group) error {
	rules, err := p.groupRules(ctx, g.ID, p.NotBefore)
	if err == nil && p.ownGroupID == "" {
		err = p.clearNodeGroups(ctx, distinct(slices.Concat(p.nodeGroupsIn(rules), p.Access.NodeGroups.V)))
	}
	if members := p.Surroundings.Members(g.ID); len(members) > 0 && err == nil {
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "the Service's network security group %s stays with its rules, since %s is in it; "+
			"it goes with the last Service that names it, or as an orphan", g.ID, cloud.Summarize(members)))
		p.markAsLeftover(g)
		return nil
	}
	p.deleteGroup(g.ID)
	return p.waitIfHidden(ctx, g, err)
}
