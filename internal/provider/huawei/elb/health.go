package elb

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// refreshHealth returns when the members' health was read. It comes with the listing of members, so a drift check makes
// no call for it. If the snapshot asks for a later reading, the pools without a healthy member are read again.
func (e *ELB) refreshHealth(ctx context.Context, s observe.Service) time.Time {
	listed := e.Project.Listings.Oldest()
	if s.Release || !listed.Before(s.HealthNotBefore) {
		return listed
	}
	pools := slices.DeleteFunc(e.Project.Observe(s).Pools, func(pool state.ObservedPool) bool {
		return pool.Monitor == nil || len(pool.Members) == 0 || slices.ContainsFunc(pool.Members, model.Member.Online)
	})
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, cloud.HealthReadTimeout)
	defer cancel()
	if err := e.Project.RereadHealth(ctx, pools); err != nil {
		// The plan does not depend on this reading, and the next drift check makes up for it.
		return listed
	}
	return began
}
