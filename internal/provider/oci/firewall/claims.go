package firewall

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// claim reserves a port in memory. Workers plan concurrently, and the cloud shows a listener only after its work request ends, so without
// claims two Services could both find a port free.
type claim struct {
	owner cloud.Owner
	// lists are the security lists of the balancer's subnets.
	lists []string
	// ranges is empty if everyone may connect, and opened holds the sources that the Service writes into the lists.
	ranges []netip.Prefix
	opened []string
	// serial orders the claims in time.
	serial int
}

// bypasses returns a source that c admits although the other's source ranges exclude it.
func (c claim) bypasses(other claim) string {
	if len(other.ranges) == 0 || !sets.New(c.lists...).HasAny(other.lists...) {
		return ""
	}
	for _, source := range c.opened {
		if !withinRanges(source, other.ranges) {
			return source
		}
	}
	return ""
}

type claims struct {
	mu     sync.Mutex
	serial int
	perService[Port, claim]
}

func (c *claims) latest() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.serial
}

// others returns the claims on a port except one Service's, ordered by UID.
func (c *claims) others(on Port, uid string) (others []claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for holder, held := range c.byKey[on] {
		if holder != uid {
			others = append(others, held)
		}
	}
	slices.SortFunc(others, func(a, b claim) int { return strings.Compare(a.owner.UID, b.owner.UID) })
	return others
}

// add records a Service's claims, unless one conflicts with a claim made after seen, the serial when its plan began.
func (c *claims) add(uid string, wanted map[Port]claim, seen int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for on, mine := range wanted {
		for holder, held := range c.byKey[on] {
			if held.serial > seen && holder != uid && (held.bypasses(mine) != "" || mine.bypasses(held) != "") {
				return &cloud.Pending{What: "another look, since the Service " + held.owner.String() + " has just taken the same port"}
			}
		}
	}
	for on, mine := range wanted {
		held := c.byKey[on][uid]
		mine.serial = held.serial
		if !reflect.DeepEqual(held, mine) {
			c.serial++
			mine.serial = c.serial
			c.set(on, uid, mine)
		}
	}
	return nil
}

// shrink releases the claims that a Service no longer wants.
func (c *claims) shrink(uid string, wanted map[Port]claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update(uid, func(on Port, held claim) (claim, bool) {
		mine, stays := wanted[on]
		held.opened = slices.DeleteFunc(slices.Clone(held.opened), func(source string) bool { return !slices.Contains(mine.opened, source) })
		return held, stays
	})
}

// ownClaim leaves opened empty.
func (p *planner) ownClaim() claim {
	return claim{owner: p.Owner, lists: listIDs(p.Subnets), ranges: p.Access.Ranges}
}

// planClaims sets Plan.Claim to claim the ports that get client rules.
func (p *planner) planClaims(seen int) {
	wanted := map[Port]claim{}
	for _, l := range p.admitted() {
		mine := p.ownClaim()
		for _, r := range p.listenerRules(l) {
			if p.clientsInLists() && !p.withheld.Has(r) {
				mine.opened = append(mine.opened, r.peer)
			}
		}
		wanted[l.Port] = mine
	}
	// A frozen Service opens nothing, but the cloud may still be creating a listener that it asked for earlier.
	for _, on := range p.Ports {
		if p.Frozen && !p.Release {
			wanted[on] = p.ownClaim()
		}
	}
	p.claims.shrink(p.Owner.UID, wanted)
	p.plan.Claim = func() error {
		if p.Frozen {
			return nil
		}
		return p.claims.add(p.Owner.UID, wanted, seen)
	}
}

// perService holds a value for each key and Service UID. The zero value is empty.
type perService[K comparable, V any] struct {
	byKey  map[K]map[string]V
	keysOf map[string][]K
}

func (t *perService[K, V]) set(key K, uid string, value V) {
	if t.byKey == nil {
		t.byKey, t.keysOf = map[K]map[string]V{}, map[string][]K{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = map[string]V{}
	}
	if _, known := t.byKey[key][uid]; !known {
		t.keysOf[uid] = append(t.keysOf[uid], key)
	}
	t.byKey[key][uid] = value
}

// update replaces each of a Service's values, or deletes it if change returns false.
func (t *perService[K, V]) update(uid string, change func(K, V) (V, bool)) {
	keys := t.keysOf[uid]
	delete(t.keysOf, uid)
	for _, key := range keys {
		value, stays := change(key, t.byKey[key][uid])
		delete(t.byKey[key], uid)
		if stays {
			t.set(key, uid, value)
		} else if len(t.byKey[key]) == 0 {
			delete(t.byKey, key)
		}
	}
}
