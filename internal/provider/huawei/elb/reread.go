package elb

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// reread refreshes everything that the mirror knows of one Service, and what its settings name.
func (p *project) reread(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) error {
	balancerIDs, eipIDs := []string{s.Balancer.ID.V}, []string(nil)
	if !snapshot.Release {
		eipIDs = []string{s.Address.EIPID.V, s.Address.CustomEIPID.V}
	}
	before := p.observe(snapshot, s)
	if len(before.sites) == 0 && len(snapshot.Published()) > 0 && !snapshot.Release {
		// A new load balancer would change the address, so make sure that no other has it.
		if err := p.census.listAddresses(ctx); err != nil {
			return err
		}
		before = p.observe(snapshot, s)
	}
	balancerIDs = append(balancerIDs, idsOf(before.holders)...)
	for _, site := range before.sites {
		balancerIDs = append(balancerIDs, site.ID)
	}
	if err := each(balancerIDs, func(id string) error { return p.rereadBalancer(ctx, id) }); err != nil {
		return err
	}
	if err := p.rereadClaimable(ctx, snapshot, s); err != nil {
		return err
	}
	have := p.observe(snapshot, s)
	if err := rereadAll(ctx, p.listeners.Store, have.usersElsewhere()); err != nil {
		return err
	}
	for _, e := range have.eips {
		eipIDs = append(eipIDs, e.ID)
	}
	for _, site := range have.sites {
		if site.eip != nil {
			eipIDs = append(eipIDs, site.eip.ID)
		}
	}
	var g panics.Group
	g.Go(ctx, func() error {
		if s.Address.LoadBalancerIP.Is4() && !snapshot.Release && len(snapshot.Published()) == 0 {
			return p.listEIPs(ctx)
		}
		return rereadAll(ctx, p.eips, eipIDs)
	})
	groupIDs, certificateIDs := idsOf(have.groups), idsOf(have.certificates)
	if u, _, _ := p.census.Peek(); !snapshot.Release {
		if !refused(u.groups) {
			groupIDs = append(groupIDs, namedGroups(s)...)
		}
		if !refused(u.certificates) {
			certificateIDs = slices.AppendSeq(certificateIDs, maps.Keys(namedCertificates(s)))
		}
	}
	g.Go(ctx, func() error { return rereadAll(ctx, p.groups.Store, groupIDs) })
	g.Go(ctx, func() error { return rereadAll(ctx, p.certificates.Store, certificateIDs) })
	g.Go(ctx, func() error { return p.rereadMonitors(ctx, have.pools) })
	g.Go(ctx, func() error { return p.rereadMembers(ctx, have.pools) })
	return g.Wait()
}

// confirmOwned fails for a Service with an object that the cloud neither lists nor admits to be gone.
func (p *project) confirmOwned(ctx context.Context, uid string) error {
	confirmations := []func(context.Context, mirror.Key) error{
		p.balancers.Confirm, p.listeners.Confirm, p.pools.Confirm, p.eips.Confirm, p.groups.Confirm, p.certificates.Confirm,
	}
	for _, confirm := range confirmations {
		if err := confirm(ctx, mirror.Owned(uid)); err != nil {
			return err
		}
	}
	return nil
}

// usersElsewhere returns the listeners on other load balancers that keep an IP group or a certificate from
// being deleted. They may have gone with their load balancer.
func (o observed) usersElsewhere() (ids []string) {
	for _, listeners := range o.users {
		for _, l := range listeners {
			if !slices.Contains(idsOf(o.sites), model.First(l.Balancers)) {
				ids = append(ids, l.ID)
			}
		}
	}
	return ids
}

// rereadClaimable refreshes the members that decide whether a listener on another's load balancer is adopted.
func (p *project) rereadClaimable(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) error {
	if !s.Balancer.ID.Given {
		return nil
	}
	var pools []pool
	for _, l := range p.listeners.Find(mirror.Under(s.Balancer.ID.V)) {
		if theirs, ok := p.pools.One(l.PoolID); ok && unmarked(l.Description, l.Tags) && strings.HasPrefix(l.Name, snapshot.Owner.Name+"_") {
			pools = append(pools, pool{Pool: theirs})
		}
	}
	return p.rereadMembers(ctx, pools)
}

func (p *project) rereadBalancer(ctx context.Context, id string) error {
	lb, exists, err := p.balancers.Reread(ctx, id)
	if err != nil {
		return err
	}
	if err := rereadChildren(ctx, p.listeners, id, exists, lb.Listeners); err != nil {
		return err
	}
	return rereadChildren(ctx, p.pools, id, exists, lb.Pools)
}

// rereadChildren refreshes a load balancer's listeners or pools. Its own links reveal a listing that lags.
func rereadChildren[T model.Object, F any](ctx context.Context, children synced[T, F], id string, exists bool, links []model.Ref) error {
	if !exists || len(links) == 0 {
		return rereadAll(ctx, children.Store, idsOf(children.Find(mirror.Under(id))))
	}
	if err := children.List(ctx, mirror.Under(id), url.Values{"loadbalancer_id": {id}}); err != nil {
		return err
	}
	// One that is listed and not linked may be gone, and would keep its load balancer from being deleted.
	doubtful := slices.DeleteFunc(idsOf(children.Find(mirror.Under(id))), func(child string) bool {
		return slices.Contains(links, model.Ref{ID: child})
	})
	for _, link := range links {
		if _, ok := children.One(link.ID); !ok {
			doubtful = append(doubtful, link.ID)
		}
	}
	return rereadAll(ctx, children.Store, doubtful)
}

func (p *project) rereadMonitors(ctx context.Context, pools []pool) error {
	var ids []string
	for _, pool := range pools {
		ids = append(append(ids, pool.MonitorID), idsOf(p.monitors.Find(mirror.Under(pool.ID)))...)
	}
	return rereadAll(ctx, p.monitors.Store, ids)
}

func (p *project) rereadMembers(ctx context.Context, pools []pool) error {
	for _, pool := range pools {
		members, err := p.api.Members(ctx, pool.ID)
		if cloud.Is(err, cloud.NotFound) {
			_, _, err = p.pools.Reread(ctx, pool.ID)
		}
		if err != nil {
			return err
		}
		p.members.Put(memberSet{poolID: pool.ID, marked: !unmarked(pool.Description, nil), members: slices.DeleteFunc(members, p.wasRemoved)})
	}
	return nil
}

func rereadAll[T model.Object](ctx context.Context, store *mirror.Store[T], ids []string) error {
	return each(ids, func(id string) error {
		_, _, err := store.Reread(ctx, id)
		return err
	})
}

// each calls do once for every distinct id that is not empty.
func each(ids []string, do func(id string) error) error {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if id == "" {
			continue
		}
		if err := do(id); err != nil {
			return err
		}
	}
	return nil
}

func idsOf[T model.Object](objects []T) []string {
	ids := make([]string, len(objects))
	for i, o := range objects {
		ids[i] = o.Key()
	}
	return ids
}
