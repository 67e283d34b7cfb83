package lb

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/mark"
)

// This file keeps a Service that offers its balancer, or has lost it, from harming the new owner.

// lostBalancers returns those that were transferred from the Service, or whose listeners are being.
func (b *Balancers) lostBalancers(uid string) []api.Balancer {
	return b.cache.Find(formerKey(cloud.TransferDigest(uid)))
}

// rulesAreMoving reports whether the rules and NSGs with that Service's mark belong to the new owner of its balancer.
func (b *Balancers) rulesAreMoving(uid string) bool {
	return slices.ContainsFunc(b.lostBalancers(uid), func(lost api.Balancer) bool {
		return (notesOf(lost.Tags).moving || isTakenFrom(lost, uid)) && !b.hasOtherBalancer(uid, lost.ID)
	})
}

func (b *Balancers) hasOtherBalancer(uid, id string) bool {
	return slices.ContainsFunc(b.cache.Find(mirror.Owned(uid)), func(other api.Balancer) bool {
		owner, marked := ownerOf(other)
		return other.ID != id && marked && owner.UID == uid && !deleting(other) && !creationFailed(other)
	})
}

// holdRelease reports whether a transfer leaves the release nothing to delete, for now or for good.
func (p *planner) holdRelease(ctx context.Context) (held bool, err error) {
	own := without(p.found, func(b api.Balancer) bool { return !p.owns(b) || creationFailed(b) })
	// Without the balancer or the listeners, nothing would show whose the former owner's rules are.
	for _, b := range p.found {
		if !p.owns(b) {
			held, err = p.releaseTaken(ctx, b)
		} else {
			var marks firewall.Marks
			marks, err = p.remarks(ctx, b)
			held, p.marks = len(marks.Steps) > 0, marks.Steps
		}
		if held || err != nil {
			return true, err
		}
	}
	hold := p.claimant().HeldForTransfer()
	if hold == nil || len(own) == 0 {
		return p.rulesAreMoving(p.owner.UID), nil
	}
	p.chooseBalancer()
	p.plan.Report(hold.Problems...)
	p.planConsent(p.balancer)
	if len(p.writes) == 0 {
		p.plan.Waiting = hold.Waiting
	}
	return true, nil
}

// lostUnnoticed reads the balancer before a plan that writes only security rules, and reports whether its mark has moved.
// The rules would otherwise be written again under the old mark.
func (p *planner) lostUnnoticed(ctx context.Context) bool {
	if !p.exists() || p.onExistingLB || p.rules == nil || len(p.rules.Steps) == 0 || !p.tracker.state(p.balancer.ID).readAt.Before(p.fresh()) {
		return false
	}
	p.glanceAt(ctx, p.balancer.ID)
	now, known := p.cache.One(p.balancer.ID)
	return known && now.Tags[mark.Tag] != p.balancer.Tags[mark.Tag]
}
