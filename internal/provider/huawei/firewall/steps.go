package firewall

import (
	"context"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// stepID is shared by all security group steps. They depend on no other step, so a failure elsewhere leaves no rule open.
const stepID cloud.StepID = "security group"

func (g *group) newStep(verb cloud.Verb) cloud.Step {
	return cloud.Step{ID: stepID, Verb: verb, Resource: "security group " + g.name()}
}

// extend plans from the cache. Each step diffs again once it holds the group's lock.
func (g *group) extend(plan *cloud.Plan, d *desired, awaitsLost bool) (addErr error) {
	fitted := d.fitTo(g.rules())
	g.users.set(fitted)
	c := g.diff(fitted)
	plan.Report(c.problems...)
	creates := countLeadingCreates(plan.Steps)
	if len(c.create)+len(c.attach) > 0 {
		step, at := g.addStep(d, c), creates
		if d.moving {
			beforeMembers(plan.Steps)
		} else if len(c.create) > 0 {
			// Creating rules waits for listings, so let members be removed first.
			at = max(at, afterLast(plan.Steps, func(s cloud.Step) bool { return s.Backends && s.Verb == cloud.Remove }))
		}
		if len(c.create) > 0 && len(d.Service.Status.LoadBalancer.Ingress) == 0 {
			step = requireRoom(plan.Steps, step)
		}
		plan.Steps = slices.Insert(plan.Steps, at, step)
	}
	removes := len(c.remove)+len(c.detach)+len(c.discard) > 0
	switch {
	case removes && (c.makesRoom || creates > 0):
		plan.Steps = slices.Insert(plan.Steps, 0, g.removeStep(d, c))
	case removes:
		// As late as possible, but before the final barriers, which any failure would skip.
		plan.Steps = slices.Insert(plan.Steps, afterLast(plan.Steps, func(s cloud.Step) bool { return !s.Barrier }), g.removeStep(d, c))
	case awaitsLost && len(d.flows) == 0 && g.awaitLostCreate() != nil:
		plan.Steps = append(plan.Steps, g.removeStep(d, c))
	}
	return c.addErr
}

// requireRoom runs open before a new Service's first create, so that nothing billable is created if the rules do not fit.
// Other failures block nothing. They are reported by the returned step, which replaces open.
func requireRoom(steps []cloud.Step, open cloud.Step) cloud.Step {
	var once sync.Once
	var err error
	apply := open.Apply
	open.Apply = func(ctx context.Context) error {
		once.Do(func() { err = apply(ctx) })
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

func (g *group) addStep(d *desired, c diff) cloud.Step {
	step := g.newStep(cloud.Update)
	if c.id == "" {
		step.Verb = cloud.Create
	}
	// A missing rule with a claim was deleted by hand. One for a pod's new port has no claim yet.
	lost := slices.ContainsFunc(c.rules, func(r rule) bool { return d.owns(r) && slices.Contains(c.opens, r.claimOn) })
	step.Backends = len(c.create) == 0 || d.followsPods && !lost || d.servesMeanwhile
	step.PortDown = step.Backends && !d.servesMeanwhile && (!d.fitTo(c.rules).served(c.rules) || len(c.attach) == len(d.nics))
	step.Changes.Compare("allow", "", cloud.Summarize(c.opens))
	step.Changes.Compare("attach to interfaces", "", cloud.Summarize(c.attach))
	step.Apply = func(ctx context.Context) error {
		if len(c.create) == 0 {
			// Attach without waiting for a listing, unless the group has been deleted.
			err := g.attachments.set(ctx, c.id, c.attach, true)
			if !cloud.Is(err, cloud.NotFound, cloud.Invalid) {
				return g.remember(err)
			}
		}
		return g.exclusively(func(ctx context.Context) error { return g.addMissing(ctx, d) })(ctx)
	}
	return step
}

// remember records a refusal, so that other Services do not repeat the call.
func (g *group) remember(err error) error {
	if cloud.Is(err, cloud.QuotaExceeded, cloud.Forbidden) {
		g.refused.Store(&refusal{err, time.Now()})
	}
	return err
}

func (g *group) removeStep(d *desired, c diff) cloud.Step {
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
	step.Apply = g.exclusively(func(ctx context.Context) error { return g.removeUnneeded(ctx, d) })
	return step
}

// countLeadingCreates counts the barriers that create the load balancer. After them, a failure blocks only deletions.
func countLeadingCreates(steps []cloud.Step) (n int) {
	for n < len(steps) && steps[n].Barrier && steps[n].Verb == cloud.Create {
		n++
	}
	return n
}

func afterLast(steps []cloud.Step, match func(cloud.Step) bool) int {
	for i, step := range slices.Backward(steps) {
		if match(step) {
			return i + 1
		}
	}
	return 0
}
