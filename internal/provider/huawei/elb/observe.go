package elb

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/mirror"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// observed is what the cloud holds for one Service.
type observed struct {
	// sites holds the load balancer in use first. There are more only after a create was doubled.
	sites []site
	// These carry the Service's mark.
	pools        []pool
	eips         []api.EIP
	groups       []api.IPGroup
	certificates []api.Certificate
	// hosts holds, by the id of one of those EIPs, the load balancer that it is bound to.
	hosts map[string]*site
	// named holds the EIPs that the Service's settings name, whoever owns them.
	named []api.EIP
}

// site is a load balancer that the Service owns, has listeners on, or names.
type site struct {
	api.Balancer
	own bool
	eip *api.EIP
	// mine carry the Service's mark, and others do not.
	mine, others []api.Listener
	foreignPools int
}

type pool struct {
	api.Pool
	monitor *api.Monitor
	members []api.Member
}

// observe reads the mirror, not the cloud. namedID counts only if the Service holds nothing yet.
func (p *project) observe(snapshot *cloud.Snapshot, namedID string) observed {
	key := mirror.Owned(snapshot.Owner.UID)
	have := observed{eips: p.eips.Find(key), groups: p.groups.Find(key), certificates: p.certificates.Find(key)}
	ids := idsOf(p.balancers.Find(key))
	for _, l := range p.listeners.Find(key) {
		ids = append(ids, api.First(l.Balancers))
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if lb, ok := p.balancers.One(id); ok {
			have.sites = append(have.sites, p.siteOf(lb, snapshot.Owner))
		}
	}
	if lb, ok := p.balancers.One(namedID); ok && len(have.sites) == 0 {
		have.sites = []site{p.siteOf(lb, snapshot.Owner)}
	}
	status := published(snapshot)
	slices.SortStableFunc(have.sites, func(a, b site) int { return b.worth(status) - a.worth(status) })

	have.hosts = map[string]*site{}
	for _, e := range have.eips {
		for _, lb := range p.balancers.Find(mirror.Under(e.PortID)) {
			host := p.siteOf(lb, snapshot.Owner)
			have.hosts[e.ID] = &host
		}
	}
	for _, own := range p.pools.Find(key) {
		set, _ := p.members.One(own.ID)
		observedPool := pool{Pool: own, members: set.members}
		if monitors := p.monitors.Find(mirror.Under(own.ID)); len(monitors) > 0 {
			observedPool.monitor = &monitors[0]
		}
		have.pools = append(have.pools, observedPool)
	}
	return have
}

func (p *project) siteOf(lb api.Balancer, owner cloud.Owner) site {
	s := site{Balancer: lb, own: marked(owner, lb.Description, lb.Tags)}
	for _, l := range p.listeners.Find(mirror.Under(lb.ID)) {
		if marked(owner, l.Description, l.Tags) {
			s.mine = append(s.mine, l)
		} else {
			s.others = append(s.others, l)
		}
	}
	for _, pool := range p.pools.Find(mirror.Under(lb.ID)) {
		if !marked(owner, pool.Description, nil) {
			s.foreignPools++
		}
	}
	// Either side may show the binding, depending on the cloud and the kind of load balancer.
	if bound := p.eips.Find(mirror.Under(lb.PortID)); len(bound) > 0 {
		s.eip = &bound[0]
	} else if i := slices.IndexFunc(lb.EIPs, func(e api.BoundEIP) bool { return addr(e.Address).Is4() }); i >= 0 {
		eip, _ := p.eips.One(lb.EIPs[i].ID)
		eip.ID, eip.Address, eip.PortID = lb.EIPs[i].ID, lb.EIPs[i].Address, lb.PortID
		s.eip = &eip
	}
	return s
}

// worth ranks load balancers of one Service by how much would break without them.
func (s *site) worth(status []netip.Addr) int {
	const inStatus = 1000
	worth := 2 * len(s.mine)
	if s.eip != nil {
		worth++
	}
	if slices.ContainsFunc(status, s.answersOn) {
		worth += inStatus
	}
	return worth
}

func (s *site) answersOn(a netip.Addr) bool {
	return a == addr(s.Address) || a == addr(s.AddressV6) || s.eip != nil && a == addr(s.eip.Address)
}

func (p *project) namedEIPs(s *spec.Spec) []api.EIP {
	var named []api.EIP
	if s.Address.Wanted.IsValid() {
		named = p.eips.Find(addressKey(s.Address.Wanted.String()))
	}
	for _, id := range []string{s.Address.EIPID.V, s.Address.CustomEIPID.V} {
		if e, ok := p.eips.One(id); ok {
			named = append(named, e)
		}
	}
	return named
}

// published returns the addresses in the Service's status.
func published(snapshot *cloud.Snapshot) []netip.Addr {
	var addresses []netip.Addr
	for _, ingress := range snapshot.Service.Status.LoadBalancer.Ingress {
		if a := addr(ingress.IP); a.IsValid() {
			addresses = append(addresses, a)
		}
	}
	return addresses
}

// addr returns the zero address for text that is none.
func addr(text string) netip.Addr {
	a, _ := netip.ParseAddr(text)
	return a
}

// find returns the first item that matches, or nil.
func find[T any](items []T, match func(T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return &items[i]
	}
	return nil
}
