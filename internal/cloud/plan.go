package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/setting"
)

// Balancers is a provider's side of the Service controller.
type Balancers interface {
	// Handles reports whether a Service of type LoadBalancer is this provider's to serve.
	Handles(service *corev1.Service, defaults *setting.Defaults) bool
	// Secrets names the Secrets that the Service's snapshot must hold: NAME in its namespace, or NAMESPACE/NAME.
	Secrets(service *corev1.Service) []string
	// Plan compares the snapshot with the cloud. It writes nothing.
	Plan(ctx context.Context, snapshot *Snapshot) (*Plan, error)
	// OwnedResources lists the resources that carry the mark of a Service of that cluster, from listings made after notBefore.
	OwnedResources(ctx context.Context, cluster string, notBefore time.Time) ([]OwnedResource, error)
	// Quotas lists the account's limits that the cloud tells, with their use as last seen.
	Quotas(ctx context.Context) []Quota
}

// Explorer is implemented by [Balancers] whose listings cover only a part of the account.
type Explorer interface {
	// Explore makes Holdings cover the places that the Services name, also in a process that has planned none of them.
	Explore(ctx context.Context, services []*corev1.Service, notBefore time.Time) error
}

// Plan holds the steps towards the wanted state, and describes the state before them.
// Planning again after the steps yields the outcome.
type Plan struct {
	Steps []Step
	// Lock names a resource that other Services may write to as well. The steps run while it is held.
	Lock string
	// Addresses is what the Service's status should show. Empty leaves the status as it is, unless Withdrawn is set.
	Addresses []netip.Addr
	// Withdrawn is set when the load balancer is there, and has no listener of the Service at any address.
	// One that is not found keeps its status, since wrong credentials look the same.
	Withdrawn bool
	// Proxied is set when clients inside the cluster must not bypass the load balancer.
	Proxied  bool
	Problems []Problem
	// Unhealthy counts the members that fail their health check.
	Unhealthy int
	// Admitted names the gated pods that may turn ready.
	Admitted []string
	// Watching is set while the plan depends on something that changes in the cloud by itself,
	// such as a member's health. The core plans again soon.
	Watching bool
	// Waiting is set while the cloud still works on a write that it has accepted. The plan has no steps until that ends.
	Waiting *Pending
	// Placement is what the provider needs to find or recognise the Service's resources, if an edit of the Service could hide
	// them. The core stores it before the first write, and every later snapshot has it.
	Placement string
	// Paused is set when the user has asked that nothing be done. The plan then says nothing about the cloud.
	Paused bool
}

// Verb is what a step does to its resource.
type Verb string

// The verbs of steps.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
	Add    Verb = "add"
	Remove Verb = "remove"
)

// Step is one change to the cloud. Its JSON form is part of the output of `hawser plan`.
type Step struct {
	Verb Verb `json:"verb"`
	// Resource names the object in the cloud's own words, such as "listener TCP:80".
	Resource string   `json:"resource"`
	Changes  []Change `json:"changes,omitempty"`
	// Reason says why, where the changes do not.
	Reason string `json:"reason,omitempty"`
	// Disruptive marks a step that could cut traffic.
	Disruptive bool `json:"disruptive"`
	// Backends marks a step that only follows the comings and goings of nodes and pods.
	Backends bool `json:"-"`
	// PortDown is set on such a step while its port has no member that can answer.
	PortDown bool `json:"-"`
	// Lane groups steps that depend on each other, so that a failure in one lane holds up no other.
	// A step without a lane runs only if all before it succeeded, and if it fails nothing after it runs.
	Lane  string                          `json:"-"`
	Apply func(ctx context.Context) error `json:"-"`
}

// Change is one field of a step, or without a Field the items that it acts on. It never holds a secret.
type Change struct {
	Field string `json:"field,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch {
	case c.Field == "":
		return c.To
	case c.From == "":
		return c.Field + " " + c.To
	case c.To == "":
		return c.Field + " " + c.From + " -> none"
	}
	return c.Field + " " + c.From + " -> " + c.To
}

func (s Step) String() string {
	text := string(s.Verb) + " " + s.Resource
	if len(s.Changes) > 0 {
		changes := make([]string, len(s.Changes))
		for i, c := range s.Changes {
			changes[i] = c.String()
		}
		text += " (" + strings.Join(changes, ", ") + ")"
	}
	if s.Reason != "" {
		text += ": " + s.Reason
	}
	return text
}

// PausedPlan is the plan for a Service that carries hawser.io/paused.
func PausedPlan() *Plan {
	problem := Warning(ReasonPaused, "nothing is changed or deleted in the cloud, and members do not follow the cluster; remove %s to go on", setting.PausedKey)
	return &Plan{Paused: true, Problems: []Problem{problem}}
}

// Report adds the problems that the plan does not have yet.
func (p *Plan) Report(problems ...Problem) {
	for _, problem := range problems {
		if !slices.Contains(p.Problems, problem) {
			p.Problems = append(p.Problems, problem)
		}
	}
}

// Done reports whether nothing is left to do or to wait for.
func (p *Plan) Done() bool { return len(p.Steps) == 0 && p.Waiting == nil }

// Apply runs the steps in order and returns those that the cloud accepted. A step that has to wait hides no failure.
func (p *Plan) Apply(ctx context.Context) ([]Step, error) {
	var done []Step
	var errs []error
	var wait error
	failed := map[string]bool{}
	for _, step := range p.Steps {
		if err := ctx.Err(); err != nil {
			return done, errors.Join(append(errs, err)...)
		}
		if endsAt(step, failed) {
			break
		}
		if failed[step.Lane] {
			continue
		}
		log := klog.FromContext(ctx).WithValues("step", step.String())
		if err := step.Apply(klog.NewContext(ctx, log)); err != nil {
			failed[step.Lane] = true
			err = fmt.Errorf("%s %s: %w", step.Verb, step.Resource, err)
			if IsPending(err) {
				wait = cmp.Or(wait, err)
			} else {
				errs = append(errs, err)
			}
			continue
		}
		done = append(done, step)
	}
	if len(errs) == 0 {
		return done, wait
	}
	return done, errors.Join(errs...)
}

// endsAt reports whether the lanes that have failed keep a step, and all after it, from running.
func endsAt(step Step, failed map[string]bool) bool {
	return failed[""] || step.Lane == "" && len(failed) > 0
}

// Inherit takes over the problems that only the plan before this one could know of: the passing ones,
// and after a release all, since what was kept has lost its mark.
func (p *Plan) Inherit(before *Plan, release bool) {
	for _, problem := range before.Problems {
		if (release || problem.Transient) && !slices.Contains(p.Problems, problem) {
			p.Problems = append(p.Problems, problem)
		}
	}
}

// Summarize lists the first few items and counts the rest, to keep events and logs short.
func Summarize(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Unanswered is the wait for a create of unknown outcome, whose result only a later listing can show.
func Unanswered(after time.Duration) *Pending {
	return &Pending{What: "the cloud to show what an earlier request may have made", After: after}
}
