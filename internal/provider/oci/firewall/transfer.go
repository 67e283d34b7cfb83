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

// Rules and NSGs go with their balancer to its new owner. Each is re-marked in place, so what it admits never changes.

// Transfer describes a balancer that has a new owner.
type Transfer struct {
	// From is the [cloud.TransferDigest] of the former owner's UID.
	From string
	To   cloud.Owner
	// Compartment is the balancer's. Subnets are the balancer's and the nodes', and NodeGroups the NSGs that the Service names for the nodes.
	Compartment string
	Subnets     []api.Subnet
	NodeGroups  []string
	NotBefore   time.Time
}

// Marks holds the steps that give the former owner's rules and NSGs to the new one.
type Marks struct {
	Steps []cloud.Step
	// FormerUID is empty if nothing has the former owner's mark.
	FormerUID string
}

type transferPlanner struct {
	*planner
	Transfer
	marks Marks
}

// PlanTransfer writes nothing. Its steps can be repeated, and an interruption between them hides nothing from the next plan.
func (f *Firewall) PlanTransfer(ctx context.Context, t Transfer) (Marks, error) {
	p := &transferPlanner{planner: &planner{Firewall: f, Wanted: Wanted{NotBefore: t.NotBefore}}, Transfer: t}
	if err := p.planListMarks(ctx); err != nil {
		return Marks{}, err
	}
	err := p.planGroupMarks(ctx)
	return p.marks, err
}

func (t Transfer) isFormer(uid string) bool { return uid != "" && cloud.TransferDigest(uid) == t.From }

func (t Transfer) isFormers(w api.Rule) bool { return t.isFormer(ownerOf(w).UID) }

// holdsFormers also records the former owner's UID.
func (p *transferPlanner) holdsFormers(rules []api.Rule) bool {
	i := slices.IndexFunc(rules, p.isFormers)
	if i >= 0 {
		p.marks.FormerUID = ownerOf(rules[i]).UID
	}
	return i >= 0
}

// addMarkStep adds a step that needs those before it.
func (p *transferPlanner) addMarkStep(resource string, apply func(context.Context) error) {
	p.marks.Steps = append(p.marks.Steps, cloud.Step{
		Verb: cloud.Update, Resource: resource, Changes: cloud.Changes{{Field: "owner", From: p.marks.FormerUID, To: p.To.UID}},
		MovesMark: true, ID: StepID, Needs: []cloud.StepID{StepID}, Apply: apply,
	})
}

func (p *transferPlanner) planListMarks(ctx context.Context) error {
	compartments := []string{p.Compartment, p.config.Compartment}
	for _, subnet := range p.Subnets {
		compartments = append(compartments, subnet.Compartment)
	}
	for _, compartment := range distinct(compartments) {
		if _, err := p.lists.Confirm(ctx, compartment, p.NotBefore); err != nil {
			return err
		}
	}
	if err := p.readLists(ctx, p.Subnets, compartments); cloud.Ignore(err, cloud.Forbidden) != nil {
		return err
	}
	lists := map[string]api.SecurityList{}
	p.lists.Each(func(l api.SecurityList) { lists[l.ID] = l })
	for _, id := range slices.Sorted(maps.Keys(lists)) {
		if l := lists[id]; p.holdsFormers(rulesOf(l)) {
			p.addMarkStep("the rules in "+listName(l), func(ctx context.Context) error {
				return p.writeList(ctx, listChange{owner: p.To, planned: l, transfer: &p.Transfer})
			})
		}
	}
	return nil
}

// remarked returns the list with the new owner's mark on the former owner's rules.
func (t Transfer) remarked(l api.SecurityList) api.SecurityList {
	rules := rulesOf(l)
	for i, w := range rules {
		switch {
		case !t.isFormers(w):
		case isRestricted(w):
			rules[i] = w.WithDescription(t.To.Mark() + restrictedNote)
		default:
			rules[i] = w.WithDescription(t.To.Mark())
		}
	}
	l.Ingress, l.Egress = splitByDirection(rules)
	return l
}

// planGroupMarks renames the former owner's NSG last, since its rules lead to the nodes' NSGs.
func (p *transferPlanner) planGroupMarks(ctx context.Context) error {
	if _, err := p.groups.Confirm(ctx, p.Compartment, p.NotBefore); err != nil {
		return err
	}
	var formers []string
	p.groups.Each(func(g api.Group) {
		if p.isFormer(uidOf(g)) && !terminated(g) {
			formers, p.marks.FormerUID = append(formers, g.ID), uidOf(g)
		}
	})
	holders := slices.Clone(p.NodeGroups)
	for _, id := range formers {
		rules, err := p.groupRules(ctx, id, p.NotBefore)
		if err != nil {
			return err
		}
		for _, w := range rules {
			if isGroup(w.Destination) {
				holders = append(holders, w.Destination)
			}
		}
	}
	for _, id := range distinct(slices.Concat(holders, formers)) {
		rules, err := p.groupRules(ctx, id, p.NotBefore)
		if _, listed := p.groups.One(id); err != nil && (listed || !api.Hidden(err)) {
			return err
		}
		if p.holdsFormers(rules) {
			p.addMarkStep("the rules in "+groupResource(id), func(ctx context.Context) error { return p.remarkRules(ctx, id) })
		}
	}
	for _, id := range distinct(formers) {
		p.addMarkStep(groupResource(id), func(ctx context.Context) error { return p.remarkGroup(ctx, id) })
	}
	return nil
}

// remarkRules reads the rules again, since the call takes no etag.
func (p *transferPlanner) remarkRules(ctx context.Context, id string) error {
	rules, err := p.client.GroupRules(ctx, id)
	if err != nil {
		return err
	}
	var changed []api.Rule
	for _, w := range rules {
		if p.isFormers(w) {
			changed = append(changed, w.WithDescription(groupMark+p.To.UID))
		}
	}
	err = p.client.UpdateGroupRules(ctx, id, changed)
	p.noteEdit(id, err)
	return err
}

func (p *transferPlanner) remarkGroup(ctx context.Context, id string) error {
	g, err := p.client.Group(ctx, id)
	if err != nil {
		return err
	}
	p.groups.Touch(id)
	if !p.isFormer(uidOf(g)) {
		p.groups.Put(g)
		if uidOf(g) == p.To.UID {
			return nil
		}
		return errors.New("left alone, since its tags no longer show that it is the former owner's")
	}
	tags := api.Tags{}
	maps.Copy(tags, g.Tags)
	maps.Copy(tags, groupTagsFor(p.To))
	// A sweep may have marked it for deletion, and Oracle's controller disowns a group with that tag.
	delete(tags, mark.Tag)
	return p.groups.Record(p.client.UpdateGroup(ctx, id, g.Etag, groupNameFor(p.To), tags))
}
