package quota

import (
	"context"
	"maps"
	"sort"

	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// MemberRoom returns the most members for each of a Service's pools, and the cloud's limits. Hawser's pools share the
// account's quota evenly, and large ones get what small ones leave. One member per pool stays free, so that each can
// add before it removes.
func (t *Tracker) MemberRoom(ctx context.Context, have *state.Observed, ports int) (perPool int, _ state.Limits) {
	const unlimited = 1 << 20
	quotas := t.catalog.Quotas(ctx)
	limits := state.Limits{PerPool: quotas.MembersPerPool, Free: -1}
	perPool = unlimited
	if quotas.MembersPerPool > 0 {
		perPool = quotas.MembersPerPool - 1
	}
	if quotas.Members <= 0 {
		return perPool, limits
	}
	usage := t.memberUsage()
	limits.Free = max(0, quotas.Members-usage.total)
	otherPools := maps.Clone(usage.poolsOfSize)
	for _, id := range model.Distinct(model.IDs(have.Pools)) {
		if size, marked := usage.sizes[id]; marked {
			otherPools[size]--
		}
	}
	exceeds := func(size int) bool {
		used := usage.foreign + (size+1)*ports
		for other, pools := range otherPools {
			used += (min(other, size) + 1) * pools
		}
		return used > quotas.Members
	}
	return min(perPool, sort.Search(quotas.Members+1, exceeds)-1), limits
}

// memberUsage counts the project's members at one revision of the cache. It is read-only.
type memberUsage struct {
	revision int
	// foreign counts the members of the pools that are not Hawser's.
	total, foreign int
	// sizes holds the number of members of each of Hawser's pools, by id, and poolsOfSize how many pools have each size.
	sizes       map[string]int
	poolsOfSize map[int]int
}

// memberUsage counts again only after a change, since otherwise the cost of a drift check would be quadratic.
func (t *Tracker) memberUsage() *memberUsage {
	members := t.project.Members
	revision := members.Revision()
	if last := t.members.Load(); last != nil && last.revision == revision {
		return last
	}
	usage := &memberUsage{revision: revision, sizes: make(map[string]int, members.Len()), poolsOfSize: map[int]int{}}
	members.Each(func(set observe.MemberSet) {
		size := len(set.Members)
		usage.total += size
		if set.Marked {
			usage.sizes[set.PoolID] = size
			usage.poolsOfSize[size]++
		} else {
			usage.foreign += size
		}
	})
	t.members.Store(usage)
	return usage
}
