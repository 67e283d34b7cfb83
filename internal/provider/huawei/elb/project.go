package elb

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"hawser.io/hawser/internal/cache"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/mirror"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// project mirrors the ELB objects and EIPs of the whole project, and writes to them. Nothing is stored
// in the cluster, so only a project-wide view finds a Service's objects whatever its annotations say.
type project struct {
	api    *api.Client
	can    api.Capabilities
	timing Timing
	census *cache.Value[unlisted]

	balancers    mirror.Synced[api.Balancer, api.BalancerFields]
	listeners    mirror.Synced[api.Listener, api.ListenerFields]
	pools        mirror.Synced[api.Pool, api.PoolFields]
	monitors     mirror.Synced[api.Monitor, api.MonitorFields]
	groups       mirror.Synced[api.IPGroup, api.IPGroupFields]
	certificates mirror.Synced[api.Certificate, api.CertificateFields]
	members      *mirror.Store[memberSet]
	eips         *mirror.Store[api.EIP]

	refusals refusals
	// shapes holds a [shape] by pool id, while the settings that give it are unreadable.
	shapes  sync.Map
	noBatch atomic.Bool
	noTags  atomic.Bool
}

// memberSet is the members of one pool. They are kept together because there can be very many.
type memberSet struct {
	poolID string
	// marked is set for the pool of any Service that Hawser serves.
	marked  bool
	members []api.Member
}

func (m memberSet) Key() string { return m.poolID }

// unlisted holds the reasons why optional kinds of object cannot be listed. Only Services that need
// such a kind fail for it.
type unlisted struct{ eips, groups, certificates error }

func addressKey(address string) mirror.Key { return mirror.Key("address/" + address) }

func nameKey(name string) mirror.Key { return mirror.Key("name/" + name) }

func balancerKeys(b api.Balancer) []mirror.Key {
	keys := append(keysOf(b.Description, b.Tags, api.Ref{ID: b.PortID}), nameKey(b.Name), addressKey(b.Address))
	for _, e := range b.EIPs {
		keys = append(keys, addressKey(e.Address))
	}
	return keys
}

// listenerKeys also files a listener under the IP groups and certificates that it uses.
func listenerKeys(l api.Listener) []mirror.Key {
	parents := slices.Clone(l.Balancers)
	for _, id := range slices.Concat(strings.Split(l.Access.GroupID, ","), l.SNI, []string{l.CertificateID}) {
		parents = append(parents, api.Ref{ID: id})
	}
	return keysOf(l.Description, l.Tags, parents...)
}

func newProject(client *api.Client, timing Timing) *project {
	p := &project{
		api: client, can: client.Capabilities(), timing: timing,
		balancers:    mirror.NewSynced(client.Balancers(), balancerKeys),
		listeners:    mirror.NewSynced(client.Listeners(), listenerKeys),
		pools:        mirror.NewSynced(client.Pools(), func(p api.Pool) []mirror.Key { return keysOf(p.Description, nil, p.Balancers...) }),
		monitors:     mirror.NewSynced(client.Monitors(), func(m api.Monitor) []mirror.Key { return keysOf("", nil, m.Pools...) }),
		groups:       mirror.NewSynced(client.IPGroups(), func(g api.IPGroup) []mirror.Key { return keysOfNamed(g.Description, g.Name) }),
		certificates: mirror.NewSynced(client.Certificates(), func(c api.Certificate) []mirror.Key { return keysOfNamed(c.Description, c.Name) }),
		members:      mirror.NewStore(func(memberSet) []mirror.Key { return nil }, nil),
		eips: mirror.NewStore(func(e api.EIP) []mirror.Key {
			keys := append(keysOf("", nil, api.Ref{ID: e.PortID}), addressKey(e.Address))
			if owner, ok := ownerOfEIP(e); ok {
				keys = append(keys, mirror.Owned(owner.UID))
			}
			return keys
		}, client.EIP),
	}
	p.noBatch.Store(p.can.NoBatches)
	p.census = cache.New(p.listAll)
	return p
}

func (p *project) listAll(ctx context.Context) (unlisted, error) {
	// One call goes first and alone: with a wrong key, eight at once would lock it.
	if err := p.balancers.List(ctx, "", nil); err != nil {
		return unlisted{}, fmt.Errorf("listing load balancers: %w", err)
	}
	var u unlisted
	optional := func(why *error, err error) error {
		*why = err
		return cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered)
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return p.listeners.List(ctx, "", nil) })
	g.Go(func() error { return p.monitors.List(ctx, "", nil) })
	g.Go(func() error { return p.listPools(ctx) })
	g.Go(func() error { return optional(&u.eips, p.listEIPs(ctx)) })
	g.Go(func() error { return optional(&u.groups, p.groups.List(ctx, "", nil)) })
	g.Go(func() error { return optional(&u.certificates, p.certificates.List(ctx, "", nil)) })
	if err := g.Wait(); err != nil {
		return unlisted{}, fmt.Errorf("listing the parts of load balancers: %w", err)
	}
	return u, nil
}

func (p *project) listEIPs(ctx context.Context) error {
	started := time.Now()
	eips, err := p.api.EIPs(ctx)
	if err != nil {
		return err
	}
	return p.eips.Merge(ctx, "", eips, started)
}

func (p *project) listPools(ctx context.Context) error {
	started := time.Now()
	if err := p.pools.List(ctx, "", nil); err != nil {
		return err
	}
	members, err := p.api.AllMembers(ctx)
	if err != nil {
		return err
	}
	byID := make(map[string]api.Member, len(members))
	for _, m := range members {
		byID[m.ID] = m
	}
	var sets []memberSet
	p.pools.Each(func(pool api.Pool) {
		set := memberSet{poolID: pool.ID, members: make([]api.Member, 0, len(pool.Members))}
		_, set.marked = cloud.ParseMark(pool.Description)
		for _, ref := range pool.Members {
			if m, ok := byID[ref.ID]; ok {
				set.members = append(set.members, m)
			}
		}
		sets = append(sets, set)
	})
	return p.members.Merge(ctx, "", sets, started)
}

// reread refreshes everything that the mirror knows of one Service, and what its settings name.
func (p *project) reread(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) error {
	balancerIDs, eipIDs := []string{s.Balancer.ID.V}, []string(nil)
	if !snapshot.Release {
		eipIDs = []string{s.Address.EIPID.V, s.Address.CustomEIPID.V}
	}
	before := p.observe(snapshot, s)
	if len(before.sites) == 0 && len(published(snapshot)) > 0 && !snapshot.Release {
		// A new load balancer would change the address, so make sure that no other has it.
		if _, _, err := p.census.Get(ctx, time.Now()); err != nil {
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
	for _, e := range have.eips {
		eipIDs = append(eipIDs, e.ID)
	}
	for _, site := range have.sites {
		if site.eip != nil {
			eipIDs = append(eipIDs, site.eip.ID)
		}
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		if s.Address.Wanted.Is4() && !snapshot.Release && len(published(snapshot)) == 0 {
			return p.listEIPs(ctx)
		}
		return rereadAll(ctx, p.eips, eipIDs)
	})
	groupIDs, certificateIDs := idsOf(have.groups), idsOf(have.certificates)
	if u, _, _ := p.census.Peek(); !snapshot.Release {
		if u.groups == nil {
			groupIDs = append(groupIDs, namedGroups(s)...)
		}
		if u.certificates == nil {
			certificateIDs = slices.AppendSeq(certificateIDs, maps.Keys(namedCertificates(s)))
		}
	}
	g.Go(func() error { return rereadAll(ctx, p.groups.Store, groupIDs) })
	g.Go(func() error { return rereadAll(ctx, p.certificates.Store, certificateIDs) })
	g.Go(func() error { return p.rereadMonitors(ctx, have.pools) })
	g.Go(func() error { return p.rereadMembers(ctx, have.pools) })
	return g.Wait()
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
func rereadChildren[T api.Object, F any](ctx context.Context, children mirror.Synced[T, F], id string, exists bool, links []api.Ref) error {
	if !exists || len(links) == 0 {
		return rereadAll(ctx, children.Store, idsOf(children.Find(mirror.Under(id))))
	}
	if err := children.List(ctx, mirror.Under(id), url.Values{"loadbalancer_id": {id}}); err != nil {
		return err
	}
	var missing []string
	for _, link := range links {
		if _, ok := children.One(link.ID); !ok {
			missing = append(missing, link.ID)
		}
	}
	return rereadAll(ctx, children.Store, missing)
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
		p.members.Put(memberSet{poolID: pool.ID, marked: !unmarked(pool.Description, nil), members: members})
	}
	return nil
}

func rereadAll[T api.Object](ctx context.Context, store *mirror.Store[T], ids []string) error {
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

func idsOf[T api.Object](objects []T) []string {
	ids := make([]string, len(objects))
	for i, o := range objects {
		ids[i] = o.Key()
	}
	return ids
}
