package dnat

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// subnetLabel on a Node names the subnet of the interface that rules forward to.
const subnetLabel = "node.kubernetes.io/subnetid"

type target struct {
	backends.Backend
	nic string
}

// mode says which nodes a port's rule may lead to. For a frozen Service, it infers from the rule whether that leads to a host port.
func (p *planner) mode(port corev1.ServicePort, rule api.DNATRule) backends.Mode {
	onHost := p.spec.Members.Mode == backends.HostPorts
	if p.frozen {
		podsListen := port.TargetPort.IntValue() == rule.InternalPort ||
			slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool { return int(e.Ports[port.Name]) == rule.InternalPort })
		onHost = rule.InternalPort != int(port.NodePort) && (onHost || podsListen)
	}
	switch {
	case onHost:
		return backends.HostPorts
	case p.snapshot.Service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		return backends.PodHosts
	}
	return backends.AllNodes
}

// choose returns the target of a port: the current one while it qualifies, else the best. A cordoned node is the last resort,
// since it may be switched off at any time. With no target it reports why and returns nil. current is zero if the port has no rule.
func (p *planner) choose(ctx context.Context, port corev1.ServicePort, current api.DNATRule) (*target, error) {
	request := backends.Request{Mode: p.mode(port, current), Port: port}
	// A Ready node's server is unknown only if a listing lacks it. Pass the current target, so that it stays selected.
	if slices.ContainsFunc(p.snapshot.Nodes.All, func(n *cloud.Node) bool { return n.Ready && n.Machine == cloud.MachineUnknown }) {
		for _, ip := range p.addressesOf(ctx, current) {
			request.Current = append(request.Current, p.snapshot.Nodes.At(ip)...)
		}
	}
	selection := backends.Select(p.snapshot, request)
	candidates := slices.DeleteFunc(selection.Backends, func(b backends.Backend) bool { return b.Leaving || !b.Node.Ready })
	slices.SortStableFunc(candidates, compareTargets)
	nodes := make([]cloud.Node, len(candidates))
	for i, b := range candidates {
		nodes[i] = *b.Node
	}
	servers, err := p.inventory.Lookup(ctx, nodes)
	if err != nil {
		return nil, err
	}
	// best holds the equally good targets, one for each node.
	var best []target
	skipped := map[string][]string{}
	for i, b := range candidates {
		if len(best) > 0 && b.Node.Cordoned && !best[0].Node.Cordoned {
			break
		}
		server := servers[i].Server
		if b.Node.Machine == cloud.MachineUnknown {
			// Such a node is selected only if it has the rule, which it keeps until its server is confirmed.
			return &target{b, current.PortID}, nil
		}
		if server == nil && hasNIC(b.Node.Server, current.PortID) {
			// A listing that lacks a Ready node's server is no reason to move its rule.
			server = b.Node.Server
		}
		nics, why, err := p.interfaces(ctx, b.Node, server)
		if err != nil {
			return nil, err
		}
		for _, nic := range nics {
			switch {
			case p.taken(nic.ID, portOf(port).protocol, b.Port, current.ID):
				why = fmt.Sprintf("another DNAT rule forwards to port %d there; delete that rule", b.Port)
			case nic.ID == current.PortID:
				return &target{b, nic.ID}, nil
			case len(best) == 0, best[len(best)-1].Node != b.Node && compareTargets(b, best[0].Backend) == 0:
				best = append(best, target{b, nic.ID})
			}
		}
		skipped[why] = append(skipped[why], b.Node.Name)
	}
	if len(best) == 0 {
		p.reportNoTarget(port, selection.WhyEmpty, skipped)
		return nil, nil
	}
	return new(p.project.reserved.pick(p.snapshot.Owner.UID, p.own, p.fieldsFor(port), best)), nil
}

func hasNIC(server *cloud.Server, id string) bool {
	return server != nil && id != "" && slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return nic.ID == id })
}

// addressesOf returns the addresses of a rule's target. The servers must be listed already.
func (p *planner) addressesOf(ctx context.Context, rule api.DNATRule) []netip.Addr {
	if rule.ID == "" {
		return nil
	}
	addresses, _ := p.inventory.AddressesByNIC(ctx)
	return addresses[rule.PortID]
}

// leadsToForeign reports whether a rule leads to a machine that must get no traffic.
func (p *planner) leadsToForeign(ctx context.Context, rule api.DNATRule) bool {
	return slices.ContainsFunc(p.addressesOf(ctx, rule), func(ip netip.Addr) bool { return p.snapshot.Nodes.MachineAt(ip).Foreign() })
}

// answers reports whether a rule that is about to move still leads to the Service's pods.
func (p *planner) answers(ctx context.Context, port corev1.ServicePort, rule api.DNATRule) bool {
	targets := p.targetOf(ctx, rule)
	if rule.ID == "" || len(targets) == 0 {
		return false
	}
	node := p.snapshot.Nodes.Named(targets[0].Name)
	if !node.Ready || node.Machine.Down() {
		return false
	}
	return p.mode(port, rule) == backends.AllNodes || slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool {
		return e.Node == targets[0].Name && e.State != cloud.EndpointDown
	})
}

// compareTargets puts cordoned nodes last, and otherwise nodes with ready pods first, which saves a hop.
func compareTargets(a, b backends.Backend) int {
	switch {
	case a.Node.Cordoned && !b.Node.Cordoned:
		return 1
	case b.Node.Cordoned && !a.Node.Cordoned:
		return -1
	}
	return min(b.Pods, 1) - min(a.Pods, 1)
}

func (p *planner) reportNoTarget(port corev1.ServicePort, whyEmpty string, skipped map[string][]string) {
	if len(skipped) == 0 {
		why := cmp.Or(whyEmpty, "no node that could take it is Ready; repair one")
		p.plan.Report(cloud.Blocker(cloud.ReasonNoBackends, "port %s has no node to forward to: %s", portOf(port), why).On(port))
	}
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		slices.Sort(skipped[why])
		p.block(cloud.ReasonNoBackends, "port %s cannot be forwarded to %s: %s", portOf(port), cloud.Summarize(skipped[why]), why)
	}
}

// interfaces returns the node's interfaces that the gateway can reach, the preferred one first, or why there is none.
func (p *planner) interfaces(ctx context.Context, node *cloud.Node, server *cloud.Server) (nics []cloud.NIC, why string, err error) {
	if server == nil {
		return nil, "no server of this project is known for the node; check its providerID", nil
	}
	nics = slices.DeleteFunc(slices.Clone(server.NICs), func(nic cloud.NIC) bool { return nic.Network != p.vpcID || nic.ID == "" })
	if len(nics) == 0 {
		return nil, fmt.Sprintf("NAT gateway %s is in another VPC, %s; use a gateway in the nodes' VPC", p.gatewayID, p.vpcID), nil
	}
	id := node.Labels[subnetLabel]
	if id == "" {
		// Not every cloud says which interface is the primary one.
		named := func(a netip.Addr) bool { return slices.Contains(node.NodeIPs, a) }
		if i := slices.IndexFunc(nics, func(nic cloud.NIC) bool { return nic.Primary || slices.ContainsFunc(nic.Fixed, named) }); i > 0 {
			nics[0], nics[i] = nics[i], nics[0]
		}
		return nics, "", nil
	}
	subnet, err := p.catalog.Subnet(ctx, id)
	nics = slices.DeleteFunc(nics, func(nic cloud.NIC) bool {
		return subnet == nil || subnet.VPCID != nic.Network || !slices.ContainsFunc(nic.Fixed, subnet.CIDR.Contains)
	})
	if len(nics) == 0 {
		why = fmt.Sprintf("the label %s=%q names no subnet of the node in the gateway's VPC; correct or remove it", subnetLabel, id)
	}
	return nics, why, err
}

// taken reports whether another rule forwards to that port of the interface, which the cloud allows only once.
func (p *planner) taken(nic, protocol string, port int, exceptID string) bool {
	return slices.ContainsFunc(p.project.rules.Find(mirror.Under(nic)), func(r api.DNATRule) bool {
		theirs := portOfRule(r).protocol
		return r.ID != exceptID && (theirs == anyProtocol || theirs == protocol && r.InternalPort == port)
	})
}
