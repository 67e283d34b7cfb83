package dnat

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// KeepWithinLimits removes the creates for new ports from a plan, unless all of them fit. Replacements and deletions stay.
func (d *DNAT) KeepWithinLimits(uid string, plan *cloud.Plan, s *spec.Spec, wanted *firewall.Wanted) {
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
	gatewayID := plan.Lock
	used := len(d.project.rules.Find(mirror.Under(gatewayID)))
	full := exceedsLimit(used, used+needed)
	if full {
		plan.Report(cloud.Blocker(cloud.ReasonQuota, "spec.ports: no new port is opened, because NAT gateway %s takes %d DNAT rules, has %d, "+
			"and the Service needs %d more; remove ports, or use another gateway", gatewayID, spec.MaxDNATRules, used, needed))
	}
	if full || s.NoNewPorts {
		plan.Steps, wanted.Frozen = others, true
		// Without a reservation, the steps that stay need the lock to themselves.
		d.project.reserved.cancel(uid)
		plan.SharesLock = false
	}
}

// exceedsLimit compares a gateway's number of rules, now and later, with the limit.
// The API does not report the limit. A gateway that holds more has had it raised.
func exceedsLimit(now, later int) bool { return now <= spec.MaxDNATRules && later > spec.MaxDNATRules }
