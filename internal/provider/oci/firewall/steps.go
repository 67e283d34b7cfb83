package firewall

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// addStep adds a step that needs all earlier ones. revoke, if set, runs when it or one of those fails.
func (p *planner) addStep(step cloud.Step, apply, revoke func(context.Context) error) {
	step.ID = StepID
	// Needs would skip revoke too, and would stop a step that follows the nodes while the Service is in back-off.
	// Such steps check p.stepFailed themselves.
	if revoke == nil && !step.Backends {
		step.Needs = []cloud.StepID{StepID}
	}
	step.Apply = func(ctx context.Context) error {
		var err error = &cloud.Pending{What: "the security rules before it"}
		if !p.stepFailed {
			err = p.plan.Claim()
		}
		if err == nil {
			err = apply(ctx)
		}
		if err == nil {
			return nil
		}
		p.stepFailed = true
		if revoke == nil {
			return err
		}
		revokeErr := revoke(ctx)
		if cloud.IsPending(err) && revokeErr != nil {
			return revokeErr
		}
		return err
	}
	p.plan.Steps = append(p.plan.Steps, step)
}

func (p *planner) addEditStep(resource string, e edit, apply, revoke func(context.Context) error) {
	if e.empty() {
		return
	}
	if !slices.ContainsFunc(e.remove, p.revokes) {
		revoke = nil
	}
	step := cloud.Step{Verb: cloud.Update, Resource: resource, Changes: e.changes(), Disruptive: len(e.remove) > 0, Backends: p.followsNodes(e)}
	p.addStep(step, apply, revoke)
}

// edit is the change to a Service's rules in one list or group.
type edit struct {
	add    []rule
	remove []api.Rule
	// stay holds all other rules, of any owner.
	stay []api.Rule
}

// editOf also removes duplicates, which a retried call leaves in an NSG.
func editOf(have []api.Rule, uid string, want []rule) (e edit) {
	missing := sets.New(want...)
	e.stay = make([]api.Rule, 0, len(have))
	for _, w := range have {
		switch {
		case !belongsTo(w, uid):
			e.stay = append(e.stay, w)
		case missing.Has(ruleOf(w)):
			missing.Delete(ruleOf(w))
			e.stay = append(e.stay, w)
		default:
			e.remove = append(e.remove, w)
		}
	}
	for _, r := range want {
		if missing.Has(r) {
			missing.Delete(r)
			e.add = append(e.add, r)
		}
	}
	return e
}

func (e edit) empty() bool { return len(e.add)+len(e.remove) == 0 }

func (e edit) changes() (changes cloud.Changes) {
	changes.Compare("allow", "", cloud.Summarize(textsOf(e.add)))
	changes.Compare("no longer allow", "", cloud.Summarize(textsOf(convertRules(e.remove))))
	return changes
}
