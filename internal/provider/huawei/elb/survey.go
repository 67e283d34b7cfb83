package elb

import (
	"context"
	"net/netip"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Scan adds the owners of all marked objects, and the members of the cluster's pools.
func (e *ELB) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	p := e.project
	lacking, _, err := p.census.Get(ctx, s.NotBefore)
	if err != nil {
		return err
	}
	s.NoteRefusal("EIPs", lacking.eips)
	s.NoteRefusal("IP groups", lacking.groups)
	s.NoteRefusal("certificates", lacking.certificates)

	note := func(owner cloud.Owner, marked bool) {
		if marked {
			s.Owners = append(s.Owners, owner)
		}
	}
	p.balancers.Each(func(lb model.Balancer) { note(ownerOfBalancer(lb)) })
	p.listeners.Each(func(l model.Listener) { note(ownerOfListener(l)) })
	p.groups.Each(func(g model.IPGroup) { note(ownerOfGroup(g)) })
	p.certificates.Each(func(c model.Certificate) { note(ownerOfCertificate(c)) })
	p.eips.Each(func(eip model.EIP) { note(ownerOfEIP(eip)) })
	p.pools.Each(func(pool model.Pool) {
		note(ownerOfPool(pool))
		s.Links = append(s.Links, p.memberLinks(pool, s.Cluster)...)
	})
	return nil
}

// memberLinks also covers a pool without a mark on the cluster's load balancer, as during an adoption.
func (p *project) memberLinks(pool model.Pool, cluster string) (links []cloud.Link) {
	lb, _ := p.balancers.One(model.First(pool.Balancers))
	owner, marked := ownerOfPool(pool)
	if !marked {
		owner, _ = ownerOfBalancer(lb)
	}
	if owner.Cluster == "" || owner.Cluster != cluster {
		return nil
	}
	set, _ := p.members.One(pool.ID)
	if len(set.members) == 0 {
		return []cloud.Link{{Network: lb.VPCID, Empty: true}}
	}
	for _, m := range set.members {
		link := cloud.MemberLink("pool "+pool.ID, netip.AddrPortFrom(addr(m.Address), uint16(m.Port)), lb.VPCID, m.Online())
		link.Guess = !marked
		if lb.IPTargets && !link.Pod {
			link.Network = ""
		}
		links = append(links, link)
	}
	return links
}
