package observe

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// listMembers lists the members of the cached pools, whose listing began at started.
// There can be a hundred thousand, so each goes to its pool as it is decoded, and a pool without a change keeps its memory.
func (p *Project) listMembers(ctx context.Context, started time.Time) error {
	var pools []listedPool
	total := 0
	p.Pools.Each(func(pool model.Pool) {
		_, marked := cloud.ParseMark(pool.Description)
		pools = append(pools, listedPool{id: pool.ID, marked: marked, refs: pool.Members, unchanged: make([]bool, len(pool.Members))})
		total += len(pool.Members)
	})
	type place struct{ pool, at int32 }
	places := make(map[string]place, total)
	for i, pool := range pools {
		pools[i].cached = p.MembersOf(pool.id)
		for at, ref := range pool.refs {
			places[ref.ID] = place{int32(i), int32(at)}
		}
	}
	if total > 0 {
		err := p.API.EachMember(ctx, func(m model.Member) {
			if place, ok := places[m.ID]; ok {
				pools[place.pool].put(int(place.at), m)
			}
		})
		if err != nil {
			return err
		}
	}
	sets := make([]MemberSet, len(pools))
	for i, pool := range pools {
		sets[i] = MemberSet{PoolID: pool.id, Marked: pool.marked, Members: pool.members(p.wasRemoved)}
	}
	return p.Members.Merge(ctx, "", sets, started)
}

// listedPool collects the members of one pool from a listing, in the order of refs.
type listedPool struct {
	id     string
	marked bool
	refs   []model.Ref
	// cached is shared with the cache, and read-only.
	cached []model.Member
	// unchanged is set where the listing repeats the cached member.
	unchanged []bool
	// changed has the other members. It is nil until there is one.
	changed []model.Member
}

func (l *listedPool) put(at int, m model.Member) {
	l.unchanged[at] = at < len(l.cached) && l.cached[at] == m
	if l.unchanged[at] {
		return
	}
	if l.changed == nil {
		l.changed = make([]model.Member, len(l.refs))
	}
	// The two ids are equal, and this lets them share their memory.
	m.ID = l.refs[at].ID
	l.changed[at] = m
}

// members returns those that were listed, except the removed ones.
func (l *listedPool) members(removed func(model.Member) bool) []model.Member {
	if len(l.cached) == len(l.refs) && !slices.Contains(l.unchanged, false) && !slices.ContainsFunc(l.cached, removed) {
		return l.cached
	}
	members := l.changed
	if members == nil {
		members = make([]model.Member, len(l.refs))
	}
	for at, unchanged := range l.unchanged {
		if unchanged {
			members[at] = l.cached[at]
		}
	}
	return slices.DeleteFunc(members, func(m model.Member) bool { return m.ID == "" || removed(m) })
}
