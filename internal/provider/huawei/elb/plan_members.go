package elb

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/backends"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func memberPrefix(poolName string) string { return "member_" + poolName + "_" }

// memberLabel names the node or pod behind a member, or else its address.
func memberLabel(poolName string, m api.Member) string {
	if label, ok := strings.CutPrefix(m.Name, memberPrefix(poolName)); ok && label != "" {
		return label
	}
	return m.Address
}

func addressOf(m api.Member) netip.AddrPort {
	return netip.AddrPortFrom(addr(m.Address), uint16(m.Port))
}

// memberChanges is the difference between a pool's members and the port's backends.
type memberChanges struct {
	add []member
	// reweigh holds members with their new weight.
	reweigh []api.Member
	// leaving members run only terminating pods; stale ones are no backend at all.
	leaving, stale []api.Member
	wanted         int
	// healthy is set if a member that stays takes traffic, or will as soon as it is added.
	healthy bool
}

func (p *planner) compareMembers(port *portMembers) (c memberChanges) {
	probed := p.probed(port)
	current := make(map[netip.AddrPort]api.Member, len(port.pool.members))
	for _, m := range port.pool.members {
		current[addressOf(m)] = m
	}
	for _, want := range port.members {
		has, exists := current[want.at]
		delete(current, want.at)
		if want.Leaving {
			if exists {
				c.leaving = append(c.leaving, has)
			}
			continue
		}
		c.wanted++
		c.healthy = c.healthy || !probed || exists && has.Online()
		switch {
		case !exists:
			c.add = append(c.add, want)
		case has.Weight != want.weight && (!p.frozen || has.Weight == 0):
			has.Weight = want.weight
			c.reweigh = append(c.reweigh, has)
		}
	}
	c.stale = slices.DeleteFunc(slices.Clone(port.pool.members), func(m api.Member) bool {
		_, stale := current[addressOf(m)]
		return !stale
	})
	return c
}

// planMembers adds before it removes, and takes no traffic from a member until another can have it.
func (p *planner) planMembers(port *portMembers, lane string) {
	c := p.compareMembers(port)
	if c.wanted == 0 {
		p.plan.Report(backends.None(port.String(), port.ServicePort, port.whyEmpty))
		if len(port.skipped) > 0 {
			// The old members may be all that works.
			c.stale = nil
		}
	}
	p.handOver(port, &c)
	p.fitQuota(port, &c)

	pool := port.pool
	step := func(verb cloud.Verb, labels []string, reason string) cloud.Step {
		return cloud.Step{
			Verb: verb, Resource: "members of " + port.String(), Lane: lane, Backends: true, Reason: reason,
			Changes: diff{{To: cloud.Summarize(labels)}},
		}
	}
	if len(c.add) > 0 {
		p.add(step(cloud.Add, mapped(c.add, member.label), ""), func(ctx context.Context) error {
			return p.cloud.addMembers(ctx, pool.ID, c.add, func(m member) string { return spec.Cut(memberPrefix(pool.Name)+m.label(), maxName) })
		})
	}
	if len(c.reweigh) > 0 {
		labels := mapped(c.reweigh, func(m api.Member) string { return fmt.Sprintf("%s to weight %d", memberLabel(pool.Name, m), m.Weight) })
		p.add(step(cloud.Update, labels, ""), func(ctx context.Context) error { return p.cloud.reweighMembers(ctx, pool.ID, c.reweigh) })
	}
	if len(c.stale) > 0 {
		remove := step(cloud.Remove, mapped(c.stale, func(m api.Member) string { return memberLabel(pool.Name, m) }), p.whyStale(pool, c.stale))
		remove.Disruptive = c.wanted == 0
		p.add(remove, func(ctx context.Context) error {
			if set, _ := p.cloud.members.One(pool.ID); c.wanted > 0 && len(set.members) <= len(c.stale) {
				return errors.New("skipped, because the cloud took none of the members that should replace them")
			}
			return p.cloud.removeMembers(ctx, pool.ID, c.stale)
		})
	}
}

// handOver decides the fate of members that are on their way out.
func (p *planner) handOver(port *portMembers, c *memberChanges) {
	serving := slices.DeleteFunc(slices.Clone(c.leaving), func(m api.Member) bool { return m.Weight == 0 })
	switch {
	case c.wanted == 0:
		// Terminating pods are all there is, so they take what comes, as they do from kube-proxy.
		for _, m := range c.leaving {
			if m.Weight == 0 {
				m.Weight = 1
				c.reweigh = append(c.reweigh, m)
			}
		}
	case c.healthy && port.pool.Algorithm == spec.SourceIP:
		// This algorithm ignores weights.
		c.stale = append(c.stale, c.leaving...)
	case c.healthy:
		for _, m := range serving {
			m.Weight = 0
			c.reweigh = append(c.reweigh, m)
		}
	case len(serving)+len(c.stale) > 0:
		// Without a monitor yet, the cloud reports no member as online, and all of them serve.
		unprobed := port.pool.monitor == nil
		before := len(c.stale)
		c.stale = slices.DeleteFunc(c.stale, func(m api.Member) bool { return m.Online() || unprobed })
		p.needsHealth = true
		p.plan.Watching = p.plan.Watching || len(serving) > 0 || len(c.stale) < before
	}
}

// fitQuota shares what is left of the account's members among the ports, and then swaps members in
// rounds, so that a pool never has fewer than before while it has replacements to come.
func (p *planner) fitQuota(port *portMembers, c *memberChanges) {
	free := p.want.freeMembers
	if free < 0 || p.membersToAdd() <= free {
		return
	}
	share := free / len(p.want.ports)
	if len(port.pool.members) == 0 {
		// Every port gets a member before any gets more. The cloud's refusal names the quota.
		share = max(share, 1)
	}
	if len(c.add) <= share {
		return
	}
	waiting := len(c.add) - share
	c.add = c.add[:share]
	c.stale = c.stale[:max(0, min(len(c.stale), max(share, 1, len(c.stale)-waiting), len(port.pool.members)+share-1))]
	p.plan.Report(cloud.Warning(cloud.ReasonQuota, "the account's quota of ELB members is used up, so some backends are not members yet; ask the cloud for more members"))
}

func (p *planner) membersToAdd() (n int) {
	for _, port := range p.want.ports {
		has := map[netip.AddrPort]bool{}
		if port.pool != nil {
			for _, m := range port.pool.members {
				has[addressOf(m)] = true
			}
		}
		for _, m := range port.members {
			if !has[m.at] && !m.Leaving {
				n++
			}
		}
	}
	return n
}

// nodesBehind returns the Nodes that a member's name or address stands for.
func (p *planner) nodesBehind(pool *pool, m api.Member) []*cloud.Node {
	nodes := p.snapshot.Nodes.At(addr(m.Address))
	if named := p.snapshot.Nodes.Named(memberLabel(pool.Name, m)); named != nil && !slices.Contains(nodes, named) {
		return append([]*cloud.Node{named}, nodes...)
	}
	return nodes
}

func (p *planner) whyStale(pool *pool, stale []api.Member) string {
	var reasons []string
	for _, m := range stale {
		switch nodes := p.nodesBehind(pool, m); {
		case len(nodes) == 0:
			reasons = append(reasons, "they are no node or ready pod of the Service")
		case nodes[0].Excluded != "":
			reasons = append(reasons, "they "+string(nodes[0].Excluded))
		case !nodes[0].Ready && pool.monitor == nil:
			reasons = append(reasons, "they are not Ready")
		default:
			reasons = append(reasons, "they are not among the Service's backends on that port")
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons))), ", or ")
}

// admit lets a gated pod turn ready once it is a healthy member on every port.
func (p *planner) admit() {
	healthy := map[string]bool{}
	for i := range p.want.ports {
		port := &p.want.ports[i]
		for _, m := range port.members {
			if !m.Gated {
				continue
			}
			passed := port.pool != nil && slices.ContainsFunc(port.pool.members, func(has api.Member) bool {
				return addressOf(has) == m.at && (has.Online() || !p.probed(port))
			})
			soFar, seen := healthy[m.Pod]
			healthy[m.Pod] = passed && (soFar || !seen)
		}
	}
	for pod, ok := range healthy {
		if ok {
			p.plan.Admitted = append(p.plan.Admitted, pod)
		} else {
			p.needsHealth, p.plan.Watching = true, true
		}
	}
	slices.Sort(p.plan.Admitted)
}

func mapped[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
