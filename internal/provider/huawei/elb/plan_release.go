package elb

import (
	"cmp"
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// keptNotice begins the description of a load balancer that the user asked to keep. It is stored on it.
const keptNotice = "Kept when the Service "

// release plans the removal of all that carries the Service's mark, and of nothing else. It reads no
// setting but those that keep something.
func (p *planner) release() {
	if p.snapshot.Orphan {
		p.recallWishes()
	}
	p.reportUnproven()
	for i := range p.have.sites {
		p.inherit(&p.have.sites[i])
	}
	p.adoptEIP("")
	// The note that says whether an EIP is to be kept goes with the listeners or the load balancer.
	// So one that is kept is first, and so is an orphan's, since nothing else would tell after an interruption.
	var later []model.EIP
	for _, e := range p.have.eips {
		switch {
		case p.keepsEIP(e):
			p.keepEIP(e)
		case p.snapshot.Orphan:
			p.releaseEIP(e)
		default:
			later = append(later, e)
		}
	}
	for i := range p.have.sites {
		s := &p.have.sites[i]
		if p.plan.Lock = s.ID; busy(s.Balancer) {
			p.pending = "load balancer " + s.ID + ", which is " + s.ProvisioningStatus
		}
		for _, l := range s.mine {
			p.deleteListener(l, "")
		}
	}
	p.pruneStrayPools()
	for i := range p.have.sites {
		p.releaseBalancer(&p.have.sites[i], p.spec.Balancer.Retain && i == 0)
	}
	for _, e := range later {
		p.releaseEIP(e)
	}
	p.pruneAttachments()
	p.failure = cmp.Or(p.failure, p.poolInTheWay())
	if p.failure != nil {
		// The first steps would leave a load balancer that is billed and serves nobody.
		p.plan.Steps, p.unsure = nil, true
	}
}

// recallWishes reads from the cloud what a Service that is gone asked to keep.
func (p *planner) recallWishes() {
	for _, s := range p.have.sites {
		descriptions := mapped(s.mine, func(l model.Listener) string { return l.Description })
		if s.own {
			descriptions = append(descriptions, s.Description)
		}
		for _, note := range mapped(descriptions, noteOf) {
			p.spec.Balancer.Retain = p.spec.Balancer.Retain || note == keepAllNote
			p.spec.Address.KeepEIP = p.spec.Address.KeepEIP || note == keepEIPNote
		}
	}
}

func (p *planner) deleteListener(l model.Listener, reason string) {
	step := cloud.Step{Verb: cloud.Delete, Resource: "listener " + describe(l), Reason: reason, Lane: "listener " + l.ID, Disruptive: true}
	p.addClosing(step, func(ctx context.Context) error { return p.removeListener(ctx, l) })
}

func (p *planner) releaseBalancer(s *site, retain bool) {
	if !s.own {
		return
	}
	resource := "load balancer " + s.ID
	switch use := p.otherUse(s); {
	case retain || s.Prepaid():
		if s.Prepaid() {
			p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "%s stays, because it is prepaid, and so does its address; "+
				"unsubscribe from it in the console when it is no longer needed", resource))
		}
		description := keptNotice + p.snapshot.Owner.String() + " was deleted."
		step := cloud.Step{Verb: cloud.Update, Resource: resource, Reason: "it is kept without Hawser's mark, and billed until you delete it"}
		p.add(step, func(ctx context.Context) error {
			return p.describeBalancer(ctx, p.snapshot.Owner, s.Balancer, description)
		})
	case use != "":
		p.unsure = true
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "%s and its address stay, because %s; "+
			"the last Service of this cluster that uses it deletes it, and otherwise do that in the console", resource, use))
		if p.snapshot.Release {
			p.leaveToOthers(s)
		}
	case s.DeletionProtection && p.snapshot.Release:
		p.failure = protectedBalancer(s.Balancer)
	case s.DeletionProtection:
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "%s is not needed, but has deletion protection; switch that off in the console", resource))
	default:
		if e := s.eip; e != nil && !p.ownsEIP(e) && !namesEIP(p.spec, *e) {
			p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "EIP %s stays, because nothing proves that it was allocated for this Service; it is billed until you release it", e.Address))
		}
		p.add(cloud.Step{Verb: cloud.Delete, Resource: resource}, func(ctx context.Context) error { return p.removeBalancer(ctx, s.Balancer) })
	}
}

// siteOfEIP returns the Service's load balancer that an EIP is bound to, or nil.
func (p *planner) siteOfEIP(e model.EIP) *site {
	s := find(p.have.sites, func(s site) bool { return s.eip != nil && s.eip.ID == e.ID })
	if host := p.have.hosts[e.ID]; s == nil && host != nil && host.ID == p.spec.Balancer.ID.V {
		// The Service has no listeners left on the load balancer that it names.
		return host
	}
	return s
}

// keepEIP hands an EIP to the user. Another's load balancer gives it up first, while the mark still proves whose it is.
func (p *planner) keepEIP(e model.EIP) {
	if s := p.siteOfEIP(e); s != nil && !s.own {
		if _, hasHeir := p.heirOfEIP(e, s); !hasHeir {
			p.unbindFromHost(e, s)
		}
	}
	if _, marked := ownerOfEIP(e); !marked {
		return
	}
	if p.pins(e) && !p.spec.Address.KeepEIP && !p.spec.Balancer.Retain {
		p.reportKeptEIP(e, p.whyEIPStays(e))
	}
	p.unmarkEIP(e)
}

func (p *planner) releaseEIP(e model.EIP) {
	switch s := p.siteOfEIP(e); {
	case s != nil && !s.own:
		p.releaseBorrowedEIP(e, s)
	case s != nil && p.otherUse(s) != "":
	case s == nil && p.snapshot.Orphan && len(p.have.sites) == 0 && p.whyEIPStays(e) == "":
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "EIP %s stays, because nothing is left that says whether its Service asked to keep it; release it in the console", e.Address))
	case s == nil && e.Status == "ELB" && p.have.hosts[e.ID] == nil:
		p.pending = "EIP " + e.Address + " to be let go by a load balancer that no longer exists"
	case s == nil && e.Bound():
		p.reportKeptEIP(e, "it is bound to something else; release it when it is no longer needed")
		p.unmarkEIP(e)
	case s != nil && p.snapshot.Orphan && p.whyEIPStays(e) == "":
		// Its load balancer is deleted only afterwards.
		p.planUnbind(e, s)
		p.disposeEIP(e)
	default:
		p.disposeEIP(e)
	}
}

// releaseBorrowedEIP deals with the Service's EIP on a load balancer that is not its own.
func (p *planner) releaseBorrowedEIP(e model.EIP, s *site) {
	heir, hasHeir := p.heirOfEIP(e, s)
	switch {
	case hasHeir:
		p.remarkEIP(e, heir.ShortMark(), "the Service "+heir.String()+" has published this address too, and takes it over")
	case p.unbindFromHost(e, s):
		p.disposeEIP(e)
	default:
		p.unmarkEIP(e)
	}
}

// heirOfEIP returns another Service that answers on an EIP of this one.
func (p *planner) heirOfEIP(e model.EIP, s *site) (cloud.Owner, bool) {
	for _, l := range s.others {
		if heir, ok := ownerOfListener(l); ok && !heir.Unknown() {
			return heir, true
		}
	}
	guest := p.otherGuest(s)
	if guest == nil || eipHolding(e).NamedBy(guest) == "" {
		return cloud.Owner{}, false
	}
	return cloud.Owner{Cluster: p.snapshot.Owner.Cluster, UID: string(guest.UID), Namespace: guest.Namespace, Name: guest.Name}, true
}

// unbindFromHost takes the Service's EIP off another's load balancer, and reports whether it may.
func (p *planner) unbindFromHost(e model.EIP, s *site) bool {
	const stays = "EIP %s stays bound, because %s; release it when it is no longer needed"
	user := find(s.others, func(l model.Listener) bool {
		return incumbentsName.MatchString(l.Name) || ofLaterRelease(l, ownerOfListener)
	})
	switch {
	case user != nil:
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, stays, e.Address, "listener "+user.Name+" seems to serve another Service on it"))
		return false
	case ofLaterRelease(s.Balancer, ownerOfBalancer):
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, stays, e.Address, "a later release of Hawser has marked its load balancer"))
		return false
	}
	p.planUnbind(e, s)
	return true
}

func (p *planner) planUnbind(e model.EIP, s *site) {
	step := cloud.Step{Verb: cloud.Update, Resource: "public address", Changes: diff{{Field: "EIP", From: e.Address}}, Disruptive: true}
	p.add(step, func(ctx context.Context) error { return p.unbindEIP(ctx, e, s) })
}

// closePorts deletes the listeners of ports that the Service no longer has. No problem holds that up,
// because Kubernetes gives their node ports to other Services.
func (p *planner) closePorts() {
	for i, s := range p.have.sites {
		for _, l := range s.mine {
			wanted := slices.ContainsFunc(p.want.ports, func(port portMembers) bool { return holds(port.Port)(l) })
			if !wanted || i > 0 && !p.frozen {
				p.deleteListener(l, "the Service has no such port")
			}
		}
	}
}

// prune removes what else a Service that stays no longer needs.
func (p *planner) prune() {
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
		inUse := p.inUse(stray)
		reused := slices.ContainsFunc(p.want.ports, func(port portMembers) bool { return port.pool != nil && port.pool.ID == stray.ID })
		if !inUse && !reused {
			p.add(cloud.Step{Verb: cloud.Delete, Resource: "pool " + stray.Name, Reason: "no listener uses it"}, func(ctx context.Context) error {
				return p.removePool(ctx, stray)
			})
		}
	}
}

// pruneAttachments deletes IP groups and certificates after the steps that let go of them.
func (p *planner) pruneAttachments() {
	// A listener keeps its group, switched off, unless it gets another one or goes.
	replaced := p.snapshot.Release || p.hasRanges() || len(namedGroups(p.spec)) > 0
	for _, group := range p.have.groups {
		if group.ID != p.groupID && (replaced || len(p.have.users[group.ID]) == 0) {
			p.deleteAttachment("IP group", group.ID, func(ctx context.Context) error { return p.removeGroup(ctx, group) })
		}
	}
	for _, c := range p.have.certificates {
		users := p.have.users[c.ID]
		keptByFrozenPort := slices.ContainsFunc(p.want.ports, func(port portMembers) bool {
			return port.Frozen && port.listener != nil && slices.Contains(idsOf(users), port.listener.ID)
		})
		// One without users is left to planCertificates.
		if p.snapshot.Release || len(users) > 0 && !keptByFrozenPort && !p.wantsCertificate(c.ID) {
			p.deleteAttachment("certificate", c.ID, func(ctx context.Context) error { return p.removeCertificate(ctx, c) })
		}
	}
}

func (p *planner) deleteAttachment(kind, id string, remove func(context.Context) error) {
	for _, user := range p.have.users[id] {
		if !slices.ContainsFunc(p.have.sites, func(s site) bool { return slices.Contains(idsOf(s.mine), user.ID) }) {
			p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "%s %s stays, because listener %s, which is not this Service's, uses it; delete it when it is no longer needed", kind, id, user.ID))
			return
		}
	}
	p.add(cloud.Step{Verb: cloud.Delete, Resource: kind + " " + id}, remove)
}
