package lb

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// This file finds the balancers of other Services that a Service may have a right to, and asks [cloud.Claimant] about them.

// served reports whether the Service has a balancer, or objects on an existing one.
func (p *planner) served() bool {
	return slices.ContainsFunc(p.candidates(), func(b api.Balancer) bool { return p.owns(b) && !creationFailed(b) || !p.owns(b) && p.hasObjectsOn(b) })
}

func (p *planner) claimant() cloud.Claimant {
	c := cloud.Claimant{Snapshot: p.snapshot, Asked: p.spec.Transfer, Served: p.served()}
	for _, address := range p.spec.Address.Named() {
		c.Named = append(c.Named, address.V.String())
	}
	return c
}

// claimable returns the other balancers that have the Service's name, that it points at, or that it has lost.
func (p *planner) claimable() (found []api.Balancer) {
	all := slices.Concat(p.lostBalancers(p.owner.UID), p.cache.Find(nameKey(p.owner)))
	for _, pointer := range p.claimant().Pointers() {
		all = append(all, p.pointedAt(pointer)...)
	}
	for _, b := range all {
		if !p.owns(b) && !deleting(b) && !creationFailed(b) && !containsID(found, b.ID) {
			found = append(found, b)
		}
	}
	// A restored Service may have left several. The one in its status comes first, and then the newest.
	slices.SortStableFunc(found, func(a, b api.Balancer) int { return b.Created.Compare(a.Created) })
	return slices.Concat(without(found, func(b api.Balancer) bool { return !p.isPublished(b) }), without(found, p.isPublished))
}

func (p *planner) pointedAt(pointer string) []api.Balancer {
	if address, err := netip.ParseAddr(pointer); err == nil {
		return p.cache.Find(addressKey(address))
	}
	if b, known := p.cache.One(pointer); known && b.State != api.Deleted {
		return []api.Balancer{b}
	}
	return nil
}

// observeTransfers reads the balancers whose owner another process may have changed since the last listing.
func (p *planner) observeTransfers(ctx context.Context) error {
	if err := p.findAskedFor(ctx); err != nil {
		return err
	}
	offered := without(p.candidates(), func(b api.Balancer) bool { return !isOffered(b) })
	served := p.served()
	for _, b := range slices.Concat(p.claimable(), offered) {
		age := p.timing.Poll
		if served && !isOffered(b) {
			age = p.timing.Settle
		}
		var err error
		switch {
		case p.hasSentTo(b) && p.plan.Waiting == nil:
			p.plan.Waiting, err = p.poll(ctx, b.ID, scopeOf(b))
		case p.snapshot.Release && p.mayBeTaking(b) && p.plan.Waiting == nil:
			// A write that got no answer, or an earlier leader's, may yet give the Service this balancer.
			p.plan.Waiting, err = p.waitToTake(ctx, b)
		case served && !p.snapshot.NotBefore.IsZero(), time.Since(p.tracker.state(b.ID).readAt) < age:
		default:
			p.glanceAt(ctx, b.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayBeTaking reports whether the Service may have begun to move another's mark. Its placement is stored before that write.
func (p *planner) mayBeTaking(b api.Balancer) bool {
	owner := formerOwnerOf(b)
	namesake := owner.InCluster(p.owner.Cluster) && owner.HasNameOf(p.owner)
	return !p.owns(b) && p.snapshot.Placement == scopeOf(b).String() && (namesake || notesOf(b.Tags).OfferedTo(p.owner))
}

// hasSentTo reports whether a write of the Service to the balancer is under way.
func (p *planner) hasSentTo(b api.Balancer) bool {
	return slices.ContainsFunc(p.tracker.pending(b.ID), func(w workRequest) bool { return w.uid == p.owner.UID })
}

// glanceAt reads a balancer if that is quick. A failure must not delay backends, and a write that moves a mark makes its own read.
func (p *planner) glanceAt(ctx context.Context, id string) {
	_ = unlessSlow(ctx, &p.slowGlance, func(ctx context.Context) error { return p.reread(ctx, id) })
}

// findAskedFor looks again for a balancer that hawser.io/transfer-from or `hawser adopt` names, if the cache lacks it.
func (p *planner) findAskedFor(ctx context.Context) error {
	asked := cloud.CanonicalReference(p.spec.Transfer.From.V)
	if p.snapshot.Adopt != nil {
		asked = p.snapshot.Adopt.ID
	}
	switch {
	case asked == "", p.snapshot.Release, len(p.pointedAt(asked)) > 0:
		return nil
	case strings.HasPrefix(asked, "ocid1.loadbalancer."), api.KindOf(asked) == api.NLB:
		_, _, err := p.cache.Reread(ctx, asked)
		return cloud.Ignore(err, cloud.Forbidden, cloud.Invalid)
	}
	return p.relist(ctx)
}

// claim reports whether the Service must create nothing. It sets p.taking if the Service gets another's balancer.
func (p *planner) claim(ctx context.Context) (waits bool, _ error) {
	c := p.claimant()
	var problems []cloud.Problem
	recheck := false
	for _, b := range p.claimable() {
		c.OutsideUser = func(ctx context.Context, _ *cloud.Snapshot, _ []cloud.Link) (string, error) {
			return p.outsideUser(ctx, b)
		}
		claim, err := c.Claim(ctx, p.claimed(ctx, b), nil)
		if err != nil {
			return false, err
		}
		if claim.Outcome == cloud.ClaimGranted {
			obstacle, found := p.obstacleTo(b)
			if !found {
				p.taking = &taking{balancer: b, reason: claim.Reason}
				return false, nil
			}
			claim.Problems = []cloud.Problem{obstacle}
		}
		problems = append(problems, claim.Problems...)
		waits = waits || claim.Outcome != cloud.ClaimUnrelated
		// Another process stores a consent, or moves the mark.
		recheck = recheck || claim.Outcome == cloud.ClaimRefused || claim.Outcome == cloud.ClaimLost && c.Asked.From.Given && len(claim.Problems) > 0
	}
	if len(problems) == 0 && c.Asked.From.V != "" && !p.hasAskedFor() {
		problems, waits = append(problems, c.TransferUnfound()), true
	}
	p.plan.Report(problems...)
	p.plan.Recheck = p.plan.Recheck || recheck
	return waits && !c.Served, nil
}

// hasAskedFor reports whether hawser.io/transfer-from names a balancer that the Service has, or uses.
func (p *planner) hasAskedFor() bool {
	return slices.ContainsFunc(p.pointedAt(cloud.CanonicalReference(p.spec.Transfer.From.V)), func(b api.Balancer) bool { return containsID(p.found, b.ID) })
}

// formerOwnerOf falls back on the UID in the name that Oracle's controller gave.
func formerOwnerOf(b api.Balancer) cloud.Owner {
	owner, marked := ownerOf(b)
	if !marked {
		owner.UID = uidInName(b)
	}
	return owner
}

// claimed describes a balancer without the private addresses that match the Service's only by chance.
func (p *planner) claimed(ctx context.Context, b api.Balancer) cloud.OwnedResource {
	r := balancerResource(b, formerOwnerOf(b))
	if !containsID(p.withPublishedAddress(), b.ID) {
		r.Addresses = except(r.Addresses, p.snapshot.Published())
	}
	pointers := p.claimant().Pointers()
	r.Addresses = without(r.Addresses, func(a netip.Addr) bool {
		return a.IsPrivate() && slices.Contains(pointers, a.String()) && p.inOtherNetwork(ctx, b)
	})
	return r
}

// inOtherNetwork is false in doubt.
func (p *planner) inOtherNetwork(ctx context.Context, b api.Balancer) bool {
	named := p.namedSubnets()
	if len(named) == 0 {
		return false
	}
	subnet, err := p.subnets.Get(ctx, named[0], time.Time{})
	network := p.networkOf(ctx, b)
	return err == nil && network != "" && network != subnet.VCN
}

// outsideUser reads the backends' health only if their addresses leave a doubt.
func (p *planner) outsideUser(ctx context.Context, b api.Balancer) (string, error) {
	var links []cloud.Link
	network, allNodes := p.networkOf(ctx, b), true
	for _, name := range sortedKeys(b.Sets) {
		for _, backend := range b.Sets[name].Backends {
			links = append(links, cloud.Link{Address: backend.IP, Server: backend.Instance, Network: network})
			allNodes = allNodes && len(p.snapshot.Nodes.At(backend.IP)) > 0
		}
	}
	user, err := p.inventory.OutsideUser(ctx, p.snapshot, links)
	if user != "" || err != nil || allNodes {
		return user, err
	}
	checked, err := p.memberLinks(ctx, b, sortedKeys(b.Sets))
	if err != nil {
		return "", err
	}
	return p.inventory.OutsideUser(ctx, p.snapshot, checked)
}

// obstacleTo says why a balancer that the Service has a right to must stay with its owner for now.
func (p *planner) obstacleTo(b api.Balancer) (cloud.Problem, bool) {
	refuse := func(format string, args ...any) (cloud.Problem, bool) {
		problem := cloud.Blocker(cloud.ReasonPredecessor, format, args...)
		problem.Message = "the " + nameOf(b) + " is not moved to this Service, since " + problem.Message
		return problem, true
	}
	internal := p.spec.Address.Internal
	// Its owner still serves there, and this Service would only close it.
	handedOver := notesOf(b.Tags).OfferedTo(p.owner) && p.snapshot.Adopt == nil
	switch {
	case b.Kind == api.LB && b.State == api.Failed:
		return refuse("it is FAILED, and takes no change; ask Oracle to repair it, or delete it to get a new one")
	case !hasRoomForMark(b.Tags):
		return refuse("it has no room for Hawser's tag; remove one of its tags")
	case b.Compartment != p.wantedScope().compartment && b.Compartment != p.config.Compartment:
		return refuse("it is in another compartment; set %s to %s", p.spec.Balancer.Compartment.Key, b.Compartment)
	case !b.Private && (internal.Invalid || internal.V && handedOver):
		return refuse("it is public, which cannot change, and the Service has %s=%q; remove that", internal.Key, internal.Text)
	case p.exists() && p.onExistingLB && p.served():
		return refuse("the Service has its listeners on %s; create it again without %s", p.balancer.ID, p.spec.Balancer.Existing.Key)
	case p.exists() && p.moving():
		return refuse("the Service is still taking over the %s; wait until it is ready", nameOf(p.balancer))
	}
	return cloud.Problem{}, false
}
