package lb

import (
	"cmp"
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
)

// A balancer without its security rules is billed and serves nobody, and rules without a balancer take the room of
// other Services. So a new Service gets both or neither.

// fitRules changes the plan where the rules, or a new balancer, have no room.
func (p *planner) fitRules(ctx context.Context, subnets []api.Subnet) error {
	if len(addressesOf(p.balancer)) > 0 {
		p.refusals.forget(p.snapshot.Owner.UID)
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
	for _, one := range p.ports {
		for _, l := range p.listenersOf(one) {
			if !l.Open && !l.Unasked && !one.shut {
				p.withhold(one, l.Port, cloud.ReasonQuota, why)
			}
		}
	}
	p.plan.Watching = true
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
	refused := p.refusals.of(p.snapshot.Owner.UID)
	if p.rules.NoRoom == "" && refused.rules == nil && !refused.balancer {
		p.watchRules()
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
		p.watchRules()
		return nil
	}
	// The balancer comes first now, so that a retry writes nothing else. Its claim still reserves the room for the rules.
	p.rules.Steps, p.rules.Group = removal, nil
	return nil
}

func (p *planner) createNothing(why string) {
	for _, one := range p.ports {
		one.shut = true
	}
	p.plan.Report(cloud.Blocker(cloud.ReasonQuota, "no %s is created until its security rules fit: %s", p.spec.Kind.Noun(), why))
	p.plan.Watching = true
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

// watchRules notes a limit that only the cloud knows, such as that on the number of groups.
func (p *planner) watchRules() {
	uid := p.snapshot.Owner.UID
	for i, step := range p.rules.Steps {
		p.rules.Steps[i].Apply = func(ctx context.Context) error {
			if i == 0 && p.refusals.of(uid).rules != nil {
				p.refusals.note(uid, func(s *setback) { s.rules, s.balancer = nil, false })
			}
			err := step.Apply(ctx)
			if cloud.Is(err, cloud.QuotaExceeded) {
				p.refusals.note(uid, func(s *setback) { s.rules = cmp.Or(s.rules, err) })
			}
			return err
		}
	}
}
