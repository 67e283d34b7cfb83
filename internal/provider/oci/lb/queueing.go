package lb

import (
	"context"
	"slices"
	"time"
)

// An LB works on one request at a time and queues the others, but a queued request cannot be changed.
// So the next change of backends is sent shortly before the one ahead should end. The LB is then never idle,
// and the request holds the Nodes that have come or gone meanwhile.

// untilNextTurn is how much longer a change of backends should wait before it is queued behind these requests.
// It waits for nothing until the tracker has timed such a change. On an existing LB, other Services would take its turn.
func (p *planner) untilNextTurn(ahead []workRequest) time.Duration {
	if p.onExistingLB {
		return 0
	}
	// The last quarter allows for a request that ends sooner.
	return time.Until(ahead[len(ahead)-1].begins.Add(p.tracker.backendsTake() * 3 / 4))
}

// fitsBehind reports whether the write does not depend on the requests ahead.
func (w *write) fitsBehind(ahead []workRequest) bool {
	return w.queues && !slices.ContainsFunc(ahead, func(other workRequest) bool { return !other.queues || other.step == w.name() })
}

// hasNextChange reports whether the plan has a change of backends to queue, and nothing that could overtake the requests ahead.
func (p *planner) hasNextChange(ahead []workRequest) bool {
	alone := len(p.found) == 1 && !p.onExistingLB && !p.moving() && !p.mayHaveUnknownWork(p.balancer)
	hasRules := p.rules != nil && len(p.rules.Steps) == 0
	return len(ahead) > 0 && alone && hasRules && len(p.tracker.failures(p.owner.UID)) == 0 &&
		slices.ContainsFunc(p.writes, func(w *write) bool { return w.fitsBehind(ahead) })
}

// queueNext replaces a draft that waits for changes of backends with one that sends the next, once its turn has come.
// It needs no read: the sets are as fresh as they would be in a request that was queued at once.
func (p *planner) queueNext(ctx context.Context) *planner {
	ahead := p.tracker.pending(p.balancer.ID)
	if !p.hasNextChange(ahead) {
		return p
	}
	if wait := p.untilNextTurn(ahead); wait > 0 {
		p.plan.Waiting.After = min(p.plan.Waiting.After, wait)
		return p
	}
	// A draft that waits leaves out checks, such as which old backends must stay.
	next := p.newPlanner(p.snapshot, p.spec, p.notBefore)
	next.found = p.found
	if next.planService(ctx) != nil || next.plan.Waiting != nil || !next.hasNextChange(ahead) {
		// The wait goes on, and the plan after it reports any failure.
		return p
	}
	return next
}
