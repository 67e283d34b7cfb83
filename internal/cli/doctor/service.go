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

type diagnosis struct {
	*cloud.Snapshot
	plan    *cloud.Plan
	verdict service.Status
	path    cloud.Path
}

func checkService(ctx context.Context, v *view.View, diagnoser cloud.Diagnoser, s *corev1.Service) cloud.Check {
	name, action := "Service "+view.NameOf(s).String(), service.ActionOf(v.Options, s)
	if action == service.None {
		return cloud.Skipped.Of(name, "it is no LoadBalancer Service of this controller")
	}
	snapshot, err := v.Snapshot(ctx, s, action == service.Release)
	var d diagnosis
	if err == nil {
		d.plan, d.Snapshot, err = v.Plan(ctx, snapshot)
	}
	if err == nil && !d.Release {
		d.path, err = diagnoser.Path(ctx, d.Snapshot)
	}
	if cloud.IsPending(err) {
		return cloud.Warned.Of(name, "%v", err)
	}
	if err != nil {
		return cloud.Failed.Of(name, "%s", cloud.Describe(err))
	}
	d.verdict = service.StatusOf(v, d.Snapshot, d.plan)
	checks := append(d.problems(), d.progress()...)
	if d.Release {
		return group(name, "its load balancer is being deleted", checks)
	}
	// A missing address or listener is a symptom if some cause is known. Otherwise it is still being created.
	missing := cloud.Warned
	if tally(checks, cloud.Failed) > 0 || slices.ContainsFunc(d.verdict.Problems, func(p cloud.Problem) bool { return p.Blocking }) {
		missing = cloud.Affected
	}
	checks = append(checks, d.address(missing))
	for _, port := range d.path.Ports {
		checks = append(checks, d.port(port, missing))
	}
	if !d.verdict.Ready && d.verdict.Reason != cloud.ReasonEnsuring && tally(checks, cloud.Failed) == 0 {
		// No other check shows the cause, as with an edit that waits while the Service is paused.
		checks = append(checks, cloud.Failed.Of(service.ConditionReady, "%s", d.verdict.Message))
	}
	return group(name, strings.Join(d.published(), ", "), checks)
}

func checkOf(name string, p cloud.Problem) cloud.Check {
	if p.Blocking {
		return cloud.Failed.Of(name, "%s", p.Message)
	}
	return cloud.Warned.Of(name, "%s", p.Message)
}

// problems leaves out the problems that a port's check shows.
func (d diagnosis) problems() (checks []cloud.Check) {
	for _, p := range d.verdict.Problems {
		if p.Reason == cloud.ReasonInvalidDefaults && !p.Blocking {
			// checkDefaults reports this once for all Services.
			continue
		}
		if !slices.ContainsFunc(d.path.Ports, func(path cloud.PortPath) bool { return p.Port == cloud.PortOf(path.Port) }) {
			checks = append(checks, checkOf(string(p.Reason), p))
		}
	}
	return checks
}

// progress reports pending steps, and failures that only the controller sees, such as a refused write.
func (d diagnosis) progress() []cloud.Check {
	condition := meta.FindStatusCondition(d.Service.Status.Conditions, service.ConditionReady)
	if condition != nil && condition.Status == metav1.ConditionFalse && !d.plan.Paused {
		reason := cloud.Reason(condition.Reason)
		known := slices.ContainsFunc(d.verdict.Problems, func(p cloud.Problem) bool { return p.Blocking && p.Reason == reason })
		if !known && reason != cloud.ReasonEnsuring && reason != cloud.ReasonDeleting {
			return []cloud.Check{cloud.Failed.Of(condition.Reason, "%s", condition.Message)}
		}
	}
	if d.plan.Waiting != nil {
		return []cloud.Check{cloud.Warned.Of("pending", "%v", d.plan.Waiting)}
	}
	if len(d.plan.Steps) == 0 {
		return nil
	}
	pending := cloud.Warned.Of("pending", "%s, beginning with: %s", count(len(d.plan.Steps), "step"), d.plan.Steps[0])
	if condition == nil {
		return []cloud.Check{pending.FixedBy("no Hawser has taken the Service up; if that lasts, see the check of the controllers above")}
	}
	return []cloud.Check{pending.FixedBy("if that lasts, see kubectl describe service and hawser plan")}
}

func (d diagnosis) published() (addresses []string) {
	for _, ingress := range d.Service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, ingress.IP+ingress.Hostname)
	}
	return addresses
}

func (d diagnosis) address(missing cloud.Verdict) cloud.Check {
	const name = "address"
	published := d.published()
	shown := strings.Join(published, ", ")
	switch {
	case d.path.Frontend == "" && len(published) > 0:
		return cloud.Failed.Of(name, "the status shows %s, but the cloud holds nothing of this Service", shown).
			FixedBy("check the project and --cluster-name, and that no other controller serves LoadBalancer Services")
	case len(published) == 0:
		return missing.Of(name, "none yet")
	case len(d.plan.Addresses) > 0 && !slices.EqualFunc(published, d.plan.Addresses, func(s string, a netip.Addr) bool { return s == a.String() }):
		return cloud.Failed.Of(name, "the status shows %s, but %s has %v", shown, d.path.Frontend, d.plan.Addresses).
			FixedBy("switch off any other controller that serves LoadBalancer Services, such as ServiceLB or MetalLB")
	case len(d.plan.Addresses) == 0 && !d.plan.Paused && !d.plan.Withdrawn && missing == cloud.Affected:
		return missing.Of(name, "the status shows %s, and stays as it is until the failure above is mended", shown)
	case len(d.plan.Addresses) == 0 && !d.plan.Paused:
		return missing.Of(name, "the status shows %s, which %s does not serve yet", shown, d.path.Frontend)
	}
	return cloud.Passed.Of(name, "%s, on %s", shown, d.path.Frontend)
}
