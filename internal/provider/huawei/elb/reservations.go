package elb

import (
	"maps"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloudapi/mirror"
)

// reservationAge ends the reservation of a Service that is no longer planned.
const reservationAge = 2 * time.Minute

// resource is a kind of object that a quota limits.
type resource string

const (
	balancerQuota    resource = "load balancers"
	listenerQuota    resource = "listeners"
	poolQuota        resource = "pools"
	memberQuota      resource = "members"
	monitorQuota     resource = "health checks"
	groupQuota       resource = "IP groups"
	certificateQuota resource = "certificates"
	eipQuota         resource = "EIPs"
	// portQuota limits the listeners of one load balancer.
	portQuota resource = "listeners per load balancer"
)

// counts holds a number of objects of each kind.
type counts map[resource]int

// reservations keeps room for the Services that are being built, so that two of them never count on the same.
// The zero value is empty. Its lock is never held during a call to the cloud.
type reservations struct {
	sync.Mutex
	byService map[string]reservation
}

type reservation struct {
	// target is what the Service will own once it is built. What it has by now is in the mirror, and so is not counted twice.
	target counts
	// balancerID is empty while the Service has no load balancer.
	balancerID string
	made       time.Time
}

// CancelReservation frees the room that was kept for a Service.
func (e *ELB) CancelReservation(uid string) {
	e.reservations.Lock()
	defer e.reservations.Unlock()
	delete(e.reservations.byService, uid)
}

// reserve keeps room for further objects of a Service. The caller holds the lock.
func (e *ELB) reserve(uid, balancerID string, needed counts) {
	target := e.project.ownedBy(uid)
	for kind, n := range needed {
		target[kind] += n
	}
	if e.reservations.byService == nil {
		e.reservations.byService = map[string]reservation{}
	}
	e.reservations.byService[uid] = reservation{target, balancerID, time.Now()}
}

// reservedByOthers counts what other Services have yet to create. The caller holds the lock.
func (e *ELB) reservedByOthers(uid, balancerID string) counts {
	maps.DeleteFunc(e.reservations.byService, func(_ string, r reservation) bool { return time.Since(r.made) > reservationAge })
	reserved := counts{}
	for other, r := range e.reservations.byService {
		if other == uid {
			continue
		}
		owned := e.project.ownedBy(other)
		for kind, target := range r.target {
			if kind != portQuota || balancerID != "" && r.balancerID == balancerID {
				reserved[kind] += max(0, target-owned[kind])
			}
		}
	}
	return reserved
}

// ownedBy counts a Service's objects. Of members it counts one for each pool that has any.
func (p *project) ownedBy(uid string) counts {
	key := mirror.Owned(uid)
	owned := counts{
		balancerQuota: len(p.balancers.Find(key)), listenerQuota: len(p.listeners.Find(key)),
		groupQuota: len(p.groups.Find(key)), certificateQuota: len(p.certificates.Find(key)), eipQuota: len(p.eips.Find(key)),
	}
	owned[portQuota] = owned[listenerQuota]
	for _, pool := range p.pools.Find(key) {
		set, _ := p.members.One(pool.ID)
		owned[poolQuota]++
		owned[memberQuota] += min(len(set.members), 1)
		owned[monitorQuota] += len(p.monitors.Find(mirror.Under(pool.ID)))
	}
	return owned
}
