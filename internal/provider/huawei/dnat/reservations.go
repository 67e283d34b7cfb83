package dnat

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// reservationAge ends the reservation of a Service that is no longer planned. It is longer than any sync.
const reservationAge = 10 * time.Minute

// reservations holds the rules that each Service's last plan will write, so that Services which are planned at the same time see each other.
// A reservation refuses nothing, since its plan may never be applied.
type reservations struct {
	rules *mirror.Store[api.DNATRule]

	// mu is never held during a call to the cloud.
	mu    sync.Mutex
	byUID map[string]reservation
}

type reservation struct {
	rules []api.DNATFields
	made  time.Time
}

// publicPort identifies a rule both before and after it is written.
type publicPort struct {
	eipID string
	eipPort
}

func publicPortOf(f api.DNATFields) publicPort {
	return publicPort{f.EIPID, portOfRule(api.DNATRule{DNATFields: f})}
}

// pick reserves one of several equally good targets for a rule. It keeps a Service's ports together, and otherwise takes the target with
// the fewest rules.
func (r *reservations) pick(uid string, own []api.DNATRule, rule api.DNATFields, targets []target) target {
	r.mu.Lock()
	defer r.mu.Unlock()
	reserved, others := r.byUID[uid].rules, r.ofOthers(uid)
	samePort := func(f api.DNATFields) bool { return publicPortOf(f) == publicPortOf(rule) }
	used := sets.New[string]()
	for _, f := range slices.Concat(reserved, fieldsOf(own)) {
		used.Insert(f.PortID)
	}
	if i := slices.IndexFunc(others, samePort); i >= 0 && used.Len() == 0 {
		// Only one of the two will be written. On one target they count as one.
		used.Insert(others[i].PortID)
	}
	i := slices.IndexFunc(targets, func(t target) bool { return used.Has(t.nic) })
	if i < 0 {
		i = r.leastUsed(targets, others)
	}
	rule.PortID, rule.InternalPort = targets[i].nic, targets[i].Port
	r.byUID[uid] = reservation{append(slices.DeleteFunc(slices.Clone(reserved), samePort), rule), time.Now()}
	return targets[i]
}

// leastUsed returns the index of the first target with the fewest rules, written or reserved.
func (r *reservations) leastUsed(targets []target, others []api.DNATFields) int {
	reserved := map[string][]api.DNATFields{}
	for _, f := range others {
		reserved[f.PortID] = append(reserved[f.PortID], f)
	}
	counts := make([]int, len(targets))
	for i, t := range targets {
		counts[i] = countRules(append(fieldsOf(r.rules.Find(mirror.Under(t.nic))), reserved[t.nic]...))
	}
	return slices.Index(counts, slices.Min(counts))
}

// reserve replaces the Service's reservation. It reports whether the rules compete with another Service's for a port or for the
// gateway's last places. own holds the rules that the plan knows as the Service's.
func (r *reservations) reserve(uid string, own []api.DNATRule, rules []api.DNATFields) (contested bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(rules) == 0 {
		delete(r.byUID, uid)
		return false
	}
	r.byUID[uid] = reservation{rules, time.Now()}

	// The cache counts too: another Service may have written its rule, and ended its reservation, while this plan was made.
	gatewayID := rules[0].GatewayID
	written := r.rules.Find(mirror.Under(gatewayID))
	reserved := slices.DeleteFunc(r.ofOthers(uid), func(f api.DNATFields) bool { return f.GatewayID != gatewayID })
	if exceedsLimit(len(written), countRules(slices.Concat(fieldsOf(written), reserved, rules))) {
		return true
	}
	written = slices.DeleteFunc(written, func(rule api.DNATRule) bool {
		return slices.ContainsFunc(own, func(o api.DNATRule) bool { return o.ID == rule.ID })
	})
	return slices.ContainsFunc(append(reserved, fieldsOf(written)...), func(other api.DNATFields) bool {
		return slices.ContainsFunc(rules, func(f api.DNATFields) bool { return sharePort(f, other) })
	})
}

// cancel ends the Service's reservation.
func (r *reservations) cancel(uid string) { r.reserve(uid, nil, nil) }

func (r *reservations) ofOthers(uid string) (rules []api.DNATFields) {
	maps.DeleteFunc(r.byUID, func(_ string, old reservation) bool { return time.Since(old.made) > reservationAge })
	for other, theirs := range r.byUID {
		if other != uid {
			rules = append(rules, theirs.rules...)
		}
	}
	return rules
}

// sharePort reports whether two rules have the same public port or the same target. The cloud allows each only once.
func sharePort(a, b api.DNATFields) bool {
	ours, theirs := publicPortOf(a), publicPortOf(b)
	return ours == theirs || ours.protocol == theirs.protocol && a.PortID == b.PortID && a.InternalPort == b.InternalPort
}

// countRules counts a rule once if it is both reserved and written.
func countRules(rules []api.DNATFields) int {
	ports := sets.New[publicPort]()
	for _, f := range rules {
		ports.Insert(publicPortOf(f))
	}
	return ports.Len()
}

func fieldsOf(rules []api.DNATRule) (fields []api.DNATFields) {
	for _, rule := range rules {
		fields = append(fields, rule.DNATFields)
	}
	return fields
}
