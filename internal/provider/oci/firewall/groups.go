package firewall

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/census"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A Service's own NSG has exactly the name and tags that Oracle's controller gives, which disowns one with more.
const uidTag = "ServiceUid"

var groupName = regexp.MustCompile(`^[a-z0-9-]+/[a-z0-9-]+/([0-9a-f-]{36})/nsg$`)

func uidOf(g api.Group) string {
	if match := groupName.FindStringSubmatch(g.Name); match != nil && g.Tags[uidTag] == "" {
		return match[1]
	}
	return g.Tags[uidTag]
}

func ended(g api.Group) bool { return strings.HasPrefix(g.State, "TERMINAT") }

func newGroups(client *api.Client, settle time.Duration) *census.Census[string, api.Group] {
	return census.New(census.Source[string, api.Group]{
		List: client.Groups, Get: client.Group, Scope: mirror.Under, Settle: settle,
		Keys: func(g api.Group) []mirror.Key {
			if uid := uidOf(g); uid != "" {
				return []mirror.Key{mirror.Under(g.Compartment), mirror.Owned(uid)}
			}
			return []mirror.Key{mirror.Under(g.Compartment)}
		},
	})
}

func (p *planner) ownGroups() []api.Group {
	return slices.DeleteFunc(p.groups.Find(mirror.Owned(p.Owner.UID)), ended)
}

// observeGroups returns the Service's own NSGs, and picks the one that it keeps.
func (p *planner) observeGroups(ctx context.Context) ([]api.Group, error) {
	inUse, compartments := p.Access.Mode == spec.ModeNSG, []string{p.Compartment}
	known := p.ownGroups()
	for _, g := range known {
		compartments = append(compartments, g.Compartment)
	}
	strict := func(string) bool { return len(known) > 0 || inUse && (!p.Release || p.Written) }
	if err := survey(ctx, p, p.groups, compartments, strict); err != nil {
		return nil, err
	}
	if len(p.ownGroups()) == 0 && (inUse || p.Release) {
		horizon, err := p.attempts.Horizon(p.Owner.UID)
		if err == nil {
			_, err = p.groups.Sync(ctx, p.Compartment, horizon)
		}
		if err != nil {
			return nil, err
		}
	}
	groups := p.ownGroups()
	if inUse && !p.Release && len(groups) > 0 {
		p.front = groups[max(0, slices.IndexFunc(groups, func(g api.Group) bool { return slices.Contains(p.Attached, g.ID) }))].ID
	}
	return groups, nil
}

// groupRules never answers from before the last write.
func (f *Firewall) groupRules(ctx context.Context, id string, notBefore time.Time) ([]api.Rule, error) {
	f.mu.Lock()
	edited := f.edited[id]
	f.mu.Unlock()
	return f.rules.Get(ctx, id, census.Latest(notBefore, edited))
}

func (p *planner) planGroups(ctx context.Context, own []api.Group) error {
	if p.Access.Mode == spec.ModeNSG && !p.Release && (!p.Frozen || p.front != "") {
		if err := p.keepGroup(ctx); err != nil {
			return err
		}
	}
	for _, g := range own {
		switch {
		case g.ID == p.front, p.Frozen && !p.Release:
		case slices.Contains(p.Attached, g.ID):
			p.plan.Obsolete = append(p.plan.Obsolete, g.ID)
		default:
			if err := p.dropGroup(ctx, g); err != nil {
				return err
			}
		}
	}
	if p.Release && len(own) == 0 && p.Access.Mode == spec.ModeNSG {
		// Someone may have deleted the group, and left the rules that refer to it.
		if err := p.clearNodeGroups(ctx, p.Access.NodeGroups.V); err != nil {
			return err
		}
	}
	if p.Frozen && !p.Release || p.astray || len(p.plan.Steps)+len(p.plan.Obsolete) > 0 {
		return nil
	}
	return p.clearStrays(ctx)
}

// keepGroup gives the Service's group its rules first and takes them away last, since they are the record of which node groups have some.
func (p *planner) keepGroup(ctx context.Context) error {
	p.plan.Group = &p.front
	var have []api.Rule
	var err error
	if p.front == "" {
		p.createGroup()
	} else if have, err = p.groupRules(ctx, p.front, p.NotBefore); err != nil {
		return err
	}
	nodeRules, err := p.readNodeGroups(ctx)
	if err != nil {
		return err
	}
	var front, back []rule
	for _, l := range p.admitted() {
		front = append(front, p.clientRules(l.Port, false)...)
	}
	for _, target := range p.Targets {
		for _, id := range slices.Sorted(maps.Keys(nodeRules)) {
			front = append(front, rule{egress: true, peer: id, protocol: target.Protocol, port: target.Number})
		}
		back = append(back, rule{peer: cmp.Or(p.front, frontGroup), protocol: target.Protocol, port: target.Number})
		if target.Clients {
			back = append(back, p.clientRules(target.Port, false)...)
		}
	}
	own := editOf(have, p.Owner.UID, front, p.Frozen)
	// Clients that are no longer welcome go at once, whatever becomes of the node groups.
	clients := slices.DeleteFunc(slices.Clone(own.remove), func(w api.Rule) bool { return w.Source == "" })
	p.editGroup("the Service's network security group", &p.front, edit{own.add, clients})
	for _, id := range slices.Sorted(maps.Keys(nodeRules)) {
		p.editGroup("network security group "+id, &id, editOf(nodeRules[id], p.Owner.UID, back, p.Frozen))
	}
	if p.astray = len(nodeRules) < len(p.Access.NodeGroups.V); p.astray {
		return nil
	}
	left := slices.DeleteFunc(p.nodeGroupsIn(own.remove), func(id string) bool { return len(front) > 0 && slices.Contains(p.Access.NodeGroups.V, id) })
	err = p.clearNodeGroups(ctx, left)
	p.editGroup("the Service's network security group", &p.front, edit{remove: slices.DeleteFunc(own.remove, func(w api.Rule) bool { return w.Source != "" })})
	return err
}

// readNodeGroups returns the rules of those that can be read, and reports the others.
func (p *planner) readNodeGroups(ctx context.Context) (map[string][]api.Rule, error) {
	all := map[string][]api.Rule{}
	for _, id := range p.Access.NodeGroups.V {
		switch rules, err := p.groupRules(ctx, id, p.NotBefore); {
		case api.Hidden(err):
			p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "%s=%q: %s", p.Access.NodeGroups.Key, id, cloud.Describe(err)))
		case err != nil:
			return nil, err
		default:
			all[id] = rules
		}
	}
	return all, nil
}

func (p *planner) createGroup() {
	const longestName = 255
	name := p.Owner.Namespace + "/" + p.Owner.Name + "/" + p.Owner.UID + "/nsg"
	fields := api.GroupFields{
		Compartment: p.Compartment, VCN: p.Subnets[0].VCN, Name: name[:min(len(name), longestName)], Tags: api.Tags{"CreatedBy": "CCM", uidTag: p.Owner.UID},
	}
	p.plan.Steps = append(p.plan.Steps, cloud.Step{Verb: cloud.Create, Resource: "network security group", Lane: Lane, Apply: func(ctx context.Context) error {
		return p.attempts.Create(p.Owner.UID, func(token string) error {
			g, err := p.client.CreateGroup(ctx, fields, token)
			p.groups.Touch(g.ID)
			p.front = g.ID
			return p.groups.Record(g, err)
		})
	}})
}

func (p *planner) nodeGroupsIn(rules []api.Rule) (ids []string) {
	for _, w := range rules {
		if isGroup(w.Destination) && belongsTo(w, p.Owner.UID) {
			ids = append(ids, w.Destination)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (p *planner) clearNodeGroups(ctx context.Context, ids []string) error {
	for _, id := range ids {
		rules, err := p.groupRules(ctx, id, p.NotBefore)
		if _, listed := p.groups.One(id); api.Hidden(err) && !listed {
			continue
		}
		if err != nil {
			return err
		}
		p.editGroup("network security group "+id, &id, editOf(rules, p.Owner.UID, nil, false))
	}
	return nil
}

// dropGroup deletes a group of the Service that its balancer is not in.
func (p *planner) dropGroup(ctx context.Context, g api.Group) error {
	rules, err := p.groupRules(ctx, g.ID, p.NotBefore)
	if err == nil && p.front == "" {
		err = p.clearNodeGroups(ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.nodeGroupsIn(rules), p.Access.NodeGroups.V)))))
	}
	p.plan.Steps = append(p.plan.Steps, cloud.Step{Verb: cloud.Delete, Resource: "network security group " + g.ID, Lane: Lane, Apply: func(ctx context.Context) error {
		err := p.client.DeleteGroup(ctx, g.ID)
		p.mu.Lock()
		defer p.mu.Unlock()
		// After a failure the next plan reads the rules again, and so learns whether the group has gone all the same.
		if p.edited[g.ID] = time.Now(); err == nil {
			p.groups.Remove(g.ID)
			delete(p.edited, g.ID)
		}
		return err
	}})
	if api.Hidden(err) {
		// It may be gone, which only a listing can tell.
		if _, listErr := p.groups.Sync(ctx, g.Compartment, time.Now()); listErr != nil {
			return listErr
		}
		return &cloud.Pending{What: "the cloud to show whether network security group " + g.ID + " still exists", After: p.settle / 5}
	}
	return err
}

// editGroup adds before it removes. id is read when the step runs.
func (p *planner) editGroup(name string, id *string, e edit) {
	if e.empty() {
		return
	}
	p.plan.Steps = append(p.plan.Steps, cloud.Step{Verb: cloud.Update, Resource: name, Changes: e.changes(), Disruptive: len(e.remove) > 0, Lane: Lane, Apply: func(ctx context.Context) error {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.edited[*id] = time.Now()
		}()
		added, removed := make([]api.Rule, len(e.add)), make([]string, len(e.remove))
		for i, r := range e.add {
			if r.peer == frontGroup {
				r.peer = p.front
			}
			added[i] = r.wire(groupMark + p.Owner.UID)
			added[i].Direction = map[bool]string{true: "EGRESS", false: "INGRESS"}[r.egress]
		}
		for i, w := range e.remove {
			removed[i] = w.ID
		}
		if err := p.client.AddGroupRules(ctx, *id, added); err != nil {
			return err
		}
		return p.client.RemoveGroupRules(ctx, *id, removed)
	}})
}

// Owns returns a test for the Service's own NSGs, as last listed.
func (f *Firewall) Owns(uid string) func(id string) bool {
	return func(id string) bool {
		g, known := f.groups.One(id)
		return known && uidOf(g) == uid
	}
}
