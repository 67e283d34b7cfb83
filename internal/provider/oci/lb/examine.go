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
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Path implements [cloud.Diagnoser].
func (b *Balancers) Path(ctx context.Context, snapshot *cloud.Snapshot) (path cloud.Path, _ error) {
	p, err := b.draft(ctx, snapshot, b.parse(snapshot.Service), time.Time{})
	if err != nil {
		return path, err
	}
	if p.exists() {
		path.Frontend = nameOf(p.balancer)
	}
	for _, port := range p.ports {
		for _, entry := range port.Entries {
			portPath, err := p.portPath(ctx, port, entry)
			if err != nil {
				return path, err
			}
			path.Ports = append(path.Ports, portPath)
		}
	}
	return path, nil
}

func (p *planner) portPath(ctx context.Context, port *portPlan, entry corev1.ServicePort) (cloud.PortPath, error) {
	path := cloud.PortPath{Port: entry}
	if !port.hasListener {
		return path, nil
	}
	path.Listener = fmt.Sprintf("%s, %s to the backend set %s", port.listener.Name, port.listener.Protocol, port.listener.BackendSet)
	if port.hasSet {
		health, err := p.currentHealth(ctx, port)
		if err != nil {
			return path, err
		}
		path.Probe = spec.DescribeProbe(port.set.HealthChecker)
		failing := p.failing(port, health)
		for _, b := range port.set.Backends {
			at := netip.AddrPortFrom(b.IP, uint16(b.Port))
			path.Members = append(path.Members, cloud.Member{Name: p.labelOf(b), At: at, Failing: slices.Contains(failing, b)})
		}
	}
	front, err := p.firewall.RulesAt(ctx, p.frontEnd(), time.Time{})
	if err == nil && len(p.network.subnets) > 0 {
		path.Access = p.checkAccess(front, port.traffic(entry.Protocol, port.slot.port))
		path.Firewall, err = p.checkBackends(ctx, front, port, entry.Protocol)
	}
	if api.Hidden(err) || len(p.network.subnets) == 0 {
		const why = "the subnets or their rules may not be read"
		path.Access, path.Firewall, err = cloud.Skipped.Of(accessCheck, why), cloud.Skipped.Of(firewallCheck, why), nil
	}
	return path, err
}

// currentHealth shares the readings of the Service's plan. It makes no call if the listing shows that every backend passes.
func (p *planner) currentHealth(ctx context.Context, port *portPlan) (api.SetHealth, error) {
	notBefore := cache.Latest(p.snapshot.NotBefore, p.cache.Touched(p.balancer.ID))
	if allPass, at := p.listedHealth(ctx, p.snapshot.NotBefore); allPass && !at.Before(notBefore) {
		return api.SetHealth{}, nil
	}
	return p.health.sets.Get(ctx, setKey{p.balancer.ID, port.set.Name}, notBefore)
}

const accessCheck, firewallCheck = "access", "security rules"

func (p *planner) checkAccess(front firewall.Rules, to firewall.Port) cloud.Check {
	if who := front.ShutsOut(to, p.audience(to)); who != "" {
		return cloud.Failed.Of(accessCheck, "%s", describeNoIngress(who, to, front)).FixedBy("%s", p.clientsRemedy())
	}
	return cloud.Passed.Of(accessCheck, "admits %s", cmp.Or(cloud.Summarize(front.Clients(to)), "nobody, since no source range is of this family"))
}

func (p *planner) checkBackends(ctx context.Context, front firewall.Rules, port *portPlan, protocol corev1.Protocol) (cloud.Check, error) {
	subnets, err := p.knownSubnets(ctx)
	if err != nil || len(p.balancerRanges(port.slot.ipv6)) == 0 {
		return cloud.Skipped.Of(firewallCheck, "the balancer's subnet has no range of this family"), err
	}
	var missing []missingRule
	blocked := map[missingRule][]string{}
	for _, b := range port.set.Backends {
		subnet, ok := p.subnetOf(port, b, subnets)
		if !ok {
			continue
		}
		groups, _, err := p.groupsOfNode(ctx, b, time.Time{})
		if err != nil {
			return cloud.Check{}, err
		}
		node, err := p.firewall.RulesAt(ctx, firewall.End{Subnets: []api.Subnet{subnet}, Groups: groups}, time.Time{})
		if err != nil {
			return cloud.Check{}, err
		}
		for _, rule := range p.missingRules(portRoute{front, port, protocol}, node, b) {
			if blocked[rule] == nil {
				missing = append(missing, rule)
			}
			blocked[rule] = append(blocked[rule], p.labelOf(b))
		}
	}
	if len(missing) > 0 {
		return cloud.Failed.Of(firewallCheck, "no rule allows %s, for %s", missing[0], cloud.Summarize(blocked[missing[0]])).
			FixedBy("%s", p.nodesRemedy("allow "+describeMissing(missing))), nil
	}
	return cloud.Passed.Of(firewallCheck, "they let the balancer reach and probe every backend"), nil
}
