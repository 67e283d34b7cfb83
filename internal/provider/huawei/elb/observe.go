package elb

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// observed is what the cloud holds for one Service.
type observed struct {
	// sites holds the load balancer in use first. There are more only after a create was doubled.
	sites []site
	// These carry the Service's mark, or are claimed for adoption.
	pools        []pool
	eips         []model.EIP
	groups       []model.IPGroup
	certificates []model.Certificate
	// claimedEIP is the one of those EIPs that has no mark yet.
	claimedEIP *model.EIP
	// hosts holds, by the id of one of those EIPs, the load balancer that it is bound to.
	hosts map[string]*site
	// users holds the listeners of the whole project that use each of those groups and certificates.
	users map[string][]model.Listener
	// named holds the EIPs that the Service's settings name, whoever owns them.
	named []model.EIP
	// twins have the name that the incumbent gives for the Service, but are not provably its own.
	twins []model.Balancer
	// While the Service has nothing, holders have its address or its name in their mark, and earlierListeners that name.
	holders          []model.Balancer
	earlierListeners []model.Listener
}

// site is a load balancer that the Service owns, has listeners on, or names.
type site struct {
	model.Balancer
	own bool
	// adopting is set while the load balancer, or on another's all of the Service's listeners, lack a mark.
	adopting bool
	eip      *model.EIP
	// mine are the Service's listeners, and others are not.
	mine, others []model.Listener
	foreignPools int
}

type pool struct {
	model.Pool
	monitor *model.Monitor
	members []model.Member
}

// observe reads the mirror, not the cloud. The load balancer that elb.id names counts only if the
// Service holds nothing elsewhere.
func (p *project) observe(snapshot *cloud.Snapshot, s *spec.Spec) observed {
	c, key := claimant{snapshot, s, snapshot.Published()}, mirror.Owned(snapshot.Owner.UID)
	have := observed{
		sites: p.sitesOf(c), eips: p.eips.Find(key), groups: p.groups.Find(key), certificates: p.certificates.Find(key),
		hosts: map[string]*site{}, named: p.namedEIPs(s),
	}
	have.users = map[string][]model.Listener{}
	for _, id := range append(idsOf(have.groups), idsOf(have.certificates)...) {
		have.users[id] = p.listeners.Find(mirror.Under(id))
	}
	pools := p.pools.Find(key)
	for i := range have.sites {
		s := &have.sites[i]
		for _, l := range s.mine {
			if pool, ok := p.pools.One(l.PoolID); ok && c.claimsPool(pool) {
				pools = append(pools, pool)
			}
		}
		for _, pool := range p.pools.Find(mirror.Under(s.ID)) {
			if !slices.Contains(idsOf(pools), pool.ID) {
				s.foreignPools++
			}
		}
		if s.adopting && c.claimsEIP(s) {
			have.eips, have.claimedEIP = append(have.eips, *s.eip), s.eip
		}
	}
	for _, own := range pools {
		set, _ := p.members.One(own.ID)
		observedPool := pool{Pool: own, members: set.members}
		if monitors := p.monitors.Find(mirror.Under(own.ID)); len(monitors) > 0 {
			observedPool.monitor = &monitors[0]
		}
		have.pools = append(have.pools, observedPool)
	}
	for _, e := range have.eips {
		for _, lb := range p.hostsOf(e) {
			have.hosts[e.ID] = new(p.siteOf(c, lb, false))
		}
	}
	if !slices.ContainsFunc(have.sites, func(s site) bool { return s.own || len(s.mine) > 0 }) {
		have.holders, have.earlierListeners = p.earlier(c)
	}
	have.twins = slices.DeleteFunc(p.namesakes(c), func(lb model.Balancer) bool {
		return slices.Contains(idsOf(have.holders), lb.ID) || len(have.sites) > 0 && (lb.ID == have.sites[0].ID || lb.VPCID != have.sites[0].VPCID)
	})
	return have
}

// hostsOf returns the load balancer that has an EIP, if one has. Not every cloud names the port.
func (p *project) hostsOf(e model.EIP) []model.Balancer {
	if e.Bound() && e.PortID == "" {
		return p.balancers.Find(addressKey(e.Address))
	}
	return p.balancers.Find(mirror.Under(e.PortID))
}

func (p *project) sitesOf(c claimant) (sites []site) {
	key := mirror.Owned(c.Owner.UID)
	ids := idsOf(p.balancers.Find(key))
	claimed, isClaimed := model.Balancer{}, false
	if len(ids) == 0 {
		if claimed, isClaimed = p.claimBalancer(c); isClaimed {
			ids = append(ids, claimed.ID)
		}
	}
	for _, l := range p.listeners.Find(key) {
		ids = append(ids, model.First(l.Balancers))
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if lb, ok := p.balancers.One(id); ok {
			sites = append(sites, p.siteOf(c, lb, isClaimed && id == claimed.ID))
		}
	}
	if lb, ok := p.balancers.One(c.spec.Balancer.ID.V); ok && len(sites) == 0 {
		if named := p.siteOf(c, lb, false); !c.Release || len(named.mine) > 0 || ownerGone(lb) {
			sites = append(sites, named)
		}
	}
	slices.SortStableFunc(sites, func(a, b site) int { return b.worth(c.status) - a.worth(c.status) })
	return sites
}

func (p *project) siteOf(c claimant, lb model.Balancer, claimed bool) site {
	s := site{Balancer: lb, own: claimed || marked(c.Owner, lb.Description, lb.Tags), adopting: claimed}
	// Either side may show the binding, depending on the cloud and the kind of load balancer.
	if bound := p.eips.Find(mirror.Under(lb.PortID)); len(bound) > 0 {
		s.eip = &bound[0]
	} else if i := slices.IndexFunc(lb.EIPs, func(e model.BoundEIP) bool { return addr(e.Address).Is4() }); i >= 0 {
		eip, _ := p.eips.One(lb.EIPs[i].ID)
		eip.ID, eip.Address, eip.PortID = lb.EIPs[i].ID, lb.EIPs[i].Address, lb.PortID
		s.eip = &eip
	}
	hasMark := func(l model.Listener) bool { return marked(c.Owner, l.Description, l.Tags) }
	for _, l := range p.listeners.Find(mirror.Under(lb.ID)) {
		if hasMark(l) || p.claimsListener(c, &s, l) {
			s.mine = append(s.mine, l)
		} else {
			s.others = append(s.others, l)
		}
	}
	s.adopting = s.adopting || !s.own && len(s.mine) > 0 && !slices.ContainsFunc(s.mine, hasMark)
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

func (p *project) namedEIPs(s *spec.Spec) []model.EIP {
	var named []model.EIP
	if s.Address.LoadBalancerIP.IsValid() {
		named = p.eips.Find(addressKey(s.Address.LoadBalancerIP.String()))
	}
	for _, id := range []string{s.Address.EIPID.V, s.Address.CustomEIPID.V} {
		if e, ok := p.eips.One(id); ok {
			named = append(named, e)
		}
	}
	return named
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
