package elb

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func (p *planner) hasRanges() bool {
	return len(p.spec.Access.Ranges) > 0 && !p.noGroups
}

// planGroup keeps the source ranges in one IP group. An edit replaces its entries in one call, so no
// listener is open for even a moment.
func (p *planner) planGroup() {
	if !p.hasRanges() || p.frozen && len(p.site.mine) == 0 {
		return
	}
	if len(p.have.groups) == 0 {
		p.createGroup()
		return
	}
	group := cmp.Or(find(p.have.groups, func(g model.IPGroup) bool { return len(p.have.users[g.ID]) > 0 }), &p.have.groups[0])
	p.groupID = group.ID
	has := mapped(group.Entries, func(entry model.IPEntry) string { return normalRange(entry.IP) })
	wanted := mapped(p.spec.Access.Ranges, netip.Prefix.String)
	common := wanted
	if slices.ContainsFunc(p.have.users[group.ID], func(l model.Listener) bool { return l.Access.Enabled }) {
		common = intersection(has, p.spec.Access.Ranges)
	}
	if p.lacksProtection() {
		wanted = common
	}
	if model.SameSet(has, wanted) {
		return
	}
	p.narrows = p.narrows || len(p.have.users[group.ID]) > 0
	widens := !model.SameSet(common, wanted)
	if widens {
		p.widening = new(len(p.plan.Steps))
	}
	step := cloud.Step{
		Verb: cloud.Update, Resource: "IP group", Lane: "access", Disruptive: true,
		Changes: diff{{Field: "ranges", From: cloud.Summarize(has), To: cloud.Summarize(wanted)}},
	}
	p.add(step, func(ctx context.Context) (err error) {
		switch {
		case !widens || p.unclosed == 0:
			err = drop(p.cloud.groups.Update(ctx, group.ID, groupOf(wanted)))
		case model.SameSet(has, common):
			err = errPrerequisite
		default:
			err = errors.Join(drop(p.cloud.groups.Update(ctx, group.ID, groupOf(common))), errPrerequisite)
		}
		p.groupStale = err != nil
		return err
	})
}

func (p *planner) createGroup() {
	wanted := mapped(p.spec.Access.Ranges, netip.Prefix.String)
	fields := groupOf(wanted)
	fields.Name, fields.Description, fields.EnterpriseProjectID = p.snapshot.Owner.ShortMark(), p.snapshot.Owner.Mark(), p.enterpriseProject
	p.groupID, p.groupStale, p.createsRoot = unknownID, true, true
	step := cloud.Step{Verb: cloud.Create, Resource: "IP group", Lane: "access", Changes: diff{{Field: "ranges", To: cloud.Summarize(wanted)}}}
	p.add(step, func(ctx context.Context) error {
		group, err := p.cloud.groups.Create(ctx, fields)
		p.groupID, p.groupStale = group.ID, err != nil
		return err
	})
}

// groupOf sends an empty list too, which admits nobody.
func groupOf(ranges []string) model.IPGroupFields {
	entries := make([]model.IPEntry, len(ranges))
	for i, r := range ranges {
		entries[i].IP = r
	}
	return model.IPGroupFields{Entries: entries}
}

// addClosing adds a step that takes a listener away or makes it ask for a client certificate. If the
// ranges widen, it goes before them, so that the new clients never meet the old listener.
func (p *planner) addClosing(step cloud.Step, apply func(context.Context) error) {
	p.narrows = true
	if p.widening == nil {
		p.add(step, apply)
		return
	}
	p.unclosed++
	step.Apply = func(ctx context.Context) error {
		err := apply(ctx)
		if err == nil {
			p.unclosed--
		}
		return err
	}
	p.plan.Steps = slices.Insert(p.plan.Steps, *p.widening, step)
	*p.widening++
}

// lacksProtection reports whether something that guards or encrypts the Service cannot be put in force.
// Wider ranges may count on it, so until then the ranges only narrow.
func (p *planner) lacksProtection() bool {
	if p.spec.AccessInvalid || p.want.clientCA != p.spec.Listeners.ClientCAID {
		return true
	}
	for i, asked := range p.spec.Ports {
		port := p.want.ports[i]
		if p.frozenFor(port.Port) && port.listener != nil && asked.Listener.EndsTLS() && !protocolOf(*port.listener).EndsTLS() {
			return true
		}
	}
	return false
}

// intersection returns the parts of the asked ranges that the entries admit.
func intersection(entries []string, asked []netip.Prefix) (common []string) {
	for _, want := range asked {
		var parts []string
		for _, entry := range entries {
			has, _ := netip.ParsePrefix(entry)
			if has.Overlaps(want) && has.Bits() <= want.Bits() {
				parts = []string{want.String()}
				break
			}
			if has.Overlaps(want) {
				parts = append(parts, entry)
			}
		}
		common = append(common, parts...)
	}
	return slices.Compact(slices.Sorted(slices.Values(common)))
}

// normalRange spells an entry as the Service's ranges are spelt; the cloud drops a /32.
func normalRange(entry string) string {
	if a := addr(entry); a.IsValid() {
		return netip.PrefixFrom(a, a.BitLen()).String()
	}
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		return prefix.Masked().String()
	}
	return entry
}

func (p *planner) ownsGroup(id string) bool { return slices.Contains(idsOf(p.have.groups), id) }

// access returns the access list that a listener should have, given the one that it has. A list that
// Hawser did not create stays in force unless the Service's own elb.acl-* keys say otherwise.
func (p *planner) access(port spec.Port, has model.Access) model.Access {
	a := p.spec.Access
	own := p.ownsGroup(has.GroupID)
	switch {
	case p.noList || len(a.Ranges) > 0 && !p.hasRanges():
	case a.List != nil && a.List.Enabled && has.Enabled && p.spec.AccessInvalid:
		// The list in force may stand for the setting that cannot be read, and the new one may admit more.
	case a.List != nil && a.List.Enabled:
		want := model.Access{GroupID: strings.Join(a.List.GroupIDs, ","), Enabled: true, Type: model.AllowList}
		if a.List.Deny {
			want.Type = model.DenyList
		}
		if model.SameSet(strings.Split(has.GroupID, ","), a.List.GroupIDs) {
			want.GroupID = has.GroupID
		}
		return want
	case p.hasRanges() && has.Enabled && !own && (a.List == nil || p.spec.Invalid):
		p.block(cloud.ReasonUnusable, "the source ranges are not enforced on port %s, which has the access list %s that Hawser did not create; "+
			`to replace it, set kubernetes.io/elb.acl-id: ""`, port, has.GroupID)
	case p.hasRanges():
		return model.Access{GroupID: p.groupID, Enabled: true, Type: model.AllowList}
	case p.frozenFor(port):
		// A Service with faults may be narrowed, never widened.
	case own || a.List != nil:
		// The cloud cannot detach a group, only stop using it.
		has.Enabled = false
	}
	return has
}

func describeAccess(a model.Access) string {
	if !a.Enabled {
		return "open"
	}
	return a.Type + " list " + a.GroupID
}
