package observe

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// OwnedResources lists the objects that carry the mark of a Service of that cluster.
func (p *Project) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	if err := p.Listings.AwaitAll(ctx, notBefore); err != nil {
		return nil, err
	}
	digest, coming := cloud.DigestOf(cluster), p.transferred()
	add := func(r cloud.OwnedResource) {
		if m, moves := coming[r.ID]; moves {
			r.Owner = m.To
		}
		if r.Owner.Cluster == cluster || r.Owner.Digest == digest {
			all = append(all, r)
		}
	}
	p.Balancers.Each(func(lb model.Balancer) { add(p.summarizeBalancer(lb)) })
	p.Listeners.Each(func(l model.Listener) { add(p.summarizeListener(l)) })
	p.Pools.Each(func(pool model.Pool) {
		r := summarize("pool", pool.ID, "", mark.OnPool(pool))
		r.Backends = validAddresses(model.Texts(p.MembersOf(pool.ID), func(m model.Member) string { return m.Address })...)
		add(r)
	})
	p.IPGroups.Each(func(g model.IPGroup) { add(summarize("IP group", g.ID, g.Created, mark.OnIPGroup(g))) })
	p.Certificates.Each(func(c model.Certificate) { add(summarize("certificate", c.ID, c.Created, mark.OnCertificate(c))) })
	p.EIPs.Each(func(e model.EIP) { add(SummarizeEIP(e)) })
	return all, nil
}

// MarkedElsewhere reports whether a Service's load balancer, or without one its listeners, have only another cluster's mark.
func (p *Project) MarkedElsewhere(uid, cluster string) bool {
	key := mirror.Owned(uid)
	clusters := model.Texts(p.Balancers.Find(key), func(lb model.Balancer) string { return mark.OnBalancer(lb).Cluster })
	if len(clusters) == 0 {
		clusters = model.Texts(p.Listeners.Find(key), func(l model.Listener) string { return mark.OnListener(l).Cluster })
	}
	// Tags may have lost the cluster's id.
	clusters = slices.DeleteFunc(clusters, func(id string) bool { return id == "" })
	return len(clusters) > 0 && !slices.Contains(clusters, cluster)
}

func summarize(kind, id string, created model.Time, m mark.Mark) cloud.OwnedResource {
	return cloud.OwnedResource{Owner: m.Owner, Kind: kind, ID: id, Created: created.Parse()}
}

func (p *Project) summarizeBalancer(lb model.Balancer) cloud.OwnedResource {
	r := summarize("load balancer", lb.ID, lb.Created, mark.OnBalancer(lb))
	r.Addresses, r.Transfer = validAddresses(lb.Address, lb.AddressV6), cloud.ParseTransfer(lb.Description)
	for _, e := range p.EIPsOf(lb) {
		if address := model.Addr(e.Address); address.IsValid() && !slices.Contains(r.Addresses, address) {
			r.Addresses = append(r.Addresses, address)
			r.Parts = append(r.Parts, e.ID)
		}
	}
	return r
}

// summarizeListener adds the addresses of an existing load balancer, since no other object of the Service has them.
func (p *Project) summarizeListener(l model.Listener) cloud.OwnedResource {
	r := summarize("listener", l.ID, l.Created, mark.OnListener(l))
	r.Transfer = cloud.ParseTransfer(l.Description)
	r.Port = cloud.Port{Protocol: corev1.ProtocolTCP, Number: int32(l.Port)}
	if l.Speaks() == model.UDP {
		r.Port.Protocol = corev1.ProtocolUDP
	}
	if lb, ok := p.Balancers.One(model.First(l.Balancers)); ok && !mark.OnBalancer(lb).Of(r.Owner) {
		r.Addresses = p.summarizeBalancer(lb).Addresses
	}
	return r
}

// SummarizeEIP describes an EIP in the core's terms.
func SummarizeEIP(e model.EIP) cloud.OwnedResource {
	r := summarize("EIP", e.ID, e.Created, mark.OnEIP(e))
	r.Addresses = validAddresses(e.Address)
	return r
}

func validAddresses(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address := model.Addr(text); address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Served returns the UIDs of the cluster's Services that have a listener, for [firewall.Listeners].
func (p *Project) Served(cluster string) (uids []string, known bool) {
	known = !p.Listings.Oldest().IsZero()
	p.Listeners.Each(func(l model.Listener) {
		if m := mark.OnListener(l); m.Present && m.Cluster == cluster {
			uids = append(uids, m.UID)
		}
	})
	return uids, known
}

// StillServes asks the cloud whether a Service has a listener. It returns true on an error.
func (p *Project) StillServes(ctx context.Context, uid string) bool {
	return slices.ContainsFunc(p.Listeners.Find(mirror.Owned(uid)), func(l model.Listener) bool {
		_, exists, err := p.Listeners.Reread(ctx, l.ID)
		return exists || err != nil
	})
}
