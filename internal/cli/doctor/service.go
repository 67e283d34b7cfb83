package doctor

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
)

// examination is one Service with what the planner and the provider say of it.
type examination struct {
	*cloud.Snapshot
	plan    *cloud.Plan
	verdict service.Verdict
	path    cloud.Path
}

func checkService(ctx context.Context, v *view.View, examiner cloud.Diagnoser, s *corev1.Service) cloud.Check {
	name, duty := "Service "+view.NameOf(s).String(), service.ActionOf(v.Options, s)
	if duty == service.None {
		return cloud.Skipped.Of(name, "it is no LoadBalancer Service of this controller")
	}
	var e examination
	var err error
	if e.Snapshot, err = v.Snapshot(ctx, s, duty == service.Release); err == nil {
		e.plan, e.Snapshot, err = v.Plan(ctx, e.Snapshot)
	}
	if err == nil && !e.Release {
		e.path, err = examiner.Path(ctx, e.Snapshot)
	}
	if cloud.IsPending(err) {
		return cloud.Warned.Of(name, "%v", err)
	}
	if err != nil {
		return cloud.Failed.Of(name, "%s", cloud.Describe(err))
	}
	e.verdict = service.Judge(v, e.Snapshot, e.plan)
	checks := append(e.problems(), e.progress()...)
	if e.Release {
		return group(name, "its load balancer is being deleted", checks)
	}
	// What is missing is a consequence if a cause is known, and otherwise still to come.
	missing := cloud.Warned
	if tally(checks, cloud.Failed) > 0 || slices.ContainsFunc(e.verdict.Problems, func(p cloud.Problem) bool { return p.Blocking }) {
		missing = cloud.Affected
	}
	checks = append(checks, e.address(missing))
	for _, port := range e.path.Ports {
		checks = append(checks, e.port(port, missing))
	}
	if !e.verdict.Ready && e.verdict.Reason != cloud.ReasonEnsuring && tally(checks, cloud.Failed) == 0 {
		// No link of the path shows the cause, as with an edit that waits while the Service is paused.
		checks = append(checks, cloud.Failed.Of(service.ConditionReady, "%s", e.verdict.Message))
	}
	return group(name, strings.Join(e.published(), ", "), checks)
}

func checkOf(name string, p cloud.Problem) cloud.Check {
	if p.Blocking {
		return cloud.Failed.Of(name, "%s", p.Message)
	}
	return cloud.Warned.Of(name, "%s", p.Message)
}

// problems leaves out those that have a place on the path.
func (e examination) problems() (checks []cloud.Check) {
	for _, p := range e.verdict.Problems {
		if p.Reason == cloud.ReasonInvalidDefaults && !p.Blocking {
			// The check of the defaults says that once, for all Services.
			continue
		}
		if !slices.ContainsFunc(e.path.Ports, func(way cloud.PortPath) bool { return p.Port == cloud.PortOf(way.Port) }) {
			checks = append(checks, checkOf(string(p.Reason), p))
		}
	}
	return checks
}

// progress adds what only the controller can know, such as a write that the cloud refuses or a Secret that it may not read.
func (e examination) progress() []cloud.Check {
	condition := meta.FindStatusCondition(e.Service.Status.Conditions, service.ConditionReady)
	if condition != nil && condition.Status == metav1.ConditionFalse && !e.plan.Paused {
		reason := cloud.Reason(condition.Reason)
		known := slices.ContainsFunc(e.verdict.Problems, func(p cloud.Problem) bool { return p.Blocking && p.Reason == reason })
		if !known && reason != cloud.ReasonEnsuring && reason != cloud.ReasonDeleting {
			return []cloud.Check{cloud.Failed.Of(condition.Reason, "%s", condition.Message)}
		}
	}
	if e.plan.Waiting != nil {
		return []cloud.Check{cloud.Warned.Of("pending", "%v", e.plan.Waiting)}
	}
	if len(e.plan.Steps) == 0 {
		return nil
	}
	pending := cloud.Warned.Of("pending", "%s, beginning with: %s", count(len(e.plan.Steps), "step"), e.plan.Steps[0])
	if condition == nil {
		return []cloud.Check{pending.FixedBy("no Hawser has taken the Service up; if that lasts, see the check of the controllers above")}
	}
	return []cloud.Check{pending.FixedBy("if that lasts, see kubectl describe service and hawser plan")}
}

func (e examination) published() (addresses []string) {
	for _, ingress := range e.Service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, ingress.IP+ingress.Hostname)
	}
	return addresses
}

func (e examination) address(missing cloud.Verdict) cloud.Check {
	const name = "address"
	published := e.published()
	shown := strings.Join(published, ", ")
	switch {
	case e.path.Frontend == "" && len(published) > 0:
		return cloud.Failed.Of(name, "the status shows %s, but the cloud holds nothing of this Service", shown).
			FixedBy("check the project and --cluster-name, and that no other controller serves LoadBalancer Services")
	case len(published) == 0:
		return missing.Of(name, "none yet")
	case len(e.plan.Addresses) > 0 && !slices.EqualFunc(published, e.plan.Addresses, func(text string, a netip.Addr) bool { return text == a.String() }):
		return cloud.Failed.Of(name, "the status shows %s, but %s has %v", shown, e.path.Frontend, e.plan.Addresses).
			FixedBy("switch off any other controller that serves LoadBalancer Services, such as ServiceLB or MetalLB")
	case len(e.plan.Addresses) == 0 && !e.plan.Paused && !e.plan.Withdrawn && missing == cloud.Affected:
		return missing.Of(name, "the status shows %s, and stays as it is until the failure above is mended", shown)
	case len(e.plan.Addresses) == 0 && !e.plan.Paused:
		return missing.Of(name, "the status shows %s, which %s does not serve yet", shown, e.path.Frontend)
	}
	return cloud.Passed.Of(name, "%s, on %s", shown, e.path.Frontend)
}
