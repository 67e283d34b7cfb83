package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// checkReach reports the ports that security groups block, and for which Hawser may not or cannot add a rule.
func (p *planner) checkReach() {
	if p.wanted == nil || p.wanted.Frozen || p.spec.ManageSecurityGroup.V || p.refused {
		return
	}
	rules := p.shared.rules()
	for _, port := range p.wanted.Ports {
		b := p.blockageOf(port, rules)
		_, _, listed := p.shared.listing.Peek()
		if p.readErr != nil && (b.unknown || b.members > 0 && !listed) {
			p.awaitNodeGroups(port)
		}
		if b.members > 0 && listed {
			p.plan.Report(p.describe(port, b))
		}
	}
}

// awaitNodeGroups requeues the Service. A port without a healthy member is not ready until then.
func (p *planner) awaitNodeGroups(port Port) {
	if port.Answers {
		p.plan.Recheck = true
		return
	}
	if p.plan.Waiting == nil {
		p.plan.Waiting = &cloud.Pending{What: "the security groups of the Service's nodes to be read", After: time.Second}
	}
}

type blockage struct {
	// members is how many of the total interfaces are blocked.
	members, total int
	// needs names the flows that are blocked.
	needs []string
	obstacles
	// clients is set if one of them comes from clients.
	clients bool
	unknown bool
}

// blockageOf counts an interface as blocked if it rejects one kind of packet from every source.
func (p *planner) blockageOf(port Port, rules []rule) (b blockage) {
	type packet struct {
		protocol          Protocol
		port              int
		is4, fromBalancer bool
	}
	sources, all := map[packet][]Path{}, &desired{}
	for _, path := range port.Paths {
		kind := packet{path.Protocol, path.Port, path.From.Addr().Is4(), path.FromBalancer}
		sources[kind] = append(sources[kind], path)
	}
	all.add(port.Paths)
	b.total = len(all.nics)
	for _, nic := range all.nics {
		if p.nodeGroups.filter(nic) == nil {
			b.unknown = true
			continue
		}
		before := len(b.needs)
		for _, paths := range sources {
			if slices.ContainsFunc(paths, func(path Path) bool { return p.passes(port, path, nic, rules) }) {
				continue
			}
			for _, path := range paths {
				b.needs = append(b.needs, path.flow().describe())
				b.add(p.nodeGroups.filter(nic), path.flow(), p.nodeGroups.groups)
				b.clients = b.clients || !path.FromBalancer
			}
		}
		if len(b.needs) > before {
			b.members++
		}
	}
	return b
}

// passes reports whether some packets of a path may reach an interface. rules are those of the cluster's group.
func (p *planner) passes(port Port, path Path, nic string, rules []rule) bool {
	switch a := p.access(port, path, nic); {
	case a == accessDenied:
		return false
	case a == accessPartial && !path.FromBalancer && p.admitsOnlyPrivate(nic, path):
	case a != accessMissing:
		return true
	}
	i := slices.IndexFunc(rules, func(r rule) bool { return r.flow.covers(path.flow()) })
	return i >= 0 && len(p.attachments.lacking(rules[i].GroupID, []string{nic})) == 0
}

// cloudInternal is the range of the cloud's own services (RFC 6598).
var cloudInternal = netip.MustParsePrefix("100.64.0.0/10")

// admitsOnlyPrivate reports whether a Service with a public address is open to everyone, but no rule admits a public source.
func (p *planner) admitsOnlyPrivate(nic string, path Path) bool {
	isPublic := func(a netip.Addr) bool { return a.Is4() && !a.IsPrivate() && !cloudInternal.Contains(a) }
	if path.From.Bits() > 0 || !path.From.Addr().Is4() || !slices.ContainsFunc(p.plan.Addresses, isPublic) {
		return false
	}
	public := slices.DeleteFunc(slices.Clone(p.nodeGroups.filter(nic).rules), func(r api.RankedRule) bool {
		return !isPublic(remoteOf(r.SecurityRuleFields).Addr())
	})
	return accessOf(public, path.flow()).blocked()
}

func (p *planner) describe(port Port, b blockage) cloud.Problem {
	name := fmt.Sprintf("port %s:%d", cloud.PortOf(port.ServicePort).Protocol, port.Port)
	needs, fix := summarize(b.needs)+b.cause(), p.remedy(b)
	if b.members < b.total {
		return cloud.Warning(cloud.ReasonUnusable,
			"%s cannot answer on some nodes, because their security groups block %s; %s", name, needs, fix).On(port.ServicePort)
	}
	return cloud.Blocker(cloud.ReasonUnusable, "%s cannot answer, because security groups block %s; %s", name, needs, fix).On(port.ServicePort)
}

func (p *planner) remedy(b blockage) string {
	if p.addErr != nil && !b.clients && !p.spec.RulesDisabled {
		return b.remedy(", since Hawser cannot: " + describeAddErr(p.addErr))
	}
	return b.remedy(byHawser(p.spec))
}
