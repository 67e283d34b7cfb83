package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (r *run) createBalancer(ctx context.Context, w diff.CreateBalancer) error {
	if w.EIP != nil {
		w.Fields.EIPIDs = []string{ptr.Deref(w.EIP.Existing, r.newEIP).ID}
	}
	create := func(fields model.BalancerFields) (err error) {
		if w.Want.Dedicated {
			r.lb, err = r.Balancers.Create(ctx, fields)
			return err
		}
		r.lb, err = r.API.CreateSharedBalancer(ctx, fields)
		return r.Balancers.Record(r.lb, err)
	}
	err := withSpare(w.Fields, w.Want, create)
	if w.Want.AddressOptional && r.lb.ID == "" && cloud.Is(err, cloud.Invalid, cloud.Conflict) {
		w.Fields.Address = ""
		err = withSpare(w.Fields, w.Want, create)
	}
	if err != nil {
		return err
	}
	for _, id := range w.Fields.EIPIDs {
		r.EIPs.Edit(id, func(e *model.EIP) { e.PortID = r.lb.PortID })
	}
	return r.newBalancers.await(ctx, r.Writer, becomingActive(r.lb), &r.lb)
}

// withSpare first asks for the spare flavors too.
func withSpare(fields model.BalancerFields, want *state.Balancer, create func(model.BalancerFields) error) error {
	if want.SpareFlavors != (state.Flavors{}) {
		if err := create(withFlavors(fields, want.SpareFlavors)); !mayRefuseFlavor(err) {
			return err
		}
	}
	return withFallback(fields, want.FallbackFlavors, create)
}

// withFallback repeats a write with fixed flavors if the cloud refuses it with elastic ones.
// Open Telekom Cloud has refused an elastic flavor that it listed.
func withFallback(fields model.BalancerFields, fallback state.Flavors, write func(model.BalancerFields) error) error {
	if err := write(fields); fallback == (state.Flavors{}) || !mayRefuseFlavor(err) {
		return err
	}
	return write(withFlavors(fields, fallback))
}

// mayRefuseFlavor is false for an error with a remedy, which has a known cause.
func mayRefuseFlavor(err error) bool {
	failure, _ := errors.AsType[*cloud.Error](err)
	return cloud.Is(err, cloud.Invalid, cloud.NotOffered) && failure.Remedy == ""
}

func withFlavors(fields model.BalancerFields, flavors state.Flavors) model.BalancerFields {
	fields.L4FlavorID = cmp.Or(flavors.L4, fields.L4FlavorID)
	fields.L7FlavorID = cmp.Or(flavors.L7, fields.L7FlavorID)
	return fields
}

func (r *run) updateBalancer(ctx context.Context, w diff.UpdateBalancer) error {
	err := withFallback(w.Fields, w.FallbackFlavors, func(fields model.BalancerFields) error { return r.Balancers.Update(ctx, r.lb.ID, fields) })
	if err != nil {
		return err
	}
	return r.awaitUpdate(ctx)
}

func (r *run) awaitUpdate(ctx context.Context) error {
	if updated, cached := r.Balancers.One(r.lb.ID); cached {
		r.lb = updated
	}
	if !r.lb.Busy() {
		return nil
	}
	// Read by id, since a stale listing could show the state before the update.
	return r.poll(ctx, becomingActive(r.lb), func() (bool, error) { return r.newBalancers.read(ctx, &r.lb) })
}

// tagBalancer tolerates a refusal, since tags only back up the mark in the description.
func (r *run) tagBalancer(ctx context.Context, w diff.TagBalancer) error {
	err := r.API.TagBalancer(ctx, r.lb.ID, api.CreateTags, w.Tags)
	if err == nil {
		r.Balancers.Edit(r.lb.ID, func(lb *model.Balancer) { lb.Tags = append(model.WithoutTags(lb.Tags, w.Tags), w.Tags...) })
	}
	if !observe.Refused(err) {
		return err
	}
	klog.FromContext(ctx).Info("Shared load balancers get no tags", "err", err)
	r.NoTags.Record()
	if w.Retry {
		// Otherwise every retry would be reported as done.
		return &cloud.Pending{What: "the cloud to allow tags"}
	}
	return nil
}

func (r *run) describe(ctx context.Context, w diff.Describe) error {
	if w.ListenerID != "" {
		return r.Listeners.Update(ctx, w.ListenerID, model.ListenerFields{Description: model.Set(w.Description)})
	}
	return r.Balancers.Update(ctx, r.lb.ID, model.BalancerFields{Description: w.Description})
}

func (r *run) remarkBalancer(ctx context.Context, w diff.RemarkBalancer) error {
	return r.balancerGuard().ifOwned(ctx, w.Owner, w.Balancer, func(lb model.Balancer) error {
		// A load balancer that is handed to the user loses the mark in its tags too.
		var marks []model.Tag
		if strings.HasPrefix(w.Description, mark.KeptNotice) {
			marks = slices.DeleteFunc(slices.Clone(lb.Tags), func(t model.Tag) bool { return t.Key != cloud.TagService && t.Key != cloud.TagCluster })
		}
		if len(marks) > 0 {
			if err := r.API.TagBalancer(ctx, lb.ID, api.DeleteTags, marks); err != nil {
				return err
			}
		}
		if err := r.Balancers.Update(ctx, lb.ID, model.BalancerFields{Description: w.Description}); err != nil {
			return err
		}
		r.Balancers.Edit(lb.ID, func(lb *model.Balancer) { lb.Tags = model.WithoutTags(lb.Tags, marks) })
		return nil
	})
}

// recentPlan is how long after planning a shared listing may confirm the mark of a load balancer.
const recentPlan = 5 * time.Second

// deleteBalancer never forces the deletion, so the cloud refuses it if someone has added a listener or a pool since.
func (r *run) deleteBalancer(ctx context.Context, planned model.Balancer) error {
	g := r.balancerGuard()
	if time.Since(r.planned) < recentPlan {
		// A listing may lag, but the plan has just read the load balancer by id.
		g.read = r.ConfirmBalancer
	}
	return g.ifOwned(ctx, r.service.Owner, planned, func(lb model.Balancer) error {
		if err := r.Balancers.Delete(ctx, lb.ID); err != nil {
			return err
		}
		for _, e := range r.EIPsOf(lb) {
			r.EIPs.Edit(e.ID, (*model.EIP).SetFree)
		}
		return nil
	})
}
