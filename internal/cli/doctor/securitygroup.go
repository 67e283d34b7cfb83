package doctor

import (
	"cmp"
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/view"
)

func checkSecurityGroup(ctx context.Context, o securitygroup.Options, v *view.View) []cloud.Check {
	const name = "Nodes' security group"
	const events = "kubectl get events --field-selector involvedObject.name=%s"
	report, err := securitygroup.Preview(ctx, o, v.Nodes.GetStore())
	if err != nil {
		return []cloud.Check{cloud.Failed.Of(name, "%s", cloud.Describe(err))}
	}
	if report == nil {
		return nil
	}
	var faults []cloud.Check
	for _, p := range report.Problems {
		if p.Blocking {
			// The check of the account has named the cause.
			return []cloud.Check{cloud.Affected.Of(name, "%s", p.Message)}
		}
		faults = append(faults, checkOf(string(p.Reason), p))
	}
	for _, c := range report.Changes {
		fault := cloud.Warned.Of(c.Node, "interface %s still has security group %s, although %s", c.NIC, c.Group, c.Reason)
		if c.Attach {
			fault = cloud.Failed.Of(c.Node, "interface %s of server %s lacks security group %s, the cloud-config's [Vpc] security-group-id",
				c.NIC, c.Server, c.Group)
		}
		faults = append(faults, fault.FixedBy("a running controller mends that within a minute; if it lasts, see "+events, c.Node))
	}
	return []cloud.Check{group(name, cmp.Or(o.GroupID, "none is configured"), faults)}
}
