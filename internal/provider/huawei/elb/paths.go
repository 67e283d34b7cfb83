package elb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// paths says what the members' security groups must admit. It is nil while that is unknown.
func (r resolver) paths(ctx context.Context) *firewall.Wanted {
	if r.snapshot.Release || r.failure != nil || r.frozen && r.site == nil {
		return nil
	}
	mode := r.spec.Members.Mode
	wanted := &firewall.Wanted{Frozen: r.frozen, FollowsPods: mode == backends.Pods || mode == backends.HostPorts}
	if !r.spec.ManageSecurityGroup.V && len(r.plan.Steps) > 0 && r.plan.OnlyFollowsBackends() {
		// Members wait for no look-up that only the security groups need. The plan after these steps has time for it.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cache.SlowAfter)
		defer cancel()
	}
	for i := range r.want.ports {
		port := &r.want.ports[i]
		if !port.resolved {
			continue
		}
		paths, err := r.pathsTo(ctx, port)
		if err != nil && r.spec.ManageSecurityGroup.V {
			r.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "security group rules stay as they are until the next check: %s", cloud.Describe(err)))
		}
		if err != nil {
			return nil
		}
		wanted.Paths = append(wanted.Paths, paths...)
		wanted.Ports = append(wanted.Ports, firewall.Port{
			ServicePort: port.ServicePort, Paths: paths, Answers: port.answers(), Unprobed: port.unprobed(), ToPods: mode == backends.Pods,
		})
	}
	// On another node, the port of a pod may be that of any program.
	wanted.Isolated = wanted.FollowsPods && slices.ContainsFunc(wanted.Paths, func(path firewall.Path) bool { return path.From.Bits() == 0 })
	return wanted
}

// answers reports whether a member has passed its health check, or has none to pass.
func (port *portMembers) answers() bool {
	return port.pool != nil && slices.ContainsFunc(port.pool.members, func(m model.Member) bool { return m.Online() || port.unprobed() })
}

func (port *portMembers) unprobed() bool {
	return port.pool != nil && (port.pool.monitor == nil || !port.pool.monitor.Enabled)
}

// Served is part of [firewall.Listeners].
func (e *ELB) Served(cluster string) (uids []string, known bool) {
	_, _, known = e.project.census.core.Peek()
	e.project.listeners.Each(func(l model.Listener) {
		if owner, ok := ownerOf(l.Description, l.Tags); ok && owner.Cluster == cluster {
			uids = append(uids, owner.UID)
		}
	})
	return uids, known
}

// StillServes is part of [firewall.Listeners].
func (e *ELB) StillServes(ctx context.Context, uid string) bool {
	for _, l := range e.project.listeners.Find(mirror.Owned(uid)) {
		_, exists, err := e.project.listeners.Reread(ctx, l.ID)
		if exists || err != nil {
			return true
		}
	}
	return false
}

func (r resolver) pathsTo(ctx context.Context, port *portMembers) ([]firewall.Path, error) {
	sources, err := r.sources(ctx)
	if err != nil {
		return nil, err
	}
	nics, unmatched, err := r.nicsOf(ctx, port.members)
	ids, groups := make([]string, len(nics)), make(map[string][]string, len(nics))
	for i, nic := range nics {
		ids[i], groups[nic.ID] = nic.ID, nic.Groups
	}
	paths := r.pathsOf(port, sources)
	for i := range paths {
		paths[i].NICs, paths[i].Groups, paths[i].Unmatched = ids, groups, unmatched
	}
	return paths, err
}

// sources returns the ranges that the load balancer's own packets come from.
func (r resolver) sources(ctx context.Context) (ranges []netip.Prefix, err error) {
	if r.kind != spec.Dedicated {
		return r.config.Profile.SharedSources(), nil
	}
	ids := r.lb.BackendNetworkIDs
	if r.site == nil {
		ids = r.want.backendNetworks
	}
	if len(ids) == 0 && r.home != nil {
		ids = []string{r.home.NetworkID}
	}
	for _, id := range ids {
		subnet, err := r.catalog.Subnet(ctx, id)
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

// nicsOf returns the interfaces through which members are reached. A pod is reached through its node's.
// unmatched is as in [firewall.Path].
func (r resolver) nicsOf(ctx context.Context, members []member) (nics []cloud.NIC, unmatched []netip.Addr, err error) {
	nodeOf := map[netip.Addr]string{}
	for _, e := range r.snapshot.Endpoints {
		nodeOf[e.Address] = e.Node
	}
	var nodes []cloud.Node
	var addresses []netip.Addr
	for _, m := range members {
		node := m.Node
		if node == nil {
			node = r.snapshot.Nodes.Named(nodeOf[m.at.Addr()])
		}
		if node != nil && !node.Machine.Foreign() {
			nodes, addresses = append(nodes, *node), append(addresses, m.at.Addr())
		}
	}
	results, err := r.inventory.Lookup(ctx, nodes)
	for i, result := range results {
		// Nothing is attached to a server that may yet turn out to be another machine.
		if result.Server == nil || nodes[i].Uninitialized {
			unmatched = append(append(unmatched, addresses[i]), nodes[i].InternalIPs...)
			continue
		}
		own := find(result.Server.NICs, func(nic cloud.NIC) bool { return slices.Contains(nic.Fixed, addresses[i]) })
		if nic := cmp.Or(own, memberNIC(&nodes[i], result.Server, r.lb.VPCID)); nic != nil && nic.ID != "" {
			nics = append(nics, *nic)
		}
	}
	return nics, unmatched, err
}

// target is what members have in common that decides their rules.
type target struct {
	port int
	// bare is set for an IP as backend, which never sees the client's address.
	is4, bare bool
}

// targets includes the members that are on their way out, and a node port that has none for the moment.
func (r resolver) targets(port *portMembers) map[target]bool {
	targets := map[target]bool{}
	for _, m := range port.members {
		targets[target{int(m.at.Port()), m.at.Addr().Is4(), m.subnetID == ""}] = true
	}
	if port.pool != nil {
		for _, m := range port.pool.members {
			is4 := addr(m.Address).Is4()
			if !r.revoked(m) && !targets[target{m.Port, is4, true}] && !targets[target{m.Port, is4, false}] {
				targets[target{m.Port, is4, is4 && r.spec.Balancer.CrossVPC.V}] = true
			}
		}
	}
	if nodePort := int(port.NodePort); len(port.members) == 0 && nodePort != 0 && r.spec.Members.Mode != backends.Pods {
		for _, is4 := range (addressing{resolver: r}).families(port.Port) {
			targets[target{nodePort, is4, is4 && r.spec.Balancer.CrossVPC.V}] = true
		}
	}
	return targets
}

func (r resolver) pathsOf(port *portMembers, sources []netip.Prefix) (paths []firewall.Path) {
	for t := range r.targets(port) {
		allow := func(protocol firewall.Protocol, port int, ranges []netip.Prefix) {
			for _, from := range ranges {
				if from.IsValid() && from.Addr().Is4() == t.is4 {
					paths = append(paths, firewall.Path{Protocol: protocol, Port: port, From: from, FromBalancer: slices.Contains(sources, from)})
				}
			}
		}
		for _, l := range r.listenersOf(port) {
			allow(firewall.Protocol(strings.ToLower(string(port.Protocol))), t.port, r.trafficSources(l, t, sources))
		}
		for _, probed := range r.probedPorts(port) {
			if port.Listener == model.UDP {
				allow(firewall.UDP, cmp.Or(probed, t.port), sources)
				allow(firewall.ICMP, 0, sources)
			} else {
				allow(firewall.TCP, cmp.Or(probed, t.port), sources)
			}
		}
	}
	return paths
}

// listenersOf returns a port's listener as it is and as it will be. The rules must suit both until the change is made.
func (r resolver) listenersOf(port *portMembers) (listeners []model.Listener) {
	if !r.frozenFor(port.Port) {
		listeners = append(listeners, model.Listener{Protocol: string(port.Listener), TransparentIP: r.keepsClient(port.Port, port.listener)})
	}
	if r.site == nil {
		return listeners
	}
	if l := find(r.site.mine, holds(port.Port)); l != nil {
		listeners = append(listeners, *l)
	}
	return listeners
}

// probedPorts is listenersOf for the health check. Zero stands for each member's own port.
func (r resolver) probedPorts(port *portMembers) (ports []int) {
	if port.Probe != nil && !r.frozenFor(port.Port) && !port.keepsProbe() {
		ports = append(ports, port.Probe.Port)
	}
	if port.pool != nil && port.pool.monitor != nil && port.pool.monitor.Enabled {
		ports = append(ports, port.pool.monitor.Port)
	}
	return ports
}

// trafficSources returns the ranges that clients' traffic needs rules for. Security groups do not filter
// traffic that keeps its client's address, unless the load balancer takes IPs as backends.
func (r resolver) trafficSources(l model.Listener, t target, own []netip.Prefix) []netip.Prefix {
	keepsClient := protocolOf(l).IsLayer4()
	if r.kind == spec.Dedicated {
		keepsClient = keepsClient && !t.bare
	} else {
		keepsClient = keepsClient && l.TransparentIP
	}
	switch {
	case !keepsClient:
		return own
	case !r.lb.IPTargets && !r.addsIPTargets() || r.kind != spec.Dedicated:
		return nil
	case len(r.spec.Access.Ranges) > 0:
		return r.spec.Access.Ranges
	}
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}
