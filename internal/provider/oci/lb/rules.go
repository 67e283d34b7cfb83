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
)

// frontPorts lists the protocols and families in which clients use a port. An LB's one listener serves both families.
func (p *planner) frontPorts(port *portPlan) (ports []firewall.Port) {
	for _, protocol := range port.transports() {
		ports = append(ports, port.traffic(protocol, port.slot.port))
		if p.spec.Kind == api.LB && p.network.ipv6 {
			ports = append(ports, firewall.Port{Protocol: protocol, Number: port.slot.port, IPv6: true})
		}
	}
	return ports
}

func (p *planner) listensOn(port *portPlan, front firewall.Port) bool {
	inFamily := p.spec.Kind == api.NLB || !front.IPv6 || p.balancer.IPMode == api.IPv6
	return port.hasListener && inFamily && overlap(transportOf(port.listener), string(front.Protocol)) != ""
}

func (p *planner) wanted() firewall.Wanted {
	w := firewall.Wanted{
		Owner: p.owner, Access: p.spec.Access, Release: p.snapshot.Release, Frozen: p.frozen, Written: p.hadBalancer(), NotBefore: p.notBefore,
		Subnets: p.network.subnets, Compartment: cmp.Or(p.balancer.Compartment, p.wantedScope().compartment),
		Private: p.private(), Exposed: p.exposed(), InVCN: p.private() || p.spec.Kind == api.NLB, OnExistingLB: p.onExistingLB,
		Exists: p.exists(), Attached: p.balancer.Groups, Groups: p.userGroups(), Surroundings: surroundings{p},
	}
	w.HandingOver = p.handingOver() || len(p.spares()) > 0
	// A preview shows the edits of rules that still have the former owner's mark.
	w.Owner.UID = cmp.Or(p.formerUID, w.Owner.UID)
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

// hasPublicNodes assumes so if the instances cannot be read.
func (p *planner) hasPublicNodes(ctx context.Context) bool {
	found, err := p.inventory.Lookup(ctx, cloud.CopyNodes(p.snapshot.Nodes.All))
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
	if err == nil && len(p.rules.Refusals) > 0 {
		p.keepRefusedClosed()
		// A port that stays closed needs no rules to the nodes either.
		p.rules, err = p.firewall.Plan(ctx, p.wantedTraffic(subnets))
	}
	if err != nil {
		return err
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

// wantedTraffic covers the current backends as well as the wanted ones, so that no rule is removed before its backend.
func (p *planner) wantedTraffic(subnets []api.Subnet) firewall.Wanted {
	w, attached := p.wanted(), p.attached()
	w.OtherSubnets, w.PublicNodes = subnets, p.publicNodes
	w.InstanceSubnets = without(subnets, func(s api.Subnet) bool { return !slices.Contains(attached, s.ID) })
	for _, port := range p.ports {
		if port.blocked && !port.hasListener || port.losesListener() {
			continue
		}
		w.Listeners = append(w.Listeners, p.listenersOf(port)...)
		want := p.setFor(port)
		want.Backends = nil
		for _, b := range port.backends {
			want.Backends = append(want.Backends, b.Backend)
		}
		for _, set := range []api.BackendSet{port.set, want} {
			w.Targets = p.targets(w.Targets, port, set, subnets)
			w.NodePorts = append(w.NodePorts, set.HealthChecker.Port)
			for _, b := range set.Backends {
				w.NodePorts = append(w.NodePorts, b.Port)
			}
		}
	}
	for _, t := range w.Targets {
		// A backend's subnet has instances, even if IAM hides them.
		if t.Subnet.ID != "" && !containsID(w.InstanceSubnets, t.Subnet.ID) {
			w.InstanceSubnets = append(w.InstanceSubnets, t.Subnet)
		}
	}
	w.NodePorts = slices.Compact(slices.Sorted(slices.Values(w.NodePorts)))
	return w
}

// listenersOf includes IPv6 if an LB answers on it unasked.
func (p *planner) listenersOf(port *portPlan) (listeners []firewall.Listener) {
	for _, front := range p.frontPorts(port) {
		if port.noNewProtocol && !p.listensOn(port, front) {
			continue
		}
		listeners = append(listeners, firewall.Listener{Port: front, Open: p.listensOn(port, front), Outdated: p.outdated(port)})
		if p.balancer.IPMode == api.IPv6 && !p.network.ipv6 {
			front.IPv6 = true
			listeners = append(listeners, firewall.Listener{Port: front, Open: p.listensOn(port, front), Unasked: true})
		}
	}
	return listeners
}

// outdated reports whether a listener is frozen, lacks the TLS that is asked for, or leads to a node port that may be another Service's by now.
func (p *planner) outdated(port *portPlan) bool {
	asked := p.spec.Listeners
	plain := port.TLS && (asked.Front.On() && port.listener.TLS == nil || asked.Back.On() && port.set.TLS == nil)
	moved := slices.ContainsFunc(port.set.Backends, func(b api.Backend) bool { return !port.atNodePort(b) })
	return port.hasListener && (port.frozen || plain || moved)
}

func (p *planner) keepRefusedClosed() {
	for _, port := range p.ports {
		for _, l := range p.listenersOf(port) {
			if why := p.rules.Refusals[l.Port]; why != "" {
				p.keepClosed(port, l.Port, cloud.ReasonUnenforced, why)
			}
		}
	}
}

// keepClosed blocks the part of a port that is not open yet: the whole listener, or its second protocol or family.
func (p *planner) keepClosed(port *portPlan, front firewall.Port, reason cloud.Reason, why string) {
	what := "port " + front.String()
	switch {
	case !port.hasListener:
		port.blocked = true
	case p.spec.Kind == api.NLB:
		port.noNewProtocol = true
	default:
		p.network.ipv6, what = false, what+" over IPv6"
	}
	p.blockPort(port.ServicePort, reason, "%s is not opened: %s", what, why)
}

// nodeSubnets fails unless it can read the subnet of every backend that gets rules. Going on would remove that subnet's rules.
func (p *planner) nodeSubnets(ctx context.Context) ([]api.Subnet, error) {
	subnets, err := p.knownSubnets(ctx)
	if err != nil || !p.spec.Access.ReachesNodes() {
		return subnets, err
	}
	for _, port := range p.ports {
		for _, b := range port.backends {
			if _, known := p.subnetOf(port, b.Backend, subnets); known || p.isOutside(b.Backend) {
				continue
			}
			// If the node's interface could not be read either, it may be in the subnet of any instance.
			for _, id := range p.attached() {
				if cmp.Or(b.subnet, id) != id || containsID(subnets, id) {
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

// targets adds the ports of a set's traffic and probes on the cluster's own instances.
func (p *planner) targets(targets []firewall.Target, port *portPlan, set api.BackendSet, subnets []api.Subnet) []firewall.Target {
	for _, b := range set.Backends {
		if p.snapshot.Nodes.MachineAt(b.IP).Foreign() {
			continue
		}
		subnet, known := p.subnetOf(port, b, subnets)
		var hidden string
		if nodes := p.snapshot.Nodes.At(b.IP); !known && len(nodes) > 0 && nodes[0].ProviderID != "" {
			hidden = nodes[0].Name
		}
		add := func(protocol corev1.Protocol, number int, clients bool) {
			to := port.traffic(protocol, number)
			i := slices.IndexFunc(targets, func(t firewall.Target) bool { return t.Port == to && t.Subnet.ID == subnet.ID })
			if i < 0 {
				i, targets = len(targets), append(targets, firewall.Target{Port: to, Subnet: subnet})
			}
			targets[i].Clients = targets[i].Clients || clients
			if !known {
				targets[i].Addresses = append(targets[i].Addresses, b.IP)
				targets[i].HiddenNode = cmp.Or(targets[i].HiddenNode, hidden)
			}
		}
		for _, protocol := range port.transports() {
			add(protocol, b.Port, ptr.Deref(set.PreserveSource, false))
		}
		add(corev1.ProtocolTCP, cmp.Or(set.HealthChecker.Port, b.Port), false)
	}
	return targets
}

// subnetOf prefers the subnet of the node's own interface, since another VCN may have the same range.
func (p *planner) subnetOf(port *portPlan, b api.Backend, subnets []api.Subnet) (api.Subnet, bool) {
	fits := p.network.holding(b.IP)
	if known := port.backendFor(b); known != nil && known.subnet != "" {
		fits = func(s api.Subnet) bool { return s.ID == known.subnet }
	}
	if i := slices.IndexFunc(subnets, fits); i >= 0 {
		return subnets[i], true
	}
	return api.Subnet{}, false
}

// planRulesAfterFailure plans the rules as far as they can be read, and adds a step that returns p.readErr.
func (p *planner) planRulesAfterFailure(ctx context.Context) {
	// Without the nodes' subnets no rule to them is added, and none of theirs is removed.
	subnets, _ := p.knownSubnets(ctx)
	rules, err := p.firewall.Plan(ctx, p.wantedTraffic(subnets))
	if err != nil {
		rules = &firewall.Plan{}
	}
	// With Backends set, the failure makes the Service not ready only if it has been edited.
	rules.Steps = append(rules.Steps, cloud.Step{
		Verb: cloud.Update, Resource: "the other settings", Reason: "they could not be planned", Backends: true, ID: firewall.StepID,
		Apply: func(context.Context) error { return p.readErr },
	})
	p.rules = rules
}

// narrowWhileWaiting replaces the wait for a work request with the steps that drop revoked clients, if there are any.
// A work request can take minutes, and security rules do not depend on it.
func (p *planner) narrowWhileWaiting(ctx context.Context) {
	if p.rules == nil || !p.exists() || !slices.ContainsFunc(p.rules.Steps, cloud.Step.AffectsReadiness) {
		return
	}
	w := p.wantedTraffic(nil)
	w.Frozen = true
	rules, err := p.firewall.Plan(ctx, w)
	// After a failure the wait goes on, and the next plan tries again.
	if err == nil && slices.ContainsFunc(rules.Steps, cloud.Step.AffectsReadiness) {
		p.rules, p.writes, p.plan.Waiting = rules, nil, nil
	}
}

// narrowLeftovers is for a Service that has lost its balancer and cannot get a new one. Its rules may still open node ports.
func (p *planner) narrowLeftovers(ctx context.Context) (err error) {
	if p.hadBalancer() {
		p.rules, err = p.firewall.Plan(ctx, p.wanted())
	}
	// Without the right to read rules it has written none, and the problem that blocks the balancer matters more.
	return cloud.Ignore(err, cloud.Forbidden)
}
