package diff

import (
	"math"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// room returns how many members a pool may add, within its own limit and its share of the account's quota.
func (d *differ) room(p *poolPair) int {
	room := math.MaxInt32
	if d.limits.PerPool > 0 {
		room = max(0, d.limits.PerPool-len(p.has.Members))
	}
	if d.limits.Free < 0 || d.membersToAdd() <= d.limits.Free {
		return room
	}
	share := d.limits.Free / d.limits.Shares
	if len(p.has.Members) == 0 {
		// Every pool gets one member before any gets more. If even that does not fit, the cloud's refusal names the quota.
		share = max(share, 1)
	}
	return min(room, share)
}

func (d *differ) membersToAdd() (n int) {
	for key, want := range d.want.Pools {
		has := sets.New[netip.AddrPort]()
		if pool := d.pools[key]; pool != nil {
			for _, m := range pool.Members {
				has.Insert(m.At())
			}
		}
		for _, m := range want.Members {
			if !has.Has(m.At) && !m.Leaving {
				n++
			}
		}
	}
	return n
}

// fit spreads a swap of members over several plans if the new ones do not fit at once. Until all are replaced, the
// number of serving members never drops.
func (d *differ) fit(c *memberChanges, room int) {
	room += len(c.dead)
	waiting := len(c.add) - room
	if waiting <= 0 {
		return
	}
	c.add = c.add[:room]
	if waiting == c.wanted {
		// No backend is a member or becomes one, so terminating pods are not drained.
		c.reweigh = slices.DeleteFunc(c.reweigh, func(m model.Member) bool { return m.Weight == 0 })
	}
	size := len(c.has.Members) - len(c.dead) + room
	// Remove as many as were added, or as will get no replacement. One at least makes room for the next plan.
	removals := max(room, len(c.stale)-waiting, 1)
	c.stale = c.stale[:max(0, min(removals, len(c.stale), size-1))]

	if limit := d.limits.PerPool; limit > 0 && size >= limit {
		d.Warn(cloud.ReasonQuota, "a pool takes %d members, so some backends of port %s are not members yet; "+
			"ask the cloud for more members per pool, or use fewer backends", limit, c.key)
		return
	}
	d.Warn(cloud.ReasonQuota, "the account's quota of ELB members is used up, so some backends are not members yet; ask the cloud for more members")
}
