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

func (r *run) writeToPool(ctx context.Context, write diff.Write) error {
	switch w := write.(type) {
	case diff.UpdatePool:
		return r.Pools.Update(ctx, w.ID, w.Fields)
	case diff.DeletePool:
		return r.deletePool(ctx, w.ObservedPool)
	case diff.CreateMonitor:
		w.Fields.PoolID = r.idOf(w.Pool)
		_, err := r.Monitors.Create(ctx, w.Fields)
		return err
	case diff.UpdateMonitor:
		return r.Monitors.Update(ctx, w.ID, w.Fields)
	case diff.DeleteMonitor:
		return r.poolGuard().ifOwned(ctx, r.service.Owner, w.Pool.Pool, func(model.Pool) error { return r.Monitors.Delete(ctx, w.Pool.Monitor.ID) })
	case diff.AddMembers:
		return r.addMembers(ctx, r.idOf(w.Pool), w)
	case diff.SetWeights:
		return r.setWeights(ctx, w)
	case diff.RemoveMembers:
		return r.removeUnwanted(ctx, w)
	}
	return fmt.Errorf("no call is known for %T", write)
}

func (r *run) createPool(ctx context.Context, w diff.CreatePool) (id string, _ error) {
	if w.Listener == (diff.Ref{}) {
		w.Fields.BalancerID = r.lb.ID
	} else {
		w.Fields.ListenerID = r.idOf(w.Listener)
	}
	created, err := r.Pools.Create(ctx, w.Fields)
	if err == nil {
		r.Members.Put(observe.MemberSet{PoolID: created.ID, Marked: true})
		r.Listeners.Edit(w.Fields.ListenerID, func(l *model.Listener) { l.PoolID = created.ID })
	}
	return created.ID, err
}

// deletePool also deletes the members and the health check, which belong to their pool.
func (r *run) deletePool(ctx context.Context, pool state.ObservedPool) error {
	return r.poolGuard().ifOwned(ctx, r.service.Owner, pool.Pool, func(latest model.Pool) error {
		if err := latest.CheckDeletable(); err != nil {
			return err
		}
		deleted, err := r.deletePoolAtOnce(ctx, pool.ID)
		if err == nil && !deleted {
			err = r.deletePoolBottomUp(ctx, latest)
		}
		if err == nil {
			r.ForgetPool(pool.ID)
		}
		return err
	})
}

// deletePoolAtOnce reports whether the cloud took the call. Not every cloud has it, and not every key may use it.
func (w *Writer) deletePoolAtOnce(ctx context.Context, id string) (deleted bool, _ error) {
	if w.API.Capabilities().NoBatches || w.noCascade.Recent() {
		return false, nil
	}
	err := w.API.DeletePoolCascade(ctx, id)
	if observe.Refused(err) {
		w.noCascade.Record()
	}
	return err == nil, cloud.Ignore(err, cloud.NotOffered, cloud.Forbidden, cloud.Invalid, cloud.NotFound, cloud.Conflict)
}

// deletePoolBottomUp goes by the pool's links, since the plan of a deletion reads neither members nor health checks.
func (w *Writer) deletePoolBottomUp(ctx context.Context, pool model.Pool) error {
	members := make([]model.Member, len(pool.Members))
	for i, link := range pool.Members {
		members[i].ID = link.ID
	}
	if err := w.removeMembers(ctx, pool.ID, members); err != nil {
		return err
	}
	if pool.MonitorID != "" {
		if err := w.Monitors.Delete(ctx, pool.MonitorID); err != nil {
			return err
		}
	}
	return w.Pools.Delete(ctx, pool.ID)
}

func (r *run) removeUnwanted(ctx context.Context, w diff.RemoveMembers) error {
	if w.IfReplaced && len(r.MembersOf(w.Pool.ID)) <= len(w.Members) {
		return errors.New("skipped, because the cloud took none of the members that should replace them")
	}
	// The cached mark is trusted here, so that following the backends costs no read.
	g := r.poolGuard()
	g.read = func(_ context.Context, id string) (model.Pool, bool, error) {
		latest, exists := r.Pools.One(id)
		return latest, exists, nil
	}
	return g.ifOwned(ctx, r.service.Owner, w.Pool, func(model.Pool) error { return r.removeMembers(ctx, w.Pool.ID, w.Members) })
}
