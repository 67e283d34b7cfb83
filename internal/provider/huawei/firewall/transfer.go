package firewall

import (
	"context"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// A Service that has taken a load balancer over also takes the rules of its former owner, if that was in this cluster
// and is gone. A former owner that lives removes its rules itself.

// inherits reports whether a UID is that of such a former owner.
func (d *desired) inherits(uid string) bool {
	return d.formerOwner != "" && uid != "" && cloud.TransferDigest(uid) == d.formerOwner && (d.NameOf == nil || d.NameOf(uid) == "")
}

// planTransfer deletes the former owner's own group, and gives its rules the Service's mark, once its members have gone.
func (p *planner) planTransfer(ctx context.Context, d *desired) {
	if d.formerOwner == "" || d.unknown || d.moving {
		return
	}
	for _, uid := range p.withOwnGroup() {
		if !d.inherits(uid) {
			continue
		}
		former := *p.snapshot
		former.Owner.UID = uid
		g := p.ownGroup(former.Owner, false)
		// The Service's own group must admit its traffic first.
		if g == nil || !p.snapshot.Release && len(p.plan.Steps) > 0 || !p.refresh(ctx, g, true) {
			continue
		}
		if len(g.known()) == 0 {
			p.forgetOwnGroup(uid)
		} else {
			_ = g.extend(p.plan, &desired{Snapshot: &former}, false)
		}
	}
	if rules := p.shared.inherited(d); len(rules) > 0 && len(p.plan.Steps) == 0 {
		step := p.shared.newStep(cloud.Update)
		step.Backends = true
		step.Changes.Compare("owner of rules", rules[0].uid, d.Owner.UID)
		step.Apply = p.shared.exclusively(func(ctx context.Context) error { return p.shared.remark(ctx, d) })
		p.plan.Steps = append(p.plan.Steps, step)
	}
}

// releaseInheritedFirst holds a deletion back until the former owner's rules have gone.
// The note that leads to them is deleted with the load balancer.
func (p *planner) releaseInheritedFirst() {
	d := p.noRules()
	if d.formerOwner == "" || p.readErr == nil && len(p.shared.inherited(d)) == 0 && !slices.ContainsFunc(p.withOwnGroup(), d.inherits) {
		return
	}
	var first, rest []cloud.Step
	for _, step := range p.plan.Steps {
		if step.ID == stepID {
			step.Barrier = true
			first = append(first, step)
		} else {
			rest = append(rest, step)
		}
	}
	p.plan.Steps = slices.Concat(first, rest)
}

// withOwnGroup returns the UIDs of the Services that may have a group, including one that is newer than the last listing.
func (p *planner) withOwnGroup() []string {
	c, _, _ := p.shared.listing.Peek()
	p.mu.Lock()
	defer p.mu.Unlock()
	return sets.List(sets.KeySet(c.serviceGroups).Union(sets.KeySet(p.serviceGroups)))
}

func (g *group) inherited(d *desired) []rule {
	return slices.DeleteFunc(g.rules(), func(r rule) bool { return !d.inherits(r.uid) })
}

// remark replaces the former owner's rules, since the cloud updates none.
// An interruption leaves only rules of the Service, which its next plan completes or removes.
func (g *group) remark(ctx context.Context, d *desired) error {
	for _, r := range g.inherited(d) {
		var err error
		if r.claimOn != "" {
			err = g.remarkClaim(ctx, d, r)
		} else {
			err = g.remarkRule(ctx, d, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *group) remarkClaim(ctx context.Context, d *desired, old rule) error {
	rules := g.rules()
	claimed := slices.ContainsFunc(rules, func(r rule) bool { return r.claimOn == old.claimOn && r.uid == d.Owner.UID })
	at := slices.IndexFunc(d.flows, func(o flow) bool { return o.String() == old.claimOn })
	// In a full group, the next plan makes the claim.
	if !claimed && at >= 0 && len(rules) < maxRules {
		if err := g.createRule(ctx, old.GroupID, d.flows[at].claim(d.Owner)); err != nil {
			return err
		}
	}
	return g.deleteRule(ctx, old.GroupID, old.ID)
}

// remarkRule admits the two halves of the rule's source in the meantime, since the cloud refuses a duplicate.
func (g *group) remarkRule(ctx context.Context, d *desired, old rule) error {
	description := d.Owner.Mark()
	if old.automatic {
		description += automaticNote
	}
	bridge := old.flow.halves()
	if len(g.rules())+len(bridge) > maxRules {
		bridge = nil
	}
	for _, half := range bridge {
		if slices.ContainsFunc(g.rules(), func(r rule) bool { return r.flow == half }) {
			continue
		}
		if err := g.createRule(ctx, old.GroupID, half.rule(description)); err != nil {
			return err
		}
	}
	if err := g.deleteRule(ctx, old.GroupID, old.ID); err != nil {
		return err
	}
	if err := g.createRule(ctx, old.GroupID, old.flow.rule(description)); err != nil {
		return err
	}
	for _, r := range g.rules() {
		if r.uid == d.Owner.UID && slices.Contains(bridge, r.flow) && !slices.Contains(d.flows, r.flow) {
			if err := g.deleteRule(ctx, old.GroupID, r.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// halves returns two flows that together admit the same. A single address has none.
func (o flow) halves() []flow {
	bits := o.from.Bits()
	if !o.from.IsValid() || o.from.IsSingleIP() {
		return nil
	}
	upper := o.from.Addr().AsSlice()
	upper[bits/8] |= 0x80 >> (bits % 8)
	address, _ := netip.AddrFromSlice(upper)
	return []flow{{o.protocol, o.port, netip.PrefixFrom(o.from.Addr(), bits+1)}, {o.protocol, o.port, netip.PrefixFrom(address, bits+1)}}
}

// beforeMembers makes new members wait for their rules. Without a health check they would get traffic at once.
func beforeMembers(steps []cloud.Step) {
	for i, step := range steps {
		if step.Backends && step.Verb == cloud.Add {
			steps[i].Needs = append(slices.Clone(step.Needs), stepID)
		}
	}
}
