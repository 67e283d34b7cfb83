package lb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/setting"
)

// maxRereadNodes bounds the nodes whose groups are reread, at one call each, when a port seems unreachable.
const maxRereadNodes = 3

// checkReach reports the ports that anyone's security rules cut off. It ignores unreadable rules.
func (p *planner) checkReach(ctx context.Context, subnets []api.Subnet) error {
	if why := p.spec.Access.AdmitsNobody(p.network.ipv4, p.network.ipv6); why != "" {
		p.block(cloud.ReasonUnusable, "%s: %s", setting.SourceRangesField, why)
	}
	for _, port := range p.ports {
		p.checkOutsideReach(ctx, port)
	}
	pending := len(p.rules.Steps) > 0
	// In the mode All, Hawser writes every rule that is needed.
	complete := p.spec.Access.Mode == config.ModeAll && !pending
	moving := joined(p.balancer.Groups) != joined(p.groups())
	if complete || moving || p.frozen || p.plan.Waiting != nil || len(p.network.subnets) == 0 {
		return nil
	}
	for _, port := range p.ports {
		if !port.hasListener || !port.hasSet {
			continue
		}
		why, ours, err := p.whyUnreachable(ctx, port, subnets, time.Now().Add(-firewall.TrustedFor))
		if why != "" {
			// Check again with fresh reads, since someone may have just fixed it.
			why, ours, err = p.whyUnreachable(ctx, port, subnets, p.fresh())
		}
		switch {
		case cloud.Ignore(err, cloud.Forbidden) != nil:
			return err
		case why == "":
		case ours && pending:
			// The port is down until these steps have run, so they count against readiness.
			for i := range p.rules.Steps {
				p.rules.Steps[i].Backends = false
			}
		default:
			p.blockPort(port.ServicePort, cloud.ReasonUnusable, "port %s cannot answer: %s", port.Port, why)
		}
	}
	return nil
}

// whyUnreachable gives cause and remedy if no client can get through a port to any backend. ours is set if the mode writes such rules.
func (p *planner) whyUnreachable(ctx context.Context, port *portPlan, subnets []api.Subnet, notBefore time.Time) (why string, ours bool, _ error) {
	front, err := p.firewall.RulesAt(ctx, p.frontEnd(), notBefore)
	if err != nil {
		return "", false, err
	}
	for _, to := range p.frontPorts(port) {
		if p.spec.Access.AdmitsClients() || !p.listensOn(port, to) {
			continue
		}
		if who := front.ShutsOut(to, p.audience(to)); who != "" {
			return describeNoIngress(who, to, front) + "; " + p.clientsRemedy(), false, nil
		}
	}
	for _, protocol := range port.transports() {
		if !p.listensOn(port, firewall.Port{Protocol: protocol}) {
			continue
		}
		missing, err := p.missingForAll(ctx, portRoute{front, port, protocol}, subnets, notBefore)
		if err != nil {
			return "", false, err
		}
		if len(missing) > 0 {
			return "no rule allows " + describeMissing(missing) + "; " + p.nodesRemedy("add such rules"), p.spec.Access.ReachesNodes(), nil
		}
	}
	return "", false, nil
}

// portRoute is one protocol of a port on its way to the backends. front holds the rules at the balancer.
type portRoute struct {
	front    firewall.Rules
	port     *portPlan
	protocol corev1.Protocol
}

// missingForAll returns the rules that the first backend lacks, if every backend lacks some.
func (p *planner) missingForAll(ctx context.Context, route portRoute, subnets []api.Subnet, notBefore time.Time) (first []missingRule, _ error) {
	for i, b := range route.port.set.Backends {
		if i == maxRereadNodes {
			notBefore = time.Now().Add(-firewall.TrustedFor)
		}
		missing, err := p.missingFor(ctx, route, b, subnets, notBefore)
		if err != nil || len(missing) == 0 {
			return nil, err
		}
		if i == 0 {
			first = missing
		}
	}
	return first, nil
}

// missingFor returns the rules that a backend is known to lack. It reads the node's NSGs only if the lists do not suffice.
func (p *planner) missingFor(ctx context.Context, route portRoute, b api.Backend, subnets []api.Subnet, notBefore time.Time) ([]missingRule, error) {
	port := route.port
	egress := missingEgress(route.front, port, b, route.protocol)
	if len(egress) > 0 || len(p.balancerRanges(port.slot.ipv6)) == 0 {
		return egress, nil
	}
	subnet, known := p.subnetOf(port, b, subnets)
	if !known {
		// The read of its subnet may have failed only once.
		subnets, err := p.knownSubnets(ctx, p.attached()...)
		subnet, known = p.subnetOf(port, b, subnets)
		if !known {
			return nil, err
		}
	}
	// All Services share the rules of the nodes, so a drift check reads those again.
	end, rulesNotBefore := firewall.End{Subnets: []api.Subnet{subnet}}, cache.Latest(notBefore, p.snapshot.NotBefore)
	node, err := p.firewall.RulesAt(ctx, end, rulesNotBefore)
	if err != nil || len(p.missingRules(route, node, b)) == 0 {
		return nil, err
	}
	end.Groups, known, err = p.groupsOfNode(ctx, b, notBefore)
	if err != nil || !known {
		return nil, err
	}
	node, err = p.firewall.RulesAt(ctx, end, rulesNotBefore)
	if err != nil {
		return nil, err
	}
	return p.missingRules(route, node, b), nil
}

// portsOfBackend returns the port for traffic, and then that of the health check unless the set fails open.
func portsOfBackend(port *portPlan, b api.Backend, protocol corev1.Protocol) []firewall.Port {
	traffic := port.traffic(protocol, b.Port)
	if ptr.Deref(port.set.FailOpen, false) {
		return []firewall.Port{traffic}
	}
	return []firewall.Port{traffic, port.traffic(corev1.ProtocolTCP, cmp.Or(port.set.HealthChecker.Port, b.Port))}
}

// missingRules checks the way from the balancer's subnet into a node's, for traffic and health checks.
func (p *planner) missingRules(route portRoute, node firewall.Rules, b api.Backend) (missing []missingRule) {
	front, port := route.front, route.port
	for i, to := range portsOfBackend(port, b, route.protocol) {
		// Traffic that keeps the client's address is matched against the rules for clients.
		direct := i == 0 && ptr.Deref(port.set.PreserveSource, false)
		switch {
		case !front.Allow(true, to, []netip.Prefix{netip.PrefixFrom(b.IP, b.IP.BitLen())}, node):
			missing = append(missing, missingEgressTo(to, front))
		case direct && node.ShutsOut(to, p.audienceOfNodes(to)) != "", !direct && !node.Allow(false, to, p.balancerRanges(port.slot.ipv6), front):
			missing = append(missing, missingIngressOn(to, node))
		}
	}
	return slices.Compact(missing)
}

// groupsOfNode returns the NSGs of a backend's interface. known is false if the cloud does not show that.
func (p *planner) groupsOfNode(ctx context.Context, b api.Backend, notBefore time.Time) (groups []string, known bool, _ error) {
	found, err := p.inventory.Lookup(ctx, cloud.CopyNodes(p.nodesBehind(p.snapshot.Nodes, b)))
	if err != nil || len(found) == 0 || found[0].Server == nil {
		return nil, false, err
	}
	for _, nic := range found[0].Server.NICs {
		if slices.Contains(nic.Fixed, b.IP) {
			vnic, err := p.vnics.Get(ctx, nic.ID, notBefore)
			return vnic.Groups, err == nil, err
		}
	}
	return nil, false, nil
}

func (p *planner) frontEnd() firewall.End {
	return firewall.End{Subnets: p.network.subnets, Groups: p.balancer.Groups}
}

func (p *planner) balancerRanges(ipv6 bool) (ranges []netip.Prefix) {
	for _, subnet := range p.network.subnets {
		ranges = append(ranges, subnet.Ranges(ipv6)...)
	}
	return ranges
}

func (p *planner) audience(to firewall.Port) firewall.Audience {
	audience := firewall.Audience{UID: p.owner.UID, Ranges: p.spec.Access.Ranges, Public: !p.private()}
	// A public balancer can have a unique local IPv6 address.
	if to.IPv6 && slices.ContainsFunc(addressesOf(p.balancer), func(a netip.Addr) bool { return a.Is6() && a.IsPrivate() }) {
		audience.Public = false
	}
	if audience.Public {
		audience.Inside = p.balancerRanges(to.IPv6)
	}
	return audience
}

// audienceOfNodes assumes that a rule which admits a subnet without instances is meant for its balancers, not for clients.
func (p *planner) audienceOfNodes(to firewall.Port) firewall.Audience {
	audience, attached := p.audience(to), p.attached()
	if !slices.ContainsFunc(p.network.subnets, func(s api.Subnet) bool { return slices.Contains(attached, s.ID) }) {
		audience.Inside = p.balancerRanges(to.IPv6)
	}
	return audience
}
