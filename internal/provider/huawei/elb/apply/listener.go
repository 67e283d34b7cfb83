package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (r *run) updateIPGroup(ctx context.Context, w *diff.UpdateIPGroup) error {
	switch {
	case len(r.failed(w.After)) == 0:
		return r.IPGroups.Update(ctx, w.ID, model.IPGroupFields{Entries: w.Entries})
	case w.Narrowed == nil:
		return errPrerequisite
	}
	return errors.Join(r.IPGroups.Update(ctx, w.ID, model.IPGroupFields{Entries: w.Narrowed}), errPrerequisite)
}

func (r *run) adoptIPGroup(ctx context.Context, planned model.IPGroup) error {
	g := guard[model.IPGroup]{"IP group", r.IPGroups.Reread, mark.OnIPGroup, r.service.NamesIPGroup}
	return g.ifOwned(ctx, r.service.Owner, planned, func(model.IPGroup) error {
		return r.IPGroups.Update(ctx, planned.ID, model.IPGroupFields{Description: r.service.Owner.Mark()})
	})
}

// resolve fills in the ids of the IP group and the certificates that earlier steps have created.
func (r *run) resolve(want state.Listener) model.Listener {
	if id := r.done[diff.IPGroupStep(want.IPGroupName)]; want.UsesIPGroup && id != "" {
		want.Access.GroupID = id
	}
	return want.TLS.Resolve(r.uploaded).On(want.Listener)
}

func (r *run) createListener(ctx context.Context, want state.Listener) (id string, _ error) {
	fields, _ := diff.NewListenerFields(r.resolve(want))
	fields.BalancerID, fields.Tags = r.lb.ID, mark.Tags(r.service.Owner)
	created, err := r.Listeners.Create(ctx, fields)
	return created.ID, err
}

func (r *run) updateListener(ctx context.Context, w diff.UpdateListener) error {
	if len(r.failed(w.After)) > 0 {
		return r.skip(ctx, w)
	}
	fields, changes := diff.ListenerFields(w.Has, r.resolve(w.Want))
	if len(changes) == 0 {
		// The only change was a renewal, and its upload has failed or has to wait.
		return cmp.Or(r.uploadWait, errPrerequisite)
	}
	err := r.Listeners.Update(ctx, w.Has.ID, fields)
	if len(changes) > 1 && cloud.Is(err, cloud.Invalid, cloud.NotOffered, cloud.NotFound, cloud.QuotaExceeded) {
		return errors.Join(err, r.protect(ctx, w))
	}
	return err
}

// skip makes only the protective part of an update whose prerequisite has failed or has to wait.
func (r *run) skip(ctx context.Context, w diff.UpdateListener) error {
	if err := r.protect(ctx, w); err != nil {
		return errors.Join(errPrerequisite, err)
	}
	return cmp.Or(r.uploadWait, errPrerequisite)
}

// protect is the fallback when the whole update fails. It writes the access list and the renewed certificates in
// separate calls.
func (r *run) protect(ctx context.Context, w diff.UpdateListener) error {
	var errs []error
	groupFailed := slices.Contains(r.failed(w.After), diff.IPGroupStep(w.Want.IPGroupName))
	if access := r.resolve(w.Want).Access; access.Enabled && access != w.Has.Access && !groupFailed {
		errs = append(errs, r.Listeners.Update(ctx, w.Has.ID, model.ListenerFields{Access: access}))
	}
	if fields, changes := diff.ListenerFields(w.Has, w.Want.Renewed.Resolve(r.uploaded).On(w.Has)); len(changes) > 0 {
		errs = append(errs, r.Listeners.Update(ctx, w.Has.ID, fields))
	}
	return errors.Join(errs...)
}

func (r *run) deleteListener(ctx context.Context, w diff.DeleteListener) error {
	g := guard[model.Listener]{"listener", r.Listeners.Reread, mark.OnListener, r.service.NamesListener}
	return g.ifOwned(ctx, r.service.Owner, w.Listener, func(l model.Listener) error {
		if w.Pool != nil {
			if err := r.deletePool(ctx, *w.Pool); err != nil {
				return err
			}
			r.Listeners.Edit(l.ID, func(l *model.Listener) { l.PoolID = "" })
		}
		return r.Listeners.Delete(ctx, l.ID)
	})
}
