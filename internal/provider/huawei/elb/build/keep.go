package build

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// keep returns the ids of the Service's objects that must not be deleted.
func (b *builder) keep() sets.Set[string] {
	keep := sets.New(b.keptEIPs()...).Insert(b.sparePools...).Insert(b.partsOfReplaced()...)
	for _, p := range b.ports {
		if p.pool != nil {
			keep.Insert(p.pool.ID)
		}
		if p.Frozen && p.listener != nil {
			keep.Insert(p.listener.CertificateID).Insert(p.listener.SNI...)
		}
	}
	for _, c := range b.tls.fromSecrets {
		keep.Insert(b.have.Uploaded(c))
	}
	// The cloud cannot detach an IP group, so a listener keeps its group unless it gets another.
	replaced := b.enforcesRanges() || len(b.spec.NamedIPGroups()) > 0
	for _, name := range b.Desired.IPGroupNames() {
		if g := b.have.IPGroup(name); g != nil {
			keep.Insert(g.ID)
		}
	}
	for _, g := range b.have.IPGroups {
		if !replaced && len(b.have.UsedBy[g.ID]) > 0 {
			keep.Insert(g.ID)
		}
	}
	if b.frozen {
		b.keepFrozen(keep)
	}
	return keep
}

// keepFrozen leaves only two things to delete: listeners of removed ports, whose node ports Kubernetes gives to other
// Services, and unused certificates, to make room for a renewal.
func (b *builder) keepFrozen(keep sets.Set[string]) {
	keep.Insert(slices.Concat(model.IDs(b.have.Balancers), model.IDs(b.have.Pools), model.IDs(b.have.IPGroups))...)
	for _, lb := range b.have.Balancers {
		for _, l := range lb.OwnListeners {
			if b.anyPort(func(p *port) bool { return p.HeldBy(l) }) {
				keep.Insert(l.ID)
			}
		}
	}
	for _, c := range b.have.Certificates {
		if len(b.Desired.Certificates) == 0 || len(b.have.UsedBy[c.ID]) > 0 {
			keep.Insert(c.ID)
		}
	}
}

func (b *builder) keptEIPs() (ids []string) {
	a := b.spec.Address
	if a.Private {
		return b.formerEIPsInDoubt()
	}
	// A replaced address may be wanted back.
	displaced := a.CustomEIPID.Given || !b.lb.Owned && b.lb.EIP != nil && !b.have.OwnsEIP(b.lb.EIP)
	// The EIP is allocated first. If the cloud then has no room for the load balancer, it would be billed for nothing.
	neverUsed := b.overQuota && b.isNew() && len(b.snapshot.Published()) == 0 && !a.KeepEIP
	for _, e := range b.have.EIPs {
		if neverUsed && !e.Allocating() && !b.spec.NamesEIP(e) {
			continue
		}
		if b.frozen || displaced || b.eip != nil && b.eip.ID == e.ID {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
