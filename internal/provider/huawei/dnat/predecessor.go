package dnat

import (
	"context"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// checkPredecessor stops a Service that has no rule, while its address has those of an earlier Service of that name.
func (p *planner) checkPredecessor() {
	if len(p.own) > 0 || len(p.gaps) > 0 {
		return
	}
	me := p.snapshot.Owner
	for _, address := range append(p.snapshot.Published(), p.spec.Address.Wanted) {
		for _, rule := range p.project.rules.Find(addressKey(address.String())) {
			h := holdingOf(rule)
			cutShort := len(rule.Description) >= maxDescription && strings.HasPrefix(me.String(), strings.TrimSuffix(h.Owner.Namespace+"/"+h.Owner.Name, "/"))
			if cutShort && p.asksFor(rule) {
				h.Owner.Namespace, h.Owner.Name = me.Namespace, me.Name
			}
			// Many Services share an address, so it counts only with the name, and in another cluster also with a port.
			sameName := h.Owner.Namespace == me.Namespace && h.Owner.Name == me.Name
			if !sameName || h.Owner.Cluster != me.Cluster && !p.asksFor(rule) {
				continue
			}
			if problem, found := p.snapshot.Predecessor(h); found {
				p.frozen, p.unsure = true, true
				p.plan.Report(problem)
				return
			}
		}
	}
}

// HasGateway reports whether the project is known to have the gateway that the Service names.
func (d *DNAT) HasGateway(ctx context.Context, s *spec.Spec) bool {
	if !s.Gateway.Given {
		return false
	}
	// A failed listing is no evidence, and other evidence may do.
	gateways, _, _ := d.project.gateways.Get(ctx, time.Time{})
	return slices.ContainsFunc(gateways, func(g api.NATGateway) bool { return g.ID == s.Gateway.V })
}
