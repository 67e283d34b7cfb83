package dnat

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// KeepWithinLimits removes the creates for new ports from a plan, unless all of them fit. Replacements and deletions stay.
func (d *DNAT) KeepWithinLimits(plan *cloud.Plan, s *spec.Spec, wanted *firewall.Wanted) {
	if s.Class.V != spec.DNAT || wanted == nil || wanted.Frozen {
		return
	}
	others := slices.DeleteFunc(slices.Clone(plan.Steps), func(step cloud.Step) bool {
		// A create that needs a delete replaces a rule.
		return step.Verb == cloud.Create && !step.Backends && len(step.Needs) == 0
	})
	needed := len(plan.Steps) - len(others)
	if needed == 0 {
		return
	}
	// A plan that creates a rule locks its gateway.
	gatewayID, used := plan.Lock, 0
	d.project.rules.Each(func(r api.DNATRule) {
		if r.GatewayID == gatewayID {
			used++
		}
	})
	// The API does not report the limit. A gateway that holds more has had it raised.
	full := used <= spec.MaxDNATRules && used+needed > spec.MaxDNATRules
	if full {
		plan.Report(cloud.Blocker(cloud.ReasonQuota, "spec.ports: no new port is opened, because NAT gateway %s takes %d DNAT rules, has %d, "+
			"and the Service needs %d more; remove ports, or use another gateway", gatewayID, spec.MaxDNATRules, used, needed))
	}
	if full || s.NoNewPorts {
		plan.Steps, wanted.Frozen = others, true
	}
}
