package elb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// member is a backend in the terms of a pool.
type member struct {
	backends.Backend
	at netip.AddrPort
	// subnetID is empty for a bare address. The sources disagree on which id an IPv6 member takes, so
	// otherSubnetID is tried if the cloud refuses the first.
	subnetID, otherSubnetID string
	weight                  int
}

func (m member) label() string {
	if m.Node != nil {
		return m.Node.Name
	}
	return cmp.Or(m.Pod, m.at.Addr().String())
}

// portMembers is one port of the Service with what it has in the cloud and what it should have.
type portMembers struct {
	spec.Port
	listener *model.Listener
	pool     *pool
	members  []member
	whyEmpty string
	// resolved is set once members is known.
	resolved bool
	// skipped gives the reason for each node or pod that cannot be a member.
	skipped map[string]string
}

func (r resolver) resolveMembers(ctx context.Context) error {
	if r.site == nil && r.frozen {
		return nil
	}
	only, err := r.subnet(ctx, r.spec.Members.Subnet)
	if r.frozen && r.site != nil {
		r.want.ports = append(r.want.ports, r.leftBehind()...)
	}
	if err != nil || r.site == nil && r.frozen {
		return err
	}
	a := addressing{resolver: r, vpcID: r.lb.VPCID}
	if r.site == nil {
		a.vpcID = r.home.VPCID
	}
	if r.kind == spec.Dedicated {
		named := r.spec.Members.Subnet
		if !slices.Contains(r.want.barred, named.V) {
			a.only = only
		}
		a.subnetUnsure = a.only == nil && (named.Given || named.Invalid)
		a.bareAllowed = r.lb.IPTargets || r.addsIPTargets()
		a.bare = a.bareAllowed && r.spec.Balancer.CrossVPC.V
	}
	limit := r.memberLimit(ctx)
	for i := range r.want.ports {
		port := &r.want.ports[i]
		if r.frozenFor(port.Port) {
			if port.listener == nil || port.pool == nil {
				continue
			}
			port.Listener = protocolOf(*port.listener)
		}
		if err := a.fill(ctx, port, limit); err != nil {
			return err
		}
		port.resolved = true
	}
	return nil
}

// addressing turns backends into addresses that one load balancer accepts.
type addressing struct {
	resolver
	vpcID string
	only  *model.Subnet
	// subnetUnsure is set when the Service names a subnet for its members that cannot be used.
	subnetUnsure bool
	// bareAllowed says that members outside the VPC's subnets are possible, and bare that all are added so.
	bareAllowed, bare bool
}

// families lists the address families of a port's members, as true for IPv4.
func (a addressing) families(port spec.Port) []bool {
	address, family := a.spec.Address, a.spec.Members.Family
	hasV6 := a.lb.AddressV6 != "" || a.want.subnetV6 != nil
	switch {
	case !port.Listener.IsLayer4() || a.kind != spec.Dedicated:
		return []bool{true}
	case family != "" && a.spec.Members.Mode == backends.Pods:
		return []bool{family == corev1.IPv4Protocol}
	case address.IPv4 && address.IPv6 && hasV6:
		return []bool{true, false}
	}
	return []bool{address.IPv4}
}

func (a addressing) fill(ctx context.Context, port *portMembers, limit int) error {
	families, shape := a.families(port.Port), a.shapeOf(port)
	request := backends.Request{
		Mode: shape.mode, Port: port.ServicePort, Probed: a.probed(port),
		Limit:   max(1, min(shape.limit, limit/len(families))),
		Current: a.current(port),
		Outside: a.takesOutside(port), OutsideRemedy: outsideRemedy,
		Unusable: func(n *cloud.Node) bool { return port.skipped[n.Name] != "" },
	}
	port.skipped = map[string]string{}
	// A subset that holds unusable nodes is drawn again without them, a few times.
	for range 3 {
		selection, before := backends.Select(a.snapshot, request), len(port.skipped)
		if err := a.address(ctx, port, selection.Backends, families); err != nil {
			return err
		}
		port.whyEmpty = selection.WhyEmpty
		capped := request.Mode == backends.AllNodes && selection.Eligible > request.Limit
		if capped && request.Limit < shape.limit {
			a.plan.Report(cloud.Warning(cloud.ReasonQuota, "the account's quota of ELB members leaves room for %d of the %d eligible nodes on each port; "+
				"ask the cloud for more members, or accept it by setting hawser.io/max-backends", request.Limit, selection.Eligible))
		}
		if !capped || len(port.skipped) == before {
			break
		}
	}
	return nil
}

func (p *planner) current(port *portMembers) (nodes []*cloud.Node) {
	if port.pool == nil {
		return nil
	}
	for _, m := range port.pool.members {
		nodes = append(nodes, p.nodesBehind(port.pool, m)...)
	}
	return nodes
}

func (a addressing) address(ctx context.Context, port *portMembers, selected []backends.Backend, families []bool) error {
	nodes := make([]cloud.Node, 0, len(selected))
	for _, b := range selected {
		if b.Node != nil {
			nodes = append(nodes, *b.Node)
		}
	}
	servers, err := a.inventory.Lookup(ctx, nodes)
	if err != nil {
		return err
	}
	port.members = make([]member, 0, len(selected))
	seen := make(map[netip.AddrPort]bool, len(selected))
	for i, b := range selected {
		candidates := []netip.Addr{b.Address}
		switch {
		case b.Node == nil:
		case b.Outside:
			candidates = addressesOutside(b.Node)
		case b.Node.Machine == cloud.MachineUnknown && b.Node.Server == nil:
			candidates = append(port.addressesNamed(b.Node.Name), a.addressesOf(b.Node, nil)...)
		default:
			// A member keeps its address while the listing lacks its server.
			server := cmp.Or(servers[i].Server, b.Node.Server)
			candidates = append(a.addressesInUse(port, server), a.addressesOf(b.Node, server)...)
		}
		for _, is4 := range families {
			candidate := find(candidates, func(ip netip.Addr) bool { return ip.Is4() == is4 })
			// Outside the cloud only IPv4 is possible, which is no news to a dual-stack Service.
			if candidate == nil && b.Node == nil || b.Outside && !is4 && len(families) > 1 {
				continue
			}
			m := member{Backend: b, weight: 1}
			why, err := a.place(ctx, port, &m, candidate)
			switch {
			case err != nil:
				return err
			case why != "":
				port.skipped[m.label()] = why
			case !seen[m.at]:
				seen[m.at] = true
				port.members = append(port.members, m)
			}
		}
	}
	return nil
}

// addressesNamed returns the addresses of the members that were added for a node. Its InternalIP may be none of them.
func (port *portMembers) addressesNamed(node string) (addresses []netip.Addr) {
	if port.pool == nil {
		return nil
	}
	for _, m := range port.pool.members {
		if memberLabel(port.pool.Name, m) == node {
			addresses = append(addresses, addr(m.Address))
		}
	}
	return addresses
}

// addressesInUse returns a server's addresses that are members, while it is unclear which should be.
func (a addressing) addressesInUse(port *portMembers, server *cloud.Server) []netip.Addr {
	if !a.subnetUnsure || server == nil || port.pool == nil {
		return nil
	}
	return slices.DeleteFunc(server.FixedIPs(), func(ip netip.Addr) bool {
		return !slices.ContainsFunc(port.pool.members, func(m model.Member) bool { return addr(m.Address) == ip })
	})
}

// addressesOf lists the addresses on which a node can be reached. The server's own come first, since
// a --node-ip may be unknown to the cloud.
func (a addressing) addressesOf(node *cloud.Node, server *cloud.Server) []netip.Addr {
	addresses := slices.Concat(node.InternalIPs, node.NodeIPs)
	if a.only != nil {
		if server != nil {
			addresses = server.FixedIPs()
		}
		return slices.DeleteFunc(addresses, func(ip netip.Addr) bool { return !a.only.CIDR.Contains(ip) && !a.only.CIDRv6.Contains(ip) })
	}
	if nic := memberNIC(node, server, a.vpcID); nic != nil {
		return nic.Fixed
	}
	if server != nil && !a.bareAllowed {
		// It is in another VPC, where the same address may be another server's.
		return nil
	}
	return addresses
}

// place gives a member its address, subnet and weight, or says why it cannot be one.
func (a addressing) place(ctx context.Context, port *portMembers, m *member, ip *netip.Addr) (why string, err error) {
	if ip == nil {
		return "it has no address of the Service's family that the load balancer can reach", nil
	}
	m.at = netip.AddrPortFrom(*ip, uint16(m.Port))
	if a.spec.Members.AdaptiveWeight {
		const heaviest = 100
		m.weight = min(max(m.Pods, 1), heaviest)
	}
	if port.pool != nil {
		if why, refused := a.project.refusals.of(refusalKey{port.pool.ID, m.at}); refused {
			return fmt.Sprintf("the cloud refused %s (%s)", m.at.Addr(), why), nil
		}
	}
	if m.Outside {
		return a.whyNotOutside(ctx, port, *ip)
	}
	if a.bare && ip.Is4() && (port.Listener != model.UDP || !a.cloud.can.NoUDPIPTargets) {
		return "", nil
	}
	subnet := a.only
	if subnet == nil {
		if subnet, err = a.catalog.SubnetOf(ctx, a.vpcID, *ip); err != nil {
			return "", err
		}
	}
	switch {
	case subnet != nil && subnet.CIDR.Contains(*ip):
		m.subnetID = subnet.IPv4SubnetID
	case subnet != nil && subnet.CIDRv6.Contains(*ip):
		m.subnetID, m.otherSubnetID = subnet.NetworkID, subnet.IPv6SubnetID
	case !a.bareAllowed || !ip.Is4():
		return "its address is in no subnet of the load balancer's VPC, which takes a dedicated load balancer with kubernetes.io/elb.enable-cross-vpc", nil
	}
	return "", nil
}

// memberLimit is the most members that each of the Service's pools may have. The account's quota is
// shared out evenly among Hawser's pools, and what a small one does not need goes to the large ones.
// One member per pool stays free, so that each can add before it removes.
func (r resolver) memberLimit(ctx context.Context) int {
	const none = 1 << 20
	quotas, limit := r.catalog.Quotas(ctx), none
	if quotas.MembersPerPool > 0 {
		limit = quotas.MembersPerPool - 1
	}
	r.want.freeMembers, r.want.poolSize = -1, quotas.MembersPerPool
	if quotas.Members <= 0 {
		return limit
	}
	own := map[string]bool{}
	for _, pool := range r.have.pools {
		own[pool.ID] = true
	}
	var others []int
	total, foreign := 0, 0
	r.project.members.Each(func(set memberSet) {
		total += len(set.members)
		if !set.marked {
			foreign += len(set.members)
		} else if !own[set.poolID] {
			others = append(others, len(set.members))
		}
	})
	r.want.freeMembers = max(0, quotas.Members-total)
	exceeds := func(level int) bool {
		used := foreign + (level+1)*len(r.spec.Ports)
		for _, size := range others {
			used += min(size, level) + 1
		}
		return used > quotas.Members
	}
	return min(limit, sort.Search(quotas.Members+1, exceeds)-1)
}

// reportSkipped gives one warning for each reason, whatever the number of ports and nodes.
func (p *planner) reportSkipped() {
	skipped := backends.Skipped{}
	for _, port := range p.want.ports {
		for name, why := range port.skipped {
			skipped.Add(name, why)
		}
	}
	for _, problem := range skipped.Problems() {
		p.plan.Report(problem)
	}
}
