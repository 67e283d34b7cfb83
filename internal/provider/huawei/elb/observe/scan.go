package observe

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Scan adds the owners of all marked objects, and the members of the cluster's pools.
func (p *Project) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	if err := p.Listings.AwaitAll(ctx, s.NotBefore); err != nil {
		return err
	}
	for _, listing := range p.Listings.Optional() {
		s.NoteRefusal(listing.kind, listing.Missing())
	}
	note := func(m mark.Mark) {
		if m.Present {
			s.Owners = append(s.Owners, m.Owner)
		}
	}
	p.Balancers.Each(func(lb model.Balancer) { note(mark.OnBalancer(lb)) })
	p.Listeners.Each(func(l model.Listener) { note(mark.OnListener(l)) })
	p.IPGroups.Each(func(g model.IPGroup) { note(mark.OnIPGroup(g)) })
	p.Certificates.Each(func(c model.Certificate) { note(mark.OnCertificate(c)) })
	p.EIPs.Each(func(e model.EIP) { note(mark.OnEIP(e)) })
	p.Pools.Each(func(pool model.Pool) {
		note(mark.OnPool(pool))
		s.Links = append(s.Links, p.memberLinks(pool, s.Cluster)...)
	})
	return nil
}

// memberLinks also covers a pool without a mark on the cluster's load balancer, as during an adoption.
func (p *Project) memberLinks(pool model.Pool, cluster string) (links []cloud.Link) {
	lb, _ := p.Balancers.One(model.First(pool.Balancers))
	owner := mark.OnPool(pool)
	unmarked := !owner.Present
	if unmarked {
		owner = mark.OnBalancer(lb)
	}
	if owner.Cluster == "" || owner.Cluster != cluster {
		return nil
	}
	members := p.MembersOf(pool.ID)
	if len(members) == 0 {
		return []cloud.Link{{Network: lb.VPCID, Empty: true}}
	}
	for _, m := range members {
		link := memberLink(lb, pool, m)
		link.Guess = unmarked
		links = append(links, link)
	}
	return links
}

func memberLink(lb model.Balancer, pool model.Pool, m model.Member) cloud.Link {
	link := cloud.MemberLink("pool "+pool.ID, m.At(), lb.VPCID, m.Online())
	link.Unchecked = !m.Online() && !m.Failing()
	if lb.IPTargets && !link.Pod {
		link.Network = ""
	}
	return link
}
