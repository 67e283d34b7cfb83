package quota

import (
	"context"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"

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
	var total, foreign int
	var otherPools []int
	own := sets.New(model.IDs(have.Pools)...)
	t.project.Members.Each(func(set observe.MemberSet) {
		total += len(set.Members)
		if !set.Marked {
			foreign += len(set.Members)
		} else if !own.Has(set.PoolID) {
			otherPools = append(otherPools, len(set.Members))
		}
	})
	limits.Free = max(0, quotas.Members-total)
	exceeds := func(size int) bool {
		used := foreign + (size+1)*ports
		for _, other := range otherPools {
			used += min(other, size) + 1
		}
		return used > quotas.Members
	}
	return min(perPool, sort.Search(quotas.Members+1, exceeds)-1), limits
}
