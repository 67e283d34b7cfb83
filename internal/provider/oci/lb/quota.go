package lb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A balancer without its security rules is billed and serves nobody, and rules without a balancer take the room of
// other Services. So a new Service gets both or neither.

// fitRules changes the plan where the rules, or a new balancer, have no room.
func (p *planner) fitRules(ctx context.Context, subnets []api.Subnet) error {
	if len(addressesOf(p.balancer)) > 0 {
		p.refusals.forget(p.owner.UID)
	}
	switch {
	case p.exists() && p.rules.NoRoom != "":
		return p.keepWhatFits(ctx, subnets)
	case p.exists(), p.plan.Waiting != nil:
		return nil
	}
	return p.fitCreation(ctx, subnets)
}

// keepWhatFits leaves new ports shut. If that is not enough, the rules only follow the nodes and shut out revoked clients.
func (p *planner) keepWhatFits(ctx context.Context, subnets []api.Subnet) (err error) {
	why := p.rules.NoRoom
	for _, port := range p.ports {
		for _, l := range p.listenersOf(port) {
			if !l.Open && !l.Unasked && !port.blocked {
				p.keepClosed(port, l.Port, cloud.ReasonQuota, why)
			}
		}
	}
	p.plan.Recheck = true
	w := p.wantedTraffic(subnets)
	p.rules, err = p.firewall.Plan(ctx, w)
	if err != nil || p.rules.NoRoom == "" {
		return err
	}
	p.plan.Report(cloud.Blocker(cloud.ReasonQuota, "the security rules admit no new client: %s", p.rules.NoRoom))
	w.Frozen = true
	p.rules, err = p.firewall.Plan(ctx, w)
	return err
}

func (p *planner) fitCreation(ctx context.Context, subnets []api.Subnet) error {
	refused := p.refusals.of(p.owner.UID)
	if p.rules.NoRoom == "" && refused.rules == nil && !refused.balancer {
		p.recordRuleRefusals()
		return nil
	}
	removal, err := p.removalOfRules(ctx, subnets)
	if err != nil {
		return err
	}
	// The wait grows, since each new attempt may write some rules only to remove them again.
	wait := min(max(p.timing.Settle, refused.last.Sub(refused.first)/2), cache.RefusalAge)
	switch {
	case p.rules.NoRoom != "":
		p.createNothing(p.rules.NoRoom)
	case refused.rules != nil && (len(removal) > 0 || time.Since(refused.last) < wait):
		p.createNothing(cloud.Describe(refused.rules))
	case refused.rules != nil:
		p.recordRuleRefusals()
		return nil
	}
	// The balancer comes first now, so that a retry writes nothing else. Its claim still reserves the room for the rules.
	p.rules.Steps, p.rules.Group = removal, nil
	return nil
}

func (p *planner) createNothing(why string) {
	for _, port := range p.ports {
		port.blocked = true
	}
	p.plan.Report(cloud.Blocker(cloud.ReasonQuota, "no %s is created until its security rules fit: %s", p.spec.Kind.Noun(), why))
	p.plan.Recheck = true
}

// removalOfRules takes back what was written for a balancer that has not come about.
func (p *planner) removalOfRules(ctx context.Context, subnets []api.Subnet) ([]cloud.Step, error) {
	w := p.wantedTraffic(subnets)
	w.Listeners, w.Targets = nil, nil
	// A release would also delete a group that another Service has left behind for this one.
	w.Access.Groups.V = nil
	// A balancer that has served and is not found may only be hidden, so its rules are merely narrowed.
	w.Frozen, w.Release = true, len(p.snapshot.Published()) == 0
	for _, failed := range p.found {
		w.Attached = append(w.Attached, failed.Groups...)
	}
	rules, err := p.firewall.Plan(ctx, w)
	if err != nil {
		return nil, err
	}
	return rules.Steps, nil
}

// recordRuleRefusals notes a limit that only the cloud knows, such as that on the number of groups.
func (p *planner) recordRuleRefusals() {
	uid := p.owner.UID
	for i, step := range p.rules.Steps {
		p.rules.Steps[i].Apply = func(ctx context.Context) error {
			if i == 0 && p.refusals.of(uid).rules != nil {
				p.refusals.note(uid, func(s *refusedCreate) { s.rules, s.balancer = nil, false })
			}
			err := step.Apply(ctx)
			if cloud.Is(err, cloud.QuotaExceeded) {
				p.refusals.note(uid, func(s *refusedCreate) { s.rules = cmp.Or(s.rules, err) })
			}
			return err
		}
	}
}

// The balancer services tell of no limit of the tenancy until a create exceeds it. This file remembers those answers.

// setback is what the cloud has refused a Service that has no balancer.
type refusedCreate struct {
	// balancer is set if the tenancy has no room for it.
	balancer bool
	// rules is the refusal of a rule or a group. It is nil again once they are tried anew.
	rules       error
	first, last time.Time
}

// refusedCreates is ready for use as its zero value.
type refusedCreates struct {
	mu    sync.Mutex
	byUID map[string]refusedCreate
	// fixedShape is when the default shape was last refused.
	fixedShape time.Time
}

func (r *refusedCreates) of(uid string) refusedCreate {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byUID[uid]
}

func (r *refusedCreates) note(uid string, change func(*refusedCreate)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byUID == nil {
		r.byUID = map[string]refusedCreate{}
	}
	s, known := r.byUID[uid]
	if !known {
		// Services that were deleted meanwhile leave their entries.
		maps.DeleteFunc(r.byUID, func(_ string, old refusedCreate) bool { return time.Since(old.last) > time.Hour })
		s.first = time.Now()
	}
	s.last = time.Now()
	change(&s)
	r.byUID[uid] = s
}

func (r *refusedCreates) forget(uid string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byUID, uid)
}

func (r *refusedCreates) setFixedShape(refused time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fixedShape = refused
}

func (r *refusedCreates) refusesFixedShape() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.fixedShape) < cache.RefusalAge
}

// attempt sends a write, and lets it answer a refusal.
func (p *planner) attempt(ctx context.Context, w *write) error {
	err := p.submit(ctx, w)
	if err == nil || w.refused == nil {
		return err
	}
	return w.refused(ctx, err)
}

// retryCreation asks for a flexible LB in place of the default shape, and notes a limit of the tenancy.
func (p *planner) retryCreation(ctx context.Context, w *write, tree *api.Creation, err error) error {
	asked := p.spec.Balancer
	if p.spec.Kind == api.LB && tree.ShapeName != api.Flexible && api.RefusesShape(err) {
		if !asked.Shape.Given {
			p.refusals.setFixedShape(time.Now())
			tree.Shape = asked.FlexibleDefault()
			// The plan's step shares these changes, so its event names the shape that was sent.
			copy(w.step.Changes, p.describe(*tree))
			err = p.submit(ctx, w)
		} else if cloud.Is(err, cloud.Invalid) {
			return fmt.Errorf("%w; %s", err, spec.UseFlexible)
		}
	}
	if !cloud.Is(err, cloud.QuotaExceeded) {
		return err
	}
	if tree.ShapeName == api.Flexible {
		// Room for either shape will do, so the next attempt asks for both again.
		p.refusals.setFixedShape(time.Time{})
	}
	p.refusals.note(p.owner.UID, func(s *refusedCreate) { s.balancer = true })
	return err
}
