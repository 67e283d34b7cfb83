package build

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Firewall says what the members' security groups must admit. It is nil while that is unknown.
func (r *Result) Firewall(ctx context.Context) (*firewall.Wanted, error) {
	b := r.builder
	if b.Failure != nil || b.frozen && b.isNew() {
		return nil, nil
	}
	wanted := &firewall.Wanted{Frozen: b.frozen, FollowsPods: b.followsPods(), FormerOwner: b.have.Transfer().From}
	wanted.Moving = b.anyPort(func(p *port) bool { return p.pool != nil && p.pool.Moving() })
	for _, p := range b.ports {
		if !p.resolved {
			continue
		}
		paths, err := b.pathsTo(ctx, p)
		if err != nil {
			return nil, err
		}
		unprobed := p.pool != nil && !p.hasMonitor()
		wanted.Paths = append(wanted.Paths, paths...)
		wanted.Ports = append(wanted.Ports, firewall.Port{
			ServicePort: p.ServicePort,
			Paths:       paths,
			Answers:     slices.ContainsFunc(p.present(), func(m model.Member) bool { return m.Online() || unprobed }),
			Unprobed:    unprobed,
			ToPods:      b.spec.Members.Mode == backends.Pods,
		})
	}
	// A rule that admits everyone to a pod's port must apply only to the pod's node. On another node any program may have that port.
	wanted.Isolated = wanted.FollowsPods && slices.ContainsFunc(wanted.Paths, func(path firewall.Path) bool { return path.From.Bits() == 0 })
	return wanted, nil
}

func (in *input) followsPods() bool {
	return in.spec.Members.Mode == backends.Pods || in.spec.Members.Mode == backends.HostPorts
}

func (b *builder) pathsTo(ctx context.Context, p *port) (paths []firewall.Path, _ error) {
	sources, err := b.sources(ctx)
	if err != nil {
		return nil, err
	}
	common, err := b.interfacesOf(ctx, p.members)
	for t := range b.targets(p) {
		allow := func(protocol firewall.Protocol, port int, ranges []netip.Prefix) {
			for _, from := range ranges {
				if from.IsValid() && from.Addr().Is4() == t.is4 {
					path := common
					path.Protocol, path.Port = protocol, port
					path.From, path.FromBalancer = from, slices.Contains(sources, from)
					paths = append(paths, path)
				}
			}
		}
		for _, l := range b.listenersOf(p) {
			allow(firewall.Protocol(strings.ToLower(string(p.Protocol))), t.port, b.trafficSources(l, t, sources))
		}
		for _, probed := range b.probedPorts(p) {
			if p.Listener == model.UDP {
				allow(firewall.UDP, cmp.Or(probed, t.port), sources)
				allow(firewall.ICMP, 0, sources)
			} else {
				allow(firewall.TCP, cmp.Or(probed, t.port), sources)
			}
		}
	}
	return paths, err
}

// sources returns the ranges that the load balancer's own packets come from.
func (b *builder) sources(ctx context.Context) (ranges []netip.Prefix, _ error) {
	if !b.dedicated() {
		return b.Config.Profile.SharedSources(), nil
	}
	ids := slices.Concat(b.lb.BackendNetworkIDs, b.Desired.Edits.AddBackendSubnets)
	if b.isNew() {
		ids = b.network.backendIDs
	}
	if len(ids) == 0 && b.network.home != nil {
		ids = []string{b.network.home.NetworkID}
	}
	for _, id := range ids {
		subnet, err := b.Lookups.Subnet(ctx, id)
		if err != nil {
			return nil, err
		}
		if subnet == nil {
			return nil, &cloud.Error{Kind: cloud.NotFound, Op: "finding backend subnet " + id, Message: "the project lists no such subnet"}
		}
		ranges = append(ranges, subnet.CIDR, subnet.CIDRv6)
	}
	return ranges, nil
}

// interfacesOf returns a Path with the members' network interfaces. A pod uses its node's.
func (b *builder) interfacesOf(ctx context.Context, members []member) (firewall.Path, error) {
	nodeOf := map[netip.Addr]string{}
	for _, e := range b.snapshot.Endpoints {
		nodeOf[e.Address] = e.Node
	}
	nodes, addresses := make([]*cloud.Node, 0, len(members)), make([]netip.Addr, 0, len(members))
	for _, m := range members {
		node := m.backend.Node
		if node == nil {
			node = b.snapshot.Nodes.Named(nodeOf[m.At.Addr()])
		}
		if node != nil && !node.Machine.Foreign() {
			nodes = append(nodes, node)
			addresses = append(addresses, m.At.Addr())
		}
	}
	path := firewall.Path{NICs: make([]string, 0, len(nodes)), Groups: make(map[string][]string, len(nodes))}
	results, err := b.Lookups.LookupInSet(ctx, nodes)
	for i, result := range results {
		// No group is attached to a server that may yet turn out to be another machine.
		if result.Server == nil || nodes[i].Uninitialized {
			path.Unmatched = append(append(path.Unmatched, addresses[i]), nodes[i].InternalIPs...)
			continue
		}
		own := model.Find(result.Server.NICs, func(nic cloud.NIC) bool { return slices.Contains(nic.Fixed, addresses[i]) })
		if nic := cmp.Or(own, memberNIC(nodes[i], result.Server, b.lb.VPCID)); nic != nil && nic.ID != "" {
			path.NICs = append(path.NICs, nic.ID)
			path.Groups[nic.ID] = nic.Groups
		}
	}
	return path, err
}

// target stands for all members that need the same rules.
type target struct {
	port int
	is4  bool
	// ipTarget is set for an IP as backend, which never sees the client's address.
	ipTarget bool
}

// targets includes the members that are being removed, and a node port that has no member yet.
func (b *builder) targets(p *port) sets.Set[target] {
	targets := sets.New[target]()
	for _, m := range p.members {
		targets.Insert(target{int(m.At.Port()), m.At.Addr().Is4(), m.SubnetID == ""})
	}
	add := func(port int, is4 bool) { targets.Insert(target{port, is4, is4 && b.spec.Balancer.CrossVPC.V}) }
	for _, m := range p.present() {
		if is4 := m.At().Addr().Is4(); !targets.HasAny(target{m.Port, is4, true}, target{m.Port, is4, false}) && !b.portRevoked(m) && !b.isFormerClusters(p, m) {
			add(m.Port, is4)
		}
	}
	if len(p.members) == 0 && p.NodePort != 0 && b.spec.Members.Mode != backends.Pods {
		for _, family := range b.families(p.Listener) {
			add(int(p.NodePort), family == corev1.IPv4Protocol)
		}
	}
	return targets
}

// listenersOf returns a port's desired and present listener. The rules must suit both until the change is made.
func (b *builder) listenersOf(p *port) (listeners []model.Listener) {
	if !b.isFrozen(p) {
		listeners = append(listeners, model.Listener{Protocol: string(p.Listener), TransparentIP: b.keepsClientAddress(p)})
	}
	if p.listener != nil {
		listeners = append(listeners, *p.listener)
	}
	return listeners
}

// probedPorts returns the desired and the present health check port. Zero is each member's own port.
func (b *builder) probedPorts(p *port) (ports []int) {
	if p.Probe != nil && !b.keepsMonitor(p) {
		ports = append(ports, p.Probe.Port)
	}
	if p.hasMonitor() {
		ports = append(ports, p.pool.Monitor.Port)
	}
	if p.hasMonitor() && b.spec.Transfer.To.Given {
		// The next owner probes each member on its own port while both have members.
		ports = append(ports, 0)
	}
	if pool := b.Desired.Pools[p.String()]; pool.Monitor != nil && p.pool.Moving() {
		ports = append(ports, pool.Monitor.Port)
	}
	return ports
}

// trafficSources returns the ranges from which the clients' traffic needs a rule.
// Security groups do not filter traffic that keeps its client's address, unless the load balancer takes IPs as backends.
func (b *builder) trafficSources(l model.Listener, t target, own []netip.Prefix) []netip.Prefix {
	transparent := l.TransparentIP
	if b.dedicated() {
		transparent = !t.ipTarget
	}
	switch {
	case !transparent || !l.Speaks().IsLayer4():
		return own
	case !b.dedicated() || !b.takesIPTargets():
		return nil
	case len(b.spec.Access.Ranges) > 0:
		return b.spec.Access.Ranges
	}
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}
