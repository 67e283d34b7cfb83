package state

import "hawser.io/hawser/internal/cloud"

// EIPPlacement is followed by an EIP's id in a plan's placement.
const EIPPlacement = "EIP "

// Draft is a plan without its steps, with the findings of the stages.
type Draft struct {
	cloud.Plan
	// Reread is set if a problem rests on the cache, and must be confirmed by fresh reads.
	Reread bool
	// RereadHealth is set if the members' health decides what can be done.
	RereadHealth bool
	// GatesWait is set if it decides whether a pod's readiness gate opens.
	GatesWait bool
	// Narrows is set while a listener may admit more clients than it should.
	Narrows bool
	// Failure is why the plan is incomplete. It replaces a plan without steps.
	Failure error
}

// Warn reports a problem that does not affect readiness.
func (d *Draft) Warn(reason cloud.Reason, format string, args ...any) {
	d.Report(cloud.Warning(reason, format, args...))
}

// WarnOnce reports a warning about a step, which the next plan would not repeat.
func (d *Draft) WarnOnce(reason cloud.Reason, format string, args ...any) {
	problem := cloud.Warning(reason, format, args...)
	problem.Transient = true
	d.Report(problem)
}
