package firewall

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// This file compares a Service's rules with the cloud's limits before any of them is written.

// reservedFor covers the time from a plan to its last rule, which may have to wait for a new balancer.
const reservedFor = 10 * time.Minute

// space is what one limit applies to: a direction of a security list, or a whole NSG.
type space struct {
	// id is empty for a group that does not exist yet.
	id     string
	egress bool
}

// need is what a Service is to have in a space.
type need struct {
	space
	name, remedy string
	limit        int
	// stay holds the rules there that the plan keeps, whoever's they are, and added counts those that it adds.
	stay  []api.Rule
	added int
}

// total counts the rules that the Service is to have.
func (n need) total(uid string) int {
	count := n.added
	for _, w := range n.stay {
		if belongsTo(w, uid) {
			count++
		}
	}
	return count
}

func (p *planner) needRoomInGroup(name, id string, e edit) {
	remedy := "use fewer ports or source ranges"
	if id != p.front {
		remedy = "remove rules from it, or name another group of the nodes"
	}
	p.needs = append(p.needs, need{space{id: id}, name, remedy, spec.RulesPerGroup, e.stay, len(e.add)})
}

func (p *planner) needRoomInList(l api.SecurityList, e edit) {
	const remedy = "remove rules from it, cover the ports with wider rules of your own, or " + spec.UseGroups
	for _, egress := range []bool{false, true} {
		stay := slices.DeleteFunc(slices.Clone(e.stay), func(w api.Rule) bool { return (w.Destination != "") != egress })
		added := slices.DeleteFunc(slices.Clone(e.add), func(r rule) bool { return r.egress != egress })
		p.needs = append(p.needs, need{space{l.ID, egress}, listName(l), remedy, spec.RulesPerList, stay, len(added)})
	}
}

// planRoom tells whether the rules fit, and makes the plan's claim reserve the room for them.
func (p *planner) planRoom() {
	if p.Frozen && !p.Release {
		return
	}
	uid, claimPorts := p.Owner.UID, p.plan.Claim
	p.reservations.shrink(uid, p.needs)
	growing := slices.DeleteFunc(p.needs, func(n need) bool { return n.added == 0 })
	if len(growing) == 0 {
		return
	}
	p.plan.NoRoom = p.reservations.shortage(uid, growing)
	p.plan.Claim = func() error {
		if !p.reservations.make(uid, growing) {
			return &cloud.Pending{What: "another look, since other Services have just taken the room for its security rules"}
		}
		return claimPorts()
	}
}

type reservation struct {
	rules int
	made  time.Time
}

// reservations holds how many rules each Service is about to have in each space. Workers plan side by side, so without
// them many Services would find the same room free, and each would get only a part of its rules.
// The zero value is ready for use.
type reservations struct {
	mu      sync.Mutex
	bySpace map[space]map[string]reservation
	// spaces holds the keys of bySpace by UID.
	spaces map[string][]space
}

// shortage gives cause and remedy for the first need that does not fit.
func (r *reservations) shortage(uid string, needs []need) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shortageLocked(uid, needs)
}

func (r *reservations) shortageLocked(uid string, needs []need) string {
	for _, n := range needs {
		held := map[string]int{}
		for _, w := range n.stay {
			held[ownerOf(w).UID]++
		}
		used := len(n.stay)
		for other, reserved := range r.bySpace[n.space] {
			if other != uid && time.Since(reserved.made) < reservedFor {
				used += max(0, reserved.rules-held[other])
			}
		}
		if used+n.added > n.limit {
			return fmt.Sprintf("%s has no room for %d more rules, since its limit is %d; %s", n.name, n.added, n.limit, n.remedy)
		}
	}
	return ""
}

// make reserves all of the needs, or none.
func (r *reservations) make(uid string, needs []need) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shortageLocked(uid, needs) != "" {
		return false
	}
	if r.bySpace == nil {
		r.bySpace, r.spaces = map[space]map[string]reservation{}, map[string][]space{}
	}
	for _, n := range needs {
		if n.id == "" {
			continue
		}
		if r.bySpace[n.space] == nil {
			r.bySpace[n.space] = map[string]reservation{}
		}
		r.bySpace[n.space][uid] = reservation{n.total(uid), time.Now()}
		if !slices.Contains(r.spaces[uid], n.space) {
			r.spaces[uid] = append(r.spaces[uid], n.space)
		}
	}
	return true
}

// shrink gives up what a Service no longer needs. The rest stays after its rules are written, since another plan may rest on an older read.
func (r *reservations) shrink(uid string, needs []need) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var kept []space
	for _, in := range r.spaces[uid] {
		reserved := r.bySpace[in][uid]
		i := slices.IndexFunc(needs, func(n need) bool { return n.space == in })
		if i < 0 || time.Since(reserved.made) >= reservedFor {
			delete(r.bySpace[in], uid)
			continue
		}
		reserved.rules = min(reserved.rules, needs[i].total(uid))
		r.bySpace[in][uid], kept = reserved, append(kept, in)
	}
	if len(kept) < len(r.spaces[uid]) {
		maps.DeleteFunc(r.bySpace, func(_ space, held map[string]reservation) bool { return len(held) == 0 })
		r.spaces[uid] = kept
	}
	if len(kept) == 0 {
		delete(r.spaces, uid)
	}
}
