package elb

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// project mirrors the ELB objects and EIPs of the whole project, and writes to them. Nothing is stored
// in the cluster, so only a project-wide view finds a Service's objects whatever its annotations say.
type project struct {
	api    *api.Client
	can    model.Capabilities
	timing Timing
	census *census

	balancers    synced[model.Balancer, model.BalancerFields]
	listeners    synced[model.Listener, model.ListenerFields]
	pools        synced[model.Pool, model.PoolFields]
	monitors     synced[model.Monitor, model.MonitorFields]
	groups       synced[model.IPGroup, model.IPGroupFields]
	certificates synced[model.Certificate, model.CertificateFields]
	members      *mirror.Store[memberSet]
	eips         *mirror.Store[model.EIP]

	// bandwidths is by id. A value is read again only while it differs from what a Service asks.
	bandwidths     *cache.Keyed[string, model.Bandwidth]
	slowBandwidths cache.Refusal

	// removed holds the ids of members that were just deleted, which a listing may still show.
	removed  *utilcache.Expiring
	newborns *newborns
	refusals refusals
	// shapes holds a [shape] by pool id, while the settings that give it are unreadable.
	shapes  sync.Map
	noBatch cache.Refusal
	noTags  cache.Refusal
}

// memberSet is the members of one pool. They are kept together because there can be very many.
type memberSet struct {
	poolID string
	// marked is set for the pool of any Service that Hawser serves.
	marked  bool
	members []model.Member
}

func (m memberSet) Key() string { return m.poolID }

func addressKey(address string) mirror.Key { return mirror.Key("address/" + address) }

func nameKey(name string) mirror.Key { return mirror.Key("name/" + name) }

func balancerKeys(b model.Balancer) []mirror.Key {
	keys := append(keysOf(b.Description, b.Tags, model.Ref{ID: b.PortID}), nameKey(b.Name), addressKey(b.Address))
	if b.AddressV6 != "" {
		keys = append(keys, addressKey(addr(b.AddressV6).String()))
	}
	for _, e := range b.EIPs {
		keys = append(keys, addressKey(e.Address))
	}
	return keys
}

// listenerKeys also files a listener under the IP groups and certificates that it uses.
func listenerKeys(l model.Listener) []mirror.Key {
	parents := slices.Clone(l.Balancers)
	for _, id := range slices.Concat(strings.Split(l.Access.GroupID, ","), l.SNI, []string{l.CertificateID}) {
		parents = append(parents, model.Ref{ID: id})
	}
	return keysOf(l.Description, l.Tags, parents...)
}

func newProject(client *api.Client, timing Timing) *project {
	p := &project{
		api: client, can: client.Capabilities(), timing: timing, newborns: newNewborns(client), removed: utilcache.NewExpiring(),
		balancers:    newSynced(client.Balancers(), balancerKeys),
		listeners:    newSynced(client.Listeners(), listenerKeys),
		pools:        newSynced(client.Pools(), func(p model.Pool) []mirror.Key { return keysOf(p.Description, nil, p.Balancers...) }),
		monitors:     newSynced(client.Monitors(), func(m model.Monitor) []mirror.Key { return keysOf("", nil, m.Pools...) }),
		groups:       newSynced(client.IPGroups(), func(g model.IPGroup) []mirror.Key { return keysOfNamed(g.Description, g.Name) }),
		certificates: newSynced(client.Certificates(), func(c model.Certificate) []mirror.Key { return keysOfNamed(c.Description, c.Name) }),
		members:      mirror.NewStore(func(memberSet) []mirror.Key { return nil }, nil),
		eips: mirror.NewStore(func(e model.EIP) []mirror.Key {
			keys := append(keysOf("", nil, model.Ref{ID: e.PortID}), addressKey(e.Address))
			if owner, ok := ownerOfEIP(e); ok {
				keys = append(keys, mirror.Owned(owner.UID))
			}
			return keys
		}, client.EIP),
	}
	p.bandwidths = cache.NewKeyed(24*time.Hour, client.Bandwidth)
	p.census = newCensus(p)
	return p
}

func (p *project) listEIPs(ctx context.Context) error {
	started := time.Now()
	eips, err := p.api.EIPs(ctx)
	if err != nil {
		return err
	}
	return mirror.IgnoreUnreadable(p.eips.Merge(ctx, "", eips, started))
}

func (p *project) listPools(ctx context.Context) error {
	started := time.Now()
	if err := p.pools.listAll(ctx); err != nil {
		return err
	}
	// There can be a hundred thousand members, so each goes straight to its place.
	type place struct{ set, at int32 }
	var sets []memberSet
	places := map[string]place{}
	p.pools.Each(func(pool model.Pool) {
		for at, ref := range pool.Members {
			places[ref.ID] = place{int32(len(sets)), int32(at)}
		}
		_, marked := cloud.ParseMark(pool.Description)
		sets = append(sets, memberSet{poolID: pool.ID, marked: marked, members: make([]model.Member, len(pool.Members))})
	})
	if len(places) > 0 {
		err := p.api.EachMember(ctx, func(m model.Member) {
			if place, ok := places[m.ID]; ok {
				sets[place.set].members[place.at] = m
			}
		})
		if err != nil {
			return err
		}
	}
	for i := range sets {
		sets[i].members = slices.DeleteFunc(sets[i].members, func(m model.Member) bool { return m.ID == "" || p.wasRemoved(m) })
	}
	return p.members.Merge(ctx, "", sets, started)
}
