package dnat

import (
	"context"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func serviceKey(owner cloud.Owner) mirror.Key {
	return mirror.Key("service/" + owner.Cluster + "/" + owner.Namespace + "/" + owner.Name)
}

// checkPredecessor stops a Service that has no rule, while the project has those of an earlier Service of that name.
func (p *planner) checkPredecessor() {
	if len(p.own) > 0 || len(p.gaps) > 0 {
		return
	}
	candidates := p.project.rules.Find(serviceKey(p.snapshot.Owner))
	// A mark that was cut short may spell the name of another Service.
	candidates = slices.DeleteFunc(candidates, cutShort)
	for _, address := range append(p.snapshot.Published(), p.spec.Address.LoadBalancerIP) {
		candidates = append(candidates, p.project.rules.Find(addressKey(address.String()))...)
	}
	for _, rule := range candidates {
		h, isNamesake := p.namesakeOf(rule)
		if !isNamesake {
			continue
		}
		if problem, found := p.snapshot.Predecessor(h); found {
			p.frozen, p.unsure = true, true
			p.plan.Report(problem)
			return
		}
	}
}

func cutShort(rule api.DNATRule) bool { return len(rule.Description) >= maxDescription }

// namesakeOf reports whether a rule belongs to a Service of this one's name that the cluster does not have.
func (p *planner) namesakeOf(rule api.DNATRule) (cloud.OwnedResource, bool) {
	me, h := p.snapshot.Owner, holdingOf(rule)
	if p.snapshot.NameOf != nil && p.snapshot.NameOf(h.Owner.UID) != "" {
		return h, false
	}
	marked := strings.TrimSuffix(h.Owner.Namespace+"/"+h.Owner.Name, "/")
	if cutShort(rule) && strings.HasPrefix(me.String(), marked) && p.asksFor(rule) {
		h.Owner.Namespace, h.Owner.Name = me.Namespace, me.Name
	}
	// Many Services share an address, so it counts only with the name, and in another cluster also with a port.
	sameName := h.Owner.Namespace == me.Namespace && h.Owner.Name == me.Name
	return h, sameName && (h.Owner.Cluster == me.Cluster || p.asksFor(rule))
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
