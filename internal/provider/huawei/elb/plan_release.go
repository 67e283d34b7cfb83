package elb

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// release plans the removal of all that carries the Service's mark, and of nothing else. It reads no
// setting but those that keep something.
func (p *planner) release() {
	retain := p.spec.Balancer.Retain
	for i := range p.have.sites {
		s := &p.have.sites[i]
		if p.plan.Lock = s.ID; busy(s.Balancer) {
			p.pending = "load balancer " + s.ID + ", which is " + s.ProvisioningStatus
		}
		for _, l := range s.mine {
			p.deleteListener(l, "", "")
		}
	}
	p.pruneStrayPools()
	for i := range p.have.sites {
		p.releaseBalancer(&p.have.sites[i], retain && i == 0)
	}
	for _, e := range p.have.eips {
		p.releaseEIP(e, retain)
	}
	p.pruneAttachments()
}

func (p *planner) deleteListener(l api.Listener, reason, lane string) {
	step := cloud.Step{Verb: cloud.Delete, Resource: "listener " + describe(l), Reason: reason, Lane: lane, Disruptive: true}
	p.add(step, func(ctx context.Context) error { return p.cloud.deleteListener(ctx, l, p.poolOf(l)) })
}

// shared reports whether others have put something on the load balancer.
func (s *site) shared() bool { return len(s.others) > 0 || s.foreignPools > 0 }

func (p *planner) releaseBalancer(s *site, retain bool) {
	resource := "load balancer " + s.ID
	switch {
	case !s.own:
	case retain:
		description := "Kept when the Service " + p.snapshot.Owner.String() + " was deleted."
		step := cloud.Step{Verb: cloud.Update, Resource: resource, Reason: "it is kept without Hawser's mark, and billed until you delete it"}
		p.add(step, func(ctx context.Context) error { return p.cloud.unmarkBalancer(ctx, s.Balancer, description) })
	case s.shared():
		p.unsure = true
		p.report(cloud.Warning(cloud.ReasonResourceKept, "%s and its address stay, because it has %d listeners and %d pools that are not this Service's; "+
			"delete it in the console when they are no longer needed", resource, len(s.others), s.foreignPools))
	default:
		p.add(cloud.Step{Verb: cloud.Delete, Resource: resource}, func(ctx context.Context) error { return p.cloud.deleteBalancer(ctx, s.Balancer) })
	}
}

func (p *planner) releaseEIP(e api.EIP, retain bool) {
	keep := p.spec.Address.KeepEIP
	s := find(p.have.sites, func(s site) bool { return s.eip != nil && s.eip.ID == e.ID })
	if host := p.have.hosts[e.ID]; s == nil && host != nil && host.ID == p.spec.Balancer.ID.V {
		// The Service has no listeners left on the load balancer that it names.
		s = host
	}
	switch {
	case s == nil && e.PortID != "":
		p.report(cloud.Warning(cloud.ReasonResourceKept, "EIP %s stays, because someone has bound it to something else; release it when it is no longer needed", e.Address))
		p.disposeEIP(e, true)
	case s == nil:
		p.disposeEIP(e, keep)
	case s.own && retain:
		p.disposeEIP(e, true)
	case s.own && s.shared() && !keep:
	case s.own:
		p.disposeEIP(e, keep)
	default:
		p.releaseBorrowedEIP(e, s, keep)
	}
}

// releaseBorrowedEIP deals with the Service's EIP on a load balancer that is not its own.
func (p *planner) releaseBorrowedEIP(e api.EIP, s *site, keep bool) {
	for _, l := range s.others {
		heir, ok := ownerOf(l.Description, l.Tags)
		switch {
		case ok && keep:
			p.disposeEIP(e, true)
		case ok:
			p.remarkEIP(e, heir.ShortMark(), "the Service "+heir.String()+" has published this address too, and takes it over")
		default:
			continue
		}
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "public address", Changes: diff{{Field: "EIP", From: e.Address}}, Disruptive: true}
	p.add(step, func(ctx context.Context) error { return p.cloud.unbindEIP(ctx, e, s.Balancer) })
	p.disposeEIP(e, keep)
}

// prune removes what a Service that stays no longer needs.
func (p *planner) prune() {
	for i := range p.have.sites {
		s := &p.have.sites[i]
		for _, l := range s.mine {
			if i > 0 || !slices.ContainsFunc(p.want.ports, func(port portMembers) bool { return holds(port.Port)(l) }) {
				p.deleteListener(l, "the Service has no such port", "listener "+l.ID)
			}
		}
	}
	p.pruneStrayPools()
	for i := 1; i < len(p.have.sites); i++ {
		p.releaseBalancer(&p.have.sites[i], false)
	}
	p.pruneEIPs()
	p.pruneAttachments()
}

// pruneStrayPools deletes pools that no listener uses. Those of our own listeners go with them.
func (p *planner) pruneStrayPools() {
	for _, stray := range p.have.pools {
		inUse := p.anyListener(true, func(l api.Listener) bool { return l.PoolID == stray.ID })
		reused := slices.ContainsFunc(p.want.ports, func(port portMembers) bool { return port.pool != nil && port.pool.ID == stray.ID })
		if !inUse && !reused {
			p.add(cloud.Step{Verb: cloud.Delete, Resource: "pool " + stray.Name, Reason: "no listener uses it"}, func(ctx context.Context) error {
				return p.cloud.deletePool(ctx, stray)
			})
		}
	}
}

// pruneAttachments deletes IP groups and certificates after the steps that let go of them.
func (p *planner) pruneAttachments() {
	for _, group := range p.have.groups {
		uses := func(l api.Listener) bool { return l.Access.GroupID == group.ID }
		// A listener keeps its group, switched off, unless it gets another one or goes.
		replaced := p.snapshot.Release || p.hasRanges() || p.spec.Access.List != nil && p.spec.Access.List.Enabled
		if group.ID != p.groupID && !p.anyListener(!replaced, uses) {
			p.add(cloud.Step{Verb: cloud.Delete, Resource: "IP group " + group.ID}, func(ctx context.Context) error { return p.cloud.groups.Delete(ctx, group.ID) })
		}
	}
	for _, c := range p.have.certificates {
		wanted := slices.ContainsFunc(p.want.certificates, func(want certificate) bool { return want.id == c.ID })
		if !wanted && !p.anyListener(false, func(l api.Listener) bool { return usesCertificate(l, c.ID) }) {
			p.add(cloud.Step{Verb: cloud.Delete, Resource: "certificate " + c.Name}, func(ctx context.Context) error { return p.cloud.certificates.Delete(ctx, c.ID) })
		}
	}
}

// anyListener tests the other listeners on the Service's load balancers, and its own too if asked.
func (p *planner) anyListener(ownToo bool, test func(api.Listener) bool) bool {
	return slices.ContainsFunc(p.have.sites, func(s site) bool {
		return slices.ContainsFunc(s.others, test) || ownToo && slices.ContainsFunc(s.mine, test)
	})
}
