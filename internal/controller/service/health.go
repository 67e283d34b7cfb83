package service

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
)

// ConditionHealthy is true when every port has a member that passes the cloud's health check.
const ConditionHealthy = "LoadBalancerHealthy"

const (
	// startTime is how long the members of a new or edited load balancer get to pass their first health checks.
	startTime = time.Minute
	// staleAfter is the number of drift periods without a reading after which the members' health counts as unknown.
	staleAfter = 3
)

// healthState is what the controller remembers of the health of a Service's members. It belongs to the Service's worker.
type healthState struct {
	// readAt is the time of the latest reading, or since when one is awaited.
	readAt time.Time
	// changing is set while a change of settings is under way, and changedAt is when one last was.
	changing  bool
	changedAt time.Time
	// warnedAt is when the last Warning event was sent.
	warnedAt time.Time
	// readyEndpoints is as of the last sync, if synced is set.
	readyEndpoints int
	synced         bool
	// pollsLeft counts down through [healthPolls].
	pollsLeft int
}

// reportHealth updates the condition and the metrics of members after a sync. err is the sync's failure.
func (c *controller) reportHealth(ctx context.Context, t *tracked, r syncResult, err error) error {
	if conditionOf(t.service) == nil || !wantsBalancer(t.service) {
		return nil
	}
	if servesNothing(r.plan) {
		t.series.setMembers(t.service, nil)
		return c.dropHealth(ctx, t)
	}
	t.health.noteChanges(r, err)
	health, known := c.judgeHealth(t, r.plan)
	c.pollHealth(t, r, known, err)
	if !known {
		return nil
	}
	var before metav1.Condition
	if condition := healthOf(t.service); condition != nil {
		before = *condition
	}
	condition := metav1.Condition{Type: ConditionHealthy, Status: health.Status, Reason: string(health.Reason), Message: shorten(health.Message)}
	if err := c.patch(ctx, t, func(s *corev1.Service) { meta.SetStatusCondition(&s.Status.Conditions, condition) }); err != nil {
		return err
	}
	c.announceHealth(t, before, health)
	return nil
}

// servesNothing reports whether the Service's load balancer is another's, so that its members say nothing of this Service.
func servesNothing(plan *cloud.Plan) bool {
	if plan == nil || len(plan.Addresses) > 0 {
		return false
	}
	_, found := cloud.FindProblem(plan.Problems, cloud.ReasonTransferred, cloud.ReasonPredecessor)
	return found
}

func (h *healthState) noteChanges(r syncResult, err error) {
	if h.changing || !backendsOnly(r.done) {
		h.changedAt, h.changing = time.Now(), cloud.IsPending(err)
	}
}

// judgeHealth returns false if the condition is to stay as it is. plan is nil if planning failed.
func (c *controller) judgeHealth(t *tracked, plan *cloud.Plan) (health cloud.Health, known bool) {
	h := &t.health
	// A Service that never had an address has no members to speak of.
	served := len(t.service.Status.LoadBalancer.Ingress) > 0 || healthOf(t.service) != nil
	paused := plan != nil && plan.Paused
	tooOld := func(at time.Time) bool { return time.Since(at) > max(staleAfter*c.DriftPeriod, time.Minute) }
	read := plan != nil && len(plan.Health) > 0 && !tooOld(plan.HealthAt)
	fresh := read && plan.HealthAt.After(h.readAt)
	switch {
	case fresh:
		h.readAt = plan.HealthAt
	case h.readAt.IsZero(), paused, !served:
		h.readAt = time.Now()
	}
	switch {
	case paused:
		t.series.setMembers(t.service, nil)
		return cloud.Health{Status: metav1.ConditionUnknown, Reason: cloud.ReasonPaused, Message: "The members of a paused Service are not read."}, served
	case !read && tooOld(h.readAt):
		t.series.setMembers(t.service, nil)
		message := fmt.Sprintf("The members' health has not been read in %d drift checks. Run hawser doctor for the cause.", staleAfter)
		return cloud.Health{Status: metav1.ConditionUnknown, Reason: cloud.ReasonHealthUnreadable, Message: message}, true
	case !read:
		return health, false
	}
	t.series.setMembers(t.service, plan.Health)
	prior := cloud.PriorNone
	if meta.IsStatusConditionFalse(t.service.Status.Conditions, ConditionHealthy) {
		prior = cloud.PriorDown
	} else if h.starting() {
		prior = cloud.PriorStarting
	}
	health = cloud.JudgeHealth(plan.Health, prior)
	if isHealthy(t.service) && health.Status == metav1.ConditionTrue {
		// The counts wait for a reading. Otherwise every Node that joins would cost each Service two writes.
		return health, fresh
	}
	return health, served
}

func (h *healthState) starting() bool { return time.Since(h.changedAt) < startTime }

// announceHealth sends an event if more than the counts has changed, and repeats a warning before it expires.
func (c *controller) announceHealth(t *tracked, before metav1.Condition, health cloud.Health) {
	changed := before.Reason != string(health.Reason)
	switch {
	case health.Status == metav1.ConditionFalse:
		if changed || time.Since(t.health.warnedAt) >= repeatAfter {
			t.health.warnedAt = time.Now()
			c.event(t.service, corev1.EventTypeWarning, health.Reason, health.Message)
		}
	case !changed, health.Reason == cloud.ReasonPaused:
		// A pause has an event of its own.
	case health.Status == metav1.ConditionTrue || before.Reason != "":
		c.event(t.service, corev1.EventTypeNormal, health.Reason, health.Message)
	}
}

// dropHealth removes the condition from a Service whose members are no longer watched.
func (c *controller) dropHealth(ctx context.Context, t *tracked) error {
	if err := c.patch(ctx, t, removeHealth); err != nil {
		return err
	}
	t.health = healthState{}
	return nil
}

func healthOf(s *corev1.Service) *metav1.Condition {
	return meta.FindStatusCondition(s.Status.Conditions, ConditionHealthy)
}

func isHealthy(s *corev1.Service) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, ConditionHealthy)
}

func removeHealth(s *corev1.Service) {
	meta.RemoveStatusCondition(&s.Status.Conditions, ConditionHealthy)
}
