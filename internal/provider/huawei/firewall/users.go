package firewall

import (
	"slices"
	"sync"
	"time"
)

// users remembers what each Service last wanted of a group, so that no rule and no group is deleted under it.
// The zero value is empty, and safe for concurrent use.
type users struct {
	mu        sync.Mutex
	byService map[string]use
	// wanted counts the Services that want each opening.
	wanted map[opening]int
	// unplanned is a Service that a search found missing from byService, at searched.
	unplanned string
	searched  time.Time
}

type use struct {
	openings  []opening
	automatic bool
}

// set records a demand, also one for no rules. An unknown one changes nothing.
func (u *users) set(d *demand) {
	if d.unknown {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byService == nil {
		u.byService, u.wanted = map[string]use{}, map[opening]int{}
	}
	u.drop(d.owner.UID)
	u.byService[d.owner.UID] = use{d.openings, d.automatic}
	for _, o := range d.openings {
		u.wanted[o]++
	}
}

func (u *users) forget(uid string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.drop(uid)
}

func (u *users) drop(uid string) {
	for _, o := range u.byService[uid].openings {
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

// othersWant reports whether another Service than that of the demand wants an opening.
func (u *users) othersWant(d *demand, o opening) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if slices.Contains(u.byService[d.owner.UID].openings, o) {
		return u.wanted[o] > 1
	}
	return u.wanted[o] > 0
}

// knowsAll reports whether every other Service that has listeners was planned since the start. One that is
// paused or orphaned was not, and may rely on any shared rule.
func (u *users) knowsAll(d *demand, listeners Listeners) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	unplanned := func(uid string) bool {
		_, planned := u.byService[uid]
		return !planned && uid != d.owner.UID
	}
	// After a restart every Service would search all others. A release has no later plan, so it always does.
	if !d.release && time.Since(u.searched) < time.Minute && unplanned(u.unplanned) {
		return false
	}
	uids, known := listeners.Served(d.owner.Cluster)
	i := slices.IndexFunc(uids, unplanned)
	if i >= 0 {
		u.unplanned, u.searched = uids[i], time.Now()
	}
	return known && i < 0
}
