package firewall

import (
	"slices"
	"sync"
	"time"
)

// users remembers what each Service last wanted of a group, so that no rule or group is deleted while in use.
// It is safe for concurrent use.
type users struct {
	mu        sync.Mutex
	byService map[string]use
	wanted    map[flow]int
	// unplanned caches a Service that knowsAll found missing from byService, and searched says when.
	unplanned string
	searched  time.Time
}

type use struct {
	flows     []flow
	automatic bool
}

func (u *users) set(d *desired) {
	if d.unknown {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byService == nil {
		u.byService, u.wanted = map[string]use{}, map[flow]int{}
	}
	u.drop(d.Owner.UID)
	u.byService[d.Owner.UID] = use{d.flows, d.automatic}
	for _, o := range d.flows {
		u.wanted[o]++
	}
}

func (u *users) forget(uid string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.drop(uid)
}

func (u *users) drop(uid string) {
	for _, o := range u.byService[uid].flows {
		u.wanted[o]--
		if u.wanted[o] == 0 {
			delete(u.wanted, o)
		}
	}
	delete(u.byService, uid)
}

func (u *users) of(uid string) use {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byService[uid]
}

func (u *users) knows(uid string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, planned := u.byService[uid]
	return planned
}

func (u *users) anyWants() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.wanted) > 0
}

func (u *users) othersWant(d *desired, o flow) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if slices.Contains(u.byService[d.Owner.UID].flows, o) {
		return u.wanted[o] > 1
	}
	return u.wanted[o] > 0
}

// knowsAll reports whether every other Service with listeners has been planned since the process started.
// A paused or orphaned one has not, and may rely on any shared rule.
func (u *users) knowsAll(d *desired, listeners Listeners) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	unplanned := func(uid string) bool {
		_, planned := u.byService[uid]
		return !planned && uid != d.Owner.UID
	}
	// Without the cache, every Service would search all others after a restart. A release gets no later plan, so it always searches.
	if !d.Release && time.Since(u.searched) < time.Minute && unplanned(u.unplanned) {
		return false
	}
	uids, known := listeners.Served(d.Owner.Cluster)
	i := slices.IndexFunc(uids, unplanned)
	if i >= 0 {
		u.unplanned, u.searched = uids[i], time.Now()
	}
	return known && i < 0
}
