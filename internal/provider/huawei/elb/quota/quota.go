// Package quota checks what a Service will create against the account's limits. It reserves quota in memory, so that
// concurrent Services do not all count on the same room.
package quota

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// reservationAge ends the reservation of a Service that is no longer planned.
const reservationAge = 2 * time.Minute

// Resource is a kind of object that a quota limits.
type Resource string

// The resources, as messages name them.
const (
	Balancers    Resource = "load balancers"
	Listeners    Resource = "listeners"
	Pools        Resource = "pools"
	Members      Resource = "members"
	Monitors     Resource = "health checks"
	IPGroups     Resource = "IP groups"
	Certificates Resource = "certificates"
	EIPs         Resource = "EIPs"
	Ports        Resource = "listeners per load balancer"
)

// Counts holds a number of objects of each kind.
type Counts map[Resource]int

// Tracker is safe for concurrent use.
type Tracker struct {
	project *observe.Project
	catalog *catalog.Catalog
	members atomic.Pointer[memberUsage]

	// mu is never held during a call to the cloud.
	mu           sync.Mutex
	reservations map[string]reservation
}

type reservation struct {
	// target is what the Service will own in the end, including what it has created already.
	target Counts
	// balancerID is empty while the Service has no load balancer.
	balancerID string
	made       time.Time
}

// NewTracker makes no call to the cloud.
func NewTracker(project *observe.Project, cat *catalog.Catalog) *Tracker {
	return &Tracker{project: project, catalog: cat, reservations: map[string]reservation{}}
}

// Quotas returns the project's limits and their use, from a listing of any age.
func (t *Tracker) Quotas(ctx context.Context) (all []cloud.Quota) {
	if err := t.project.Listings.AwaitCore(ctx, time.Time{}); err != nil {
		return nil
	}
	used, limits := t.used(), limitsOf(t.catalog.QuotasSince(ctx, time.Time{}, observe.LongWait))
	limits[EIPs] = t.catalog.EIPQuota(ctx)
	for _, kind := range []Resource{Balancers, Listeners, Pools, Members, Monitors, IPGroups, Certificates, EIPs} {
		if limits[kind] > 0 {
			all = append(all, cloud.Quota{Resource: string(kind), Used: used[kind], Limit: limits[kind]})
		}
	}
	return all
}

// Cancel frees the room that was reserved for a Service.
func (t *Tracker) Cancel(uid string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.reservations, uid)
}

// Reserve reserves what a Service needs, or returns the limits in the way. temporary is set if only other Services'
// reservations are in the way.
func (t *Tracker) Reserve(ctx context.Context, s *cloud.Snapshot, have *state.Observed, needed Counts) (problems []cloud.Problem, temporary bool) {
	var balancerID string
	var ports int
	if lb := have.Balancer(); lb != nil {
		balancerID, ports = lb.ID, len(lb.OwnListeners)+len(lb.OtherListeners)
	}
	wait := observe.LongWait
	if len(have.Listeners()) > 0 {
		wait = cache.SlowAfter
	}
	quotas := t.catalog.QuotasSince(ctx, s.NotBefore, wait)
	limits := limitsOf(quotas)
	if quotas == model.NoQuotas && ports <= spec.MaxListeners {
		limits[Ports] = spec.MaxListeners
	}
	if needed[EIPs] > 0 {
		limits[EIPs] = t.catalog.EIPQuotaSince(ctx, s.NotBefore, wait)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	// Count reservations first, so that an object created in between is counted twice rather than missed.
	reserved := t.reservedByOthers(s.Owner.UID, balancerID)
	used := t.used()
	used[Ports] = ports
	t.project.Members.Each(func(set observe.MemberSet) {
		// A pool of this cluster's nodes counts as one member, since it shrinks to make room.
		if set.Marked && len(set.Members) > 1 && len(s.Nodes.At(model.Addr(set.Members[0].Address))) > 0 {
			used[Members] -= len(set.Members) - 1
		}
	})
	exceeded := slices.DeleteFunc(slices.Sorted(maps.Keys(needed)), func(kind Resource) bool {
		return limits[kind] < 0 || used[kind]+reserved[kind]+needed[kind] <= limits[kind]
	})
	if len(exceeded) == 0 {
		target := t.ownedBy(s.Owner.UID)
		for kind, n := range needed {
			target[kind] += n
		}
		t.reservations[s.Owner.UID] = reservation{target, balancerID, time.Now()}
		return nil, false
	}
	temporary = !slices.ContainsFunc(exceeded, func(kind Resource) bool { return used[kind]+needed[kind] > limits[kind] })
	if slices.Contains(exceeded, Ports) {
		return []cloud.Problem{tooManyPorts(balancerID, ports, needed[Ports], limits[Ports])}, temporary
	}
	for _, kind := range exceeded {
		problems = append(problems, cloud.Blocker(cloud.ReasonQuota,
			"no new port is opened, because the account's quota of %d %s has no room for the %d that the Service needs; "+
				"free some, or ask the cloud for a higher quota", limits[kind], kind, needed[kind]))
	}
	return problems, temporary
}

func tooManyPorts(balancerID string, used, needed, limit int) cloud.Problem {
	if balancerID == "" {
		return cloud.Blocker(cloud.ReasonQuota,
			"spec.ports: the Service needs %d listeners, and a load balancer takes %d; spread the ports over several Services", needed, limit)
	}
	return cloud.Blocker(cloud.ReasonQuota,
		"spec.ports: no new port is opened, because load balancer %s takes %d listeners, has %d, and the Service needs %d more; "+
			"remove ports, or move some to another Service and load balancer", balancerID, limit, used, needed)
}

// reservedByOthers counts what other Services have yet to create. The caller holds the lock.
func (t *Tracker) reservedByOthers(uid, balancerID string) Counts {
	maps.DeleteFunc(t.reservations, func(_ string, r reservation) bool { return time.Since(r.made) > reservationAge })
	reserved := Counts{}
	if _, has := t.reservations[uid]; has {
		// The Services that came later have left its room free.
		return reserved
	}
	for other, r := range t.reservations {
		owned := t.ownedBy(other)
		for kind, target := range r.target {
			if kind != Ports || balancerID != "" && r.balancerID == balancerID {
				reserved[kind] += max(0, target-owned[kind])
			}
		}
	}
	return reserved
}

// ownedBy counts a Service's objects. Of members it counts one for each pool that has any.
func (t *Tracker) ownedBy(uid string) Counts {
	p, key := t.project, mirror.Owned(uid)
	owned := Counts{
		Balancers:    len(p.Balancers.Find(key)),
		Listeners:    len(p.Listeners.Find(key)),
		IPGroups:     len(p.IPGroups.Find(key)),
		Certificates: len(p.Certificates.Find(key)),
		EIPs:         len(p.EIPs.Find(key)),
	}
	owned[Ports] = owned[Listeners]
	for _, pool := range p.Pools.Find(key) {
		owned[Pools]++
		owned[Members] += min(len(p.MembersOf(pool.ID)), 1)
		owned[Monitors] += len(p.Monitors.Find(mirror.Under(pool.ID)))
	}
	return owned
}

func (t *Tracker) used() Counts {
	p := t.project
	used := Counts{
		Balancers: p.Balancers.Len(), Listeners: p.Listeners.Len(), Pools: p.Pools.Len(), Monitors: p.Monitors.Len(),
		IPGroups: p.IPGroups.Len(), Certificates: p.Certificates.Len(), EIPs: p.EIPs.Len(),
	}
	p.Members.Each(func(set observe.MemberSet) { used[Members] += len(set.Members) })
	return used
}

func limitsOf(q model.Quotas) Counts {
	return Counts{
		Balancers: q.Balancers, Listeners: q.Listeners, Pools: q.Pools, Members: q.Members, Monitors: q.Monitors,
		IPGroups: q.IPGroups, Certificates: q.Certificates, Ports: q.ListenersPerBalancer,
	}
}
