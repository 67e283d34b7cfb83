package elb

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// OwnedResources lists the objects that carry the mark of a Service of that cluster.
func (e *ELB) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	p := e.project
	if _, _, err := p.census.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	digest := cloud.DigestOf(cluster)
	add := func(h cloud.OwnedResource) {
		if h.Owner.Cluster == cluster || h.Owner.Digest == digest {
			all = append(all, h)
		}
	}
	p.balancers.Each(func(lb model.Balancer) { add(p.balancerHolding(lb)) })
	p.listeners.Each(func(l model.Listener) { add(p.listenerHolding(l)) })
	p.pools.Each(func(pool model.Pool) { add(p.poolHolding(pool)) })
	p.groups.Each(func(g model.IPGroup) { add(holding("IP group", g, g.Created, ownerOfGroup)) })
	p.certificates.Each(func(c model.Certificate) { add(holding("certificate", c, c.Created, ownerOfCertificate)) })
	p.eips.Each(func(eip model.EIP) { add(eipHolding(eip)) })
	return all, nil
}

func holding[T model.Object](kind string, object T, created model.Time, ownerOf func(T) (cloud.Owner, bool)) cloud.OwnedResource {
	owner, _ := ownerOf(object)
	return cloud.OwnedResource{Owner: owner, Kind: kind, ID: object.Key(), Created: created.Parse()}
}

func (p *project) balancerHolding(lb model.Balancer) cloud.OwnedResource {
	h := holding("load balancer", lb, lb.Created, ownerOfBalancer)
	// Either side may show the binding, depending on the cloud and the kind of load balancer.
	bound := slices.Clone(lb.EIPs)
	for _, e := range p.eips.Find(mirror.Under(lb.PortID)) {
		bound = append(bound, model.BoundEIP{ID: e.ID, Address: e.Address})
	}
	h.Addresses = validAddresses(lb.Address, lb.AddressV6)
	for _, e := range bound {
		if address := addr(e.Address); address.IsValid() && !slices.Contains(h.Addresses, address) {
			h.Addresses = append(h.Addresses, address)
			h.Parts = append(h.Parts, e.ID)
		}
	}
	return h
}

// listenerHolding has the addresses of the load balancer, which a guest's marks do not cover.
func (p *project) listenerHolding(l model.Listener) cloud.OwnedResource {
	h := holding("listener", l, l.Created, ownerOfListener)
	h.Port = cloud.Port{Protocol: corev1.ProtocolTCP, Number: int32(l.Port)}
	if protocolOf(l) == model.UDP {
		h.Port.Protocol = corev1.ProtocolUDP
	}
	if lb, ok := p.balancers.One(model.First(l.Balancers)); ok && !marked(h.Owner, lb.Description, lb.Tags) {
		h.Addresses = p.balancerHolding(lb).Addresses
	}
	return h
}

func (p *project) poolHolding(pool model.Pool) cloud.OwnedResource {
	h := holding("pool", pool, "", ownerOfPool)
	set, _ := p.members.One(pool.ID)
	h.Backends = validAddresses(mapped(set.members, func(m model.Member) string { return m.Address })...)
	return h
}

func eipHolding(e model.EIP) cloud.OwnedResource {
	h := holding("EIP", e, e.Created, ownerOfEIP)
	h.Addresses = validAddresses(e.Address)
	return h
}

func validAddresses(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address := addr(text); address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
