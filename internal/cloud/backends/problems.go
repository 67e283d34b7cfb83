package backends

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// None returns the problem of a port without backends. why is empty if the provider skipped them all.
func None(label string, port corev1.ServicePort, why string) cloud.Problem {
	why = cmp.Or(why, "none of them can be a member; see the BackendSkipped events")
	return cloud.Blocker(cloud.ReasonNoBackends, "port %s has no backends: %s", label, why).On(port)
}

const excludedUnconfirmed cloud.Exclusion = "are not initialised, or have no confirmed server"

// explain says why none of the nodes is a backend, and what to do.
func explain(nodes []*cloud.Node, r Request) string {
	if len(nodes) == 0 {
		return "the cluster has no nodes; add one"
	}
	counts := map[cloud.Exclusion]int{}
	for _, n := range nodes {
		excluded := n.Excluded
		if r.Mode == Pods {
			excluded = ""
		}
		counts[cmp.Or(excluded, n.Machine.Exclusion(), excludedUnconfirmed)]++
	}
	var reasons []string
	remedies := []string{"add a node"}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d of %d %s", counts[reason], len(nodes), reason))
		if remedy := remedyFor(reason, r); remedy != "" {
			remedies = append(remedies, remedy)
		}
	}
	if r.Mode != AllNodes || r.Local {
		remedies[0] = "run a pod on another node"
	}
	return strings.Join(reasons, ", ") + "; " + strings.Join(remedies, ", or ")
}

func remedyFor(reason cloud.Exclusion, r Request) string {
	switch reason {
	case cloud.ExcludedByLabel:
		return "run: kubectl label node NAME " + corev1.LabelNodeExcludeBalancers + "-"
	case cloud.MachineStopped.Exclusion():
		return "start the server"
	case cloud.MachineOutside.Exclusion():
		return r.OutsideRemedy
	case cloud.MachineMismatched.Exclusion(), excludedUnconfirmed:
		return "see the events of those Nodes"
	}
	return ""
}

// Skipped holds, for each reason, the nodes or pods that a provider cannot use.
type Skipped map[string][]string

// Add records a skipped node or pod.
func (s Skipped) Add(name, why string) { s[why] = append(s[why], name) }

// Problems gives one warning for each reason, whatever the number of ports and nodes.
func (s Skipped) Problems() (problems []cloud.Problem) {
	for _, why := range slices.Sorted(maps.Keys(s)) {
		names := slices.Compact(slices.Sorted(slices.Values(s[why])))
		problems = append(problems, cloud.Warning(cloud.ReasonBackendSkipped, "left out %s, and will try again later: %s", cloud.Summarize(names), why))
	}
	return problems
}
