package elb

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Quotas sets the project's limits against what the mirror holds, from a listing of any age.
func (e *ELB) Quotas(ctx context.Context) []cloud.Allowance {
	p := e.project
	if _, _, err := p.census.Get(ctx, time.Time{}); err != nil {
		return nil
	}
	members, limits := 0, e.catalog.Quotas(ctx)
	p.members.Each(func(set memberSet) { members += len(set.members) })
	return slices.DeleteFunc([]cloud.Allowance{
		{Resource: "load balancers", Used: p.balancers.Len(), Limit: limits.Balancers},
		{Resource: "listeners", Used: p.listeners.Len(), Limit: limits.Listeners},
		{Resource: "pools", Used: p.pools.Len(), Limit: limits.Pools},
		{Resource: "members", Used: members, Limit: limits.Members},
		{Resource: "health checks", Used: p.monitors.Len(), Limit: limits.Monitors},
		{Resource: "IP groups", Used: p.groups.Len(), Limit: limits.IPGroups},
		{Resource: "certificates", Used: p.certificates.Len(), Limit: limits.Certificates},
		{Resource: "EIPs", Used: p.eips.Len(), Limit: e.catalog.EIPQuota(ctx)},
	}, func(q cloud.Allowance) bool { return q.Limit < 1 })
}
