package observe

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Candidates returns what other Services have that this one may have a right to, or once had.
// pointers are the ids and addresses by which it asks for a load balancer. It reads the cache, and makes no call.
func (p *Project) Candidates(s Service, pointers []string) (found []state.Candidate) {
	holdings := slices.Concat(p.holdings(formerKey(cloud.TransferDigest(s.Owner.UID))), p.pointedAt(s, pointers), p.namesakes(s))
	for _, h := range holdings {
		if h.owner.UID == s.Owner.UID || mark.OwnerGone(h.description()) {
			continue
		}
		c := p.candidate(s, h)
		if !slices.ContainsFunc(found, func(other state.Candidate) bool { return other.Summary.ID == c.Summary.ID }) {
			found = append(found, c)
		}
	}
	for _, pointer := range pointers {
		for _, e := range append(p.EIPsAt(pointer), cached(p.EIPs, pointer)...) {
			// A Service that only names another's EIP is told so by the build.
			wanted := slices.Contains(s.Published(), model.Addr(e.Address)) || s.asksToMove(SummarizeEIP(e))
			if m := mark.OnEIP(e); m.Present && !m.Of(s.Owner) && !e.Bound() && wanted {
				found = append(found, state.Candidate{Kind: state.KindEIP, Summary: SummarizeEIP(e)})
			}
		}
	}
	return found
}

// asksToMove reports whether the annotation or the command for a transfer names the resource.
func (s Service) asksToMove(r cloud.OwnedResource) bool {
	return s.Adopt.Names(r, s.Owner) || slices.Contains(r.Names(), cloud.CanonicalReference(s.Spec.Transfer.From.V))
}

func (s Service) wantsPortOf(l model.Listener) bool {
	return slices.ContainsFunc(s.Spec.Ports, func(port spec.Port) bool { return port.HeldBy(l) })
}

// namesakes puts first the load balancer with the most listeners, since a create that was sent twice leaves an empty twin.
func (p *Project) namesakes(s Service) []holding {
	found := p.holdings(serviceKey(s.Owner))
	listeners := func(h holding) int { return len(p.Listeners.Find(mirror.Under(h.lb.ID))) }
	slices.SortStableFunc(found, func(a, b holding) int { return listeners(b) - listeners(a) })
	return found
}

func (p *Project) pointedAt(s Service, pointers []string) (found []holding) {
	for _, pointer := range pointers {
		for _, l := range cached(p.Listeners.Store, pointer) {
			found = append(found, p.holdingsOf([]model.Listener{l})...)
		}
		balancers := cached(p.Balancers.Store, pointer)
		for _, e := range cached(p.EIPs, pointer) {
			balancers = append(balancers, p.boundTo(e)...)
		}
		if address := model.Addr(pointer); address.IsValid() {
			balancers = append(balancers, p.answeringOn([]netip.Addr{address})...)
		}
		for _, lb := range balancers {
			found = append(found, p.pointedOn(s, lb)...)
		}
	}
	return found
}

// pointedOn returns what a Service means when it points at a load balancer.
// One that shares it, through elb.id, means the listeners on its ports.
func (p *Project) pointedOn(s Service, lb model.Balancer) []holding {
	owner, shares := mark.OnBalancer(lb), lb.ID == s.Spec.Balancer.ID.V
	if shares || !owner.Present {
		onItsPorts := slices.DeleteFunc(p.Listeners.Find(mirror.Under(lb.ID)), func(l model.Listener) bool { return !s.wantsPortOf(l) })
		if found := p.holdingsOf(onItsPorts); len(found) > 0 {
			return found
		}
	}
	if !owner.Present || shares && !s.asksToMove(p.summarizeHolding(s, holdingOf(lb))) {
		return nil
	}
	return []holding{holdingOf(lb)}
}

func (p *Project) summarizeHolding(s Service, h holding) cloud.OwnedResource {
	r := p.summarizeBalancer(h.lb)
	if len(h.listeners) > 0 {
		l := h.listeners[max(0, slices.IndexFunc(h.listeners, s.wantsPortOf))]
		parts := slices.Concat(r.Parts, []string{h.lb.ID}, model.IDs(h.listeners))
		r = p.summarizeListener(l)
		r.Parts = parts
		if !s.wantsPortOf(l) {
			// Many Services share the load balancer, so its id and address name only listeners on the Service's ports.
			r.Parts, r.Addresses = model.IDs(h.listeners), nil
		}
	}
	r.Transfer = h.transfer
	return r
}

func (p *Project) candidate(s Service, h holding) state.Candidate {
	c := state.Candidate{Kind: state.KindBalancer, Balancer: h.lb, Summary: p.summarizeHolding(s, h)}
	if len(h.listeners) > 0 {
		c.Kind = state.KindListener
	}
	for _, pool := range p.Pools.Find(mirror.Under(h.lb.ID)) {
		m := mark.OnPool(pool)
		// A pool without a mark is one that the owner was still adopting.
		if !m.Of(h.owner) && !h.inherits(m) && (m.Present || c.Kind == state.KindListener) {
			continue
		}
		members := p.MembersOf(pool.ID)
		c.Pools = append(c.Pools, state.ObservedPool{Pool: pool, Members: members})
		for _, member := range members {
			c.Members = append(c.Members, memberLink(h.lb, pool, member))
		}
	}
	return c
}

// RereadMark reads the object whose mark decides about a candidate again, in one call.
func (p *Project) RereadMark(ctx context.Context, c state.Candidate) (err error) {
	switch id := c.Summary.ID; c.Kind {
	case state.KindListener:
		_, _, err = p.Listeners.Reread(ctx, id)
	case state.KindEIP:
		_, _, err = p.EIPs.Reread(ctx, id)
	default:
		_, _, err = p.Balancers.Reread(ctx, id)
	}
	return err
}

// RereadPools reads the marks of pools again.
func (p *Project) RereadPools(ctx context.Context, pools []state.ObservedPool) error {
	return rereadAll(ctx, p.Pools.Store, model.IDs(pools))
}

// Own describes the objects that carry the Service's own notes of a transfer. Any of its listeners may be the one that is taken first.
func (p *Project) Own(s Service, lb *state.ObservedBalancer) (own []state.Candidate) {
	if lb.Owned {
		return []state.Candidate{{Kind: state.KindBalancer, Summary: cloud.OwnedResource{Owner: s.Owner, ID: lb.ID}}}
	}
	for _, l := range lb.OwnListeners {
		own = append(own, state.Candidate{Kind: state.KindListener, Summary: cloud.OwnedResource{Owner: s.Owner, ID: l.ID}})
	}
	return own
}

// HasNamed reports whether an id or address is one of what the Service has.
func (p *Project) HasNamed(have *state.Observed, reference string) bool {
	names := func(r cloud.OwnedResource) bool { return slices.Contains(r.Names(), reference) }
	return slices.ContainsFunc(have.EIPs, func(e model.EIP) bool { return names(SummarizeEIP(e)) }) ||
		slices.ContainsFunc(have.Balancers, func(lb state.ObservedBalancer) bool {
			has := lb.Owned || len(lb.OwnListeners) > 0
			return has && (names(p.summarizeBalancer(lb.Balancer)) || model.ByID(lb.OwnListeners, reference) != nil)
		})
}
