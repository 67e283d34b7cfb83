package lb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Path reads what the cloud holds between a client and the Service's backends.
func (b *Balancers) Path(ctx context.Context, snapshot *cloud.Snapshot) (path cloud.Path, _ error) {
	p, err := b.draft(ctx, snapshot, spec.Parse(snapshot.Service, b.config.LoadBalancer), time.Time{})
	if err != nil {
		return path, err
	}
	if p.exists() {
		path.Front = p.balancer.Kind.Noun() + " " + p.balancer.ID
	}
	for _, one := range p.ports {
		for _, entry := range one.Entries {
			way, err := p.follow(ctx, one, entry)
			if err != nil {
				return path, err
			}
			path.Ports = append(path.Ports, way)
		}
	}
	return path, nil
}

func (p *planner) follow(ctx context.Context, one *port, entry corev1.ServicePort) (cloud.PortPath, error) {
	way := cloud.PortPath{Port: entry}
	if !one.hasListener {
		return way, nil
	}
	way.Listener = fmt.Sprintf("%s, %s to the backend set %s", one.listener.Name, one.listener.Protocol, one.listener.Set)
	if one.hasSet {
		health, err := p.client.SetHealth(ctx, p.balancer.ID, one.set.Name)
		if err != nil {
			return way, err
		}
		way.Probe = spec.DescribeProbe(one.set.Probe)
		failing := p.failing(one, health)
		for _, b := range one.set.Backends {
			way.Members = append(way.Members, cloud.Member{Name: p.labelOf(b), At: netip.AddrPortFrom(b.IP, uint16(b.Port)), Failing: slices.Contains(failing, b)})
		}
	}
	front, err := p.firewall.RulesAt(ctx, firewall.End{Subnets: p.site.subnets, Groups: p.balancer.Groups})
	if err == nil && len(p.site.subnets) > 0 {
		way.Access = p.checkAccess(front, firewall.Port{Protocol: entry.Protocol, Number: one.slot.port, IPv6: one.slot.ipv6})
		way.Firewall, err = p.checkBackends(ctx, front, one, entry.Protocol)
	}
	if api.Hidden(err) || len(p.site.subnets) == 0 {
		const why = "the subnets or their rules may not be read"
		way.Access, way.Firewall, err = cloud.Skipped.Of(accessCheck, why), cloud.Skipped.Of(firewallCheck, why), nil
	}
	return way, err
}

const accessCheck, firewallCheck = "access", "security rules"

func (p *planner) fixOf(rule string) string {
	return fmt.Sprintf("the mode is %s; %s, or have Hawser write the rules by setting %s to SL-All", p.spec.Access.Mode, rule, spec.ModeKey)
}

func (p *planner) checkAccess(front firewall.Rules, to firewall.Port) cloud.Check {
	clients := front.Clients(to)
	if len(clients) == 0 {
		return cloud.Failed.Of(accessCheck, "no security list or group of the balancer lets a client reach %s %d", to.Protocol, to.Number).FixedBy("%s", p.fixOf("add an ingress rule"))
	}
	return cloud.Passed.Of(accessCheck, "admits %s", cloud.Summarize(clients))
}

// checkBackends follows the traffic and the probe out of the balancer's subnet and into each node's.
func (p *planner) checkBackends(ctx context.Context, front firewall.Rules, one *port, protocol corev1.Protocol) (cloud.Check, error) {
	subnets, err := p.knownSubnets(ctx)
	from := p.site.subnets[0].Ranges(one.slot.ipv6)
	if err != nil || len(from) == 0 {
		return cloud.Skipped.Of(firewallCheck, "the balancer's subnet has no range of this family"), err
	}
	blocked := map[string][]string{}
	for _, b := range one.set.Backends {
		subnet, ok := p.subnetOf(one, b, subnets)
		if !ok {
			continue
		}
		node, err := p.rulesOfNode(ctx, b, subnet)
		if err != nil {
			return cloud.Check{}, err
		}
		for _, to := range []firewall.Port{{Protocol: protocol, Number: b.Port}, {Protocol: corev1.ProtocolTCP, Number: cmp.Or(one.set.Probe.Port, b.Port)}} {
			// Traffic that keeps the client's address passes by the rules for clients.
			direct := to.Number == b.Port && one.set.PreserveSource != nil && *one.set.PreserveSource
			rule := ""
			switch {
			case !front.Allow(true, to, netip.PrefixFrom(b.IP, b.IP.BitLen()), node):
				rule = fmt.Sprintf("egress from the balancer to %s %d", to.Protocol, to.Number)
			case direct && len(node.Clients(to)) == 0, !direct && !node.Allow(false, to, from[0], front):
				rule = fmt.Sprintf("ingress to the nodes on %s %d", to.Protocol, to.Number)
			default:
				continue
			}
			blocked[rule] = append(blocked[rule], p.labelOf(b))
		}
	}
	if rules := sortedKeys(blocked); len(rules) > 0 {
		return cloud.Failed.Of(firewallCheck, "no rule allows %s, for %s", rules[0], cloud.Summarize(blocked[rules[0]])).FixedBy("%s", p.fixOf("allow "+joined(rules))), nil
	}
	return cloud.Passed.Of(firewallCheck, "they let the balancer reach and probe every backend"), nil
}

func (p *planner) rulesOfNode(ctx context.Context, b api.Backend, subnet api.Subnet) (firewall.Rules, error) {
	end := firewall.End{Subnets: []api.Subnet{subnet}}
	found, err := p.inventory.Lookup(ctx, cloud.Values(p.nodesBehind(p.snapshot.Nodes, b)))
	if err != nil {
		return firewall.Rules{}, err
	}
	if len(found) > 0 && found[0].Server != nil {
		for _, nic := range found[0].Server.NICs {
			if slices.Contains(nic.Fixed, b.IP) {
				vnic, err := p.vnics.Get(ctx, nic.ID, time.Time{})
				if end.Groups = vnic.Groups; err != nil {
					return firewall.Rules{}, err
				}
			}
		}
	}
	return p.firewall.RulesAt(ctx, end)
}
