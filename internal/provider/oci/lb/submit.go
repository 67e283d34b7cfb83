package lb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Step IDs. The steps for security rules have [firewall.StepID].
const (
	groupsStep   cloud.StepID = "groups"
	familiesStep cloud.StepID = "families"
	ruleSetsStep cloud.StepID = "rule sets"
)

// uploadStep is per certificate, so that a refused one does not block the other.
func uploadStep(c certificate) cloud.StepID { return cloud.StepID("certificate " + c.Name) }

// closeStep deletes the old listeners of a backend set.
func closeStep(set string) cloud.StepID { return cloud.StepID("listeners of " + set) }

// setStep creates, changes or deletes a backend set.
func setStep(set string) cloud.StepID { return cloud.StepID("backend set " + set) }

// afterSet lists the needs of a step on a backend set or its listeners. A removed listener must be gone before its set
// gets new backends, and a set must be ready before a listener uses it.
func afterSet(set string) []cloud.StepID { return []cloud.StepID{closeStep(set), setStep(set)} }

// write is a step that sends one work request.
type write struct {
	step cloud.Step
	// target is the balancer's OCID, or empty for a create.
	target  string
	request func() api.Write
	// planned, if set, is the balancer whose mark and name must be unchanged when the write is sent.
	planned *api.Balancer
	// opens is set if the write lets clients in.
	opens bool
	// See [workRequest].
	appliedTo       func(api.Balancer) bool
	queues, deletes bool
	// failure is the error of its last work request. The step returns it once instead of sending.
	failure error
	// onFailure, if set, may retry in another form or wrap the error.
	onFailure func(context.Context, *write, error) error
}

func (w *write) name() string { return string(w.step.Verb) + " " + w.step.Resource }

// add plans a write. Unlike those in w.step, these needs apply only to sending it: see needToSend.
func (p *planner) add(w write, needs ...cloud.StepID) {
	w.target = cmp.Or(w.target, p.balancer.ID)
	// Writes with the same name, such as two uploads, share one outcome. Only the first returns it, so the others are sent.
	if !slices.ContainsFunc(p.writes, func(other *write) bool { return other.failure != nil && other.name() == w.name() }) {
		w.failure = p.tracker.unreportedFailure(p.owner.UID, &w)
	}
	p.needToSend(&w, needs...)
	p.writes = append(p.writes, &w)
}

// needToSend adds needs, unless the step will only return its last failure: skipping it would hide that.
// A create whose default shape was refused does send: see retryCreation.
func (p *planner) needToSend(w *write, needs ...cloud.StepID) {
	if w.failure == nil || api.RefusesShape(w.failure) && !p.spec.Balancer.Shape.Given {
		w.step.Needs = append(w.step.Needs, needs...)
	}
}

func (p *planner) buildSteps() {
	if p.plan.Waiting != nil {
		// A failure stays on the Service while its step is tried again.
		for _, err := range p.tracker.failures(p.owner.UID) {
			p.plan.Report(cloud.Failure(cloud.ReasonSyncFailed, err))
		}
		return
	}
	p.tracker.prune(p.owner.UID, p.writes)
	var rules, writes []cloud.Step
	if p.rules != nil {
		for _, step := range p.rules.Steps {
			rules = append(rules, p.withApply(step, step.Apply))
		}
	}
	for _, w := range p.writes {
		writes = append(writes, p.withApply(w.step, func(ctx context.Context) error {
			err := p.submit(ctx, w)
			if err != nil && w.onFailure != nil {
				return w.onFailure(ctx, w, err)
			}
			return err
		}))
	}
	p.plan.Steps = slices.Concat(rules, writes)
	if p.rulesLast {
		p.plan.Steps = slices.Concat(writes, rules)
	}
	if p.taking != nil || len(p.marks) > 0 {
		p.plan.Steps = p.markSteps(rules, writes)
	}
	if p.followsBackends() {
		// No other Service writes to these sets, and one whose write hangs may be holding the lock.
		p.plan.Lock = ""
	}
	if p.snapshot.Release && len(p.plan.Steps) == 0 {
		p.endRelease()
	}
}

// endRelease forgets a deleted Service once none of its unanswered writes can still take effect.
func (p *planner) endRelease() {
	uid := p.owner.UID
	if settled := p.tracker.lost.SettledAt(uid); p.started.Before(settled) {
		p.plan.Waiting = cloud.PendingCreate(time.Until(settled))
		return
	}
	p.tracker.forget(uid)
	p.attempts.Forget(uid)
	p.firewall.Forget(uid)
}

func unanswered(err error) bool {
	return cloud.Is(err, cloud.OutcomeUnknown) || errors.Is(err, context.Canceled)
}

// withApply sets the step's Apply. It records a call that got no answer, which a release of the Service must wait out.
func (p *planner) withApply(step cloud.Step, apply func(context.Context) error) cloud.Step {
	step.Apply = func(ctx context.Context) error {
		err := apply(ctx)
		if unanswered(err) && step.Verb != cloud.Delete {
			p.tracker.lost.Record(p.owner.UID)
		}
		return err
	}
	return step
}

// submit sends a write, or waits for an earlier one: a balancer runs one work request at a time.
func (p *planner) submit(ctx context.Context, w *write) error {
	uid := p.owner.UID
	if err := w.failure; err != nil {
		p.tracker.markReported(uid, w)
		w.failure = nil
		return err
	}
	target := cmp.Or(w.target, uid)
	ahead := p.tracker.pending(target)
	switch {
	case len(ahead) > 0 && (!w.fitsBehind(ahead) || p.untilNextTurn(ahead) > 0):
		return p.waitFor(ahead[0])
	case p.submitted && len(ahead) == 0:
		// The balancer may have changed since this plan was made.
		return &cloud.Pending{What: "the steps before it", After: p.timing.Poll, Paced: true}
	case w.opens && p.spec.Access.MustEnforce() && len(p.rules.Steps) > 0:
		// Another Service may have written to the same list just now.
		return &cloud.Pending{What: "a look at the security rules as they have been written", Paced: true}
	}
	if w.opens {
		if err := p.rules.Claim(); err != nil {
			return err
		}
	}
	// The rate limit bounds the writes. If the workers did, a change of Nodes would reach the balancers a few at a time.
	cloud.FreeWorker(ctx)
	request, err := p.authorize(ctx, w.target, w.request())
	if err == nil {
		request, err = p.checkUnmoved(ctx, w, request)
	}
	if err != nil {
		p.tracker.invalidate(target)
		return err
	}
	send := func(token string) error {
		id, err := p.client.Submit(ctx, request, token)
		if err == nil {
			p.submitted = true
			p.tracker.add(target, workRequest{
				kind: request.Kind, id: id, uid: uid, step: w.name(), text: w.step.String(),
				sent: time.Now(), polled: time.Now(), appliedTo: w.appliedTo, queues: w.queues, deletes: w.deletes,
			})
		}
		return err
	}
	if w.target == "" {
		return p.attempts.Create(uid, send)
	}
	p.cache.Touch(target)
	return p.handleWriteError(ctx, target, send(""))
}

// handleWriteError turns transient errors into waits. A busy NLB and a real conflict share one code.
func (p *planner) handleWriteError(ctx context.Context, id string, err error) error {
	if err == nil {
		return nil
	}
	p.tracker.invalidate(id)
	if api.HasCode(err, api.StaleEtag) {
		return p.lookAgain()
	}
	if cloud.Is(err, cloud.Conflict) {
		if b, _, readErr := p.cache.Reread(ctx, id); readErr == nil && isBusy(b) {
			return waitForState(b, p.timing.Poll)
		}
	}
	if unanswered(err) {
		// The write may be under way, so the next one has to wait for a new plan.
		p.submitted = true
		p.tracker.lost.Record(id)
	}
	return err
}
