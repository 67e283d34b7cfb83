package datapath

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"time"
)

type pool struct {
	*Pool
	members []*member
	sticky  map[string]affinity
}

type affinity struct {
	member *member
	until  time.Time
}

type member struct {
	Member
	pool  *pool
	conns connSet
	// credit is the member's current weight in smooth weighted round robin.
	credit int
	// draining cuts the member's connections unless it comes back first.
	draining *time.Timer

	healthy, healthKnown bool
	passes, failures     int
	probing              *Monitor
	stopProbing          context.CancelFunc
}

func (p *Plane) convergePools(before, configs []*Pool) {
	pools, members := map[string]*pool{}, map[string]*member{}
	var previous []*member
	for _, config := range before {
		previous = append(previous, p.pools[config.ID].members...)
	}
	for _, config := range configs {
		current := p.pools[config.ID]
		if current == nil {
			current = &pool{sticky: map[string]affinity{}}
		}
		current.Pool, current.members = config, nil
		for _, wanted := range config.Members {
			m := p.members[wanted.ID]
			if m == nil || m.Addr != wanted.Addr {
				m = &member{pool: current}
			}
			m.Member = wanted
			p.monitor(m, config.Monitor)
			m.updateDraining()
			current.members, members[m.ID] = append(current.members, m), m
		}
		pools[config.ID] = current
	}
	for _, m := range previous {
		if members[m.ID] != m {
			p.monitor(m, nil)
			m.retire()
			delete(p.members, m.ID)
		}
	}
	for _, config := range before {
		delete(p.pools, config.ID)
	}
	maps.Copy(p.pools, pools)
	maps.Copy(p.members, members)
}

func (m *member) serves() bool {
	return (m.probing == nil || m.healthy) && m.enabled()
}

func (m *member) enabled() bool {
	return !m.Drained && !m.Offline && (m.Weight > 0 || m.pool.Algorithm == SourceIP)
}

// updateDraining starts or cancels the draining of a member that is still in its pool.
func (m *member) updateDraining() {
	switch {
	case m.serves():
		if m.draining != nil {
			m.draining.Stop()
			m.draining = nil
		}
	case m.Offline:
		m.conns.cut()
	case m.pool.Drain > 0:
		m.drain()
	case m.pool.Protocol == UDP && m.Weight > 0 && !m.Drained:
		// A UDP flow is never closed by its client, so it would stay on a failed member for ever.
		m.conns.cut()
	}
}

func (m *member) drain() {
	if m.draining == nil {
		m.draining = time.AfterFunc(m.pool.Drain, m.conns.cut)
	}
}

func (m *member) retire() {
	if m.pool.Drain > 0 {
		m.drain()
	} else {
		m.conns.cut()
	}
}

// pick chooses among the eligible members, or returns nil. A session, if not empty, sticks to its member.
func (p *pool) pick(client netip.Addr, session string, eligible func(*member) bool) *member {
	candidates := p.candidates(eligible)
	if len(candidates) == 0 {
		return nil
	}
	if p.Stickiness == ByAddress {
		session = client.String()
	}
	held := p.sticky[session]
	chosen := held.member
	if !slices.Contains(candidates, chosen) || time.Now().After(held.until) {
		chosen = p.balance(client, candidates)
	}
	if p.Stickiness == ByAddress || chosen == held.member {
		p.stick(session, chosen)
	}
	return chosen
}

// candidates returns the eligible members of the first tier that has any: healthy, healthy backups, and with FailOpen unhealthy.
func (p *pool) candidates(eligible func(*member) bool) []*member {
	for _, inTier := range []func(*member) bool{
		func(m *member) bool { return m.serves() && !m.Backup },
		(*member).serves,
		func(m *member) bool { return p.FailOpen && m.enabled() },
	} {
		if found := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return !inTier(m) || !eligible(m) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (p *pool) stick(session string, m *member) {
	p.sticky[session] = affinity{m, time.Now().Add(p.StickyFor)}
}

func (p *pool) balance(client netip.Addr, candidates []*member) *member {
	switch p.Algorithm {
	case SourceIP:
		// Rendezvous hashing moves only the clients of a member that leaves.
		score := func(m *member) []byte {
			sum := sha256.Sum256([]byte(client.String() + m.ID))
			return sum[:]
		}
		return slices.MaxFunc(candidates, func(a, b *member) int { return bytes.Compare(score(a), score(b)) })
	case LeastConnections:
		load := map[*member]float64{}
		for _, m := range candidates {
			load[m] = float64(m.conns.size()) / float64(m.Weight)
		}
		least := slices.MinFunc(candidates, func(a, b *member) int { return cmp.Compare(load[a], load[b]) })
		candidates = slices.DeleteFunc(candidates, func(m *member) bool { return load[m] > load[least] })
	}
	total := 0
	for _, m := range candidates {
		m.credit += m.Weight
		total += m.Weight
	}
	chosen := slices.MaxFunc(candidates, func(a, b *member) int { return cmp.Compare(a.credit, b.credit) })
	chosen.credit -= total
	return chosen
}
