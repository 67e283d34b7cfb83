package doctor

import (
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/route"
)

// checkRoutes takes a nil report if pod routes are off.
func checkRoutes(report *route.Report, err error) []cloud.Check {
	const name = "pod routes"
	const seeEvents = "the controller should mend that within seconds; if it does not, see the events in kubectl describe node, " +
		"and check that neither --configure-cloud-routes nor --controllers switches routes off"
	switch {
	case err != nil:
		return []cloud.Check{cloud.Failed.Of(name, "%s", cloud.Describe(err))}
	case report == nil:
		return nil
	}
	var faults []cloud.Check
	for _, problem := range report.Problems {
		faults = append(faults, checkOf(string(problem.Reason), problem))
	}
	if len(report.Steps) > 0 {
		steps := make([]string, len(report.Steps))
		for i, step := range report.Steps {
			steps[i] = step.String()
		}
		verdict := cloud.Warned
		if len(report.Unrouted) > 0 {
			verdict = cloud.Failed
		}
		faults = append(faults, verdict.Of("changes", "still to do: %s", cloud.Summarize(steps)).FixedBy(seeEvents))
	}
	detail := fmt.Sprintf("%d of %s have theirs", report.Nodes-len(report.Unrouted), count(report.Nodes, "Node"))
	if report.Fullest.Limit > 0 {
		detail += fmt.Sprintf("; %s holds %d of %d", report.Fullest.Resource, report.Fullest.Used, report.Fullest.Limit)
	}
	return []cloud.Check{group(name, detail, faults)}
}
