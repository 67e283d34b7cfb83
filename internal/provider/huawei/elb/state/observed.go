// Package state holds the data that the ELB planner's stages exchange: what the cloud has for one owner, and what it
// should have.
package state

import (
	"cmp"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Observed is what the cloud has for one owner.
type Observed struct {
	// Balancers has the load balancer in use first. There are more only if a create was sent twice, or after a transfer.
	Balancers []ObservedBalancer
	// These carry the owner's mark, or are being adopted.
	Pools        []ObservedPool
	EIPs         []model.EIP
	IPGroups     []model.IPGroup
	Certificates []model.Certificate
	// AdoptedEIP is the entry of EIPs that has no mark yet.
	AdoptedEIP *model.EIP
	// AdoptedIPGroups are the entries of IPGroups that have no mark yet.
	AdoptedIPGroups []model.IPGroup
	// BoundTo maps the ids of EIPs to their load balancer.
	BoundTo map[string]*ObservedBalancer
	// UsedBy maps the ids of IPGroups and Certificates to the project's listeners that use them.
	UsedBy map[string][]model.Listener

	// ServedCertificates are the default and SNI certificates of the owner's listeners, whoever uploaded them.
	ServedCertificates []model.Certificate
	// ForeignTargets are the owner's listeners that forward to someone else's pool with members.
	ForeignTargets []model.Listener

	// These are named in the owner's settings, and may belong to anyone.
	NamedEIPs         []model.EIP
	NamedIPGroups     []model.IPGroup
	NamedCertificates []model.Certificate
	// SameName has the load balancers with the previous controller's name for the Service, but no proof that they are
	// its own.
	SameName []model.Balancer
	// Earlier has the load balancers with an address from the Service's status, or its name in their mark.
	// It is filled only while the owner has neither a load balancer nor a listener.
	Earlier []Summarized[model.Balancer]
	// Moves are the marks that a transfer has yet to write. The objects above are shown as they will be then.
	Moves []Move
	Kept  Kept

	Unlisted Unlisted
	// TagsRefused is set while the cloud's refusal to tag a load balancer is recent, and TagsWereRefused after that.
	TagsRefused, TagsWereRefused bool
}

// Summarized is an object with its owner and all of its addresses.
type Summarized[T model.Object] struct {
	Object  T
	Summary cloud.OwnedResource
}

// Key returns the object's id.
func (s Summarized[T]) Key() string { return s.Object.Key() }

// Unlisted says why the cache lacks a kind: the cloud refuses to list it, or no listing has succeeded yet.
type Unlisted struct{ EIPs, IPGroups, Certificates error }

// ObservedBalancer is a load balancer that the owner has created, has listeners on, or names.
type ObservedBalancer struct {
	model.Balancer
	// Owned is false for an existing load balancer, as named by elb.id.
	Owned bool
	// Adopting is set while it has no mark, or on an existing load balancer while none of the owner's listeners has one.
	Adopting bool
	EIP      *model.EIP

	OwnListeners, OtherListeners []model.Listener
	OtherPools                   int
}

// ObservedPool is a pool with its health check and members.
type ObservedPool struct {
	model.Pool
	Monitor *model.Monitor
	Members []model.Member
}

// Balancer returns the load balancer in use, or nil.
func (o *Observed) Balancer() *ObservedBalancer {
	if len(o.Balancers) == 0 {
		return nil
	}
	return &o.Balancers[0]
}

// Listeners returns the owner's listeners on the load balancer in use.
func (o *Observed) Listeners() []model.Listener {
	if len(o.Balancers) == 0 {
		return nil
	}
	return o.Balancers[0].OwnListeners
}

// HasBalancerOrListener reports whether the owner has either. Merely naming a load balancer does not count.
func (o *Observed) HasBalancerOrListener() bool {
	return slices.ContainsFunc(o.Balancers, func(lb ObservedBalancer) bool { return lb.Owned || len(lb.OwnListeners) > 0 })
}

// OnExistingLB reports whether the load balancer in use belongs to someone else.
func (o *Observed) OnExistingLB() bool { return len(o.Balancers) > 0 && !o.Balancers[0].Owned }

// BoundEIP returns the EIP of the load balancer in use, or nil.
func (o *Observed) BoundEIP() *model.EIP {
	if len(o.Balancers) == 0 {
		return nil
	}
	return o.Balancers[0].EIP
}

// OwnsEIP reports whether an EIP is the owner's. It is false for nil.
func (o *Observed) OwnsEIP(e *model.EIP) bool { return e != nil && model.ByID(o.EIPs, e.ID) != nil }

// IPGroup returns the owner's IP group for a [Listener.IPGroupName], or nil. Of several it prefers one that a listener uses.
func (o *Observed) IPGroup(name string) *model.IPGroup {
	fits := func(g model.IPGroup) bool { return g.Name == name || name == "" && !model.HasOTCPrefix(g.Name) }
	used := model.Find(o.IPGroups, func(g model.IPGroup) bool { return fits(g) && len(o.UsedBy[g.ID]) > 0 })
	return cmp.Or(used, model.Find(o.IPGroups, fits))
}

// PoolInUse reports whether any listener forwards to the pool.
func (o *Observed) PoolInUse(id string) bool {
	uses := func(l model.Listener) bool { return l.PoolID == id }
	return slices.ContainsFunc(o.Balancers, func(lb ObservedBalancer) bool {
		return slices.ContainsFunc(lb.OwnListeners, uses) || slices.ContainsFunc(lb.OtherListeners, uses)
	})
}

// PoolFor returns the owner's pool behind l, which may be nil, or else an unused pool of that name and protocol, so
// that a pool which lost its listener is reused.
func (o *Observed) PoolFor(l *model.Listener, name, protocol string) *ObservedPool {
	if l != nil {
		if pool := model.ByID(o.Pools, l.PoolID); pool != nil {
			return pool
		}
	}
	lb := o.Balancer()
	return model.Find(o.Pools, func(pool ObservedPool) bool {
		return lb != nil && model.First(pool.Balancers) == lb.ID && pool.Name == name && pool.Protocol == protocol && !o.PoolInUse(pool.ID)
	})
}

// HasMember reports whether any pool has that member.
func (o *Observed) HasMember(at netip.AddrPort) bool {
	return slices.ContainsFunc(o.Pools, func(pool ObservedPool) bool {
		return slices.ContainsFunc(pool.Members, func(m model.Member) bool { return m.At() == at })
	})
}

// SameNameWarnings warns of the load balancers in SameName.
func (o *Observed) SameNameWarnings() (problems []cloud.Problem) {
	for _, lb := range o.SameName {
		problems = append(problems, cloud.Warning(cloud.ReasonUnproven,
			"load balancer %s (%s) has this Service's name but not its address, and is left alone; "+
				"a previous controller may have left it, so unless another cluster uses it, delete it in the console", lb.ID, lb.Name))
	}
	return problems
}

// AnswersOn reports whether the address is one of the load balancer's.
func (lb *ObservedBalancer) AnswersOn(a netip.Addr) bool {
	return a == model.Addr(lb.Address) || a == model.Addr(lb.AddressV6) || lb.EIP != nil && a == model.Addr(lb.EIP.Address)
}
