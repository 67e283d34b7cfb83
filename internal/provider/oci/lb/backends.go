package lb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// The cloud's limits on the backends of one set, and of a whole balancer.
const backendsPerSet = 512

var backendsInAll = map[api.Kind]int{api.LB: 512, api.NLB: 1024}

// backend is a wanted member of a backend set.
type backend struct {
	api.Backend
	// label is its Node's name, and subnet may be unknown.
	label, subnet string
}

// sameHost falls back on the instance, since the cloud may return a backend without the IP that was sent.
func sameHost(a, b api.Backend) bool {
	if a.IP.IsValid() && b.IP.IsValid() {
		return a.IP == b.IP
	}
	return a.Instance != "" && a.Instance == b.Instance
}

// sameBackend is false for two instances that have had the same address.
func sameBackend(a, b api.Backend) bool {
	return a.Port == b.Port && sameHost(a, b) && (a.Instance == b.Instance || a.Instance == "" || b.Instance == "")
}

func (p *portPlan) backendFor(b api.Backend) *backend {
	if i := slices.IndexFunc(p.backends, func(wanted backend) bool { return sameHost(wanted.Backend, b) }); i >= 0 {
		return &p.backends[i]
	}
	return nil
}

func (p *planner) roomPerSet() int {
	return min(max(1, p.freeBackends()/max(1, len(p.portsWithSets()))), backendsPerSet)
}

func (p *planner) freeBackends() int {
	free := backendsInAll[p.spec.Kind]
	for name, set := range p.balancer.Sets {
		if !slices.Contains(p.own.sets, name) {
			free -= len(set.Backends)
		}
	}
	return free
}

func (p *planner) resolveBackends(ctx context.Context) error {
	snapshot, whyEmpty := p.matchingNodes()
	skipped, room := backends.Skipped{}, p.roomPerSet()
	p.keptSetSize = p.adoptedSize(len(snapshot.Nodes.Eligible))
	for _, port := range p.ports {
		selection := p.selectNodes(snapshot, port, room)
		err := p.addBackends(ctx, port, selection.Backends, skipped)
		if err != nil && p.readErr != nil {
			p.dropRemovedNodes(ctx, port, selection.Backends, room)
			continue
		}
		if err != nil {
			return err
		}
		if len(port.backends) == 0 || selection.WhyEmpty != "" {
			p.plan.Report(backends.None(port.String(), port.ServicePort, cmp.Or(whyEmpty, selection.WhyEmpty)))
		}
		if p.moving() {
			p.handOver(ctx, port, room)
		} else {
			p.keepSecondWriters(ctx, port, room)
			p.keepUntilReplaced(ctx, port, room)
		}
		if len(port.backends) == 0 && len(selection.Backends) > 0 {
			p.keepStopped(port)
		}
		port.chosen = true
	}
	p.plan.Report(skipped.Problems()...)
	return nil
}

// matchingNodes narrows the snapshot to the nodes that the Service's selector matches. A selector that is invalid or
// matches nothing may be a typo, so then the current backends stay as long as their nodes are in the cluster.
func (p *planner) matchingNodes() (_ *cloud.Snapshot, whyEmpty string) {
	selector := p.spec.Backends.Selector
	switch {
	case selector.Invalid:
		return p.backendNodes(), "the node selector is invalid; correct it"
	case !selector.Given:
		return p.snapshot, ""
	}
	matching := p.withNodes(func(n cloud.Node) bool { return selector.V.Matches(labels.Set(n.Labels)) })
	if slices.ContainsFunc(matching.Nodes.All, p.mayServe) || len(p.snapshot.Nodes.Eligible) == 0 {
		return matching, ""
	}
	whyEmpty = fmt.Sprintf("%s=%q matches none of the %d nodes that can take traffic; label one, or change the selector",
		selector.Key, selector.Text, len(p.snapshot.Nodes.Eligible))
	present := p.backendNodes()
	if slices.ContainsFunc(present.Nodes.All, p.mayServe) {
		p.block(cloud.ReasonInvalidSetting, "%s. Until then the present backends stay", whyEmpty)
	}
	return present, whyEmpty
}

// mayServe includes stopped nodes, since a selector that matches one is no typo.
func (p *planner) mayServe(node *cloud.Node) bool {
	asked := p.spec.Backends.Outside
	return node.Excluded == "" && (node.Machine != cloud.MachineOutside || asked.V || asked.Invalid)
}

func (p *planner) withNodes(keep func(cloud.Node) bool) *cloud.Snapshot {
	snapshot := *p.snapshot
	snapshot.Nodes = cloud.NewNodeSet(slices.DeleteFunc(cloud.CopyNodes(p.snapshot.Nodes.All), func(n cloud.Node) bool { return !keep(n) }))
	return &snapshot
}

func (p *planner) backendNodes() *cloud.Snapshot {
	names := sets.New[string]()
	for _, set := range p.own.sets {
		for _, b := range p.balancer.Sets[set].Backends {
			for _, node := range p.nodesBehind(p.snapshot.Nodes, b) {
				names.Insert(node.Name)
			}
		}
	}
	return p.withNodes(func(n cloud.Node) bool { return names.Has(n.Name) })
}

// selectNodes takes all nodes even under the policy Local, if they fit: the health check notices that a pod has moved
// sooner than a work request could change the set.
func (p *planner) selectNodes(snapshot *cloud.Snapshot, port *portPlan, room int) backends.Selection {
	asked := p.spec.Backends
	asked.Limit = p.backendLimit(port)
	request := backends.Request{
		Port: port.ServicePort, Probed: true, Limit: min(asked.Limit, room), Local: asked.Local,
		Outside: p.takesOutside(port), OutsideRemedy: p.outsideRemedy(),
	}
	for _, b := range port.set.Backends {
		request.Current = append(request.Current, p.nodesBehind(snapshot.Nodes, b)...)
	}
	if !asked.Local {
		selection := backends.Select(snapshot, request)
		if selection.Eligible > room && room < asked.Limit {
			p.warn(cloud.ReasonQuota, "the cloud's limit on the backends of a balancer leaves room for %d of the %d eligible nodes on each port; "+
				"move some ports to another Service, or accept it by setting hawser.io/max-backends", room, selection.Eligible)
		}
		return selection
	}
	request.Limit = room
	candidates := len(snapshot.Nodes.Eligible)
	if request.Outside {
		candidates += len(snapshot.Nodes.Outside.Ready) + len(snapshot.Nodes.Outside.NotReady)
	}
	if candidates <= room && p.probeFindsPods(port) {
		return backends.Select(snapshot, request)
	}
	if snapshot.EndpointsUnknown {
		p.warn(cloud.ReasonPermission, "under externalTrafficPolicy: Local these backends must follow the pods, since not all nodes fit "+
			"or the probe cannot tell which have one; grant the controller list and watch on endpointslices, then restart it")
		return backends.Select(snapshot, request)
	}
	request.Mode = backends.PodHosts
	selection := backends.Select(snapshot, request)
	rank := func(b backends.Backend) int {
		switch {
		case b.Leaving:
			return 2
		case slices.Contains(request.Current, b.Node):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(selection.Backends, func(a, b backends.Backend) int { return rank(a) - rank(b) })
	selection.Backends = selection.Backends[:min(room, len(selection.Backends))]
	return selection
}

// probeFindsPods reports whether the probe fails on nodes without a pod. A frozen port keeps the probe that it has.
func (p *planner) probeFindsPods(port *portPlan) bool {
	if !port.frozen {
		return p.spec.Backends.ProbeFindsPods
	}
	at := int32(p.probePort(port))
	return at == port.NodePort || at == p.snapshot.Service.Spec.HealthCheckNodePort && port.set.HealthChecker.Protocol == spec.HTTP
}

// nodesBehind returns a backend's Nodes, even if their InternalIP differs from its address.
func (p *planner) nodesBehind(nodes cloud.NodeSet, b api.Backend) []*cloud.Node {
	if at := nodes.At(b.IP); len(at) > 0 {
		return at
	}
	return without(nodes.All, func(n *cloud.Node) bool {
		server := n.Server
		if server == nil {
			server = p.inventory.Known(*n).Server
		}
		hasIP := func(nic cloud.NIC) bool { return slices.Contains(nic.Fixed, b.IP) }
		return server == nil || server.ID != b.Instance && !slices.ContainsFunc(server.NICs, hasIP)
	})
}

// addBackends uses the InternalIP of a node whose instance is unknown.
func (p *planner) addBackends(ctx context.Context, port *portPlan, selected []backends.Backend, skipped backends.Skipped) error {
	nodes := make([]cloud.Node, len(selected))
	for i, b := range selected {
		nodes[i] = *b.Node
	}
	servers, err := p.inventory.Lookup(ctx, nodes)
	if err != nil {
		return err
	}
	seen := sets.New[netip.Addr]()
	for i, node := range nodes {
		// If the listing lacks the instance, the backend keeps its address, but the cloud would refuse the instance's id.
		b := backendOf(node, cmp.Or(servers[i].Server, node.Server), port.slot.ipv6)
		b.Port, b.Weight = selected[i].Port, 1
		if p.spec.Kind == api.LB || servers[i].Server == nil {
			b.Instance = ""
		}
		why := ""
		switch {
		case !b.IP.IsValid() && port.slot.ipv6:
			why = "it has no IPv6 address"
		case !b.IP.IsValid():
			why = "it has no IPv4 address"
		case selected[i].Outside:
			why, err = p.whyNotOutside(ctx, b.IP)
		}
		switch {
		case err != nil:
			port.backends = nil
			return err
		case why != "":
			skipped.Add(node.Name, why)
		case !seen.Has(b.IP):
			seen.Insert(b.IP)
			port.backends = append(port.backends, b)
		}
	}
	return nil
}

// backendOf prefers the InternalIP if an interface of the instance has it. A --node-ip may be unknown to the cloud.
func backendOf(node cloud.Node, server *cloud.Server, ipv6 bool) backend {
	otherFamily := func(ip netip.Addr) bool { return ip.Is6() != ipv6 }
	var known []backend
	if server != nil {
		for _, nic := range server.NICs {
			for _, ip := range without(nic.Fixed, otherFamily) {
				b := backend{Backend: api.Backend{IP: ip}, label: node.Name, subnet: nic.Subnet}
				if nic.Primary && ip.Is4() {
					// An NLB may need the id to preserve the client's address. The id stands only for the primary address.
					b.Instance = server.ID
				}
				known = append(known, b)
			}
		}
	}
	own := without(slices.Concat(node.InternalIPs, node.NodeIPs), otherFamily)
	switch i := slices.IndexFunc(known, func(b backend) bool { return len(own) > 0 && b.IP == own[0] }); {
	case len(known) > 0:
		return known[max(0, i)]
	case len(own) > 0:
		return backend{Backend: api.Backend{IP: own[0]}, label: node.Name}
	}
	return backend{}
}

// keepUntilReplaced keeps healthy old backends until a wanted one is healthy.
func (p *planner) keepUntilReplaced(ctx context.Context, port *portPlan, room int) {
	var staying, leaving []api.Backend
	for _, b := range port.set.Backends {
		if wanted := port.backendFor(b); wanted != nil && wanted.Port == b.Port {
			staying = append(staying, b)
		} else if port.atNodePort(b) && !b.OutOfService() && p.mayAnswer(port, b) {
			leaving = append(leaving, b)
		}
	}
	if len(leaving) == 0 || len(port.backends) == 0 || len(port.backends) >= room || p.plan.Waiting != nil {
		return
	}
	health, err := p.healthOf(ctx, port)
	if err != nil {
		// An error would block the rest of the plan.
		p.warn(cloud.ReasonUpdateFailed, "the old backends of port %s stay until their health can be read: %s", port, cloud.Describe(err))
	} else if slices.ContainsFunc(staying, health.Passes) {
		return
	}
	for _, b := range leaving {
		if (err != nil || health.Passes(b)) && len(port.backends) < room {
			port.backends = append(port.backends, p.labelled(b))
			p.plan.Recheck = true
		}
	}
}

// mayAnswer is false if the instance is down or must get no traffic.
func (p *planner) mayAnswer(port *portPlan, b api.Backend) bool {
	machine := p.snapshot.Nodes.MachineAt(b.IP)
	return machine.Exclusion() == "" || machine == cloud.MachineOutside && p.takesOutside(port)
}

// keepStopped keeps the backends of stopped instances, for a port that would have none.
func (p *planner) keepStopped(port *portPlan) {
	for _, b := range port.set.Backends {
		if port.atNodePort(b) && p.snapshot.Nodes.MachineAt(b.IP) == cloud.MachineStopped {
			port.backends = append(port.backends, p.labelled(b))
		}
	}
}

// canAnswer reports whether a backend of the set can reach the Service's pods.
func (p *planner) canAnswer(port *portPlan, set api.BackendSet) bool {
	serves := func(node string) bool {
		if !p.spec.Backends.Local || p.snapshot.EndpointsUnknown {
			return true
		}
		return slices.ContainsFunc(p.snapshot.Endpoints, func(e cloud.Endpoint) bool { return e.Node == node && e.State != cloud.EndpointDown })
	}
	return slices.ContainsFunc(set.Backends, func(b api.Backend) bool {
		if !port.atNodePort(b) || b.OutOfService() || !p.mayAnswer(port, b) {
			return false
		}
		if wanted := port.backendFor(b); wanted != nil {
			return serves(wanted.label)
		}
		return slices.ContainsFunc(p.nodesBehind(p.snapshot.Nodes, b), func(n *cloud.Node) bool { return serves(n.Name) })
	})
}

func (p *planner) labelled(b api.Backend) backend { return backend{Backend: b, label: p.labelOf(b)} }

func (p *planner) labelOf(b api.Backend) string {
	if nodes := p.snapshot.Nodes.At(b.IP); len(nodes) > 0 {
		return nodes[0].Name
	}
	// A new Node has no address in its status yet.
	for _, port := range p.ports {
		if wanted := port.backendFor(b); wanted != nil {
			return wanted.label
		}
	}
	if b.IP.IsValid() {
		return b.IP.String()
	}
	return b.Instance
}
