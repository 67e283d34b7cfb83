package elb

import (
	"context"
	"maps"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file compares what a Service's new ports need with the cloud's limits, before anything is created for them.

func (port portMembers) isNew() bool { return port.listener == nil && !port.Frozen }

// checkLimits opens all of a Service's new ports or none. The ports that it has are not affected.
func (r resolver) checkLimits(ctx context.Context) error {
	uid := r.snapshot.Owner.UID
	grows := !r.frozen && slices.ContainsFunc(r.want.ports, portMembers.isNew)
	if !grows {
		if r.frozen || !slices.ContainsFunc(r.want.ports, func(port portMembers) bool { return port.pool == nil && !port.Frozen }) {
			r.CancelReservation(uid)
		}
		return nil
	}
	needed, possible := r.needed()
	if !possible {
		r.CancelReservation(uid)
		return nil
	}
	if r.spec.NoNewPorts || !r.fits(needed, r.limits(ctx, needed)) {
		r.CancelReservation(uid)
		r.holdNewPorts()
	}
	return nil
}

// needed counts what the plan would create. possible is false if the Service's address is refused, and with it all else.
func (r resolver) needed() (needed counts, possible bool) {
	needed = counts{}
	for _, port := range r.want.ports {
		if !port.isNew() {
			continue
		}
		needed[listenerQuota]++
		needed[portQuota]++
		if port.pool == nil {
			needed[poolQuota]++
			needed[memberQuota]++
		}
		if port.pool == nil && port.Probe != nil {
			needed[monitorQuota]++
		}
		if port.Listener.EndsTLS() {
			needed[certificateQuota] = len(r.want.certificates) - len(r.have.certificates)
		}
	}
	if r.hasRanges() && len(r.have.groups) == 0 {
		needed[groupQuota] = 1
	}
	if r.site == nil {
		needed[balancerQuota] = 1
	}
	// The address is chosen later, so a copy of the planner tells whether it is a new one.
	trial := *r.planner
	trial.plan = cloud.Plan{}
	trial.chooseEIP()
	if !r.hasListeners() && trial.eip != nil && trial.eip.ID == unknownID {
		needed[eipQuota] = 1
	}
	maps.DeleteFunc(needed, func(_ resource, n int) bool { return n < 1 })
	return needed, !trial.frozen
}

func (p *planner) hasListeners() bool { return p.site != nil && len(p.site.mine) > 0 }

func (r resolver) limits(ctx context.Context, needed counts) counts {
	patience := longPatience
	if r.hasListeners() {
		patience = cache.SlowAfter
	}
	quotas := r.catalog.QuotasSince(ctx, r.snapshot.NotBefore, patience)
	limits := limitsOf(quotas)
	if quotas == model.NoQuotas && r.listenersOnBalancer() <= spec.MaxListeners {
		limits[portQuota] = spec.MaxListeners
	}
	if needed[eipQuota] > 0 {
		limits[eipQuota] = r.catalog.EIPQuotaSince(ctx, r.snapshot.NotBefore, patience)
	}
	return limits
}

func (p *planner) listenersOnBalancer() int {
	if p.site == nil {
		return 0
	}
	return len(p.site.mine) + len(p.site.others)
}

// fits reserves what is needed, or reports the limits that it exceeds.
func (r resolver) fits(needed, limits counts) bool {
	uid := r.snapshot.Owner.UID
	r.reservations.Lock()
	defer r.reservations.Unlock()
	// In this order, an object that is created between the two counts is in both and not in neither.
	reserved, used := r.reservedByOthers(uid, r.lb.ID), r.used()
	if _, begun := r.reservations.byService[uid]; begun {
		// Those that came later have left its room free.
		reserved = nil
	}
	exceeded := slices.DeleteFunc(slices.Sorted(maps.Keys(needed)), func(kind resource) bool {
		return limits[kind] < 0 || used[kind]+reserved[kind]+needed[kind] <= limits[kind]
	})
	switch {
	case len(exceeded) == 0:
		r.reserve(uid, r.lb.ID, needed)
		return true
	case slices.Contains(exceeded, portQuota):
		r.plan.Report(r.tooManyPorts(needed[portQuota], limits[portQuota]))
	default:
		for _, kind := range exceeded {
			r.plan.Report(cloud.Blocker(cloud.ReasonQuota, "no new port is opened, because the account's quota of %d %s has no room for the %d that the Service needs; "+
				"free some, or ask the cloud for a higher quota", limits[kind], kind, needed[kind]))
		}
	}
	// The Services that have reserved the room may not use it after all.
	r.plan.Recheck = !slices.ContainsFunc(exceeded, func(kind resource) bool { return used[kind]+needed[kind] > limits[kind] })
	return false
}

func (p *planner) tooManyPorts(needed, limit int) cloud.Problem {
	if p.site == nil {
		return cloud.Blocker(cloud.ReasonQuota, "spec.ports: the Service needs %d listeners, and a load balancer takes %d; spread the ports over several Services", needed, limit)
	}
	return cloud.Blocker(cloud.ReasonQuota, "spec.ports: no new port is opened, because load balancer %s takes %d listeners, has %d, and the Service needs %d more; "+
		"remove ports, or move some to another Service and load balancer", p.lb.ID, limit, p.listenersOnBalancer(), needed)
}

// used counts what takes up the quotas. A pool of this cluster's nodes counts as one member, since it shrinks to make room.
func (r resolver) used() counts {
	used := r.project.used()
	used[portQuota] = r.listenersOnBalancer()
	r.project.members.Each(func(set memberSet) {
		if set.marked && len(set.members) > 1 && len(r.snapshot.Nodes.At(addr(set.members[0].Address))) > 0 {
			used[memberQuota] -= len(set.members) - 1
		}
	})
	return used
}

// holdNewPorts plans a live Service as if it lacked its new ports, and creates nothing for one that has no listener.
func (r resolver) holdNewPorts() {
	if !r.hasListeners() {
		r.frozen = true
		r.releaseUnusedEIPs()
		return
	}
	r.want.ports = slices.DeleteFunc(r.want.ports, portMembers.isNew)
	served := *r.spec
	served.Ports = nil
	for _, port := range r.want.ports {
		served.Ports = append(served.Ports, port.Port)
	}
	r.spec = &served
}

// releaseUnusedEIPs undoes the first step of a Service whose load balancer the cloud then had no room for.
// An address that was ever published, or that the Service names or asks to keep, stays.
func (r resolver) releaseUnusedEIPs() {
	if r.site != nil || len(r.snapshot.Published()) > 0 || r.spec.Address.KeepEIP {
		return
	}
	for _, e := range r.have.eips {
		if !e.Bound() && !e.Allocating() && !namesEIP(r.spec, e) {
			r.disposeEIP(e)
		}
	}
}
