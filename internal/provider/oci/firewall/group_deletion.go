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

// A Service's NSG outlives it while another balancer is in it. It then gets the full mark, by which the last
// Service that names it, or else the orphan sweep, knows that it may go.

// leftBy returns the Service that has left the group behind. It is empty while that Service has it.
func leftBy(g api.Group) cloud.Owner {
	owner, _ := mark.OwnerOf(g.Tags)
	if owner.Unknown() || owner.UID != uidOf(g) {
		return cloud.Owner{}
	}
	return owner
}

func (p *planner) mayDelete(g api.Group) bool {
	return uidOf(g) == p.Owner.UID || leftBy(g).UID != "" && leftBy(g).Cluster == p.Owner.Cluster
}

// reprove reads a group again, and refuses unless it is still the Service's to delete. The result has the etag.
func (p *planner) reprove(ctx context.Context, id string) (api.Group, error) {
	g, err := p.client.Group(ctx, id)
	if err != nil || p.mayDelete(g) {
		return g, err
	}
	p.groups.Put(g)
	return g, errors.New("left alone, since its tags no longer show that it is this Service's")
}

// deleteGroup adds the one step that deletes an NSG.
func (p *planner) deleteGroup(id string) {
	p.addStep(cloud.Step{Verb: cloud.Delete, Resource: "network security group " + id}, func(ctx context.Context) error {
		g, err := p.reprove(ctx, id)
		if err == nil {
			err = p.client.DeleteGroup(ctx, id, g.Etag)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		// After a failure the next plan reads the rules again, and so learns whether the group has gone all the same.
		p.edited[id] = time.Now()
		if err == nil {
			p.groups.Remove(id)
			delete(p.edited, id)
		}
		return err
	}, nil)
}

// PlanMarks only gives the full mark to the groups of a Service that is being released, as last listed.
func (f *Firewall) PlanMarks(w Wanted) *Plan {
	p := &planner{Firewall: f, Wanted: w, plan: Plan{Claim: func() error { return nil }}}
	for _, g := range p.ownGroups() {
		p.leaveBehind(g)
	}
	return &p.plan
}

func (p *planner) leaveBehind(g api.Group) {
	if !p.Release || leftBy(g).UID != "" {
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "network security group " + g.ID, Changes: []cloud.Change{{Field: "tag " + mark.Tag, To: p.Owner.Mark()}}}
	p.addStep(step, func(ctx context.Context) error {
		g, err := p.reprove(ctx, g.ID)
		if err != nil {
			return err
		}
		tags := api.Tags{}
		maps.Copy(tags, g.Tags)
		tags[mark.Tag] = p.Owner.Mark()
		p.groups.Touch(g.ID)
		return p.groups.Record(p.client.TagGroup(ctx, g.ID, g.Etag, tags))
	}, nil)
}

// dropLeftGroups deletes the groups that were left behind for this Service, if it is their last user.
func (p *planner) dropLeftGroups(ctx context.Context) error {
	for _, id := range p.Access.Groups.V {
		g, known := p.groups.One(id)
		unused := !slices.Contains(p.Attached, id) && len(p.Surroundings.Members(id)) == 0
		if !known || ended(g) || uidOf(g) == p.Owner.UID || !p.mayDelete(g) || !unused {
			continue
		}
		if _, err := p.groupRules(ctx, id, p.NotBefore); err != nil {
			return p.unlessGone(ctx, g, err)
		}
		p.deleteGroup(id)
	}
	return nil
}

// unlessGone turns a refusal to show a group into a wait. The group may be gone, which only a listing can tell.
func (p *planner) unlessGone(ctx context.Context, g api.Group, err error) error {
	if !api.Hidden(err) {
		return err
	}
	if _, err := p.groups.Sync(ctx, g.Compartment, time.Now()); err != nil {
		return err
	}
	return &cloud.Pending{What: "the cloud to show whether network security group " + g.ID + " still exists", After: p.settle / 5}
}

// removeRules is the one way to remove rules from an NSG. The call takes no etag, so the rules are read again just before it.
func (p *planner) removeRules(ctx context.Context, group string, ids []string) error {
	defer p.noteEdit(group, nil)
	rules, err := p.client.GroupRules(ctx, group)
	if err != nil {
		return err
	}
	var own []string
	for _, w := range rules {
		if slices.Contains(ids, w.ID) && belongsTo(w, p.Owner.UID) {
			own = append(own, w.ID)
		}
	}
	return p.client.RemoveGroupRules(ctx, group, own)
}
