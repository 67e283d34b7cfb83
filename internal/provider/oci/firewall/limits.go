package firewall

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// reservedFor covers the time from a plan to its last rule, which may have to wait for a new balancer.
const reservedFor = 10 * time.Minute

// limitScope is what one rule limit applies to: one direction of a security list, or a whole NSG.
type limitScope struct {
	// id is empty for a group that does not exist yet.
	id     string
	egress bool
}

// usage is the planned content of a limitScope.
type usage struct {
	limitScope
	name, remedy string
	limit        int
	// held holds the present rules of any owner. added and removed count the plan's changes.
	held           []api.Rule
	added, removed int
}

// total counts the rules that the Service is to have.
func (u usage) total(uid string) int {
	count := u.added - u.removed
	for _, w := range u.held {
		if belongsTo(w, uid) {
			count++
		}
	}
	return count
}

func (p *planner) countGroupUsage(name, id string, e edit) {
	remedy := "use fewer ports or source ranges"
	if id != p.ownGroupID {
		remedy = "remove rules from it, or name another group of the nodes"
	}
	p.usages = append(p.usages, usage{limitScope{id: id}, name, remedy, spec.RulesPerGroup, slices.Concat(e.stay, e.remove), len(e.add), len(e.remove)})
}

func (p *planner) countListUsage(l api.SecurityList, e edit) {
	const remedy = "remove rules from it, cover the ports with wider rules of your own, or " + spec.UseGroups
	removedIngress, removedEgress := splitByDirection(e.remove)
	addedIngress := len(slices.DeleteFunc(slices.Clone(e.add), func(r rule) bool { return r.egress }))
	p.usages = append(p.usages,
		usage{limitScope{id: l.ID}, listName(l), remedy, spec.RulesPerList, l.Ingress, addedIngress, len(removedIngress)},
		usage{limitScope{id: l.ID, egress: true}, listName(l), remedy, spec.RulesPerList, l.Egress, len(e.add) - addedIngress, len(removedEgress)})
}

// checkLimits sets Plan.NoRoom if the rules do not fit, and extends Plan.Claim to reserve room for them.
func (p *planner) checkLimits() {
	if p.Frozen && !p.Release {
		return
	}
	uid := p.Owner.UID
	p.reservations.shrink(uid, p.usages)
	growing := slices.DeleteFunc(p.usages, func(u usage) bool { return u.added == 0 })
	if len(growing) == 0 {
		return
	}
	p.plan.NoRoom = p.reservations.shortage(uid, growing)
	claimPorts := p.plan.Claim
	p.plan.Claim = func() error {
		if !p.reservations.add(uid, growing) {
			return &cloud.Pending{What: "another look, since other Services have just taken the room for its security rules"}
		}
		return claimPorts()
	}
}

type reservation struct {
	rules int
	made  time.Time
}

// reservations holds how many rules each Service is about to have. Workers plan concurrently, so without it
// several Services would count on the same free room, and each get only some of its rules.
type reservations struct {
	mu sync.Mutex
	perService[limitScope, reservation]
}

// shortage gives cause and remedy for the first usage over its limit.
func (r *reservations) shortage(uid string, usages []usage) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shortageLocked(uid, usages)
}

func (r *reservations) shortageLocked(uid string, usages []usage) string {
	for _, u := range usages {
		held := map[string]int{}
		for _, w := range u.held {
			held[ownerOf(w).UID]++
		}
		used := len(u.held) - u.removed
		for other, reserved := range r.byKey[u.limitScope] {
			if other != uid && time.Since(reserved.made) < reservedFor {
				used += max(0, reserved.rules-held[other])
			}
		}
		if used+u.added > u.limit {
			return fmt.Sprintf("%s has no room for %d more rules, since its limit is %d; %s", u.name, u.added, u.limit, u.remedy)
		}
	}
	return ""
}

// add reserves room for all of the usages, or for none.
func (r *reservations) add(uid string, usages []usage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shortageLocked(uid, usages) != "" {
		return false
	}
	for _, u := range usages {
		if u.id != "" {
			r.set(u.limitScope, uid, reservation{u.total(uid), time.Now()})
		}
	}
	return true
}

// shrink releases what a Service no longer needs. The rest stays even once written, since another plan may use an older read.
func (r *reservations) shrink(uid string, usages []usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.update(uid, func(scope limitScope, reserved reservation) (reservation, bool) {
		i := slices.IndexFunc(usages, func(u usage) bool { return u.limitScope == scope })
		if i < 0 {
			return reserved, false
		}
		reserved.rules = min(reserved.rules, usages[i].total(uid))
		return reserved, time.Since(reserved.made) < reservedFor
	})
}
