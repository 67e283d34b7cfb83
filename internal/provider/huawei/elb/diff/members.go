package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

type memberChanges struct {
	*poolPair
	add []state.Member
	// reweigh holds members with their new weight.
	reweigh []model.Member
	// leaving members have only terminating pods. Stale ones are no backend at all.
	leaving, stale []model.Member
	// dead members are removed without waiting for a replacement.
	dead []model.Member
	// wanted counts the members that should take traffic.
	wanted int
	// healthy is set if a wanted member takes traffic, or will once it is added.
	healthy bool
}

// members adds before it removes, and drains no member until another can serve. Dead members go whatever else fails,
// and first if their room is needed.
func (d *differ) members(p *poolPair) {
	if p.want.MembersUnknown {
		d.removeForbidden(p)
		return
	}
	c := compareMembers(p)
	step := cloud.Step{Resource: "members of " + p.key, Backends: true, PortDown: c.noneCanAnswer()}
	room := d.room(p)
	full := len(c.add) > room
	c.pickDead(full)
	if p.want.KeepUnwanted {
		c.stale = nil
	}
	d.drain(&c)
	if full {
		d.fit(&c, room)
	}

	listing := func(verb cloud.Verb, items []string) cloud.Step {
		step := step
		step.Verb, step.Changes = verb, cloud.Changes{{To: cloud.Summarize(items)}}
		return step
	}
	removal := func(members []model.Member) cloud.Step {
		step := listing(cloud.Remove, model.Texts(members, p.backendOf))
		step.Reason, step.Disruptive = p.reasonsFor(members), c.wanted == 0
		for _, m := range members {
			step.Removes = append(step.Removes, m.At())
		}
		return step
	}
	if len(c.dead) > 0 && full {
		d.add(removal(c.dead), RemoveMembers{Pool: p.has.Pool, Members: c.dead})
	}
	if len(c.add) > 0 {
		addition := listing(cloud.Add, model.Texts(c.add, func(m state.Member) string { return m.Backend }))
		for _, m := range c.add {
			addition.Adds = append(addition.Adds, m.At)
		}
		d.addInTurn(p, addition, AddMembers{Pool: p.ref, PoolName: p.has.Name, Members: c.add})
	}
	if len(c.reweigh) > 0 {
		weights := model.Texts(c.reweigh, func(m model.Member) string { return fmt.Sprintf("%s to weight %d", p.backendOf(m), m.Weight) })
		d.addInTurn(p, listing(cloud.Update, weights), SetWeights{PoolID: p.has.ID, Members: c.reweigh})
	}
	if len(c.dead) > 0 && !full {
		d.add(removal(c.dead), RemoveMembers{Pool: p.has.Pool, Members: c.dead})
	}
	if len(c.stale) > 0 {
		d.addInTurn(p, removal(c.stale), RemoveMembers{Pool: p.has.Pool, Members: c.stale, IfReplaced: c.wanted > 0})
	}
}

func compareMembers(p *poolPair) memberChanges {
	c := memberChanges{poolPair: p}
	probed := p.want.Monitor != nil && p.want.Monitor.Enabled
	unmatched := make(map[netip.AddrPort]*model.Member, len(p.has.Members))
	for i, m := range p.has.Members {
		unmatched[m.At()] = &p.has.Members[i]
	}
	for _, want := range p.want.Members {
		has, exists := unmatched[want.At]
		delete(unmatched, want.At)
		if want.Leaving {
			if exists {
				c.leaving = append(c.leaving, *has)
			}
			continue
		}
		c.wanted++
		c.healthy = c.healthy || !probed || exists && has.Online()
		switch {
		case !exists:
			c.add = append(c.add, want)
		case has.Weight != want.Weight && (!p.want.KeepWeights || has.Weight == 0):
			reweighed := *has
			reweighed.Weight = want.Weight
			c.reweigh = append(c.reweigh, reweighed)
		}
	}
	for _, m := range p.has.Members {
		if _, stale := unmatched[m.At()]; stale && !p.want.Unwanted[m.At()].Contested {
			c.stale = append(c.stale, m)
		}
	}
	return c
}

func (p *poolPair) backendOf(m model.Member) string { return mark.BackendOf(p.has.Pool, m) }

// forbidden reports whether a member could send the traffic to the wrong pods or machine.
func (p *poolPair) forbidden(m model.Member) bool {
	known := p.want.Unwanted[m.At()]
	return known.PortRevoked || known.WrongMachine
}

func (p *poolPair) lost(m model.Member) bool {
	known := p.want.Unwanted[m.At()]
	return m.Failing() || known.Gone || known.ServerDown
}

func (p *poolPair) reasonsFor(members []model.Member) string {
	reasons := model.Texts(members, func(m model.Member) string { return p.want.Unwanted[m.At()].Reason })
	return strings.Join(model.Distinct(reasons), ", or ")
}

// removeForbidden is all that can be done while the backends are unknown.
func (d *differ) removeForbidden(p *poolPair) {
	members := slices.DeleteFunc(slices.Clone(p.has.Members), func(m model.Member) bool { return !p.forbidden(m) })
	if len(members) == 0 {
		return
	}
	step := cloud.Step{Verb: cloud.Remove, Resource: "members of " + p.key, Reason: "the Service no longer has their port"}
	if slices.ContainsFunc(members, func(m model.Member) bool { return p.want.Unwanted[m.At()].WrongMachine }) {
		step.Reason = p.reasonsFor(members)
	}
	d.add(step, RemoveMembers{Pool: p.has.Pool, Members: members})
}

// noneCanAnswer ignores the health of wanted members, which no step can mend.
func (c *memberChanges) noneCanAnswer() bool {
	allStale := len(c.stale) == len(c.has.Members)
	return allStale && !slices.ContainsFunc(c.stale, func(m model.Member) bool { return !c.lost(m) && !c.forbidden(m) })
}

// pickDead moves members from stale to dead: forbidden ones always, and lost ones once another member serves or the
// pool is full. A full pool keeps one until a successor is added.
func (c *memberChanges) pickDead(full bool) {
	replaced := c.healthy && len(c.add) < c.wanted
	var stale, lost []model.Member
	for _, m := range c.stale {
		switch {
		case c.forbidden(m):
			c.dead = append(c.dead, m)
		case (replaced || full) && c.lost(m):
			lost = append(lost, m)
		default:
			stale = append(stale, m)
		}
	}
	if !replaced && len(lost) > 0 && len(c.has.Members) > 1 {
		kept := max(0, slices.IndexFunc(lost, model.Member.Online))
		stale = append(stale, lost[kept])
		lost = slices.Delete(lost, kept, kept+1)
	}
	c.stale = stale
	c.dead = append(c.dead, lost...)
}

// drain takes traffic from leaving and stale members only once another member is healthy.
func (d *differ) drain(c *memberChanges) {
	serving := slices.DeleteFunc(slices.Clone(c.leaving), func(m model.Member) bool { return m.Weight == 0 })
	switch {
	case c.wanted == 0:
		// Terminating pods are all there is, so they get the traffic, as they do from kube-proxy.
		for _, m := range c.leaving {
			if m.Weight == 0 {
				m.Weight = 1
				c.reweigh = append(c.reweigh, m)
			}
		}
	case c.healthy && c.has.Algorithm == model.SourceIP:
		// This algorithm ignores weights.
		c.stale = append(c.stale, c.leaving...)
	case c.healthy:
		for _, m := range serving {
			m.Weight = 0
			c.reweigh = append(c.reweigh, m)
		}
	case len(serving)+len(c.stale) > 0:
		before := len(c.stale)
		c.stale = slices.DeleteFunc(c.stale, func(m model.Member) bool {
			// Without a health check the cloud reports no member as online, and all of them serve.
			return (m.Online() || c.has.Monitor == nil) && !c.want.Unwanted[m.At()].ServerDown
		})
		d.RereadHealth = true
		d.Recheck = d.Recheck || len(serving) > 0 || len(c.stale) < before
	}
}
