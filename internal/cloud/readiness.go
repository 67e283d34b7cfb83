package cloud

import (
	"slices"
	"strings"
)

// Readiness is the LoadBalancerReady condition. Its JSON form is part of the output of `hawser plan`.
type Readiness struct {
	Ready  bool   `json:"ready"`
	Reason Reason `json:"reason"`
	// Message says what is not in effect, and how to fix it.
	Message string `json:"message"`
}

// Judge derives a Service's readiness from its plan.
//
// plan is nil if none could be made, and err is the failure of planning or of the preceding steps. applied is set if
// the Service was last found ready and has not been edited since. It then stays ready while the cloud is unreachable,
// and during updates of its members, unless the cloud refuses those.
func Judge(plan *Plan, err error, applied bool) Readiness {
	var lacks []Problem
	if plan != nil {
		lacks = slices.DeleteFunc(slices.Clone(plan.Problems), func(p Problem) bool { return !p.Blocking })
	}
	if problem, found := unapplied(plan, err, applied); found {
		lacks = append(lacks, problem)
	}
	if len(lacks) == 0 {
		return Readiness{Ready: true, Reason: ReasonEnsured, Message: "The load balancer is as the Service asks, and every port has backends."}
	}
	messages := make([]string, len(lacks))
	for i, problem := range lacks {
		messages[i] = problem.Message
	}
	return Readiness{Reason: lacks[0].Reason, Message: strings.Join(messages, ". ")}
}

// AffectsReadiness is false for a step that merely keeps the members of a working port up to date.
func (s Step) AffectsReadiness() bool { return !s.Backends || s.PortDown }

func unapplied(plan *Plan, err error, applied bool) (problem Problem, found bool) {
	var steps []string
	reason := ReasonUpdateFailed
	if plan != nil {
		for _, step := range plan.Steps {
			if !step.Backends {
				reason = ReasonSyncFailed
			}
			if !applied || step.AffectsReadiness() || isRefusal(err) {
				steps = append(steps, step.String())
			}
		}
	}
	switch {
	case len(steps) > 0:
		return delayedBy(err, reason, "not in force yet: "+Summarize(steps)), true
	case applied:
		return Problem{}, false
	case plan == nil:
		return delayedBy(err, ReasonSyncFailed, "the Service's present settings are not known to be in force"), true
	case plan.Paused:
		return Blocker(ReasonPaused, "the Service's present settings are not known to be in force: %s", plan.Problems[0].Message), true
	case plan.Waiting != nil && err != nil && !IsPending(err):
		return delayedBy(err, ReasonSyncFailed, plan.Waiting.Error()), true
	case plan.Waiting != nil:
		return Blocker(ReasonEnsuring, "%s", plan.Waiting.Error()), true
	}
	return Problem{}, false
}

// isRefusal reports whether a retry will fail until a person acts.
func isRefusal(err error) bool {
	return err != nil && !IsPending(err) && !Is(err, OutcomeUnknown, Throttled, Conflict)
}

// delayedBy puts the cause first, since a long message is truncated.
func delayedBy(err error, reason Reason, what string) Problem {
	if err == nil {
		return Blocker(ReasonEnsuring, "%s", what)
	}
	if IsPending(err) {
		return Blocker(ReasonEnsuring, "%s; %s", err, what)
	}
	problem := Failure(reason, err)
	problem.Message += "; " + what
	return problem
}
