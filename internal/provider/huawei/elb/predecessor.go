package elb

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file keeps a Service that was restored from a backup from getting a second load balancer.

// earlier returns what may have served the Service under another UID: the load balancers with its address or with
// its name in their mark, and the listeners with its name.
func (p *project) earlier(c claimant) (balancers []model.Balancer, listeners []model.Listener) {
	key := serviceKey(c.Owner)
	return append(p.holders(c), p.balancers.Find(key)...), p.listeners.Find(key)
}

// checkPredecessor stops a Service that has nothing yet, while the cloud has what an earlier one left.
func (r resolver) checkPredecessor(context.Context) error {
	for _, h := range slices.Concat(r.earlierBalancers(), r.earlierListeners(), r.earlierEIPs()) {
		if r.snapshot.NameOf != nil && r.snapshot.NameOf(h.Owner.UID) != "" {
			// Its owner still exists.
			continue
		}
		if problem, found := r.snapshot.Predecessor(h); found {
			// It comes first, since it explains the other problems, such as a port that is taken.
			r.plan.Problems = slices.Insert(r.plan.Problems, 0, problem)
			r.frozen, r.unsure, r.restored = true, true, true
			break
		}
	}
	return nil
}

func (p *planner) sameName(owner cloud.Owner) bool {
	return owner.Namespace == p.snapshot.Owner.Namespace && owner.Name == p.snapshot.Owner.Name
}

func (p *planner) earlierBalancers() (found []cloud.OwnedResource) {
	for _, lb := range p.have.holders {
		h := p.cloud.balancerHolding(lb)
		if h.Owner.UID == "" || ownerGone(lb) {
			continue
		}
		ofThisCluster := h.Owner.Cluster == p.snapshot.Owner.Cluster
		// A private address repeats between VPCs, and is handed out again once it is free.
		inSameVPC := p.home == nil || p.home.VPCID == lb.VPCID
		switch {
		case ofThisCluster && p.sameName(h.Owner):
		case lb.ID == p.spec.Balancer.ID.V:
			// The Service shares this address with the owner.
			continue
		case ofThisCluster, inSameVPC && (p.sameName(h.Owner) || h.Owner.Unknown()):
		default:
			h.Addresses = slices.DeleteFunc(h.Addresses, func(a netip.Addr) bool { return a == addr(lb.Address) || a.IsPrivate() })
		}
		found = append(found, h)
	}
	return found
}

func (p *planner) earlierListeners() (found []cloud.OwnedResource) {
	for _, l := range p.have.earlierListeners {
		h := p.cloud.listenerHolding(l)
		// A namesake in another cluster may use other ports of the same load balancer.
		takesPort := slices.ContainsFunc(p.want.ports, func(port portMembers) bool { return holds(port.Port)(l) })
		if h.Owner.Cluster == p.snapshot.Owner.Cluster || takesPort && p.lb.ID == model.First(l.Balancers) {
			found = append(found, h)
		}
	}
	return found
}

// earlierEIPs returns the published addresses that have outlived their load balancer.
func (p *planner) earlierEIPs() (found []cloud.OwnedResource) {
	if p.site != nil {
		return nil
	}
	for _, address := range p.snapshot.Published() {
		for _, e := range p.cloud.eips.Find(addressKey(address.String())) {
			if !e.Bound() {
				found = append(found, eipHolding(e))
			}
		}
	}
	return found
}

func serviceKey(owner cloud.Owner) mirror.Key {
	return mirror.Key("service/" + owner.Namespace + "/" + owner.Name)
}
