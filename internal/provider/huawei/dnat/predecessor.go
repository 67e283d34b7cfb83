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

// checkPredecessor freezes a Service without rules while those of an earlier Service with the same name exist.
func (p *planner) checkPredecessor() {
	if len(p.own) > 0 || len(p.toRecreate) > 0 {
		return
	}
	candidates := p.project.rules.Find(serviceKey(p.snapshot.Owner))
	// A mark that was cut short may spell the name of another Service.
	candidates = slices.DeleteFunc(candidates, truncated)
	for _, address := range append(p.snapshot.Published(), p.spec.Address.LoadBalancerIP) {
		candidates = append(candidates, p.project.rules.Find(addressKey(address.String()))...)
	}
	for _, rule := range candidates {
		held, sameName := p.hasSameName(rule)
		if !sameName {
			continue
		}
		if problem, found := p.snapshot.Predecessor(held); found {
			p.frozen, p.blocked = true, true
			p.plan.Report(problem)
			return
		}
	}
}

func truncated(rule api.DNATRule) bool { return len(rule.Description) >= maxDescription }

// hasSameName reports whether a rule belongs to a Service with this one's name that is not in the cluster.
func (p *planner) hasSameName(rule api.DNATRule) (cloud.OwnedResource, bool) {
	me, held := p.snapshot.Owner, resourceOf(rule)
	if p.snapshot.NameOf != nil && p.snapshot.NameOf(held.Owner.UID) != "" {
		return held, false
	}
	marked := strings.TrimSuffix(held.Owner.Namespace+"/"+held.Owner.Name, "/")
	if truncated(rule) && strings.HasPrefix(me.String(), marked) && p.asksFor(rule) {
		held.Owner.Namespace, held.Owner.Name = me.Namespace, me.Name
	}
	// Many Services share an address, so the name must match. For another cluster's rule, a port must match too.
	sameName := held.Owner.Namespace == me.Namespace && held.Owner.Name == me.Name
	return held, sameName && (held.Owner.Cluster == me.Cluster || p.asksFor(rule))
}

// HasGateway reports whether the project is known to have the gateway that the Service names.
func (d *DNAT) HasGateway(ctx context.Context, s *spec.Spec) bool {
	if !s.Gateway.Given {
		return false
	}
	// A failed listing proves nothing, and the caller has other evidence to try.
	gateways, _, _ := d.project.gateways.Get(ctx, time.Time{})
	return slices.ContainsFunc(gateways, func(g api.NATGateway) bool { return g.ID == s.Gateway.V })
}
