package apply

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// cacheEffect applies the results of writes to a pool's cached members.
type cacheEffect func(members []model.Member, result model.Member) []model.Member

func (w *Writer) record(poolID string, effect cacheEffect, results ...model.Member) {
	w.Members.Edit(poolID, func(set *observe.MemberSet) {
		set.Members = slices.Clone(set.Members)
		for _, result := range results {
			set.Members = effect(set.Members, result)
		}
	})
}

// batch returns the members that need a call each: all of them if the cloud has no batch calls or refuses the
// batch, since it does not name the bad member.
func (w *Writer) batch(
	ctx context.Context, op api.Batch, poolID string, members []model.MemberFields, effect cacheEffect,
) (singly []model.MemberFields, _ error) {
	for chunk := range slices.Chunk(members, api.MemberBatchSize) {
		if len(chunk) == 1 || w.API.Capabilities().NoBatches || w.noBatches.Recent() {
			singly = append(singly, chunk...)
			continue
		}
		results, err := w.API.BatchMembers(ctx, op, poolID, chunk)
		if observe.Refused(err) {
			w.noBatches.Record()
		}
		if cloud.Ignore(err, cloud.NotOffered, cloud.Forbidden, cloud.Invalid, cloud.NotFound, cloud.QuotaExceeded) != nil {
			return nil, err
		}
		var done []model.Member
		for _, r := range results {
			if r.ID != "" && (r.Result == "successful" || r.Result == "existed" || r.Result == "not found") {
				done = append(done, r.Member)
			}
		}
		w.record(poolID, effect, done...)
		for _, sent := range chunk {
			isSent := func(m model.Member) bool {
				return m.ID == sent.ID || sent.ID == "" && m.Port == sent.Port && model.Addr(m.Address) == model.Addr(sent.Address)
			}
			if !slices.ContainsFunc(done, isSent) {
				singly = append(singly, sent)
			}
		}
	}
	return singly, nil
}

func (w *Writer) addMembers(ctx context.Context, poolID string, add diff.AddMembers) error {
	fields := make([]model.MemberFields, len(add.Members))
	for i, m := range add.Members {
		fields[i] = model.MemberFields{
			Name: mark.MemberName(add.PoolName, m.Backend), Address: m.At.Addr().String(), Port: int(m.At.Port()), SubnetID: m.SubnetID,
		}
		if m.Weight != 1 {
			fields[i].Weight = model.Set(m.Weight)
		}
	}
	effect := func(members []model.Member, created model.Member) []model.Member { return append(members, created) }
	singly, err := w.batch(ctx, api.BatchAdd, poolID, fields, effect)
	if err != nil {
		return err
	}
	memberOf := func(f model.MemberFields) state.Member { return add.Members[slices.Index(fields, f)] }
	create := func(f model.MemberFields) error {
		created, err := w.API.CreateMember(ctx, poolID, f)
		if other := memberOf(f).OtherSubnetID; other != "" && cloud.Is(err, cloud.Invalid, cloud.NotFound) {
			f.SubnetID = other
			created, err = w.API.CreateMember(ctx, poolID, f)
		}
		if err == nil {
			w.record(poolID, effect, created)
		}
		return err
	}
	inTurn, err := w.overlap(ctx, singly, create)
	if err != nil {
		return err
	}
	for _, f := range inTurn {
		switch err := create(f); {
		case cloud.Is(err, cloud.Invalid):
			w.RecordRefusal(poolID, memberOf(f).At, err, w.refusalAge)
		case err != nil:
			return err
		}
	}
	return nil
}

func (w *Writer) setWeights(ctx context.Context, set diff.SetWeights) error {
	fields := make([]model.MemberFields, len(set.Members))
	for i, m := range set.Members {
		fields[i] = model.MemberFields{ID: m.ID, Weight: model.Set(m.Weight)}
	}
	return w.changeMembers(ctx, api.BatchUpdate, w.API.UpdateMember, set.PoolID, fields, func(members []model.Member, result model.Member) []model.Member {
		if cached, sent := model.ByID(members, result.ID), model.ByID(set.Members, result.ID); cached != nil && sent != nil {
			cached.Weight = sent.Weight
		}
		return members
	})
}

func (w *Writer) removeMembers(ctx context.Context, poolID string, unwanted []model.Member) error {
	fields := make([]model.MemberFields, len(unwanted))
	for i, m := range unwanted {
		fields[i].ID = m.ID
	}
	return w.changeMembers(ctx, api.BatchDelete, w.API.DeleteMember, poolID, fields, func(members []model.Member, result model.Member) []model.Member {
		w.RemovedMembers.Set(result.ID, nil, mirror.ListLag)
		return slices.DeleteFunc(members, func(m model.Member) bool { return m.ID == result.ID })
	})
}

// changeMembers updates or deletes members. One that is gone is no error.
func (w *Writer) changeMembers(
	ctx context.Context, op api.Batch, single func(context.Context, string, model.MemberFields) error,
	poolID string, fields []model.MemberFields, effect cacheEffect,
) error {
	singly, err := w.batch(ctx, op, poolID, fields, effect)
	if err != nil {
		return err
	}
	change := func(f model.MemberFields) error {
		err := cloud.Ignore(single(ctx, poolID, f), cloud.NotFound)
		if err == nil {
			w.record(poolID, effect, model.Member{ID: f.ID})
		}
		return err
	}
	inTurn, err := w.overlap(ctx, singly, change)
	if err != nil {
		return err
	}
	for _, f := range inTurn {
		if err := change(f); err != nil {
			return err
		}
	}
	return nil
}
