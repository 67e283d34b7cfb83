package state

import "hawser.io/hawser/internal/cloud"

// Draft is a plan without its steps, and what the stages have found out on the way.
type Draft struct {
	cloud.Plan
	// Reread is set if a refusal rests on the cache, so that the owner's objects should be read before it is believed.
	Reread bool
	// RereadHealth is set if the members' health decides what can be done.
	RereadHealth bool
	// Narrows is set while a listener may admit more clients than it should.
	Narrows bool
	// Failure is why the plan is not complete. It is the result if there are no steps.
	Failure error
}

// Warn reports what does not keep the owner from being ready.
func (d *Draft) Warn(reason cloud.Reason, format string, args ...any) {
	d.Report(cloud.Warning(reason, format, args...))
}

// WarnOnce is for a warning about a step, which the plan after that step would no longer give.
func (d *Draft) WarnOnce(reason cloud.Reason, format string, args ...any) {
	problem := cloud.Warning(reason, format, args...)
	problem.Transient = true
	d.Report(problem)
}
