package cloud

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// Balancers is a provider's side of the Service controller.
type Balancers interface {
	// Handles reports whether this provider serves a Service of type LoadBalancer.
	Handles(service *corev1.Service, defaults *setting.Defaults) bool
	// Secrets names the Secrets that the Service's snapshot must hold: NAME in its namespace, or NAMESPACE/NAME.
	Secrets(service *corev1.Service) []string
	// Plan compares the snapshot with the cloud. It writes nothing.
	Plan(ctx context.Context, snapshot *Snapshot) (*Plan, error)
	// OwnedResources lists the resources of that cluster's Services, from listings made after notBefore.
	OwnedResources(ctx context.Context, cluster string, notBefore time.Time) ([]OwnedResource, error)
	// Quotas lists the account's limits, with their use as last seen.
	Quotas(ctx context.Context) []Quota
}

// ScopeExtender is implemented by [Balancers] whose listings cover only a part of the account.
type ScopeExtender interface {
	// ExtendScope makes OwnedResources cover the parts that the Services name, even before any is planned.
	ExtendScope(ctx context.Context, services []*corev1.Service, notBefore time.Time) error
}

// Plan holds the steps towards the wanted state. Its other fields describe the state before the steps, so plan again to
// see their outcome.
type Plan struct {
	Steps []Step
	// Lock names a resource shared with other Services, which is locked while the steps run.
	Lock string
	// SharesLock lets the steps run beside those of other plans that set it. The provider has checked that they cannot conflict.
	SharesLock bool
	// Addresses go in the Service's status. Empty leaves the status as it is, unless Withdrawn is set.
	Addresses []netip.Addr
	// Withdrawn is set when the load balancer exists but has no listener of the Service.
	// It is not set for one that is not found, since wrong credentials look the same.
	Withdrawn bool
	// Proxied is set when clients inside the cluster must not bypass the load balancer.
	Proxied  bool
	Problems []Problem
	// Certificates are those that the Service's listeners serve now, the first to expire first.
	Certificates []ServedCertificate
	// Health has an entry for each port of the Service. It is empty if the plan says nothing about the members' health.
	Health []PortHealth
	// HealthAt is when the cloud was asked for that.
	HealthAt time.Time
	// HasMember reports whether the cloud has that member for the Service. It is nil if the plan does not know.
	HasMember func(netip.AddrPort) bool
	// Admitted names the gated pods that may turn ready.
	Admitted []string
	// Recheck asks for another plan soon, as when a member's health may change. Unlike with Waiting, the plan is
	// complete, and the Service may be ready.
	Recheck bool
	// Transferring is set while the Service moves onto a load balancer or address that it was given.
	// `hawser adopt` starts that in the cloud alone, so the steps would otherwise look like a repair of drift.
	Transferring bool
	// Waiting is set if some steps cannot be planned yet, as while the cloud works on an earlier write.
	Waiting *Pending
	// Placement records where the Service's resources are, in case an edit of the Service hides them. The controller
	// stores it in the status before the first write, and puts it in later snapshots.
	Placement string
	// LastSeen is the record of [Edits]. The controller stores it like Placement. Empty leaves the stored one.
	LastSeen string
	// Paused plans say nothing about the cloud. See [PausedPlan].
	Paused bool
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

// OnlyFollowsBackends reports whether every step has [Step.Backends] set.
func (p *Plan) OnlyFollowsBackends() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Backends })
}

// IndependentBackendSteps returns the steps for backends that [Plan.Apply] would run even if every other step failed.
func (p *Plan) IndependentBackendSteps() (steps []Step) {
	var failed failedSteps
	for _, step := range p.Steps {
		if step.Backends && !failed.block(step) {
			steps = append(steps, step)
		} else {
			failed = append(failed, step)
		}
	}
	return steps
}

// Summarize lists the first few items and counts the rest, to keep events and logs short.
func Summarize(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// PendingCreate waits for a listing to show whether an unanswered create took effect.
func PendingCreate(after time.Duration) *Pending {
	return &Pending{What: "the cloud to show what an earlier request may have made", After: after}
}
