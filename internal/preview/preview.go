// Package preview shows what the Service controller would do, with its own planner, and writes nothing.
package preview

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
)

// Report is the output of `hawser plan -o json`.
type Report struct {
	Services []Service `json:"services"`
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
	// Error is set if no plan could be made.
	Error string `json:"error,omitempty"`
}

// Plan plans the Services of a namespace, or with an empty one of the cluster. A name narrows that to one.
func Plan(ctx context.Context, v *view.View, namespace, name string) (Report, error) {
	report := Report{Services: []Service{}}
	services, err := v.Select(namespace, name)
	if err != nil {
		return report, err
	}
	for _, s := range services {
		if planned := planOne(ctx, v, s); planned.Skipped == "" || name != "" {
			report.Services = append(report.Services, planned)
		}
	}
	return report, ctx.Err()
}

func planOne(ctx context.Context, v *view.View, s *corev1.Service) Service {
	result := Service{Namespace: s.Namespace, Name: s.Name, Addresses: []netip.Addr{}, Steps: []cloud.Step{}, Problems: []cloud.Problem{}}
	duty := service.DutyOf(v.Options, s)
	if duty == service.None {
		result.Skipped = "it is no LoadBalancer Service of this controller"
		return result
	}
	snapshot, err := v.Snapshot(ctx, s, duty == service.Release)
	var plan *cloud.Plan
	if err == nil {
		plan, err = v.Balancers.Plan(ctx, snapshot)
	}
	if err != nil {
		result.Error = err.Error()
		return result
	}
	result.Addresses, result.Steps = append(result.Addresses, plan.Addresses...), append(result.Steps, plan.Steps...)
	result.Problems = append(result.Problems, plan.Problems...)
	if plan.Waiting != nil {
		result.Waiting = plan.Waiting.What
	}
	if defaults, why := v.Defaults.Current(); defaults == nil {
		result.Problems = append(result.Problems, cloud.Blocker(cloud.ReasonInvalidDefaults, "%s", why))
	}
	return result
}

// Counts returns the number of steps, of those that could cut traffic, and of Services without a plan.
func (r Report) Counts() (steps, disruptive, failed int) {
	for _, s := range r.Services {
		if s.Error != "" {
			failed++
		}
		for _, step := range s.Steps {
			if steps++; step.Disruptive {
				disruptive++
			}
		}
	}
	return steps, disruptive, failed
}

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	var b strings.Builder
	for _, s := range r.Services {
		s.write(&b)
	}
	steps, disruptive, failed := r.Counts()
	fmt.Fprintf(&b, "Services: %d. Steps: %d, of which %d could cut traffic. Errors: %d.\n", len(r.Services), steps, disruptive, failed)
	_, err := io.WriteString(out, b.String())
	return err
}

func (s Service) write(b *strings.Builder) {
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
	case len(s.Steps) == 0:
		b.WriteString(": nothing to do")
	}
	b.WriteString("\n")
	for _, step := range s.Steps {
		sign := map[cloud.Verb]string{cloud.Create: "+", cloud.Add: "+", cloud.Update: "~", cloud.Delete: "-", cloud.Remove: "-"}[step.Verb]
		fmt.Fprintf(b, "  %s %s", sign, cloud.Step{Verb: step.Verb, Resource: step.Resource, Reason: step.Reason})
		if step.Disruptive {
			b.WriteString("  [could cut traffic]")
		}
		b.WriteString("\n")
		for _, change := range step.Changes {
			fmt.Fprintf(b, "      %s\n", change)
		}
	}
	for _, problem := range s.Problems {
		fmt.Fprintf(b, "  ! %s: %s\n", problem.Reason, problem.Message)
	}
	b.WriteString("\n")
}
