package observe

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Observe finds what the Service has. It reads the cache, and makes no call.
func (p *Project) Observe(s Service) *state.Observed {
	var moves []state.Move
	moves, s.coming = p.movesOf(s)
	have := &state.Observed{
		Moves:             moves,
		Balancers:         p.balancersOf(s),
		EIPs:              owned(s, p.EIPs, s.coming.eip),
		IPGroups:          owned(s, p.IPGroups.Store, s.coming.ipGroup),
		Certificates:      owned(s, p.Certificates.Store, s.coming.certificate),
		BoundTo:           map[string]*state.ObservedBalancer{},
		UsedBy:            map[string][]model.Listener{},
		NamedEIPs:         cached(p.EIPs, s.Spec.Address.EIPID.V, s.Spec.Address.CustomEIPID.V),
		NamedIPGroups:     cached(p.IPGroups.Store, s.Spec.NamedIPGroups()...),
		NamedCertificates: cached(p.Certificates.Store, slices.Sorted(maps.Keys(s.Spec.NamedCertificates()))...),
		Unlisted:          p.Listings.Unlisted(),
		TagsRefused:       p.NoTags.Recent(),
		TagsWereRefused:   p.NoTags.Expired(),
	}
	if address := s.Spec.Address.LoadBalancerIP; address.IsValid() {
		have.NamedEIPs = append(p.EIPsAt(address.String()), have.NamedEIPs...)
	}
	for i, e := range have.NamedEIPs {
		have.NamedEIPs[i] = s.coming.eip(e)
	}
	have.AdoptedIPGroups = p.adoptedIPGroups(s, have)
	have.IPGroups = append(have.IPGroups, have.AdoptedIPGroups...)
	for _, id := range append(model.IDs(have.IPGroups), model.IDs(have.Certificates)...) {
		have.UsedBy[id] = p.Listeners.Find(mirror.Under(id))
	}
	for _, l := range have.Listeners() {
		have.ServedCertificates = append(have.ServedCertificates, cached(p.Certificates.Store, append([]string{l.CertificateID}, l.SNI...)...)...)
	}
	p.observePools(s, have)
	for _, lb := range have.Balancers {
		if lb.Adopting && s.adoptsEIPOf(lb) {
			have.EIPs = append(have.EIPs, *lb.EIP)
			have.AdoptedEIP = lb.EIP
		}
	}
	for _, e := range have.EIPs {
		for _, lb := range p.boundTo(e) {
			have.BoundTo[e.ID] = new(p.observeBalancer(s, lb, false))
		}
	}
	if !have.HasBalancerOrListener() {
		p.observeEarlier(s, have)
	}
	have.Kept = p.observeKept(s, have)
	have.SameName = slices.DeleteFunc(p.sameName(s), func(other model.Balancer) bool {
		lb := have.Balancer()
		return model.ByID(have.Earlier, other.ID) != nil || lb != nil && (other.ID == lb.ID || other.VPCID != lb.VPCID)
	})
	return have
}

func cached[T model.Object](store *mirror.Store[T], ids ...string) (found []T) {
	for _, id := range ids {
		if object, ok := store.One(id); ok {
			found = append(found, object)
		}
	}
	return found
}

// balancersOf counts the load balancer that elb.id names only if the Service has nothing on any other.
func (p *Project) balancersOf(s Service) (found []state.ObservedBalancer) {
	ids := model.IDs(owned(s, p.Balancers.Store, s.coming.balancer))
	var adopted string
	if len(ids) == 0 {
		adopted = p.adoptedBalancer(s)
		ids = append(ids, adopted)
	}
	for _, l := range owned(s, p.Listeners.Store, s.coming.listener) {
		ids = append(ids, model.First(l.Balancers))
	}
	for _, lb := range cached(p.Balancers.Store, model.Distinct(ids)...) {
		found = append(found, p.observeBalancer(s, lb, lb.ID == adopted))
	}
	if lb, ok := p.Balancers.One(s.Spec.Balancer.ID.V); ok && len(found) == 0 {
		named := p.observeBalancer(s, lb, false)
		if !s.Release || len(named.OwnListeners) > 0 || mark.OwnerGone(lb.Description) {
			found = append(found, named)
		}
	}
	slices.SortStableFunc(found, func(a, b state.ObservedBalancer) int { return importance(s, b) - importance(s, a) })
	return found
}

func importance(s Service, lb state.ObservedBalancer) int {
	const inStatus, transferred = 1000, 2000
	rank := 2 * len(lb.OwnListeners)
	if lb.Transfer().From != "" {
		rank += transferred
	}
	if lb.EIP != nil {
		rank++
	}
	if slices.ContainsFunc(s.Published(), lb.AnswersOn) {
		rank += inStatus
	}
	return rank
}

func (p *Project) observeBalancer(s Service, lb model.Balancer, adopted bool) state.ObservedBalancer {
	lb = s.coming.balancer(lb)
	o := state.ObservedBalancer{Balancer: lb, Owned: adopted || mark.OnBalancer(lb).Of(s.Owner), Adopting: adopted}
	// Depending on the cloud and the class, either the EIP or the load balancer shows the binding.
	if bound := p.EIPs.Find(mirror.Under(lb.PortID)); len(bound) > 0 {
		o.EIP = &bound[0]
	} else if bound := model.Find(lb.EIPs, func(e model.BoundEIP) bool { return model.Addr(e.Address).Is4() }); bound != nil {
		eip, _ := p.EIPs.One(bound.ID)
		eip.ID, eip.Address, eip.PortID = bound.ID, bound.Address, lb.PortID
		o.EIP = &eip
	}
	if o.EIP != nil {
		o.EIP = new(s.coming.eip(*o.EIP))
	}
	hasMark := func(l model.Listener) bool { return mark.OnListener(l).Of(s.Owner) }
	for _, l := range p.Listeners.Find(mirror.Under(lb.ID)) {
		l = s.coming.listener(l)
		if hasMark(l) || p.adoptsListener(s, &o, l) {
			o.OwnListeners = append(o.OwnListeners, l)
		} else {
			o.OtherListeners = append(o.OtherListeners, l)
		}
	}
	if !o.Owned && len(o.OwnListeners) > 0 {
		o.Adopting = !slices.ContainsFunc(o.OwnListeners, hasMark)
	}
	return o
}

func (p *Project) observePools(s Service, have *state.Observed) {
	pools := owned(s, p.Pools.Store, s.coming.pool)
	for i, lb := range have.Balancers {
		for _, l := range lb.OwnListeners {
			if pool, ok := p.Pools.One(l.PoolID); ok && s.NamesPool(pool) {
				pools = append(pools, pool)
			}
		}
		for _, pool := range p.Pools.Find(mirror.Under(lb.ID)) {
			if model.ByID(pools, pool.ID) == nil {
				have.Balancers[i].OtherPools++
			}
		}
	}
	for _, pool := range pools {
		own := state.ObservedPool{Pool: pool, Members: p.MembersOf(pool.ID)}
		if monitors := p.Monitors.Find(mirror.Under(pool.ID)); len(monitors) > 0 {
			own.Monitor = &monitors[0]
		}
		have.Pools = append(have.Pools, own)
	}
	for _, lb := range have.Balancers {
		for _, l := range lb.OwnListeners {
			if pool, _ := p.Pools.One(l.PoolID); len(pool.Members) > 0 && model.ByID(pools, pool.ID) == nil {
				have.ForeignTargets = append(have.ForeignTargets, l)
			}
		}
	}
}

// boundTo returns the load balancer that has an EIP, if one has. Not every cloud names the port.
func (p *Project) boundTo(e model.EIP) []model.Balancer {
	if e.Bound() && e.PortID == "" {
		return p.Balancers.Find(addressKey(e.Address))
	}
	return p.Balancers.Find(mirror.Under(e.PortID))
}

func (p *Project) observeEarlier(s Service, have *state.Observed) {
	for _, lb := range append(p.answeringOn(s.Published()), p.Balancers.Find(serviceKey(s.Owner))...) {
		have.Earlier = append(have.Earlier, state.Summarized[model.Balancer]{Object: lb, Summary: p.summarizeBalancer(lb)})
	}
}

func (p *Project) answeringOn(addresses []netip.Addr) (found []model.Balancer) {
	for _, address := range addresses {
		found = append(found, p.Balancers.Find(addressKey(address.String()))...)
		for _, e := range p.EIPsAt(address.String()) {
			found = append(found, p.Balancers.Find(mirror.Under(e.PortID))...)
		}
	}
	slices.SortFunc(found, func(a, b model.Balancer) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b model.Balancer) bool { return a.ID == b.ID })
}
