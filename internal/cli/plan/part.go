package plan

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/route"
)

// Part is the plan for the pod routes or the Nodes' security group.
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

// noPlan returns nil for a nil error, which means that the feature is off.
func noPlan(err error) *Part {
	if err == nil {
		return nil
	}
	part := newPart(nil, nil)
	part.Error = err.Error()
	return part
}

// Routes converts the results of [route.Preview].
func Routes(report *route.Report, err error) *Part {
	if report == nil {
		return noPlan(err)
	}
	return newPart(report.Steps, report.Problems)
}

// SecurityGroup converts the results of [securitygroup.Preview].
func SecurityGroup(report *securitygroup.Report, err error) *Part {
	if report == nil {
		return noPlan(err)
	}
	return newPart(report.Steps(), report.Problems)
}

func (p *Part) differs() bool {
	return len(p.Steps) > 0 || slices.ContainsFunc(p.Problems, func(problem cloud.Problem) bool { return problem.Blocking })
}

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
