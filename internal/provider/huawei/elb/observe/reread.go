package observe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/batch"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Reread refreshes everything that the cache has of one Service, and what its settings name.
func (p *Project) Reread(ctx context.Context, s Service) error {
	if err := p.RereadBalancers(ctx, s); err != nil {
		return err
	}
	if err := p.rereadAdoptable(ctx, s); err != nil {
		return err
	}
	have := p.Observe(s)
	if err := rereadAll(ctx, p.Listeners.Store, usersElsewhere(have)); err != nil {
		return err
	}
	if err := p.rereadKept(ctx, s, have); err != nil {
		return err
	}
	eips, groups, certificates := model.IDs(have.EIPs), model.IDs(have.IPGroups), model.IDs(have.Certificates)
	for _, lb := range have.Balancers {
		if lb.EIP != nil {
			eips = append(eips, lb.EIP.ID)
		}
	}
	if unlisted := p.Listings.Unlisted(); !s.Release {
		eips = append(eips, s.Spec.Address.EIPID.V, s.Spec.Address.CustomEIPID.V)
		if !Refused(unlisted.IPGroups) {
			groups = append(groups, s.Spec.NamedIPGroups()...)
		}
		if !Refused(unlisted.Certificates) {
			certificates = slices.AppendSeq(certificates, maps.Keys(s.Spec.NamedCertificates()))
		}
	}
	if !Refused(p.Listings.Unlisted().IPGroups) {
		groups = append(groups, s.otcGroupIDs(have)...)
	}
	var reads panics.Group
	reads.Go(ctx, func() error { return p.rereadEIPs(ctx, s, eips) })
	reads.Go(ctx, func() error { return rereadAll(ctx, p.IPGroups.Store, groups) })
	reads.Go(ctx, func() error { return rereadAll(ctx, p.Certificates.Store, certificates) })
	if !deletesPoolsUnseen(s, have) {
		reads.Go(ctx, func() error { return p.rereadMonitors(ctx, have.Pools) })
		reads.Go(ctx, func() error { return p.RereadMembers(ctx, have.Pools) })
	}
	return reads.Wait()
}

// deletesPoolsUnseen reports whether members and health checks go with their pools, whatever they are.
// A transfer or an adoption looks at the members first.
func deletesPoolsUnseen(s Service, have *state.Observed) bool {
	transfers := s.Spec.Transfer.To.Given || s.Spec.Transfer.To.Invalid || len(have.Moves) > 0
	adopts := slices.ContainsFunc(have.Pools, func(pool state.ObservedPool) bool { return !mark.OnPool(pool.Pool).Present })
	return s.Release && !transfers && !adopts
}

func (p *Project) rereadEIPs(ctx context.Context, s Service, ids []string) error {
	switch {
	case s.Release:
		return p.confirmEIPs(ctx, ids)
	case s.Spec.Address.LoadBalancerIP.Is4() && len(s.Published()) == 0:
		// Only a listing finds an EIP by its address.
		return p.listEIPs(ctx)
	}
	return rereadAll(ctx, p.EIPs, ids)
}

func (p *Project) rereadMonitors(ctx context.Context, pools []state.ObservedPool) error {
	var ids []string
	for _, pool := range pools {
		ids = append(ids, pool.MonitorID)
		ids = append(ids, model.IDs(p.Monitors.Find(mirror.Under(pool.ID)))...)
	}
	return rereadAll(ctx, p.Monitors.Store, ids)
}

// ConfirmOwned fails if an object of the Service is neither listed nor readable by id.
func (p *Project) ConfirmOwned(ctx context.Context, uid string) error {
	confirmations := []func(context.Context, mirror.Key) error{
		p.Balancers.Confirm, p.Listeners.Confirm, p.Pools.Confirm, p.EIPs.Confirm, p.IPGroups.Confirm, p.Certificates.Confirm,
	}
	for _, confirm := range confirmations {
		if err := confirm(ctx, mirror.Owned(uid)); err != nil {
			return err
		}
	}
	return nil
}

// RereadBalancers refreshes the Service's load balancers, with their listeners and pools.
func (p *Project) RereadBalancers(ctx context.Context, s Service) error {
	have := p.Observe(s)
	if len(have.Balancers) == 0 && len(s.Published()) > 0 && !s.Release {
		// A new load balancer would change the address, so make sure that no other has it.
		now := time.Now()
		if err := p.Listings.AwaitCore(ctx, now); err != nil {
			return err
		}
		if err := p.Listings.EIPs.Await(ctx, now, LongWait); err != nil {
			return err
		}
		have = p.Observe(s)
	}
	ids := slices.Concat(model.IDs(have.Balancers), model.IDs(have.Earlier), []string{s.Spec.Balancer.ID.V})
	return forEach(ids, func(id string) error {
		lb, exists, err := p.Balancers.Reread(ctx, id)
		if err != nil {
			return err
		}
		var reads panics.Group
		reads.Go(ctx, func() error { return rereadChildren(ctx, p.shared.listeners, p.Listeners, id, exists, lb.Listeners) })
		reads.Go(ctx, func() error { return rereadChildren(ctx, p.shared.pools, p.Pools, id, exists, lb.Pools) })
		return reads.Wait()
	})
}

// rereadChildren refreshes a load balancer's listeners or pools. Its links to them reveal a stale listing.
func rereadChildren[T model.Object, F any](
	ctx context.Context, reader *batch.Reader[T], children Collection[T, F], id string, exists bool, links []model.Ref,
) error {
	if !exists || len(links) == 0 {
		return rereadAll(ctx, children.Store, model.IDs(children.Find(mirror.Under(id))))
	}
	if err := listChildren(ctx, reader, children, id); err != nil {
		return err
	}
	// One that is listed but not linked may be gone, and would keep its load balancer from being deleted.
	unsure := slices.DeleteFunc(model.IDs(children.Find(mirror.Under(id))), func(child string) bool {
		return slices.Contains(links, model.Ref{ID: child})
	})
	for _, link := range links {
		if _, ok := children.One(link.ID); !ok {
			unsure = append(unsure, link.ID)
		}
	}
	return rereadAll(ctx, children.Store, unsure)
}

// usersElsewhere returns the listeners on other load balancers that keep an IP group or a certificate from being deleted.
// They may have gone with their load balancer.
func usersElsewhere(have *state.Observed) (ids []string) {
	for _, listeners := range have.UsedBy {
		for _, l := range listeners {
			if model.ByID(have.Balancers, model.First(l.Balancers)) == nil {
				ids = append(ids, l.ID)
			}
		}
	}
	return ids
}

// rereadAdoptable refreshes the members that decide whether a listener on an existing load balancer is adopted.
func (p *Project) rereadAdoptable(ctx context.Context, s Service) error {
	if !s.Spec.Balancer.ID.Given {
		return nil
	}
	var pools []state.ObservedPool
	for _, l := range p.Listeners.Find(mirror.Under(s.Spec.Balancer.ID.V)) {
		pool, ok := p.Pools.One(l.PoolID)
		if ok && !mark.OnListener(l).Present && (strings.HasPrefix(l.Name, s.Owner.Name+"_") || s.namesOTCListener(l)) {
			pools = append(pools, state.ObservedPool{Pool: pool})
		}
	}
	return p.RereadMembers(ctx, pools)
}

// RereadMembers refreshes the members of the pools, and with them their health.
func (p *Project) RereadMembers(ctx context.Context, pools []state.ObservedPool) error {
	const atOnce = 8
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(atOnce)
	for _, pool := range pools {
		reads.Go(func() error { return panics.Catch(ctx, func() error { return p.rereadMembersOf(ctx, pool.Pool) }) })
	}
	return reads.Wait()
}

func (p *Project) rereadMembersOf(ctx context.Context, pool model.Pool) error {
	members, err := p.API.Members(ctx, pool.ID)
	if cloud.Is(err, cloud.NotFound) {
		_, _, err = p.Pools.Reread(ctx, pool.ID)
	}
	if err != nil {
		return err
	}
	p.Members.Put(MemberSet{PoolID: pool.ID, Marked: mark.OnPool(pool).Present, Members: slices.DeleteFunc(members, p.wasRemoved)})
	return nil
}

func rereadAll[T model.Object](ctx context.Context, store *mirror.Store[T], ids []string) error {
	return forEach(ids, func(id string) error {
		_, _, err := store.Reread(ctx, id)
		return err
	})
}

func forEach(ids []string, do func(id string) error) error {
	for _, id := range model.Distinct(ids) {
		if id == "" {
			continue
		}
		if err := do(id); err != nil {
			return err
		}
	}
	return nil
}
