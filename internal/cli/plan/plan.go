// Package plan shows what the controllers would do, with their own planners, and writes nothing.
package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
)

// Report is the output of `hawser plan -o json`.
type Report struct {
	Services []Service `json:"services"`
	// Routes and SecurityGroup are nil if the feature is off, or the plan is for a namespace or a Service.
	Routes        *Part `json:"routes,omitempty"`
	SecurityGroup *Part `json:"securityGroup,omitempty"`
}

// Service is the plan for one Service.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Skipped says why the controller leaves the Service alone.
	Skipped   string          `json:"skipped,omitempty"`
	Addresses []netip.Addr    `json:"addresses"`
	Steps     []cloud.Step    `json:"steps"`
	Problems  []cloud.Problem `json:"problems"`
	// Waiting names work that the cloud is still doing. The steps are known only after it.
	Waiting string `json:"waiting,omitempty"`
	// Readiness is what LoadBalancerReady would say now. It is nil for a Service that is being deleted.
	Readiness *cloud.Readiness `json:"readiness,omitempty"`
	// Error is set if no plan could be made.
	Error string `json:"error,omitempty"`
	// partial is set if the defaults are unknown, so that the plan has no changes of settings.
	partial bool
}

// Plan plans the matching Services. An empty namespace or name matches all.
func Plan(ctx context.Context, v *view.View, namespace, name string) (Report, error) {
	report := Report{Services: []Service{}}
	services, err := v.Select(namespace, name)
	if err != nil {
		return report, err
	}
	all, err := Each(ctx, services, func(s *corev1.Service) Service { return OfService(ctx, v, s, nil) })
	for _, planned := range all {
		if planned.Skipped == "" || name != "" {
			report.Services = append(report.Services, planned)
		}
	}
	return report, err
}

// OfService plans one Service. adoption is nil, except for `hawser adopt`.
func OfService(ctx context.Context, v *view.View, s *corev1.Service, adoption *cloud.Adoption) Service {
	result := Service{Namespace: s.Namespace, Name: s.Name, Addresses: []netip.Addr{}, Steps: []cloud.Step{}, Problems: []cloud.Problem{}}
	action := service.ActionOf(v.Options, s)
	if action == service.None {
		result.Skipped = "it is no LoadBalancer Service of this controller"
		return result
	}
	snapshot, err := v.Snapshot(ctx, s, action == service.Release)
	snapshot.Adopt = adoption
	var plan *cloud.Plan
	if err == nil {
		plan, snapshot, err = v.Plan(ctx, snapshot)
	}
	if pending, ok := errors.AsType[*cloud.Pending](err); ok {
		plan, err = &cloud.Plan{Waiting: pending}, nil
	}
	if err != nil {
		result.Error = err.Error()
		return result
	}
	result.Addresses = append(result.Addresses, plan.Addresses...)
	result.Steps = append(result.Steps, plan.Steps...)
	if plan.Waiting != nil {
		result.Waiting = plan.Waiting.What
	}
	verdict := service.StatusOf(v, snapshot, plan)
	result.Problems = append(result.Problems, verdict.Problems...)
	if action == service.Serve {
		result.Readiness = &verdict.Readiness
	}
	result.partial = snapshot.Defaults == nil
	return result
}

func (s Service) notReady() bool { return s.Readiness != nil && !s.Readiness.Ready }

func (r Report) parts() []*Part {
	return slices.DeleteFunc([]*Part{r.Routes, r.SecurityGroup}, func(p *Part) bool { return p == nil })
}

// Differs reports whether the cloud differs, or may differ, from what a Service or Node needs.
func (r Report) Differs() bool {
	return slices.ContainsFunc(r.parts(), (*Part).differs) || slices.ContainsFunc(r.Services, func(s Service) bool {
		deleting := s.Readiness == nil && s.Skipped == ""
		return len(s.Steps) > 0 || s.notReady() || s.partial || deleting && (s.Waiting != "" || len(s.Problems) > 0)
	})
}

// Counts holds the totals of a report.
type Counts struct {
	Steps, Disruptive, Billed int
	// Failed counts the plans that could not be made.
	Failed int
}

// Counts totals the report.
func (r Report) Counts() (n Counts) {
	parts := r.parts()
	for _, s := range r.Services {
		parts = append(parts, &Part{Steps: s.Steps, Error: s.Error})
	}
	for _, p := range parts {
		if p.Error != "" {
			n.Failed++
		}
		n.Steps += len(p.Steps)
		for _, step := range p.Steps {
			if step.Disruptive {
				n.Disruptive++
			}
			if step.Billed {
				n.Billed++
			}
		}
	}
	return n
}

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	var b strings.Builder
	notReady := 0
	for _, s := range r.Services {
		s.Write(&b)
		if s.notReady() {
			notReady++
		}
	}
	r.Routes.write(&b, "Pod routes")
	r.SecurityGroup.write(&b, "Nodes' security group")
	n := r.Counts()
	fmt.Fprintf(&b, "Services: %d. Steps: %d, of which %d could cut traffic", len(r.Services), n.Steps, n.Disruptive)
	if n.Billed > 0 {
		fmt.Fprintf(&b, " and %d would change the bill", n.Billed)
	}
	fmt.Fprintf(&b, ". Errors: %d.", n.Failed)
	if notReady > 0 {
		fmt.Fprintf(&b, " Not ready: %d.", notReady)
	}
	b.WriteString("\n")
	_, err := io.WriteString(out, b.String())
	return err
}

// Write adds the plan as text.
func (s Service) Write(b *strings.Builder) {
	fmt.Fprintf(b, "%s/%s", s.Namespace, s.Name)
	for _, address := range s.Addresses {
		fmt.Fprintf(b, " %s", address)
	}
	switch {
	case s.Skipped != "":
		b.WriteString(": skipped, " + s.Skipped)
	case s.Error != "":
		b.WriteString(": no plan: " + s.Error)
	case s.Waiting != "":
		b.WriteString(": waiting for " + s.Waiting)
	case s.partial:
		b.WriteString(": only members are compared, since the defaults are unknown")
	case len(s.Steps) == 0 && s.notReady():
		b.WriteString(": not ready, and no step can mend that")
	case len(s.Steps) == 0:
		b.WriteString(": nothing to do")
	}
	b.WriteString("\n")
	writeFindings(b, s.Steps, s.Problems)
}

var signs = map[cloud.Verb]string{cloud.Create: "+", cloud.Add: "+", cloud.Update: "~", cloud.Delete: "-", cloud.Remove: "-"}

func writeFindings(b *strings.Builder, steps []cloud.Step, problems []cloud.Problem) {
	for _, step := range steps {
		fmt.Fprintf(b, "  %s %s", signs[step.Verb], cloud.Step{Verb: step.Verb, Resource: step.Resource, Reason: step.Reason})
		if step.Disruptive {
			b.WriteString("  [could cut traffic]")
		}
		if step.Billed {
			b.WriteString("  [changes the bill]")
		}
		b.WriteString("\n")
		for _, change := range step.Changes {
			fmt.Fprintf(b, "      %s\n", change)
		}
	}
	for _, problem := range problems {
		fmt.Fprintf(b, "  ! %s: %s\n", problem.Reason, problem.Message)
	}
	b.WriteString("\n")
}
