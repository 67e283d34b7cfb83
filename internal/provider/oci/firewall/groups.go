package firewall

import (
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

// A Service's own NSG has exactly the name and tags that Oracle's controller gives, which ignores an NSG with more
// tags.
const uidTag = "ServiceUid"

const ownGroupResource = "the Service's network security group"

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

func groupResource(id string) string { return "network security group " + id }

func terminated(g api.Group) bool { return strings.HasPrefix(g.State, "TERMINAT") }

func newGroups(client *api.Client, settle time.Duration) *listing.Cache[string, api.Group] {
	return listing.New(listing.Source[string, api.Group]{
		List: client.Groups, Get: client.Group, Scope: mirror.Under, Settle: settle,
		Keys: func(g api.Group) []mirror.Key {
			keys := []mirror.Key{mirror.Under(g.Compartment)}
			if uid := uidOf(g); uid != "" {
				keys = append(keys, mirror.Owned(uid))
			}
			return keys
		},
	})
}

func (p *planner) ownGroups() []api.Group {
	return slices.DeleteFunc(p.groups.Find(mirror.Owned(p.Owner.UID)), terminated)
}

func (p *planner) isAttached(g api.Group) bool { return slices.Contains(p.Attached, g.ID) }

func (p *planner) observeGroups(ctx context.Context) error {
	known := p.ownGroups()
	compartments := []string{p.Compartment}
	for _, g := range known {
		compartments = append(compartments, g.Compartment)
	}
	required := func(string) bool { return len(known) > 0 || p.Access.Mode == spec.ModeNSG && (!p.Release || p.Written) }
	return syncListings(ctx, p, p.groups, compartments, required)
}

// chooseGroup decides whether the Service is to have an NSG of its own, and picks the one that it keeps.
func (p *planner) chooseGroup(ctx context.Context) error {
	preferred, err := p.prefersGroup(ctx)
	if err != nil {
		return err
	}
	p.usesOwnGroup = preferred || p.Access.Mode == spec.ModeNSG
	if len(p.ownGroups()) == 0 && (p.usesOwnGroup || p.Release) {
		horizon, err := p.attempts.Horizon(p.Owner.UID)
		if err == nil {
			_, err = p.groups.Sync(ctx, p.Compartment, horizon)
		}
		if err != nil {
			return err
		}
	}
	groups := p.ownGroups()
	attached := slices.IndexFunc(groups, p.isAttached)
	if !p.Release && len(groups) > 0 && (p.usesOwnGroup || p.Frozen && attached >= 0) {
		p.ownGroupID = groups[max(0, attached)].ID
	}
	return nil
}

func (p *planner) planGroups(ctx context.Context) error {
	own := p.ownGroups()
	before := len(p.plan.Steps)
	if p.ownGroupID != "" || p.usesOwnGroup && !p.Release && len(p.admitted()) > 0 {
		if err := p.planOwnGroup(ctx); err != nil {
			return err
		}
	}
	for _, g := range own {
		var err error
		switch {
		case g.ID == p.ownGroupID, p.keepsRules() && !p.Release:
		case p.isAttached(g) && len(p.withheldPorts) > 0:
			// Some of its rules cannot move to the lists, so the balancer stays in the group.
			p.plan.Group = &g.ID
			err = p.narrowObsolete(ctx, g.ID)
		case p.isAttached(g):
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
		if err := p.deleteLeftoverGroups(ctx); err != nil {
			return err
		}
	}
	if p.Release && len(own) == 0 && p.Access.Mode == spec.ModeNSG {
		// Someone may have deleted the group, and left the rules that refer to it.
		if err := p.clearNodeGroups(ctx, p.Access.NodeGroups.V); err != nil {
			return err
		}
	}
	if p.keepsRules() && !p.Release || p.badNodeGroup || len(p.plan.Steps) > before || len(p.plan.Obsolete)+len(p.withheldPorts) > 0 {
		return nil
	}
	return p.removeStaleRules(ctx)
}

// planOwnGroup plans the Service's NSG and the nodes' NSGs. Its egress rules record which node NSGs hold rules of the
// Service, so they are added first and removed last.
func (p *planner) planOwnGroup(ctx context.Context) error {
	p.plan.Group = &p.ownGroupID
	var have []api.Rule
	var err error
	if p.ownGroupID == "" {
		p.createGroup()
	} else {
		have, err = p.groupRules(ctx, p.ownGroupID, p.NotBefore)
	}
	if err != nil {
		return err
	}
	nodeRules, err := p.readNodeGroups(ctx)
	if err != nil {
		return err
	}
	nodeGroups := slices.Sorted(maps.Keys(nodeRules))
	var want []rule
	for _, l := range p.admitted() {
		want = append(want, p.listenerRules(l)...)
	}
	for _, target := range p.Targets {
		for _, id := range nodeGroups {
			want = append(want, target.egressTo(id))
		}
	}
	own := p.groupEdit(have, want)
	p.countGroupUsage(ownGroupResource, p.ownGroupID, own)
	clients, paths := splitByDirection(own.remove)
	// Remove ingress rules at once, even if editing the nodes' NSGs then fails.
	p.editGroup(ownGroupResource, &p.ownGroupID, edit{add: own.add, remove: clients})
	for _, id := range nodeGroups {
		e := p.groupEdit(nodeRules[id], p.wantedInNodeGroup(nodeRules[id]))
		p.countGroupUsage(groupResource(id), id, e)
		p.editGroup(groupResource(id), &id, e)
	}
	left := slices.DeleteFunc(p.nodeGroupsIn(have), func(id string) bool { return slices.Contains(nodeGroups, id) })
	if p.badNodeGroup || p.keepsRules() {
		err = p.editNodeGroups(ctx, left, p.narrowed)
		paths = slices.DeleteFunc(paths, func(w api.Rule) bool { return !p.revokes(w) })
	} else {
		err = p.clearNodeGroups(ctx, left)
	}
	p.editGroup(ownGroupResource, &p.ownGroupID, edit{remove: paths})
	return err
}

// keepsRules reports whether every rule stays that is not revoked.
func (p *planner) keepsRules() bool { return p.Frozen || p.HandingOver }

func (p *planner) groupEdit(have []api.Rule, want []rule) edit {
	if p.keepsRules() {
		want = slices.Concat(p.narrowed(have), want)
	}
	return editOf(have, p.Owner.UID, want)
}

// narrowObsolete removes revoked access from an NSG that the balancer has yet to leave, and from the nodes' NSGs that it refers to.
func (p *planner) narrowObsolete(ctx context.Context, id string) error {
	if p.Release {
		return nil
	}
	have, err := p.groupRules(ctx, id, p.NotBefore)
	if err != nil {
		return err
	}
	e := editOf(have, p.Owner.UID, p.narrowed(have))
	e.remove, _ = splitByDirection(e.remove)
	p.editGroup(ownGroupResource, &id, e)
	return p.editNodeGroups(ctx, p.nodeGroupsIn(have), p.narrowed)
}

func groupNameFor(owner cloud.Owner) string {
	const longestName = 255
	name := owner.Namespace + "/" + owner.Name + "/" + owner.UID + "/nsg"
	return name[:min(len(name), longestName)]
}

func groupTagsFor(owner cloud.Owner) api.Tags { return api.Tags{"CreatedBy": "CCM", uidTag: owner.UID} }

func (p *planner) createGroup() {
	fields := api.GroupFields{Compartment: p.Compartment, VCN: p.Subnets[0].VCN, Name: groupNameFor(p.Owner), Tags: groupTagsFor(p.Owner)}
	p.addStep(cloud.Step{Verb: cloud.Create, Resource: "network security group"}, func(ctx context.Context) error {
		err := p.attempts.Create(p.Owner.UID, func(token string) error {
			g, err := p.client.CreateGroup(ctx, fields, token)
			p.groups.Touch(g.ID)
			p.ownGroupID = g.ID
			return p.groups.Record(g, err)
		})
		if err == nil {
			p.refusals.forget(creationIn(p.Compartment))
		}
		return p.retryOrUseList(err)
	}, nil)
}

// Owns returns a predicate for the Service's own NSGs, as last listed.
func (f *Firewall) Owns(uid string) func(id string) bool {
	return func(id string) bool {
		g, known := f.groups.One(id)
		return known && uidOf(g) == uid
	}
}

// OtherOwner names the Service that owns an NSG, unless it has that UID.
func (f *Firewall) OtherOwner(ctx context.Context, id, uid string) (string, error) {
	refusalKey := "describe " + id
	g, known := f.groups.One(id)
	if !known && f.refusals.get(refusalKey) == nil {
		var err error
		g, err = listing.Read(ctx, f.unlisted.Of(id), time.Time{})
		if api.Hidden(err) {
			f.refusals.record(refusalKey, err, 0)
		} else if err != nil {
			return "", err
		}
	}
	owner := cloud.Owner{UID: uidOf(g)}
	if owner.UID == "" || owner.UID == uid {
		return "", nil
	}
	if parts := strings.Split(g.Name, "/"); groupName.MatchString(g.Name) {
		owner.Namespace, owner.Name = parts[0], parts[1]
	}
	return owner.String(), nil
}

// ForeignGroup explains why a Service must not use another's NSG.
func ForeignGroup(id, owner string) string {
	return id + " is the own group of the Service " + owner + ", and changes and goes with it; name a group that no Service owns"
}
