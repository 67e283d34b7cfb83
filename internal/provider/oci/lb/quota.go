package lb

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// A balancer without its security rules is billed and serves nobody, and rules without a balancer use up room that
// other Services need. So a new Service gets both or neither.

// fitRules changes the plan where the rules, or a new balancer, have no room.
func (p *planner) fitRules(ctx context.Context, subnets []api.Subnet) error {
	if len(addressesOf(p.balancer)) > 0 {
		p.refusals.Delete(p.owner.UID)
	}
	switch {
	case p.exists() && p.rules.NoRoom != "":
		return p.keepWhatFits(ctx, subnets)
	case p.exists(), p.plan.Waiting != nil:
		return nil
	}
	return p.fitCreation(ctx, subnets)
}

// keepWhatFits leaves new ports closed. If that is not enough, the rules only follow the nodes and drop revoked clients.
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
	p.block(cloud.ReasonQuota, "the security rules admit no new client: %s", p.rules.NoRoom)
	w.Frozen = true
	p.rules, err = p.firewall.Plan(ctx, w)
	return err
}

func (p *planner) fitCreation(ctx context.Context, subnets []api.Subnet) error {
	refused := p.refused()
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
	// Try the balancer before its rules, so that a retry writes nothing else. Claim still reserves the room for the rules.
	p.rules.Steps, p.rules.Group = removal, nil
	return nil
}

func (p *planner) createNothing(why string) {
	for _, port := range p.ports {
		port.blocked = true
	}
	p.block(cloud.ReasonQuota, "no %s is created until its security rules fit: %s", p.spec.Kind.Noun(), why)
	p.plan.Recheck = true
}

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

// recordRuleRefusals makes the steps record quota errors, such as too many groups.
func (p *planner) recordRuleRefusals() {
	for i, step := range p.rules.Steps {
		p.rules.Steps[i].Apply = func(ctx context.Context) error {
			if i == 0 && p.refused().rules != nil {
				p.noteRefusal(func(s *refusedCreate) { s.rules, s.balancer = nil, false })
			}
			err := step.Apply(ctx)
			if cloud.Is(err, cloud.QuotaExceeded) {
				p.noteRefusal(func(s *refusedCreate) { s.rules = cmp.Or(s.rules, err) })
			}
			return err
		}
	}
}

// refusedCreate records the quota errors of a Service without a balancer.
type refusedCreate struct {
	// balancer is set if the tenancy has no room for it.
	balancer bool
	// rules is the refusal of a rule or a group. It is reset when they are tried again.
	rules       error
	first, last time.Time
}

// fixedShapeKey is in [Balancers.refusals] for a while after the cloud has refused the default, fixed shape.
type fixedShapeKey struct{}

func (p *planner) refused() refusedCreate {
	value, _ := p.refusals.Get(p.owner.UID)
	refused, _ := value.(refusedCreate)
	return refused
}

func (p *planner) noteRefusal(change func(*refusedCreate)) {
	refused := p.refused()
	refused.last = time.Now()
	refused.first = cmp.Or(refused.first, refused.last)
	change(&refused)
	p.refusals.Set(p.owner.UID, refused, time.Hour)
}

// retryCreation asks for a flexible LB if the default shape is refused. It also records a limit of the tenancy,
// which the cloud reveals only when a create exceeds it.
func (p *planner) retryCreation(ctx context.Context, w *write, tree *api.CreateRequest, err error) error {
	asked := p.spec.Balancer
	if p.spec.Kind == api.LB && tree.ShapeName != api.Flexible && api.RefusesShape(err) {
		if !asked.Shape.Given {
			p.refusals.Set(fixedShapeKey{}, nil, cache.RefusalAge)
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
		p.refusals.Delete(fixedShapeKey{})
	}
	p.noteRefusal(func(s *refusedCreate) { s.balancer = true })
	return err
}
