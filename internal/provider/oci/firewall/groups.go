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
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
	"hawser.io/hawser/internal/provider/oci/mark"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A Service's own NSG has exactly the name and tags that Oracle's controller gives, which disowns one with more.
const uidTag = "ServiceUid"

const ownGroup = "the Service's network security group"

var groupName = regexp.MustCompile(`^[a-z0-9-]+/[a-z0-9-]+/([0-9a-f-]{36})/nsg$`)

func uidOf(g api.Group) string {
	if owner, _ := mark.OwnerOf(g.Tags); owner.Unknown() {
		return owner.UID
	}
	if match := groupName.FindStringSubmatch(g.Name); match != nil && g.Tags[uidTag] == "" {
		return match[1]
	}
	return g.Tags[uidTag]
}

func ended(g api.Group) bool { return strings.HasPrefix(g.State, "TERMINAT") }

func newGroups(client *api.Client, settle time.Duration) *listing.Cache[string, api.Group] {
	return listing.New(listing.Source[string, api.Group]{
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

func (p *planner) surveyGroups(ctx context.Context) error {
	compartments, known := []string{p.Compartment}, p.ownGroups()
	for _, g := range known {
		compartments = append(compartments, g.Compartment)
	}
	strict := func(string) bool { return len(known) > 0 || p.Access.Mode == spec.ModeNSG && (!p.Release || p.Written) }
	return survey(ctx, p, p.groups, compartments, strict)
}

// chooseGroup decides whether the Service is to have an NSG of its own, and picks the one that it keeps.
func (p *planner) chooseGroup(ctx context.Context) error {
	preferred, err := p.prefersGroup(ctx)
	if err != nil {
		return err
	}
	p.grouped = preferred || p.Access.Mode == spec.ModeNSG
	if len(p.ownGroups()) == 0 && (p.grouped || p.Release) {
		horizon, err := p.attempts.Horizon(p.Owner.UID)
		if err == nil {
			_, err = p.groups.Sync(ctx, p.Compartment, horizon)
		}
		if err != nil {
			return err
		}
	}
	groups := p.ownGroups()
	attached := slices.IndexFunc(groups, func(g api.Group) bool { return slices.Contains(p.Attached, g.ID) })
	if !p.Release && len(groups) > 0 && (p.grouped || p.Frozen && attached >= 0) {
		p.front = groups[max(0, attached)].ID
	}
	return nil
}

func (p *planner) planGroups(ctx context.Context) error {
	own, before := p.ownGroups(), len(p.plan.Steps)
	if p.front != "" || p.grouped && !p.Release && len(p.admitted()) > 0 {
		if err := p.keepGroup(ctx); err != nil {
			return err
		}
	}
	for _, g := range own {
		var err error
		switch {
		case g.ID == p.front, p.Frozen && !p.Release:
		case slices.Contains(p.Attached, g.ID) && len(p.toldOfWithheld) > 0:
			// The lists cannot take over all of its rules.
			p.plan.Group = &g.ID
			err = p.narrowObsolete(ctx, g.ID)
		case slices.Contains(p.Attached, g.ID):
			p.plan.Obsolete = append(p.plan.Obsolete, g.ID)
			err = p.narrowObsolete(ctx, g.ID)
		default:
			err = p.dropGroup(ctx, g)
		}
		if err != nil {
			return err
		}
	}
	if p.Release {
		if err := p.dropLeftGroups(ctx); err != nil {
			return err
		}
	}
	if p.Release && len(own) == 0 && p.Access.Mode == spec.ModeNSG {
		// Someone may have deleted the group, and left the rules that refer to it.
		if err := p.clearNodeGroups(ctx, p.Access.NodeGroups.V); err != nil {
			return err
		}
	}
	if p.Frozen && !p.Release || p.astray || len(p.plan.Steps) > before || len(p.plan.Obsolete)+len(p.toldOfWithheld) > 0 {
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
	var front []rule
	for _, l := range p.admitted() {
		front = append(front, p.listenerRules(l)...)
	}
	for _, target := range p.Targets {
		for _, id := range slices.Sorted(maps.Keys(nodeRules)) {
			front = append(front, rule{egress: true, peer: id, protocol: target.Protocol, port: target.Number})
		}
	}
	own := p.groupEdit(have, front)
	p.needRoomInGroup(ownGroup, p.front, own)
	// Clients that are no longer welcome go at once, whatever becomes of the node groups.
	clients := slices.DeleteFunc(slices.Clone(own.remove), func(w api.Rule) bool { return w.Source == "" })
	p.editGroup(ownGroup, &p.front, edit{add: own.add, remove: clients})
	for _, id := range slices.Sorted(maps.Keys(nodeRules)) {
		name, e := "network security group "+id, p.groupEdit(nodeRules[id], p.wantedInNodeGroup(nodeRules[id]))
		p.needRoomInGroup(name, id, e)
		p.editGroup(name, &id, e)
	}
	left := slices.DeleteFunc(p.nodeGroupsIn(have), func(id string) bool {
		_, named := nodeRules[id]
		return named
	})
	paths := slices.DeleteFunc(own.remove, func(w api.Rule) bool { return w.Source != "" })
	if p.astray || p.Frozen {
		err = p.editNodeGroups(ctx, left, p.narrowed)
		paths = slices.DeleteFunc(paths, func(w api.Rule) bool { return !p.revokes(w) })
	} else {
		err = p.clearNodeGroups(ctx, left)
	}
	p.editGroup(ownGroup, &p.front, edit{remove: paths})
	return err
}

func (p *planner) wantedInNodeGroup(have []api.Rule) (rules []rule) {
	for _, target := range p.Targets {
		rules = append(rules, rule{peer: cmp.Or(p.front, frontGroup), protocol: target.Protocol, port: target.Number})
		if target.Clients {
			rules = append(rules, p.nodePortRules(target, have)...)
		}
	}
	return rules
}

// groupEdit leaves a frozen Service what it has, as far as that is still welcome.
func (p *planner) groupEdit(have []api.Rule, want []rule) edit {
	if p.Frozen {
		want = slices.Concat(p.narrowed(have), want)
	}
	return editOf(have, p.Owner.UID, want)
}

// narrowObsolete takes away what is revoked from a group that the balancer has yet to leave, and from the node groups that go with it.
func (p *planner) narrowObsolete(ctx context.Context, id string) error {
	if p.Release {
		return nil
	}
	have, err := p.groupRules(ctx, id, p.NotBefore)
	if err != nil {
		return err
	}
	e := editOf(have, p.Owner.UID, p.narrowed(have))
	e.remove = slices.DeleteFunc(e.remove, func(w api.Rule) bool { return w.Source == "" })
	p.editGroup(ownGroup, &id, e)
	return p.editNodeGroups(ctx, p.nodeGroupsIn(have), p.narrowed)
}

// readNodeGroups returns the rules of those that can be used, and reports the others.
func (p *planner) readNodeGroups(ctx context.Context) (map[string][]api.Rule, error) {
	all, named := map[string][]api.Rule{}, p.Access.NodeGroups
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
	p.astray = len(all) < len(named.V)
	return all, nil
}

func (p *planner) createGroup() {
	const longestName = 255
	name := p.Owner.Namespace + "/" + p.Owner.Name + "/" + p.Owner.UID + "/nsg"
	fields := api.GroupFields{
		Compartment: p.Compartment, VCN: p.Subnets[0].VCN, Name: name[:min(len(name), longestName)], Tags: api.Tags{"CreatedBy": "CCM", uidTag: p.Owner.UID},
	}
	p.addStep(cloud.Step{Verb: cloud.Create, Resource: "network security group"}, func(ctx context.Context) error {
		err := p.attempts.Create(p.Owner.UID, func(token string) error {
			g, err := p.client.CreateGroup(ctx, fields, token)
			p.groups.Touch(g.ID)
			p.front = g.ID
			return p.groups.Record(g, err)
		})
		if err == nil {
			p.refusals.forget(creationIn(p.Compartment))
		}
		return p.retryOrUseList(err)
	}, nil)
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
		p.editGroup("network security group "+id, &id, editOf(rules, p.Owner.UID, want(rules)))
	}
	return nil
}

// dropGroup deletes a group of the Service that its balancer is not in.
func (p *planner) dropGroup(ctx context.Context, g api.Group) error {
	rules, err := p.groupRules(ctx, g.ID, p.NotBefore)
	if err == nil && p.front == "" {
		err = p.clearNodeGroups(ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.nodeGroupsIn(rules), p.Access.NodeGroups.V)))))
	}
	if members := p.Surroundings.Members(g.ID); len(members) > 0 && err == nil {
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "the Service's network security group %s stays with its rules, since %s is in it; it goes with the last Service that names it, or as an orphan",
			g.ID, cloud.Summarize(members)))
		p.leaveBehind(g)
		return nil
	}
	p.deleteGroup(g.ID)
	return p.unlessGone(ctx, g, err)
}

// Owns returns a test for the Service's own NSGs, as last listed.
func (f *Firewall) Owns(uid string) func(id string) bool {
	return func(id string) bool {
		g, known := f.groups.One(id)
		return known && uidOf(g) == uid
	}
}
