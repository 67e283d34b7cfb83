package plan

import (
	"context"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/controller/view"
)

// Part is the plan for something that Hawser does for Nodes.
type Part struct {
	Steps    []cloud.Step    `json:"steps"`
	Problems []cloud.Problem `json:"problems"`
	// Error is set if no plan could be made.
	Error string `json:"error,omitempty"`
}

// newPart returns a Part whose lists are never null in JSON.
func newPart(steps []cloud.Step, problems []cloud.Problem) *Part {
	return &Part{Steps: append([]cloud.Step{}, steps...), Problems: append([]cloud.Problem{}, problems...)}
}

// failedPart returns the Part of a plan that could not be made.
func failedPart(err error) *Part {
	part := newPart(nil, nil)
	part.Error = err.Error()
	return part
}

// Routes takes the results of [route.Preview]. It returns nil if pod routes are off.
func Routes(report *route.Report, err error) *Part {
	switch {
	case err != nil:
		return failedPart(err)
	case report == nil:
		return nil
	}
	return newPart(report.Steps, report.Problems)
}

// SecurityGroup plans the Nodes' security group. It returns nil if none is configured and none is left to take off.
func SecurityGroup(ctx context.Context, o securitygroup.Options, v *view.View) *Part {
	report, err := securitygroup.Preview(ctx, o, v.Nodes.GetStore())
	switch {
	case err != nil:
		return failedPart(err)
	case report == nil:
		return nil
	}
	return newPart(report.Steps(), report.Problems)
}

func (p *Part) differs() bool {
	return len(p.Steps) > 0 || slices.ContainsFunc(p.Problems, func(problem cloud.Problem) bool { return problem.Blocking })
}

// write prints nothing for a nil Part.
func (p *Part) write(b *strings.Builder, title string) {
	if p == nil {
		return
	}
	b.WriteString(title)
	switch {
	case p.Error != "":
		b.WriteString(": no plan: " + p.Error)
	case len(p.Steps) == 0 && p.differs():
		b.WriteString(": not as asked, and no step can mend that")
	case len(p.Steps) == 0:
		b.WriteString(": nothing to do")
	}
	b.WriteString("\n")
	writeFindings(b, p.Steps, p.Problems)
}
