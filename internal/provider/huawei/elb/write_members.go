package elb

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// refusals remembers the addresses that the cloud would not take as members, so that one odd node
// costs neither the whole Service nor a failed call on every sync.
type refusals struct {
	mu      sync.Mutex
	entries map[refusalKey]refusal
}

type refusalKey struct {
	poolID string
	at     netip.AddrPort
}

type refusal struct {
	why   string
	until time.Time
}

func (r *refusals) add(key refusalKey, err error, keep time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[refusalKey]refusal{}
	}
	now := time.Now()
	maps.DeleteFunc(r.entries, func(_ refusalKey, old refusal) bool { return now.After(old.until) })
	r.entries[key] = refusal{cloud.Describe(err), now.Add(keep)}
}

func (r *refusals) of(key refusalKey) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.entries[key]
	return found.why, time.Now().Before(found.until)
}

func (p *project) editMembers(poolID string, change func([]model.Member) []model.Member) {
	p.members.Edit(poolID, func(set *memberSet) { set.members = change(slices.Clone(set.members)) })
}

// batch tries one call for all members, and returns those that must be sent singly: all of them where
// the cloud has no batch calls or refuses the batch, since it does not say which member it dislikes.
func (p *project) batch(ctx context.Context, op api.Batch, poolID string, members []model.MemberFields, done func([]api.BatchResult)) (singly []model.MemberFields, err error) {
	for chunk := range slices.Chunk(members, api.MemberBatchSize) {
		if len(chunk) == 1 || p.can.NoBatches || p.noBatch.Recent() {
			singly = append(singly, chunk...)
			continue
		}
		results, err := p.api.BatchMembers(ctx, op, poolID, chunk)
		if refused(err) {
			p.noBatch.Record()
		}
		if cloud.Ignore(err, cloud.NotOffered, cloud.Forbidden, cloud.Invalid, cloud.NotFound, cloud.QuotaExceeded) != nil {
			return nil, err
		}
		results = slices.DeleteFunc(results, func(r api.BatchResult) bool {
			return r.ID == "" || r.Result != "successful" && r.Result != "existed" && r.Result != "not found"
		})
		done(results)
		for _, m := range chunk {
			if !slices.ContainsFunc(results, func(r api.BatchResult) bool {
				return r.ID == m.ID || m.ID == "" && addr(r.Address) == addr(m.Address) && r.Port == m.Port
			}) {
				singly = append(singly, m)
			}
		}
	}
	return singly, nil
}

func (p *project) addMembers(ctx context.Context, poolID string, wanted []member, name func(member) string) error {
	fields := make([]model.MemberFields, len(wanted))
	for i, m := range wanted {
		fields[i] = model.MemberFields{Name: name(m), Address: m.at.Addr().String(), Port: int(m.at.Port()), SubnetID: m.subnetID}
		if m.weight != 1 {
			fields[i].Weight = model.Set(m.weight)
		}
	}
	record := func(results []api.BatchResult) {
		p.editMembers(poolID, func(members []model.Member) []model.Member {
			for _, r := range results {
				members = append(members, r.Member)
			}
			return members
		})
	}
	singly, err := p.batch(ctx, api.BatchAdd, poolID, fields, record)
	if err != nil {
		return err
	}
	for _, f := range singly {
		m := wanted[slices.Index(fields, f)]
		created, err := p.api.CreateMember(ctx, poolID, f)
		if m.otherSubnetID != "" && cloud.Is(err, cloud.Invalid, cloud.NotFound) {
			f.SubnetID = m.otherSubnetID
			created, err = p.api.CreateMember(ctx, poolID, f)
		}
		switch {
		case err == nil:
			record([]api.BatchResult{{Member: created}})
		case cloud.Is(err, cloud.Invalid):
			p.refusals.add(refusalKey{poolID, m.at}, err, p.timing.Refusal)
		default:
			return err
		}
	}
	return nil
}

func (p *project) reweighMembers(ctx context.Context, poolID string, changed []model.Member) error {
	fields := make([]model.MemberFields, len(changed))
	weights := map[string]int{}
	for i, m := range changed {
		fields[i], weights[m.ID] = model.MemberFields{ID: m.ID, Weight: model.Set(m.Weight)}, m.Weight
	}
	return p.changeMembers(ctx, api.BatchUpdate, p.api.UpdateMember, poolID, fields, func(members []model.Member, id string) []model.Member {
		if m := find(members, func(m model.Member) bool { return m.ID == id }); m != nil {
			m.Weight = weights[id]
		}
		return members
	})
}

func (p *project) removeMembers(ctx context.Context, poolID string, unwanted []model.Member) error {
	fields := make([]model.MemberFields, len(unwanted))
	for i, m := range unwanted {
		fields[i].ID = m.ID
	}
	return p.changeMembers(ctx, api.BatchDelete, p.api.DeleteMember, poolID, fields, func(members []model.Member, id string) []model.Member {
		p.removed.Set(id, nil, mirror.ListLag)
		return slices.DeleteFunc(members, func(m model.Member) bool { return m.ID == id })
	})
}

// wasRemoved keeps a plan from counting on a member that is gone, and then removing the last real one.
func (p *project) wasRemoved(m model.Member) bool {
	_, removed := p.removed.Get(m.ID)
	return removed
}

// changeMembers updates or deletes members that exist, and applies effect to the mirror for each.
func (p *project) changeMembers(ctx context.Context, op api.Batch, single func(context.Context, string, model.MemberFields) error,
	poolID string, fields []model.MemberFields, effect func(members []model.Member, id string) []model.Member,
) error {
	record := func(results []api.BatchResult) {
		p.editMembers(poolID, func(members []model.Member) []model.Member {
			for _, r := range results {
				members = effect(members, r.ID)
			}
			return members
		})
	}
	singly, err := p.batch(ctx, op, poolID, fields, record)
	if err != nil {
		return err
	}
	for _, f := range singly {
		if err := single(ctx, poolID, f); cloud.Ignore(err, cloud.NotFound) != nil {
			return err
		}
		record([]api.BatchResult{{Member: model.Member{ID: f.ID}}})
	}
	return nil
}
