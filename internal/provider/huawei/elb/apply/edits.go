package apply

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// edit makes the writes that change a load balancer or an EIP in place, and passes on those to pools.
func (r *run) edit(ctx context.Context, write diff.Write) error {
	switch w := write.(type) {
	case diff.UpdateBalancer:
		return r.updateBalancer(ctx, w)
	case diff.TagBalancer:
		return r.tagBalancer(ctx, w)
	case diff.AddZones:
		return r.addZones(ctx, w)
	case diff.RetagBalancer:
		return r.retagBalancer(ctx, w)
	case diff.RetagEIP:
		return r.retagEIP(ctx, w)
	case diff.UpdateBandwidth:
		return r.updateBandwidth(ctx, w)
	default:
		return r.writeToPool(ctx, write)
	}
}

func (r *run) addZones(ctx context.Context, w diff.AddZones) error {
	if err := r.Balancers.Record(r.API.AddZones(ctx, r.lb.ID, w.Zones)); err != nil {
		return err
	}
	return r.awaitUpdate(ctx)
}

func tagAction(w diff.RetagBalancer) api.TagAction {
	if w.Remove {
		return api.DeleteTags
	}
	return api.CreateTags
}

func (r *run) retagBalancer(ctx context.Context, w diff.RetagBalancer) error {
	if err := r.API.TagBalancer(ctx, r.lb.ID, tagAction(w), w.Tags); err != nil {
		return err
	}
	r.Balancers.Edit(r.lb.ID, func(lb *model.Balancer) {
		lb.Tags = model.WithoutTags(lb.Tags, w.Tags)
		if !w.Remove {
			lb.Tags = append(lb.Tags, w.Tags...)
		}
	})
	return nil
}

func (r *run) retagEIP(ctx context.Context, w diff.RetagEIP) error {
	return r.API.TagEIP(ctx, ptr.Deref(w.EIP, r.newEIP).ID, tagAction(w.RetagBalancer), w.Tags)
}

func (r *run) updateBandwidth(ctx context.Context, w diff.UpdateBandwidth) error {
	return r.eipGuard().ifOwned(ctx, r.service.Owner, w.EIP, func(e model.EIP) error {
		if e.ShareType != model.OwnBandwidth {
			return fmt.Errorf("EIP %s has joined a shared bandwidth, which is left alone", e.Address)
		}
		// The call needs a size even if only the charge mode changes.
		fields := model.BandwidthFields{Size: cmp.Or(w.Size, e.BandwidthSize), ChargeMode: w.ChargeMode}
		updated, err := r.API.UpdateBandwidth(ctx, e.BandwidthID, fields)
		e.BandwidthSize = updated.Size
		return r.EIPs.Record(e, err)
	})
}
