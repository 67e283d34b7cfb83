package elb

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file holds the writes that take more than one call, or that change more than their own object.

func (p *project) createBalancer(ctx context.Context, dedicated bool, fields model.BalancerFields) (lb model.Balancer, err error) {
	if dedicated {
		lb, err = p.balancers.Create(ctx, fields)
	} else {
		lb, err = p.api.CreateSharedBalancer(ctx, fields)
		err = p.balancers.Record(lb, err)
	}
	if err != nil {
		return lb, err
	}
	for _, id := range fields.EIPIDs {
		p.eips.Edit(id, func(e *model.EIP) { e.PortID = lb.PortID })
	}
	return lb, p.awaitCreation(ctx, &lb)
}

func (p *project) deleteBalancer(ctx context.Context, lb model.Balancer) error {
	if err := p.balancers.Delete(ctx, lb.ID); err != nil {
		return err
	}
	for _, e := range p.eips.Find(mirror.Under(lb.PortID)) {
		p.eips.Edit(e.ID, (*model.EIP).SetFree)
	}
	for _, e := range lb.EIPs {
		p.eips.Edit(e.ID, (*model.EIP).SetFree)
	}
	return nil
}

// tag adds tags. They only back up the description's mark, so a cloud that refuses them is no failure.
func (p *project) tag(ctx context.Context, id string, tags []model.Tag) error {
	err := p.api.TagBalancer(ctx, id, api.CreateTags, tags)
	if cloud.Is(err, cloud.Forbidden, cloud.NotOffered) {
		klog.FromContext(ctx).Info("Shared load balancers get no tags", "err", err)
		p.noTags.Record()
		return nil
	}
	if err == nil {
		p.balancers.Edit(id, func(lb *model.Balancer) { lb.Tags = append(withoutTags(lb.Tags, tags), tags...) })
	}
	return err
}

func withoutTags(all, some []model.Tag) []model.Tag {
	return slices.DeleteFunc(slices.Clone(all), func(t model.Tag) bool {
		return slices.ContainsFunc(some, func(other model.Tag) bool { return other.Key == t.Key })
	})
}

func (p *project) unmarkBalancer(ctx context.Context, lb model.Balancer, description string) error {
	marks := slices.DeleteFunc(slices.Clone(lb.Tags), func(t model.Tag) bool { return t.Key != cloud.TagService && t.Key != cloud.TagCluster })
	if len(marks) > 0 {
		if err := p.api.TagBalancer(ctx, lb.ID, api.DeleteTags, marks); err != nil {
			return err
		}
	}
	updated, err := p.balancers.Update(ctx, lb.ID, model.BalancerFields{Description: description})
	if err == nil {
		p.balancers.Edit(lb.ID, func(lb *model.Balancer) { lb.Tags = withoutTags(updated.Tags, marks) })
	}
	return err
}

func (p *project) createEIP(ctx context.Context, request model.EIPRequest) (model.EIP, error) {
	e, err := p.api.CreateEIP(ctx, request)
	if err := p.eips.Record(e, err); err != nil {
		return e, err
	}
	err = p.poll(ctx, beingAllocated(e), func() (bool, error) {
		if !e.Allocating() {
			return true, nil
		}
		current, err := p.api.EIP(ctx, e.ID)
		if err == nil {
			e = current
			p.eips.Put(e)
		}
		return !e.Allocating(), cloud.Ignore(err, cloud.NotFound)
	})
	return e, err
}

func (p *project) bindEIP(ctx context.Context, e model.EIP, lb model.Balancer) error {
	if err := p.api.BindEIP(ctx, e.ID, lb); err != nil {
		return err
	}
	e.PortID = lb.PortID
	p.eips.Put(e)
	// A later read of the EIP may not name the port.
	p.balancers.Edit(lb.ID, func(lb *model.Balancer) { lb.EIPs = []model.BoundEIP{{ID: e.ID, Address: e.Address}} })
	return nil
}

func (p *project) unbindEIP(ctx context.Context, e model.EIP, lb model.Balancer) error {
	if err := p.api.UnbindEIP(ctx, e.ID, lb); cloud.Ignore(err, cloud.NotFound) != nil {
		return err
	}
	p.eips.Edit(e.ID, (*model.EIP).SetFree)
	p.balancers.Edit(lb.ID, func(lb *model.Balancer) { lb.EIPs = nil })
	return nil
}

// renameEIP writes the field that holds the mark, or would.
func (p *project) renameEIP(ctx context.Context, e model.EIP, alias string) error {
	if _, inBandwidth := cloud.ParseMark(e.BandwidthName); inBandwidth || p.can.NoEIPAlias && e.Alias == "" {
		if err := p.api.RenameBandwidth(ctx, e.BandwidthID, alias); err != nil {
			return err
		}
		p.eips.Edit(e.ID, func(e *model.EIP) { e.BandwidthName = alias })
		return nil
	}
	if _, err := p.api.RenameEIP(ctx, e.ID, alias); err != nil {
		return err
	}
	p.eips.Edit(e.ID, func(e *model.EIP) { e.Alias = alias })
	return nil
}

func (p *project) releaseEIP(ctx context.Context, e model.EIP) error {
	err := cloud.Ignore(p.api.DeleteEIP(ctx, e.ID), cloud.NotFound)
	if err == nil {
		p.eips.Remove(e.ID)
	}
	return err
}

func (p *project) createPool(ctx context.Context, fields model.PoolFields) (model.Pool, error) {
	created, err := p.pools.Create(ctx, fields)
	if err == nil {
		p.members.Put(memberSet{poolID: created.ID, marked: true})
		p.listeners.Edit(fields.ListenerID, func(l *model.Listener) { l.PoolID = created.ID })
	}
	return created, err
}

// deletePool works from the bottom up, since nothing cascades and not every cloud has a forced delete.
func (p *project) deletePool(ctx context.Context, doomed pool) error {
	if err := p.removeMembers(ctx, doomed.ID, doomed.members); err != nil {
		return err
	}
	if doomed.monitor != nil {
		if err := p.monitors.Delete(ctx, doomed.monitor.ID); err != nil {
			return err
		}
	}
	if err := p.pools.Delete(ctx, doomed.ID); err != nil {
		return err
	}
	p.members.Remove(doomed.ID)
	return nil
}
