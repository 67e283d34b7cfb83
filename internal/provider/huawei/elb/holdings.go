package elb

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Holdings lists the objects that carry the mark of a Service of that cluster.
func (e *ELB) Holdings(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.Holding, err error) {
	p := e.project
	if _, _, err := p.census.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	add := func(kind, id string, created api.Time, owner cloud.Owner, addresses ...string) {
		if owner.Cluster != cluster && owner.Digest != cloud.DigestOf(cluster) {
			return
		}
		h := cloud.Holding{Owner: owner, Kind: kind, ID: id, Created: created.Parse()}
		for _, text := range addresses {
			h.Addresses = append(h.Addresses, addr(text))
		}
		h.Addresses = slices.DeleteFunc(h.Addresses, func(a netip.Addr) bool { return !a.IsValid() })
		all = append(all, h)
	}
	only := func(owner cloud.Owner, _ bool) cloud.Owner { return owner }
	p.balancers.Each(func(b api.Balancer) {
		addresses := []string{b.Address, b.AddressV6}
		for _, eip := range b.EIPs {
			addresses = append(addresses, eip.Address)
		}
		add("load balancer", b.ID, b.Created, only(ownerOf(b.Description, b.Tags)), addresses...)
	})
	p.listeners.Each(func(l api.Listener) { add("listener", l.ID, l.Created, only(ownerOf(l.Description, l.Tags))) })
	p.pools.Each(func(pool api.Pool) { add("pool", pool.ID, "", only(ownerOf(pool.Description, nil))) })
	p.groups.Each(func(g api.IPGroup) { add("IP group", g.ID, g.Created, only(ownerOfNamed(g.Description, g.Name))) })
	p.certificates.Each(func(c api.Certificate) {
		add("certificate", c.ID, c.Created, only(ownerOfNamed(c.Description, c.Name)))
	})
	p.eips.Each(func(eip api.EIP) { add("EIP", eip.ID, eip.Created, only(ownerOfEIP(eip)), eip.Address) })
	return all, nil
}
