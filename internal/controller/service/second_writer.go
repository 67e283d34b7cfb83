package service

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

// removalAge is how long a removed member is remembered. A second writer adds it again at its next drift check.
const removalAge = time.Hour

// removedMembers remembers which members the controller has removed from one load balancer.
type removedMembers map[netip.AddrPort]removedMember

type removedMember struct {
	at time.Time
	// seenGone is the time of the last plan that lacked the member. On OCI an accepted removal takes a while, and may still fail.
	seenGone time.Time
}

// gone returns the value for [cloud.Snapshot.Removed].
func (m removedMembers) gone() map[netip.AddrPort]time.Time {
	gone := map[netip.AddrPort]time.Time{}
	for member, removal := range m {
		if !removal.seenGone.IsZero() {
			gone[member] = removal.seenGone
		}
	}
	return gone
}

// forgetAdded is called before the steps run, since one that gets no answer may take effect too.
func (m removedMembers) forgetAdded(steps []cloud.Step) {
	for _, step := range steps {
		for _, member := range step.Adds {
			delete(m, member)
		}
	}
}

// record takes in the steps that the cloud has accepted, and the plan after them, which may be nil.
func (m removedMembers) record(done []cloud.Step, plan *cloud.Plan) {
	for _, step := range done {
		for _, member := range step.Removes {
			m[member] = removedMember{at: time.Now()}
		}
	}
	if plan == nil {
		return
	}
	if _, lost := cloud.FindProblem(plan.Problems, cloud.ReasonTransferred); lost {
		// The new owner may be the one whose members were removed, and it has every right to add them again.
		clear(m)
	}
	if plan.HasMember == nil {
		return
	}
	for member, removal := range m {
		switch {
		case plan.HasMember(member):
		case time.Since(removal.at) > removalAge:
			delete(m, member)
		default:
			m[member] = removedMember{at: removal.at, seenGone: time.Now()}
		}
	}
}

// recallMembers tells the provider which members were the Service's own, so that a pod that has gone is not taken for a second writer's.
func (t *tracked) recallMembers(snapshot *cloud.Snapshot) {
	pods := map[netip.Addr]bool{}
	if snapshot.Contested {
		maps.Copy(pods, t.ownPods)
	}
	for _, endpoint := range snapshot.Endpoints {
		if endpoint.State != cloud.EndpointDown {
			pods[endpoint.Address] = true
		}
	}
	t.ownPods = pods
	snapshot.Removed, snapshot.OwnPods = t.removed.gone(), pods
}

// noteSecondWriter remembers the version of the Service that has a second writer. A plan that waits does not tell.
func (t *tracked) noteSecondWriter(plan *cloud.Plan) {
	switch _, found := plan.SecondWriter(); {
	case found:
		t.contested = t.service
	case plan.Waiting == nil && !plan.Paused:
		t.contested = nil
	}
}

// holdForSecondWriter keeps a deleted Service's load balancer while the other writer's members serve, since it is its too.
func (c *controller) holdForSecondWriter(ctx context.Context, t *tracked) error {
	served := t.contested
	if served == nil && view.Contested(t.service) {
		served = t.service
	}
	if served == nil {
		return nil
	}
	// Without its endpoints, the Service's own pods would look like the other writer's. A release reads no Secret, so this cannot fail.
	snapshot, _ := c.view.Snapshot(ctx, served, true)
	snapshot.Release, snapshot.Contested, snapshot.NotBefore = false, true, time.Now().Add(-c.DriftPeriod)
	t.recallMembers(snapshot)
	plan, err := c.View.Balancers.Plan(ctx, snapshot)
	if err != nil {
		return err
	}
	problem, found := plan.SecondWriter()
	switch {
	case found:
		c.warn(ctx, t, []cloud.Problem{problem}, true)
		if !c.isVanished(string(t.service.UID)) {
			err = c.patch(ctx, t, func(s *corev1.Service) { setCondition(s, false, problem.Reason, problem.Message) })
		}
		return cmp.Or[error](err, &cloud.Pending{What: "the second writer's members to go", After: c.DriftPeriod})
	case plan.Waiting != nil:
		return plan.Waiting
	}
	t.contested = nil
	return nil
}
