package dnat

import (
	"cmp"
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/setting"
)

// The first rule that gets the new owner's mark, with a note of the former owner, transfers all of that Service's rules
// on its address. A rule has one target and no health check, so it then moves to a new node as it always does.

// successor returns the rule that has taken this one along to another Service, if any.
func (p *project) successor(rule api.DNATRule) (api.DNATRule, bool) {
	owner, marked := ownerOf(rule.Description)
	if !marked {
		return api.DNATRule{}, false
	}
	for _, other := range p.rules.Find(formerKey(cloud.TransferDigest(owner.UID))) {
		if other.EIPID == rule.EIPID {
			return other, true
		}
	}
	return api.DNATRule{}, false
}

func formerKey(digest string) mirror.Key { return mirror.Key("former/" + digest) }

// planTransfer corrects p.own, and plans the marks that have to move. It reports whether the Service may have rules.
func (p *planner) planTransfer(ctx context.Context) (goOn bool, _ error) {
	me := p.snapshot.Owner
	p.own = slices.DeleteFunc(p.own, func(r api.DNATRule) bool {
		_, lost := p.project.successor(r)
		return lost
	})
	for _, r := range p.own {
		p.transfer.From = cmp.Or(p.transfer.From, transferOf(r.Description).From)
	}
	served := len(p.own)+len(p.project.toRecreateFor(me.UID)) > 0
	p.claimant = cloud.Claimant{Snapshot: p.snapshot, Asked: p.spec.Transfer, Served: served, OutsideUser: p.inventory.OutsideUser}
	if len(p.own) > 0 {
		p.takeRules(ctx, me, p.transfer, p.own[0].EIPID)
	}
	granted, waits, err := p.claim(ctx)
	if err != nil {
		return false, err
	}
	if granted != nil {
		former, _ := ownerOf(granted.Description)
		// A note has room for one former owner, so what an earlier transfer has left gets its mark first.
		earlier := p.project.markedWith(transferOf(granted.Description).From, granted.EIPID)
		for _, r := range earlier {
			p.moveMark(ctx, r, former, cloud.Transfer{From: transferOf(granted.Description).From}, "")
		}
		if len(earlier) > 0 {
			p.plan.Recheck = true
			return false, nil
		}
		p.transfer = cloud.Transfer{From: cloud.TransferDigest(former.UID)}
		p.own = append(p.own, p.moveMark(ctx, *granted, me, p.transfer, p.grantReason)...)
		p.takeRules(ctx, me, p.transfer, granted.EIPID)
	}
	return served || granted != nil || !waits, nil
}

// markedWith returns the rules on an address whose owner has that digest.
func (p *project) markedWith(digest, eipID string) []api.DNATRule {
	if digest == "" {
		return nil
	}
	return slices.DeleteFunc(p.rules.Find(mirror.Under(eipID)), func(r api.DNATRule) bool {
		owner, marked := ownerOf(r.Description)
		return !marked || cloud.TransferDigest(owner.UID) != digest
	})
}

// takeRules moves the marks of the former owner's remaining rules.
func (p *planner) takeRules(ctx context.Context, to cloud.Owner, notes cloud.Transfer, eipID string) {
	for _, r := range p.project.markedWith(notes.From, eipID) {
		if !slices.ContainsFunc(p.plan.Steps, func(s cloud.Step) bool { return s.ID == moveStep(r) }) {
			p.own = append(p.own, p.moveMark(ctx, r, to, notes, "")...)
		}
	}
}

func moveStep(rule api.DNATRule) cloud.StepID { return cloud.StepID("move " + rule.ID) }

// moveMark plans a rule's new mark, and returns the rule as it will be, unless it has to be replaced.
func (p *planner) moveMark(ctx context.Context, rule api.DNATRule, to cloud.Owner, notes cloud.Transfer, reason string) []api.DNATRule {
	from, _ := ownerOf(rule.Description)
	moved := rule
	// mayTake has checked that the mark fits.
	moved.Description, _ = describe(to, p.legacyCluster, notes)
	step := cloud.Step{
		ID: moveStep(rule), Verb: cloud.Update, Resource: "DNAT rule " + portOfRule(rule).String(), Reason: reason,
		Changes: cloud.Changes{{Field: "owner", From: from.UID, To: to.UID}}, MovesMark: true, Barrier: true,
		Apply: func(ctx context.Context) error { return p.project.update(ctx, rule, moved.DNATFields) },
	}
	p.plan.Lock = rule.GatewayID
	switch {
	case busy(rule):
		p.plan.Waiting = &cloud.Pending{What: "DNAT rule " + rule.ID + ", which is " + rule.Status, After: pollInterval}
		step.Apply = func(context.Context) error { return p.plan.Waiting }
	case !p.project.api.CanUpdate(), p.targetIsGone(ctx, rule):
		step.Verb, step.Disruptive = cloud.Delete, true
		step.Reason = "the cloud cannot change this rule, so it is replaced"
		step.Apply = func(ctx context.Context) error { return p.project.delete(ctx, from, rule) }
		p.plan.Steps, p.replaced = append(p.plan.Steps, step), append(p.replaced, rule.ID)
		return nil
	}
	p.plan.Steps = append(p.plan.Steps, step)
	return []api.DNATRule{moved}
}

// targetIsGone reports whether the rule leads to a deleted server, as those of a lost cluster do. The cloud refuses to update such a rule.
func (p *planner) targetIsGone(ctx context.Context, rule api.DNATRule) bool {
	addresses, err := p.inventory.AddressesByNIC(ctx)
	return err == nil && rule.PortID != "" && addresses[rule.PortID] == nil
}

// claim asks the core about each candidate. waits is set if the Service must create no rule of its own.
func (p *planner) claim(ctx context.Context) (granted *api.DNATRule, waits bool, _ error) {
	from := cloud.CanonicalReference(p.spec.Transfer.From.V)
	names := func(r api.DNATRule) bool { return slices.Contains(resourceOf(r).Names(), from) }
	found := from == "" || slices.ContainsFunc(p.own, names)
	asked := map[string]bool{}
	for _, rule := range p.candidates() {
		r, _ := p.hasSameName(rule)
		if !p.asksFor(rule) {
			// Many Services share the address, so it names only rules on the Service's ports.
			r.Addresses = nil
		}
		found = found || names(rule)
		if asked[r.Owner.UID] || p.transfer.CameFrom(r.Owner) {
			continue
		}
		members, err := p.targetsOf(ctx, r.Owner)
		if err != nil {
			return nil, false, err
		}
		claim, err := p.claimant.Claim(ctx, r, members)
		if err != nil {
			return nil, false, err
		}
		if claim.Outcome == cloud.ClaimUnrelated {
			continue
		}
		asked[r.Owner.UID], waits = true, true
		p.plan.Report(claim.Problems...)
		if claim.Outcome == cloud.ClaimGranted && granted == nil && p.mayTake() {
			granted, p.grantReason = &rule, claim.Reason
		}
		if claim.Outcome == cloud.ClaimRefused {
			p.blocked, p.plan.Recheck = true, true
			p.warnOfNoConsent()
		}
	}
	// The address is the user's. Where rules are replaced, it has none for a moment, and the Service must go on to create its own.
	ownAddress := from == p.spec.Address.LoadBalancerIP.String()
	if !found && !ownAddress && !p.snapshot.Release {
		p.plan.Report(p.claimant.TransferUnfound())
		p.blocked, waits = true, true
	}
	return granted, waits, nil
}

// mayTake is false for a Service with a faulty setting, which could not give a replaced rule a successor.
func (p *planner) mayTake() bool {
	_, err := describe(p.snapshot.Owner, p.legacyCluster, cloud.Transfer{From: cloud.TransferDigest("")})
	if err != nil {
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%v", err))
	}
	return err == nil && !p.faulty()
}

func (p *planner) warnOfNoConsent() {
	if !p.project.api.CanUpdate() {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting,
			"this cloud cannot change a DNAT rule, so %s has no effect; delete the other Service, or use `hawser adopt`", setting.TransferToKey))
	}
}

// targetsOf describes where a Service's rules lead, if this Service could take them over by itself.
func (p *planner) targetsOf(ctx context.Context, owner cloud.Owner) (links []cloud.Link, _ error) {
	if p.claimant.Served || p.snapshot.Release || !owner.InCluster(p.snapshot.Owner.Cluster) {
		return nil, nil
	}
	addresses, err := p.inventory.AddressesByNIC(ctx)
	for _, rule := range p.project.rules.Find(mirror.Owned(owner.UID)) {
		for _, address := range addresses[rule.PortID] {
			links = append(links, cloud.Link{Role: "is the target of DNAT rule " + rule.ID, Address: address, Unchecked: true})
		}
	}
	return links, err
}

// storeConsent reports whether the rules are to carry the note to=.
func (p *planner) storeConsent() bool {
	to := p.spec.Transfer.To
	if p.claimant.Consent() != "" && !p.project.api.CanUpdate() {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting,
			"%s=%q: ignored: this cloud cannot change a DNAT rule; delete this Service, and the other creates its own on the same address", to.Key, to.Text))
	}
	return p.project.api.CanUpdate()
}

// noteConsent plans the note to= on each rule, and shows the rules as they will be.
func (p *planner) noteConsent() {
	if !p.storeConsent() || len(p.plan.Steps) > 0 {
		return
	}
	p.transfer.To = p.claimant.Consent()
	for i, rule := range p.own {
		noted, err := describe(p.snapshot.Owner, p.legacyCluster, p.transfer)
		if err != nil {
			p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%v", err))
		}
		if err != nil || busy(rule) || transferOf(rule.Description).To == p.transfer.To {
			continue
		}
		p.own[i].Description = noted
		want := p.own[i].DNATFields
		p.plan.Steps = append(p.plan.Steps, cloud.Step{
			Verb: cloud.Update, Resource: "DNAT rule " + portOfRule(rule).String(),
			Changes: cloud.Changes{{Field: "description", From: rule.Description, To: noted}},
			Apply:   func(ctx context.Context) error { return p.project.update(ctx, rule, want) },
		})
	}
}
