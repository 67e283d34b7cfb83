package dnat

import (
	"cmp"
	"context"
	"strconv"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

func (p *planner) write(rule api.DNATRule, want api.DNATFields, node string) []cloud.Step {
	resource := "DNAT rule " + eipPort{want.Protocol, want.ExternalPort}.String()
	samePorts := rule.InternalPort == want.InternalPort && rule.ExternalPort == want.ExternalPort
	step := cloud.Step{
		ID: cloud.StepID(resource), Verb: cloud.Create, Resource: resource, Backends: samePorts, MovesMark: len(p.replaced) > 0,
		Changes: []cloud.Change{{Field: "target", To: node + ":" + strconv.Itoa(want.InternalPort)}},
		Apply:   func(ctx context.Context) error { return p.project.create(ctx, want) },
	}
	update := func(ctx context.Context) error { return p.project.update(ctx, rule, want) }
	switch {
	case rule.ID == "":
	case samePorts && rule.PortID == want.PortID:
		if rule.Description == want.Description || p.frozen || !p.project.api.CanUpdate() {
			return nil
		}
		step.Verb, step.Backends, step.Reason = cloud.Update, false, adoptedReason
		step.Changes = []cloud.Change{{Field: "description", From: rule.Description, To: want.Description}}
		step.Apply = update
	case p.project.api.CanUpdate():
		step.Verb, step.Disruptive = cloud.Update, true
		step.Apply = update
	default:
		remove := p.deleteForReplacement(rule, want, "this cloud cannot change a rule, so it is replaced")
		remove.Backends = samePorts
		step.Needs = []cloud.StepID{remove.ID}
		return []cloud.Step{remove, step}
	}
	return []cloud.Step{step}
}

func (p *planner) deleteStep(rule api.DNATRule, reason string) cloud.Step {
	return cloud.Step{
		ID: cloud.StepID(rule.ID), Verb: cloud.Delete, Resource: "DNAT rule " + portOfRule(rule).String(), Reason: reason, Disruptive: true,
		Apply: func(ctx context.Context) error { return p.project.delete(ctx, p.snapshot.Owner, rule) },
	}
}

// deleteForReplacement also remembers the replacement, which is the only new rule that a frozen Service may get.
func (p *planner) deleteForReplacement(rule api.DNATRule, want api.DNATFields, reason string) cloud.Step {
	step := p.deleteStep(rule, reason)
	remove := step.Apply
	step.Apply = func(ctx context.Context) error {
		uid := p.snapshot.Owner.UID
		p.project.setToRecreate(uid, append(p.project.toRecreateFor(uid), api.DNATRule{DNATFields: want, Address: cmp.Or(p.address, rule.Address)}))
		p.project.replacing.Set(rule.ID, nil, lateWrite)
		return remove(ctx)
	}
	return step
}

func (p *planner) prune(reason string, rules ...api.DNATRule) {
	for _, rule := range rules {
		if !busy(rule) {
			p.plan.Lock = cmp.Or(p.plan.Lock, rule.GatewayID)
			p.plan.Steps = append(p.plan.Steps, p.deleteStep(rule, reason))
		}
	}
}
