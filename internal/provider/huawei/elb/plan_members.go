package elb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func memberPrefix(poolName string) string { return "member_" + poolName + "_" }

// memberLabel names the node or pod behind a member, or else its address.
func memberLabel(poolName string, m model.Member) string {
	if label, ok := strings.CutPrefix(m.Name, memberPrefix(poolName)); ok && label != "" {
		return label
	}
	return m.Address
}

func addressOf(m model.Member) netip.AddrPort {
	return netip.AddrPortFrom(addr(m.Address), uint16(m.Port))
}

// memberChanges is the difference between a pool's members and the port's backends.
type memberChanges struct {
	add []member
	// reweigh holds members with their new weight.
	reweigh []model.Member
	// leaving members run only terminating pods; stale ones are no backend at all.
	leaving, stale []model.Member
	// dead holds the stale members whose removal waits for nothing. It goes first if makesRoom is set.
	dead      []model.Member
	makesRoom bool
	wanted    int
	// healthy is set if a member that stays takes traffic, or will as soon as it is added.
	healthy bool
}

func (p *planner) compareMembers(port *portMembers) (c memberChanges) {
	probed := p.probed(port)
	current := make(map[netip.AddrPort]model.Member, len(port.pool.members))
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
		case has.Weight != want.weight && (!p.frozenFor(port.Port) || has.Weight == 0):
			has.Weight = want.weight
			c.reweigh = append(c.reweigh, has)
		}
	}
	c.stale = slices.DeleteFunc(slices.Clone(port.pool.members), func(m model.Member) bool {
		_, stale := current[addressOf(m)]
		return !stale
	})
	return c
}

// planMembers adds before it removes, and takes no traffic from a member until another can have it.
// Members that cannot serve the Service go whatever else fails, and first where there is no room.
func (p *planner) planMembers(port *portMembers, lane string) {
	c, pool := p.compareMembers(port), port.pool
	down := p.isDown(port, c.stale)
	p.pickDead(port, &c)
	if c.wanted == 0 {
		p.plan.Report(backends.None(port.String(), port.ServicePort, port.whyEmpty))
		if len(port.skipped) > 0 {
			// The old members may be all that works.
			c.stale = nil
		}
	}
	p.handOver(port, &c)
	p.fitQuota(port, &c)

	step := func(verb cloud.Verb, labels []string, reason string) cloud.Step {
		return cloud.Step{
			Verb: verb, Resource: "members of " + port.String(), Lane: lane, Backends: true, PortDown: down, Reason: reason,
			Changes: diff{{To: cloud.Summarize(labels)}},
		}
	}
	removal := func(members []model.Member) cloud.Step {
		remove := step(cloud.Remove, mapped(members, func(m model.Member) string { return memberLabel(pool.Name, m) }), p.whyStale(pool, members))
		remove.Disruptive = c.wanted == 0
		return remove
	}
	removeDead := func() {
		remove := removal(c.dead)
		remove.Lane = "dead members of " + port.String()
		p.add(remove, func(ctx context.Context) error { return p.removeMembers(ctx, pool.Pool, c.dead) })
	}
	if len(c.dead) > 0 && c.makesRoom {
		removeDead()
	}
	if len(c.add) > 0 {
		p.add(step(cloud.Add, mapped(c.add, member.label), ""), func(ctx context.Context) error {
			return p.cloud.addMembers(ctx, pool.ID, c.add, func(m member) string { return model.Truncate(memberPrefix(pool.Name)+m.label(), maxName) })
		})
	}
	if len(c.reweigh) > 0 {
		labels := mapped(c.reweigh, func(m model.Member) string {
			return fmt.Sprintf("%s to weight %d", memberLabel(pool.Name, m), m.Weight)
		})
		p.add(step(cloud.Update, labels, ""), func(ctx context.Context) error { return p.cloud.reweighMembers(ctx, pool.ID, c.reweigh) })
	}
	if len(c.dead) > 0 && !c.makesRoom {
		removeDead()
	}
	if len(c.stale) > 0 {
		p.add(removal(c.stale), func(ctx context.Context) error {
			if set, _ := p.cloud.members.One(pool.ID); c.wanted > 0 && len(set.members) <= len(c.stale) {
				return errors.New("skipped, because the cloud took none of the members that should replace them")
			}
			return p.removeMembers(ctx, pool.Pool, c.stale)
		})
	}
}

// removeRevoked is what is left of planMembers while a port's backends cannot be looked up.
func (p *planner) removeRevoked(port *portMembers) {
	pool := port.pool
	barred := p.barred(port)
	revoked := slices.DeleteFunc(slices.Clone(pool.members), func(m model.Member) bool { return !p.revoked(m) && !barred(m) })
	if len(revoked) == 0 {
		return
	}
	step := cloud.Step{Verb: cloud.Remove, Resource: "members of " + port.String(), Lane: "port " + port.String(), Reason: "the Service no longer has their port"}
	if slices.ContainsFunc(revoked, barred) {
		step.Reason = p.whyStale(pool, revoked)
	}
	p.add(step, func(ctx context.Context) error { return p.removeMembers(ctx, pool.Pool, revoked) })
}

// revoked reports whether a member is a node on a port that is not the Service's. Kubernetes gives
// a node port that was given up to the next Service, whose pods would then answer here.
func (p *planner) revoked(m model.Member) bool {
	isNodePort := slices.ContainsFunc(p.snapshot.Service.Spec.Ports, func(port corev1.ServicePort) bool {
		return int(port.NodePort) == m.Port || port.TargetPort.IntValue() == m.Port
	})
	if isNodePort || len(p.snapshot.Nodes.At(addr(m.Address))) == 0 {
		return false
	}
	return !slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool {
		return slices.Contains(slices.Collect(maps.Values(e.Ports)), int32(m.Port))
	})
}

func (p *planner) machineAt(m model.Member) cloud.MachineState { return p.machines.At(addr(m.Address)) }

// barred returns a test for the stale members that may lead to a machine which must not get the Service's traffic.
func (p *planner) barred(port *portMembers) func(model.Member) bool {
	outside := p.takesOutside(port)
	return func(m model.Member) bool {
		label := memberLabel(port.pool.Name, m)
		// The member's address may be one that the Node never had in its status.
		if node := p.snapshot.Nodes.Named(label); node != nil && node.Machine == cloud.MachineMismatched {
			return true
		}
		return p.machines.MustRemove(addr(m.Address), outside && port.skipped[label] == "")
	}
}

// gone reports whether the cluster no longer has the node or pod behind a stale member, or its server is down.
func (p *planner) gone(pool *pool, m model.Member) bool {
	return len(p.nodesBehind(pool, m)) == 0 || p.machineAt(m).Down()
}

// isDown reports whether no member of a pool can answer for the Service.
// The health of a member that is wanted does not count: that is up to the pods, and no step mends it.
func (p *planner) isDown(port *portMembers, stale []model.Member) bool {
	pool, barred, lost := port.pool, p.barred(port), map[string]bool{}
	for _, m := range stale {
		lost[m.ID] = p.gone(pool, m) || p.revoked(m) || barred(m) || m.Failing()
	}
	return !slices.ContainsFunc(pool.members, func(m model.Member) bool { return !lost[m.ID] })
}

// pickDead moves members from stale to dead. One that is barred, or on a port that the Service gave up, is always dead. One that is gone
// or failing is dead once another member serves, or when its place is needed; even then one stays until a successor is added.
func (p *planner) pickDead(port *portMembers, c *memberChanges) {
	c.makesRoom = len(c.add) > p.room(port)
	replaced := c.healthy && len(c.add) < c.wanted
	barred := p.barred(port)
	var lost []model.Member
	c.stale = slices.DeleteFunc(c.stale, func(m model.Member) bool {
		switch {
		case p.revoked(m), barred(m):
			c.dead = append(c.dead, m)
		case (replaced || c.makesRoom) && (m.Failing() || p.gone(port.pool, m)):
			lost = append(lost, m)
		default:
			return false
		}
		return true
	})
	if !replaced && len(lost) > 0 && (len(port.pool.members) > 1 || !c.makesRoom) {
		kept := max(0, slices.IndexFunc(lost, model.Member.Online))
		c.stale = append(c.stale, lost[kept])
		lost = slices.Delete(lost, kept, kept+1)
	}
	c.dead = append(c.dead, lost...)
}

// handOver decides the fate of members that are on their way out.
func (p *planner) handOver(port *portMembers, c *memberChanges) {
	serving := slices.DeleteFunc(slices.Clone(c.leaving), func(m model.Member) bool { return m.Weight == 0 })
	switch {
	case c.wanted == 0:
		// Terminating pods are all there is, so they take what comes, as they do from kube-proxy.
		for _, m := range c.leaving {
			if m.Weight == 0 {
				m.Weight = 1
				c.reweigh = append(c.reweigh, m)
			}
		}
	case c.healthy && port.pool.Algorithm == model.SourceIP:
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
		c.stale = slices.DeleteFunc(c.stale, func(m model.Member) bool { return (m.Online() || unprobed) && !p.machineAt(m).Down() })
		p.needsHealth = true
		p.plan.Recheck = p.plan.Recheck || len(serving) > 0 || len(c.stale) < before
	}
}

// room is how many members a port may add: what its pool takes, and its share of what is left of the account's quota.
func (p *planner) room(port *portMembers) int {
	room := math.MaxInt32
	if size := p.want.poolSize; size > 0 {
		room = max(0, size-len(port.pool.members))
	}
	free := p.want.freeMembers
	if free < 0 || p.membersToAdd() <= free {
		return room
	}
	share := free / len(p.want.ports)
	if len(port.pool.members) == 0 {
		// Every port gets a member before any gets more. The cloud's refusal names the quota.
		share = max(share, 1)
	}
	return min(room, share)
}

// fitQuota swaps members in rounds where they do not all fit, so that a pool never has fewer that serve
// than before while it has replacements to come.
func (p *planner) fitQuota(port *portMembers, c *memberChanges) {
	if !c.makesRoom {
		return
	}
	room, alive := p.room(port)+len(c.dead), len(port.pool.members)-len(c.dead)
	if len(c.add) <= room {
		return
	}
	waiting := len(c.add) - room
	c.add = c.add[:room]
	if waiting == c.wanted {
		// No backend is a member or becomes one, so terminating pods are not drained.
		c.reweigh = slices.DeleteFunc(c.reweigh, func(m model.Member) bool { return m.Weight == 0 })
	}
	c.stale = c.stale[:max(0, min(len(c.stale), max(room, 1, len(c.stale)-waiting), alive+room-1))]
	if size := p.want.poolSize; size > 0 && alive+room >= size {
		p.plan.Report(cloud.Warning(cloud.ReasonQuota, "a pool takes %d members, so some backends of port %s are not members yet; "+
			"ask the cloud for more members per pool, or use fewer backends", size, port.Port))
		return
	}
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
func (p *planner) nodesBehind(pool *pool, m model.Member) []*cloud.Node {
	nodes := p.snapshot.Nodes.At(addr(m.Address))
	if named := p.snapshot.Nodes.Named(memberLabel(pool.Name, m)); named != nil && !slices.Contains(nodes, named) {
		return append([]*cloud.Node{named}, nodes...)
	}
	return nodes
}

func (p *planner) whyStale(pool *pool, stale []model.Member) string {
	var reasons []string
	for _, m := range stale {
		switch nodes := p.nodesBehind(pool, m); {
		case p.machineAt(m).Exclusion() != "":
			reasons = append(reasons, "they "+string(p.machineAt(m).Exclusion()))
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

func mapped[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
