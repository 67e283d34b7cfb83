package firewall

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// stepID is the ID of every step for a security group. They need no other step, so that no failure keeps a rule open.
const stepID cloud.StepID = "security group"

func (g *group) newStep(verb cloud.Verb) cloud.Step {
	return cloud.Step{ID: stepID, Verb: verb, Resource: "security group " + g.name()}
}

// extend describes the changes from the mirror. Each step works them out again once it is the only writer.
// It returns the obstacle to rules that are missing.
func (g *group) extend(plan *cloud.Plan, d *demand, awaitsLost bool) (obstacle error) {
	fitted := d.fitted(g.rules())
	g.users.set(fitted)
	c := g.compare(fitted)
	plan.Report(c.problems...)
	foundations := countFoundations(plan.Steps)
	if len(c.create)+len(c.attach) > 0 {
		step, at := g.openStep(d, c), foundations
		if len(c.create) > 0 {
			// New rules rest on listings, which must not hold up the removal of a member.
			at = max(at, afterLast(plan.Steps, func(s cloud.Step) bool { return s.Backends && s.Verb == cloud.Remove }))
		}
		if len(c.create) > 0 && len(d.service.Status.LoadBalancer.Ingress) == 0 {
			step = requireRoom(plan.Steps, step)
		}
		plan.Steps = slices.Insert(plan.Steps, at, step)
	}
	removes := len(c.remove)+len(c.detach)+len(c.discard) > 0
	switch {
	case removes && (c.makesRoom || foundations > 0):
		plan.Steps = slices.Insert(plan.Steps, 0, g.closeStep(d, c))
	case removes:
		// This is the last place that the failure of another step does not keep from being reached.
		plan.Steps = slices.Insert(plan.Steps, afterLast(plan.Steps, func(s cloud.Step) bool { return !s.Barrier }), g.closeStep(d, c))
	case awaitsLost && len(d.openings) == 0 && g.awaitLostCreate() != nil:
		plan.Steps = append(plan.Steps, g.closeStep(d, c))
	}
	return c.obstacle
}

// requireRoom makes a new Service's rules before anything that is billed, and creates nothing if the cloud has no
// room for them. Any other failure holds nothing up, and is reported by the step that it returns in place of open.
func requireRoom(steps []cloud.Step, open cloud.Step) cloud.Step {
	var tried bool
	var err error
	apply := open.Apply
	open.Apply = func(ctx context.Context) error {
		if !tried {
			tried, err = true, apply(ctx)
		}
		return err
	}
	for i, step := range steps {
		if step.Verb != cloud.Create {
			continue
		}
		steps[i].Apply = func(ctx context.Context) error {
			if err := open.Apply(ctx); cloud.Is(err, cloud.QuotaExceeded) {
				return err
			}
			return step.Apply(ctx)
		}
	}
	return open
}

func (g *group) openStep(d *demand, c changes) cloud.Step {
	step := g.newStep(cloud.Update)
	if c.id == "" {
		step.Verb = cloud.Create
	}
	// A rule for a pod's new port has no claim yet. One that has was deleted by hand.
	lost := slices.ContainsFunc(c.rules, func(r rule) bool { return r.holder == d.owner.UID && slices.Contains(c.opens, r.needs) })
	step.Backends = len(c.create) == 0 || d.followsPods && !lost || d.servesMeanwhile
	step.PortDown = step.Backends && !d.servesMeanwhile && (!d.fitted(c.rules).served(c.rules) || len(c.attach) == len(d.nics))
	step.Changes.Compare("allow", "", cloud.Summarize(c.opens))
	step.Changes.Compare("attach to interfaces", "", cloud.Summarize(c.attach))
	step.Apply = func(ctx context.Context) error {
		if len(c.create) == 0 {
			// A new member waits for no listing, unless the group has gone.
			err := g.attachments.set(ctx, c.id, c.attach, true)
			if !cloud.Is(err, cloud.NotFound, cloud.Invalid) {
				return g.remember(err)
			}
		}
		return g.exclusively(func(ctx context.Context) error { return g.open(ctx, d) })(ctx)
	}
	return step
}

// remember keeps a refusal, so that other Services do not ask again. It returns err.
func (g *group) remember(err error) error {
	if cloud.Is(err, cloud.QuotaExceeded, cloud.Forbidden) {
		g.refused.Store(&refusal{err, time.Now()})
	}
	return err
}

func (g *group) closeStep(d *demand, c changes) cloud.Step {
	step := g.newStep(cloud.Delete)
	step.Reason = "no Service needs it"
	step.Disruptive = true
	if len(c.remove)+len(c.detach) > 0 {
		names := make([]string, len(c.remove))
		for i, r := range c.remove {
			names[i] = r.String()
		}
		step.Verb, step.Reason = cloud.Update, ""
		step.Changes.Compare("remove", "", cloud.Summarize(names))
		step.Changes.Compare("detach from interfaces", "", cloud.Summarize(c.detach))
	}
	step.Backends = d.followsPods || len(c.detach) > 0 && len(c.remove) == 0
	step.Apply = g.exclusively(func(ctx context.Context) error { return g.close(ctx, d) })
	return step
}

// countFoundations counts the leading steps that build the load balancer. Behind them a failure holds up
// nothing but deletions.
func countFoundations(steps []cloud.Step) (n int) {
	for n < len(steps) && steps[n].Barrier && steps[n].Verb == cloud.Create {
		n++
	}
	return n
}

// afterLast returns the place behind the last step that matches, or the first place.
func afterLast(steps []cloud.Step, match func(cloud.Step) bool) int {
	for i, step := range slices.Backward(steps) {
		if match(step) {
			return i + 1
		}
	}
	return 0
}
