package lb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// frontPorts lists the ways in which clients use a port. An LB's one listener serves both families.
func (p *planner) frontPorts(one *port) (ports []firewall.Port) {
	for _, protocol := range one.transports() {
		ports = append(ports, firewall.Port{Protocol: protocol, Number: one.slot.port, IPv6: one.slot.ipv6})
		if p.spec.Kind == api.LB && p.site.ipv6 {
			ports = append(ports, firewall.Port{Protocol: protocol, Number: one.slot.port, IPv6: true})
		}
	}
	return ports
}

// listensOn reports whether clients can use the port already.
func (p *planner) listensOn(one *port, front firewall.Port) bool {
	udp, tcp := one.listener.Protocol == spec.UDP || one.listener.Protocol == spec.Both, one.listener.Protocol != spec.UDP
	return one.hasListener && (udp && front.Protocol == corev1.ProtocolUDP || tcp && front.Protocol == corev1.ProtocolTCP) &&
		(p.spec.Kind == api.NLB || !front.IPv6 || p.balancer.IPMode == api.IPv6)
}

func (p *planner) wanted() firewall.Wanted {
	w := firewall.Wanted{
		Owner: p.snapshot.Owner, Access: p.spec.Access, Release: p.snapshot.Release, Frozen: p.frozen, Written: p.served(), NotBefore: p.notBefore,
		Subnets: p.site.subnets, Compartment: cmp.Or(p.balancer.Compartment, p.home().compartment),
		Private: p.private(), Exposed: p.exposed(), InVCN: p.private() || p.spec.Kind == api.NLB, OnExistingLB: p.naming.guest,
		Exists: p.exists(), Attached: p.balancer.Groups, Groups: p.userGroups(), Surroundings: surroundings{p},
	}
	for _, entry := range p.snapshot.Service.Spec.Ports {
		port := firewall.Port{Protocol: cloud.PortOf(entry).Protocol, Number: int(entry.Port)}
		w.Ports = append(w.Ports, port, firewall.Port{Protocol: port.Protocol, Number: port.Number, IPv6: true})
		w.NodePorts = append(w.NodePorts, int(entry.NodePort))
	}
	return w
}

func (p *planner) private() bool {
	return p.balancer.Private || !p.exists() && p.spec.Address.Internal.V
}

// hasPublicNodes also holds while the instances cannot be read.
func (p *planner) hasPublicNodes(ctx context.Context) bool {
	found, err := p.inventory.Lookup(ctx, cloud.Values(p.snapshot.Nodes.All))
	return err != nil || slices.ContainsFunc(found, func(match inventory.Result) bool {
		return match.Server != nil && slices.ContainsFunc(match.Server.NICs, func(nic cloud.NIC) bool { return len(nic.Floating) > 0 })
	})
}

func (p *planner) resolveRules(ctx context.Context) error {
	p.publicNodes = p.private() && p.spec.Kind == api.NLB && p.hasPublicNodes(ctx)
	if p.readErr != nil {
		p.planRulesAfterFailure(ctx)
		return nil
	}
	subnets, err := p.nodeSubnets(ctx)
	if err != nil {
		return err
	}
	p.rules, err = p.firewall.Plan(ctx, p.wantedTraffic(subnets))
	if err != nil {
		return err
	}
	if len(p.rules.Refusals) > 0 {
		p.withholdRefused()
		// A port that stays shut needs no way to the nodes either.
		p.rules, err = p.firewall.Plan(ctx, p.wantedTraffic(subnets))
		if err != nil {
			return err
		}
	}
	p.plan.Report(p.rules.Problems...)
	if err := p.fitRules(ctx, subnets); err != nil {
		return err
	}
	if err := p.checkExposure(ctx); err != nil {
		return err
	}
	return p.checkReach(ctx, subnets)
}

// wantedTraffic asks for the rules of what is wanted and of what the sets still hold, so that none goes before its backend.
func (p *planner) wantedTraffic(subnets []api.Subnet) firewall.Wanted {
	w, attached := p.wanted(), p.attached()
	w.OtherSubnets, w.PublicNodes = subnets, p.publicNodes
	w.InstanceSubnets = slices.DeleteFunc(slices.Clone(subnets), func(s api.Subnet) bool { return !slices.Contains(attached, s.ID) })
	for _, one := range p.ports {
		if one.shut && !one.hasListener || one.closes() {
			continue
		}
		w.Listeners = append(w.Listeners, p.listenersOf(one)...)
		want := p.setFor(one)
		want.Backends = nil
		for _, b := range one.backends {
			want.Backends = append(want.Backends, b.Backend)
		}
		for _, set := range []api.Set{one.set, want} {
			w.Targets = p.targets(w.Targets, one, set, subnets)
			w.NodePorts = append(w.NodePorts, set.Probe.Port)
			for _, b := range set.Backends {
				w.NodePorts = append(w.NodePorts, b.Port)
			}
		}
	}
	for _, t := range w.Targets {
		// A backend shows that its subnet has instances, also if the policy hides them.
		if t.Subnet.ID != "" && !slices.ContainsFunc(w.InstanceSubnets, func(s api.Subnet) bool { return s.ID == t.Subnet.ID }) {
			w.InstanceSubnets = append(w.InstanceSubnets, t.Subnet)
		}
	}
	w.NodePorts = slices.Compact(slices.Sorted(slices.Values(w.NodePorts)))
	return w
}

// listenersOf adds the family in which an LB answers although the Service does not ask for it.
func (p *planner) listenersOf(one *port) (listeners []firewall.Listener) {
	for _, front := range p.frontPorts(one) {
		if one.held && !p.listensOn(one, front) {
			continue
		}
		listeners = append(listeners, firewall.Listener{Port: front, Open: p.listensOn(one, front), Outdated: p.outdated(one)})
		if p.balancer.IPMode == api.IPv6 && !p.site.ipv6 {
			front.IPv6 = true
			listeners = append(listeners, firewall.Listener{Port: front, Open: p.listensOn(one, front), Unasked: true})
		}
	}
	return listeners
}

// outdated reports whether a listener is frozen, lacks the TLS that is asked for, or leads to a node port that may be another Service's by now.
func (p *planner) outdated(one *port) bool {
	asked := p.spec.Listeners
	plain := one.TLS && (asked.Front.Secret != nil && one.listener.TLS == nil || asked.Back.Secret != nil && one.set.TLS == nil)
	moved := slices.ContainsFunc(one.set.Backends, func(b api.Backend) bool { return b.Port != int(one.NodePort) })
	return one.hasListener && (one.frozen || plain || moved)
}

func (p *planner) withholdRefused() {
	for _, one := range p.ports {
		for _, l := range p.listenersOf(one) {
			if why := p.rules.Refusals[l.Port]; why != "" {
				p.withhold(one, l.Port, cloud.ReasonUnenforced, why)
			}
		}
	}
}

// withhold keeps shut what is not open yet: a whole listener, or its second protocol or family.
func (p *planner) withhold(one *port, front firewall.Port, reason cloud.Reason, why string) {
	what := "port " + front.String()
	switch {
	case !one.hasListener:
		one.shut = true
	case p.spec.Kind == api.NLB:
		one.held = true
	default:
		p.site.ipv6, what = false, what+" over IPv6"
	}
	p.plan.Report(cloud.Blocker(reason, "%s is not opened: %s", what, why).On(one.ServicePort))
}

// nodeSubnets insists on the subnet of every backend that gets rules. To go on without one would take its rules away.
func (p *planner) nodeSubnets(ctx context.Context) ([]api.Subnet, error) {
	subnets, err := p.knownSubnets(ctx)
	if err != nil || !p.spec.Access.ReachesNodes() {
		return subnets, err
	}
	for _, one := range p.ports {
		for _, b := range one.backends {
			if _, known := p.subnetOf(one, b.Backend, subnets); known || p.isOutside(b.Backend) {
				continue
			}
			// Where the interface could not be read either, any instance's subnet may be the one.
			for _, id := range p.attached() {
				if cmp.Or(b.subnet, id) != id || slices.ContainsFunc(subnets, func(s api.Subnet) bool { return s.ID == id }) {
					continue
				}
				subnet, err := p.subnets.Get(ctx, id, time.Time{})
				if err != nil {
					return nil, fmt.Errorf("finding the subnet of node %s for its security rules: %w", b.label, err)
				}
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets, nil
}

// targets adds the ports that a set's traffic and probes go to, on the cluster's own instances.
func (p *planner) targets(targets []firewall.Target, one *port, set api.Set, subnets []api.Subnet) []firewall.Target {
	for _, b := range set.Backends {
		if p.snapshot.Nodes.MachineAt(b.IP).Foreign() {
			continue
		}
		subnet, known := p.subnetOf(one, b, subnets)
		var hidden string
		if nodes := p.snapshot.Nodes.At(b.IP); !known && len(nodes) > 0 && nodes[0].ProviderID != "" {
			hidden = nodes[0].Name
		}
		add := func(protocol corev1.Protocol, number int, clients bool) {
			to := firewall.Port{Protocol: protocol, Number: number, IPv6: one.slot.ipv6}
			i := slices.IndexFunc(targets, func(t firewall.Target) bool { return t.Port == to && t.Subnet.ID == subnet.ID })
			if i < 0 {
				i, targets = len(targets), append(targets, firewall.Target{Port: to, Subnet: subnet})
			}
			targets[i].Clients = targets[i].Clients || clients
			if !known {
				targets[i].Addresses, targets[i].HiddenNode = append(targets[i].Addresses, b.IP), cmp.Or(targets[i].HiddenNode, hidden)
			}
		}
		for _, protocol := range one.transports() {
			add(protocol, b.Port, ptr.Deref(set.PreserveSource, false))
		}
		add(corev1.ProtocolTCP, cmp.Or(set.Probe.Port, b.Port), false)
	}
	return targets
}

// subnetOf prefers the subnet of the node's own interface, since another VCN may have the same range.
func (p *planner) subnetOf(one *port, b api.Backend, subnets []api.Subnet) (api.Subnet, bool) {
	fits := func(s api.Subnet) bool {
		return s.Holds(b.IP) && len(p.site.subnets) > 0 && s.VCN == p.site.subnets[0].VCN
	}
	if known := one.backendFor(b); known != nil && known.subnet != "" {
		fits = func(s api.Subnet) bool { return s.ID == known.subnet }
	}
	if i := slices.IndexFunc(subnets, fits); i >= 0 {
		return subnets[i], true
	}
	return api.Subnet{}, false
}
