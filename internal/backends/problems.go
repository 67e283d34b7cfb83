package backends

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// None is the problem of a port without backends. why is empty if some were selected, and all were skipped.
func None(label string, port corev1.ServicePort, why string) cloud.Problem {
	why = cmp.Or(why, "none of them can be a member; see the BackendSkipped events")
	return cloud.Blocker(cloud.ReasonNoBackends, "port %s has no backends: %s", label, why).On(port)
}

// Skipped holds, for each reason, the nodes or pods that a provider cannot use.
type Skipped map[string][]string

// Add records one of them.
func (s Skipped) Add(name, why string) { s[why] = append(s[why], name) }

// Problems gives one warning for each reason, whatever the number of ports and nodes.
func (s Skipped) Problems() (problems []cloud.Problem) {
	for _, why := range slices.Sorted(maps.Keys(s)) {
		names := slices.Compact(slices.Sorted(slices.Values(s[why])))
		problems = append(problems, cloud.Warning(cloud.ReasonBackendSkipped, "left out %s, and will try again later: %s", cloud.Summarize(names), why))
	}
	return problems
}
