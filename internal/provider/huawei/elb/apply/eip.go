package apply

import (
	"context"
	"errors"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (r *run) createEIP(ctx context.Context, request model.EIPRequest) (err error) {
	r.newEIP, err = r.API.CreateEIP(ctx, request)
	if err := r.EIPs.Record(r.newEIP, err); err != nil {
		return err
	}
	return r.newEIPs.await(ctx, r.Writer, r.newEIP.BeingAllocated(), &r.newEIP)
}

func (r *run) replaceEIP(ctx context.Context, e model.EIP) error {
	old := r.have.BoundEIP()
	if old == nil && e.Allocating() {
		return observe.WaitFor(e.BeingAllocated())
	}
	if old == nil {
		return r.bindEIP(ctx, e)
	}
	if err := r.unbindEIP(ctx, *old, r.have.Balancer()); err != nil {
		return err
	}
	err := r.bindEIP(ctx, e)
	if err != nil && !cloud.Is(err, cloud.OutcomeUnknown) {
		// The old address is better than none.
		return errors.Join(err, r.bindEIP(ctx, *old))
	}
	return err
}

func (r *run) bindEIP(ctx context.Context, e model.EIP) error {
	if err := r.API.BindEIP(ctx, e.ID, r.lb); err != nil {
		return err
	}
	e.PortID = r.lb.PortID
	r.EIPs.Put(e)
	// A later read of the EIP may not name the port.
	r.Balancers.Edit(r.lb.ID, func(lb *model.Balancer) { lb.EIPs = []model.BoundEIP{{ID: e.ID, Address: e.Address}} })
	return nil
}

// unbindEIP requires the Service to own the load balancer or the EIP.
func (r *run) unbindEIP(ctx context.Context, e model.EIP, from *state.ObservedBalancer) error {
	unbind := func(latest model.EIP) error {
		// The call names no load balancer, so it would take the address from whatever has it now.
		if latest.PortID != "" && latest.PortID != from.PortID {
			return fmt.Errorf("EIP %s is no longer bound to load balancer %s, and is left alone", e.Address, from.ID)
		}
		if err := cloud.Ignore(r.API.UnbindEIP(ctx, e.ID, from.Balancer), cloud.NotFound); err != nil {
			return err
		}
		r.EIPs.Edit(e.ID, (*model.EIP).SetFree)
		r.Balancers.Edit(from.ID, func(lb *model.Balancer) { lb.EIPs = nil })
		return nil
	}
	if !from.Owned {
		return r.eipGuard().ifOwned(ctx, r.service.Owner, e, unbind)
	}
	return r.balancerGuard().ifOwned(ctx, r.service.Owner, from.Balancer, func(model.Balancer) error {
		latest, exists, err := r.EIPs.Reread(ctx, e.ID)
		if err != nil || !exists {
			return err
		}
		return unbind(latest)
	})
}

func (r *run) renameEIP(ctx context.Context, w diff.RenameEIP) error {
	return r.eipGuard().ifOwned(ctx, w.Owner, w.EIP, func(e model.EIP) error { return r.nameEIP(ctx, e, w.Name) })
}

// nameEIP writes the alias or the bandwidth's name, whichever holds the mark on this cloud.
func (r *run) nameEIP(ctx context.Context, e model.EIP, name string) error {
	if _, inBandwidth := cloud.ParseMark(e.BandwidthName); inBandwidth || r.API.Capabilities().NoEIPAlias && e.Alias == "" {
		err := r.API.RenameBandwidth(ctx, e.BandwidthID, name)
		if err == nil {
			r.EIPs.Edit(e.ID, func(e *model.EIP) { e.BandwidthName = name })
		}
		return err
	}
	_, err := r.API.RenameEIP(ctx, e.ID, name)
	if err == nil {
		r.EIPs.Edit(e.ID, func(e *model.EIP) { e.Alias = name })
	}
	return err
}

// deleteEIP retries a conflict, because a deleted load balancer releases its EIP a moment later.
func (r *run) deleteEIP(ctx context.Context, e model.EIP) error {
	return r.poll(ctx, "EIP "+e.Address+" to become free", func() (bool, error) {
		err := r.eipGuard().ifOwned(ctx, r.service.Owner, e, func(model.EIP) error {
			err := cloud.Ignore(r.API.DeleteEIP(ctx, e.ID), cloud.NotFound)
			if err == nil {
				r.EIPs.Remove(e.ID)
			}
			return err
		})
		return err == nil, cloud.Ignore(err, cloud.Conflict)
	})
}
