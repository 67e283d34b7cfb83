package firewall

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// Where pods see the client's address, the node ports must admit the clients. Such a rule applies to every address of a node, so a rule
// for everyone would put a private Service on the internet through a node's public IP.

// nodePortRules admits the clients to a node port. have holds the rules of the list or group that they are for.
func (p *planner) nodePortRules(target Target, have []api.Rule) []rule {
	rules := p.clientRules(target.Port)
	wide := target.from(everyone(target.IPv6).String())
	if !p.Private || !slices.Contains(rules, wide) {
		return rules
	}
	own := p.ownRules(have)
	if slices.ContainsFunc(own, func(w api.Rule) bool { return covers(w, wide) }) {
		if p.isPublic(target) {
			p.warnOfNodePorts("admit everyone, also on the nodes' public IPs")
		}
		return rules
	}
	private := ofFamily(privateRanges, target.IPv6)
	lacks := func(source string) bool {
		return !slices.ContainsFunc(own, func(w api.Rule) bool { return w.Source == source })
	}
	// Once narrow, the rules stay so. Otherwise the next public node would find the port open.
	if !p.isPublic(target) && slices.ContainsFunc(private, lacks) {
		return rules
	}
	p.warnOfNodePorts("admit only private addresses, to keep the nodes' public IPs closed")
	return rulesFor(target.Port, append(private, p.publicSubnetRanges(target)...))
}

func (p *planner) warnOfNodePorts(what string) {
	p.plan.Report(cloud.Warning(cloud.ReasonUnenforced, "pods see the client's address, so the node ports %s; set %s to the networks of your clients",
		what, setting.SourceRangesField))
}

// isPublic reports whether the internet can reach the nodes. In a public subnet, every global IPv6 address is reachable.
func (p *planner) isPublic(target Target) bool {
	if !target.IPv6 {
		return p.PublicNodes
	}
	isGlobal := func(r netip.Prefix) bool { return !r.Addr().IsPrivate() }
	return target.subnetUnknown() || !target.Subnet.NoPublicIPs && slices.ContainsFunc(target.Subnet.Ranges(true), isGlobal)
}

func (p *planner) publicSubnetRanges(target Target) (sources []string) {
	for _, subnet := range append(slices.Clone(p.Subnets), target.Subnet) {
		sources = append(sources, textsOf(subnet.Ranges(target.IPv6))...)
	}
	return slices.DeleteFunc(sources, isPrivate)
}

func (p *planner) nodePortRulesInList(target Target) []rule {
	list, _ := p.listFor(target.Subnet)
	return p.nodePortRules(target, list.Ingress)
}
