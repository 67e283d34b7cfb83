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

// candidates returns other Services' rules that this one may have a right to, or once had.
func (p *planner) candidates() []api.DNATRule {
	me := p.snapshot.Owner
	name := me.Namespace + "/" + me.Name
	found := p.project.rules.Find(formerKey(cloud.TransferDigest(me.UID)))
	for _, pointer := range append(p.claimant.Pointers(), p.spec.Address.LoadBalancerIP.String()) {
		if rule, exists := p.project.rules.One(pointer); exists {
			found = append(found, rule)
		}
		for _, rule := range p.project.rules.Find(addressKey(pointer)) {
			// Many Services share an address, so it takes more than that. The first test saves parsing all their marks.
			if !p.asksFor(rule) && !strings.Contains(rule.Description, name) {
				continue
			}
			r, sameName := p.hasSameName(rule)
			asked := p.spec.Transfer.From.Given || r.Transfer.OfferedTo(me) || p.snapshot.Adopt != nil && p.snapshot.Adopt.ID != ""
			if sameName || asked && p.asksFor(rule) {
				found = append(found, rule)
			}
		}
	}
	// A mark that was cut short may spell the name of another Service.
	found = append(found, slices.DeleteFunc(p.project.rules.Find(serviceKey(me)), truncated)...)
	return slices.DeleteFunc(found, func(rule api.DNATRule) bool {
		_, givenAway := p.project.successor(rule)
		// A Service's rules are all on one address.
		return !isMarked(rule) || givenAway || len(p.own) > 0 && rule.EIPID != p.own[0].EIPID
	})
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
