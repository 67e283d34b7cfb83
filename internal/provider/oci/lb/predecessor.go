package lb

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
)

// A Service that is restored from a backup has a new UID, while DNS still points to the balancer of the old one.

const clearStatusHint = "delete this Service and create it without its status"

// mustWait reports whether a Service with nothing in the cloud may have an earlier balancer that it cannot take.
// It then gets no new one, and keeps its status.
func (p *planner) mustWait(ctx context.Context) (bool, error) {
	// On an existing LB, the wait may be for another Service's work request.
	if p.plan.Waiting != nil && !p.exists() {
		// The plan goes on for a balancer that is being created, and not for one whose mark is being moved.
		return slices.ContainsFunc(p.claimable(), p.hasSentTo), nil
	}
	if p.served() {
		return p.claim(ctx)
	}
	if earlier, err := p.reportPredecessor(ctx); earlier || err != nil {
		return earlier, err
	}
	if waits, err := p.claim(ctx); waits || err != nil || p.taking != nil {
		return waits, err
	}
	if p.whyMissing != "" {
		p.block(cloud.ReasonUnusable, "%s. No second one is created. If it is really gone, %s", p.whyMissing, clearStatusHint)
	}
	return p.whyMissing != "", nil
}

// reportPredecessor looks for what may have served the Service before, and has no mark that could be moved.
func (p *planner) reportPredecessor(ctx context.Context) (bool, error) {
	if p.snapshot.Adopt != nil {
		return false, nil
	}
	for _, b := range slices.Concat(p.cache.Find(mirror.Owned(p.owner.UID)), p.withPublishedAddress(), p.cache.Find(nameKey(p.owner)), p.found) {
		if _, was := p.predecessorOn(b); !was {
			continue
		}
		// A person may have deleted it since the last listing.
		if err := p.rereadIfOld(ctx, b.ID); err != nil {
			return false, err
		}
		b, known := p.cache.One(b.ID)
		if problem, is := p.predecessorOn(b); known && is {
			p.plan.Report(problem)
			// `hawser adopt` is another process.
			p.plan.Recheck = b.ID == p.balancer.ID && problem.Reason == cloud.ReasonPredecessor
			return true, nil
		}
	}
	return false, nil
}

// predecessorOn reports whether the balancer, or a listener on it, served the Service before.
func (p *planner) predecessorOn(b api.Balancer) (cloud.Problem, bool) {
	if deleting(b) || creationFailed(b) || p.owns(b) {
		return cloud.Problem{}, false
	}
	if b.ID == p.balancer.ID {
		return p.earlierListener(b)
	}
	switch owner := formerOwnerOf(b); {
	case owner.Unknown():
		return cloud.Blocker(cloud.ReasonPredecessor, "the %s was this Service's, and a later release of Hawser has marked it. "+
			"It is left alone, and no second one is created; go back to that release, or delete it in the cloud", nameOf(b)), true
	case owner.UID == "":
		return cloud.Blocker(cloud.ReasonPredecessor, "the status has the address of the %s, which has no mark of this Service. No second one is created. "+
			"To use it, set %s to that OCID; to get a new address, %s", nameOf(b), p.spec.Balancer.Existing.Key, clearStatusHint), p.isPublished(b)
	}
	return cloud.Problem{}, false
}

// earlierListener looks for a deleted Service's listener on one of the ports. A listener's name holds only the Service's UID.
func (p *planner) earlierListener(existing api.Balancer) (cloud.Problem, bool) {
	if isTakenFrom(existing, p.owner.UID) {
		return cloud.Blocker(cloud.ReasonTransferred, "`hawser adopt` has given this Service's listeners on the %s to another Service; "+
			"delete this one, which leaves them alone", nameOf(existing)), true
	}
	for _, name := range p.heldPorts(existing) {
		listener := listenerResource(existing, name)
		if !p.serviceExists(listener.Owner.UID) && (listener.Owner.InCluster(p.owner.Cluster) || p.isPublished(existing)) {
			return cloud.Blocker(cloud.ReasonPredecessor, "port %d is held by the listener %s of a Service that this cluster does not have, "+
				"as after a restore from a backup. Its backends are not updated. To move it here, which closes the port for a moment, run `%s`",
				listener.Port.Number, name, cloud.AdoptCommand(p.owner, existing.ID)), true
		}
	}
	return cloud.Problem{}, false
}

// serviceExists includes a deleted Service that is still being cleaned up.
func (p *planner) serviceExists(uid string) bool {
	if p.snapshot.CleaningUp != nil && p.snapshot.CleaningUp(uid) {
		return true
	}
	return slices.ContainsFunc(p.others(), func(other *corev1.Service) bool { return string(other.UID) == uid })
}
