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

func (c *controller) problems(p pass, overdue []string, err error) (problems []cloud.Problem) {
	if p.plan != nil {
		problems = slices.Clone(p.plan.Problems)
		if defaults, why := c.View.Defaults.Current(); defaults == nil {
			problems = append(problems, cloud.Problem{Reason: cloud.ReasonInvalidDefaults, Message: why, Blocking: len(p.plan.Addresses) == 0})
		}
	}
	if len(overdue) > 0 {
		problems = append(problems, cloud.Warning(cloud.ReasonGateTimedOut, "let %s turn ready after %s without a passed health check; "+
			"check the probe's settings and the security groups", cloud.Summarize(overdue), readiness.Limit))
	}
	if _, pending := errors.AsType[*cloud.Pending](err); err != nil && !pending {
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
	_, pending := errors.AsType[*cloud.Pending](err)
	steps, earlier := slices.Concat(t.asked, p.done), len(t.asked) > 0
	t.asked = nil
	switch {
	case pending && (earlier || p.plan != nil && p.plan.Waiting != nil) && len(steps) < mostUntold:
		t.asked = steps
	case ready && (!isReady(t.service) || !backendsOnly(steps)):
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsured, strings.TrimSuffix("Ensured load balancer: "+describe(steps), ": "))
	case earlier && err != nil, len(steps) > 0 && (p.plan == nil || len(p.plan.Addresses) == 0) && len(t.service.Status.LoadBalancer.Ingress) == 0:
		// The cloud may have failed one of them after accepting it, or there is no load balancer yet.
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonEnsuring, "Asked the cloud to "+describe(steps))
	case len(steps) > 0:
		c.event(t.service, corev1.EventTypeNormal, cloud.ReasonUpdated, "Updated load balancer: "+describe(steps))
	}
}

func (c *controller) reportEnsured(ctx context.Context, t *tracked, p pass, overdue []string, err error) error {
	problems := c.problems(p, overdue, err)
	blockers := slices.DeleteFunc(slices.Clone(problems), func(problem cloud.Problem) bool { return !problem.Blocking })
	wasReady := isReady(t.service)
	ready := len(blockers) == 0 && err == nil
	c.warn(ctx, t, problems, p.plan != nil)
	c.announceWait(t, cloud.ReasonEnsuring, err)
	if p.plan != nil && p.plan.Paused {
		return nil
	}
	c.announceSteps(t, p, ready, err)
	return c.patch(ctx, t, func(s *corev1.Service) {
		if s.Spec.Type != corev1.ServiceTypeLoadBalancer || s.DeletionTimestamp != nil {
			// It changed during this sync, and the next one cleans up.
			return
		}
		if p.plan != nil && len(p.plan.Addresses) > 0 {
			addFinalizer(s)
			setPlacement(s, p.plan.Placement)
			setAddresses(s, p.plan.Addresses, p.plan.Proxied)
		} else if defaults, _ := c.View.Defaults.Current(); defaults == nil && s.Spec.LoadBalancerClass == nil && conditionOf(s) == nil {
			// The condition would claim a Service that the unreadable defaults may leave to another controller.
			return
		}
		switch {
		case ready:
			setCondition(s, true, cloud.ReasonEnsured, "The load balancer is as the Service asks, and every port has backends.")
		case wasReady && (p.plan == nil && !p.planned || len(blockers) == 0):
			// A cloud that cannot be asked, or a change under way, does not make a working load balancer less ready.
		case len(blockers) > 0:
			messages := make([]string, len(blockers))
			for i, b := range blockers {
				messages[i] = b.Message
			}
			setCondition(s, false, blockers[0].Reason, strings.Join(messages, ". "))
		default:
			setCondition(s, false, cloud.ReasonEnsuring, err.Error())
		}
	})
}

func (c *controller) reportReleased(ctx context.Context, t *tracked, p pass, err error) error {
	current := c.view.Service(view.NameOf(t.service))
	exists := current != nil && current.UID == t.service.UID
	c.announceWait(t, cloud.ReasonDeleting, err)
	if t.deleted = append(t.deleted, p.done...); err != nil {
		problem := cloud.Failure(cloud.ReasonDeleteFailed, err)
		if _, pending := errors.AsType[*cloud.Pending](err); pending {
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
