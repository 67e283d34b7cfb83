package elb

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Quotas sets the project's limits against what the mirror holds, from a listing of any age.
func (e *ELB) Quotas(ctx context.Context) (all []cloud.Quota) {
	if _, _, err := e.project.census.core.Get(ctx, time.Time{}); err != nil {
		return nil
	}
	used, limits := e.project.used(), limitsOf(e.catalog.QuotasSince(ctx, time.Time{}, longPatience))
	limits[eipQuota] = e.catalog.EIPQuota(ctx)
	for _, kind := range []resource{balancerQuota, listenerQuota, poolQuota, memberQuota, monitorQuota, groupQuota, certificateQuota, eipQuota} {
		if limits[kind] > 0 {
			all = append(all, cloud.Quota{Resource: string(kind), Used: used[kind], Limit: limits[kind]})
		}
	}
	return all
}

func limitsOf(q model.Quotas) counts {
	return counts{
		balancerQuota: q.Balancers, listenerQuota: q.Listeners, poolQuota: q.Pools, memberQuota: q.Members, monitorQuota: q.Monitors,
		groupQuota: q.IPGroups, certificateQuota: q.Certificates, portQuota: q.ListenersPerBalancer,
	}
}

// used counts the project's objects.
func (p *project) used() counts {
	members := 0
	p.members.Each(func(set memberSet) { members += len(set.members) })
	return counts{
		balancerQuota: p.balancers.Len(), listenerQuota: p.listeners.Len(), poolQuota: p.pools.Len(), memberQuota: members,
		monitorQuota: p.monitors.Len(), groupQuota: p.groups.Len(), certificateQuota: p.certificates.Len(), eipQuota: p.eips.Len(),
	}
}
