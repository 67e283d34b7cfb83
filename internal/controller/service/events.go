package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/readiness"
	"hawser.io/hawser/internal/controller/view"
)

// repeatAfter renews a standing warning before the API server forgets it, which by default takes an hour.
const repeatAfter = 30 * time.Minute

// NewRecorder returns a recorder that limits events by reason, so that a busy rollout cannot drown a warning.
func NewRecorder(ctx context.Context, client kubernetes.Interface) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
		QPS:         1. / 30,
		// Every problem of a Service stays an event of its own.
		MaxEvents: 25,
	}))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "service-controller"})
}

func shorten(message string) string {
	const most = 1000
	if message = strings.ReplaceAll(message, "\n", "; "); len(message) > most {
		return strings.ToValidUTF8(message[:most], "") + "..."
	}
	return message
}

func (c *controller) event(service *corev1.Service, eventType string, reason cloud.Reason, message string) {
	c.Recorder.Event(service, eventType, string(reason), shorten(message))
}

func describe(steps []cloud.Step) string {
	texts := make([]string, len(steps))
	for i, step := range steps {
		texts[i] = step.String()
	}
	return strings.Join(texts, "; ")
}

// warn sends the problems that are new, and forgets those that have gone.
func (c *controller) warn(ctx context.Context, t *tracked, problems []cloud.Problem, complete bool) {
	standing := map[cloud.Problem]time.Time{}
	if !complete {
		for problem, at := range t.warned {
			if time.Since(at) < repeatAfter {
				standing[problem] = at
			}
		}
	}
	for _, problem := range problems {
		at := t.warned[problem]
		if time.Since(at) >= repeatAfter {
			at = time.Now()
			c.event(t.service, corev1.EventTypeWarning, problem.Reason, problem.Message)
			klog.FromContext(ctx).V(1).Info("Warned about a Service", "reason", problem.Reason, "message", problem.Message)
		}
		standing[problem] = at
	}
	t.warned = standing
}

// announceWait shows what a sync waits for, once. kubectl describe prints a Service's events but not its conditions.
func (c *controller) announceWait(t *tracked, reason cloud.Reason, err error) {
	var what string
	if pending, ok := errors.AsType[*cloud.Pending](err); ok {
		what = pending.What
	}
	if what != "" && what != t.waiting {
		c.event(t.service, corev1.EventTypeNormal, reason, "Waiting for "+what)
	}
	t.waiting = what
}

// failures are the problems that come from running a plan, and not from the plan.
func failures(p pass, overdue []string, err error) (problems []cloud.Problem) {
	if len(overdue) > 0 {
		problems = append(problems, cloud.Warning(cloud.ReasonGateTimedOut, "let %s turn ready after %s without a passed health check; "+
			"check the probe's settings and the security groups", cloud.Summarize(overdue), readiness.Limit))
	}
	if err != nil && !cloud.IsPending(err) {
		reason := cloud.ReasonSyncFailed
		if p.backendsOnly {
			reason = cloud.ReasonUpdateFailed
		}
		problems = append(problems, cloud.Failure(reason, err))
	}
	return problems
}

// mostUntold bounds the steps that wait for the end of a change, which under constant churn never comes.
const mostUntold = 20

// announceSteps tells of a change once the cloud has carried it out, however many syncs that takes.
func (c *controller) announceSteps(t *tracked, p pass, ready bool, err error) {
	if p.drift && len(p.done) > 0 {
		driftRepairs.WithLabelValues().Inc()
		c.event(t.service, corev1.EventTypeWarning, cloud.ReasonDriftRepaired, "The cloud differed from the Service, and was put back: "+describe(p.done))
		return
	}
	pending := cloud.IsPending(err)
	steps, earlier := slices.Concat(t.asked, p.done), len(t.asked) > 0
	t.asked = nil
	switch {
	case pending && (earlier || p.plan != nil && p.plan.Waiting != nil) && len(steps) < mostUntold:
		t.asked = steps
	case ready && !isReady(t.service) && len(steps) > 0 && backendsOnly(steps):
		// A port was without backends for a while.
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonUpdated, "Updated load balancer: "+describe(steps))
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsured, "Ensured load balancer")
	case ready && (!isReady(t.service) || !backendsOnly(steps)):
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsured, strings.TrimSuffix("Ensured load balancer: "+describe(steps), ": "))
	case earlier && err != nil, len(steps) > 0 && (p.plan == nil || len(p.plan.Addresses) == 0) && len(t.service.Status.LoadBalancer.Ingress) == 0:
		// The cloud may have failed one of them after accepting it, or there is no load balancer yet.
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsuring, "Asked the cloud to "+describe(steps))
	case len(steps) > 0:
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonUpdated, "Updated load balancer: "+describe(steps))
	}
}

// reportEdit withdraws the condition from a Service that has been edited. It comes before the first look at the
// cloud, which may take long.
func (c *controller) reportEdit(ctx context.Context, t *tracked, asked revision, reason cloud.Reason, message string) error {
	if !asked.editedSince(t.service) {
		return nil
	}
	t.share.set(share{"not_ready", t.share.unhealthy})
	return c.patch(ctx, t, func(s *corev1.Service) { setCondition(s, false, reason, message) })
}

func (c *controller) reportEnsured(ctx context.Context, t *tracked, p pass, overdue []string, err error) error {
	// The first plan may have shown a difference that the second hides while the cloud works on it.
	applied := p.asked.appliedTo(t.service) && !p.lacking
	verdict := judge(c.view, p.plan, err, applied)
	paused := p.plan != nil && p.plan.Paused
	t.observeService(p.plan, verdict.Ready)
	c.warn(ctx, t, append(verdict.Problems, failures(p, overdue, err)...), p.plan != nil)
	c.announceWait(t, cloud.ReasonEnsuring, err)
	if paused && conditionOf(t.service) == nil {
		return nil
	}
	if !paused {
		c.announceSteps(t, p, verdict.Ready && err == nil, err)
	}
	return c.patch(ctx, t, func(s *corev1.Service) {
		if !wantsBalancer(s) {
			// It changed during this sync, and the next one cleans up.
			return
		}
		if p.plan != nil && (len(p.plan.Addresses) > 0 || p.plan.Withdrawn) {
			addFinalizer(s)
			setPlacement(s, p.plan.Placement)
			setAddresses(s, p.plan.Addresses, p.plan.Proxied)
		} else if defaults, _ := c.View.Defaults.Current(); defaults == nil && s.Spec.LoadBalancerClass == nil && conditionOf(s) == nil {
			// The condition would claim a Service that the unreadable defaults may leave to another controller.
			return
		}
		switch {
		case !verdict.Ready:
			setCondition(s, false, verdict.Reason, verdict.Message)
		case p.plan != nil && !paused && p.asked.defaults != "":
			// Otherwise the verdict rests on the condition as it is, and on the revision that it names.
			setCondition(s, true, verdict.Reason, verdict.Message+p.asked.String())
		}
	})
}

func (c *controller) reportReleased(ctx context.Context, t *tracked, p pass, err error) error {
	current := c.view.Service(view.NameOf(t.service))
	exists := current != nil && current.UID == t.service.UID
	c.announceWait(t, cloud.ReasonDeleting, err)
	if t.deleted = append(t.deleted, p.done...); err != nil {
		problem := cloud.Failure(cloud.ReasonDeleteFailed, err)
		if cloud.IsPending(err) {
			problem.Reason = cloud.ReasonDeleting
			if p.plan != nil {
				// What is kept has lost its mark by the time of the last plan.
				c.warn(ctx, t, p.plan.Problems, false)
			}
		} else {
			c.warn(ctx, t, []cloud.Problem{problem}, true)
		}
		if !exists {
			return err
		}
		return errors.Join(err, c.patch(ctx, t, func(s *corev1.Service) { setCondition(s, false, problem.Reason, problem.Message) }))
	}
	c.warn(ctx, t, p.plan.Problems, true)
	if len(t.deleted) > 0 {
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonDeleted, "Deleted load balancer: "+describe(t.deleted))
		t.deleted = nil
	}
	if !exists || p.plan.Paused {
		return nil
	}
	if ActionOf(c.View, current) == Release {
		// Its class may have changed during this sync.
		c.track(current)
	}
	if wantsBalancer(t.service) {
		// After a change of class, only the condition says whose the finalizer is, so both go at once.
		return c.patch(ctx, t, func(s *corev1.Service) { clearStatus(s); removeFinalizers(s) })
	}
	// The finalizer goes last: once it has gone, so may the Service.
	if err := c.patch(ctx, t, clearStatus); err != nil {
		return err
	}
	if err := c.patch(ctx, t, removeFinalizers); err != nil {
		return err
	}
	// The reply to removing the last finalizer shows the Service as it was before.
	removeFinalizers(t.service)
	return nil
}
