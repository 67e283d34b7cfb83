package build

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// addressing turns backends into addresses that one load balancer accepts.
type addressing struct {
	*input
	lookups Lookups
	vpcID   string
	// subnet is the members' subnet that the Service names. subnetUnusable is set if that cannot be used.
	subnet         *model.Subnet
	subnetUnusable bool
	// ipTargets allows members without a subnet, which the cloud calls "IP as backend".
	ipTargets bool
}

func (b *builder) addressing(subnet *model.Subnet) addressing {
	a := addressing{input: &b.input, lookups: b.Lookups, vpcID: b.lb.VPCID}
	if b.isNew() {
		a.vpcID = b.network.home.VPCID
	}
	if b.dedicated() {
		named := b.spec.Members.Subnet
		if !b.forbidden.Has(named.V) {
			a.subnet = subnet
		}
		a.subnetUnusable = a.subnet == nil && (named.Given || named.Invalid)
		a.ipTargets = b.takesIPTargets()
	}
	return a
}

// setMembers gives the port a member for each backend and family, and records the backends that it skips.
func (a addressing) setMembers(ctx context.Context, p *port, selected []backends.Backend, families []corev1.IPFamily) error {
	nodes := make([]*cloud.Node, 0, len(selected))
	for _, backend := range selected {
		if backend.Node != nil {
			nodes = append(nodes, backend.Node)
		}
	}
	servers, err := a.lookups.LookupInSet(ctx, nodes)
	if err != nil {
		return err
	}
	p.members = make([]member, 0, len(selected))
	seen := make(sets.Set[netip.AddrPort], len(selected))
	for i, backend := range selected {
		candidates, name := []netip.Addr{backend.Address}, cmp.Or(backend.Pod, backend.Address.String())
		if backend.Node != nil {
			candidates, name = a.candidates(p, backend, servers[i].Server), backend.Node.Name
		}
		for _, family := range families {
			ip := model.Find(candidates, func(ip netip.Addr) bool { return familyOf(ip) == family })
			// A pod has one backend for each address. Outside the cloud, a dual-stack Service uses only IPv4.
			if ip == nil && backend.Node == nil || backend.Outside && family == corev1.IPv6Protocol && len(families) > 1 {
				continue
			}
			m := member{state.Member{Backend: name, Weight: a.weight(backend), Leaving: backend.Leaving}, backend}
			whyNot, err := a.place(ctx, p, &m, ip)
			switch {
			case err != nil:
				return err
			case whyNot != "":
				p.skipped[name] = whyNot
			case !seen.Has(m.At):
				seen.Insert(m.At)
				p.members = append(p.members, m)
			}
		}
	}
	return nil
}

func (in *input) weight(backend backends.Backend) int {
	const heaviest = 100
	if in.spec.Members.AdaptiveWeight {
		return min(max(backend.Pods, 1), heaviest)
	}
	return 1
}

// candidates lists the addresses on which a node may be reached, the best first.
func (a addressing) candidates(p *port, backend backends.Backend, server *cloud.Server) (first []netip.Addr) {
	node := backend.Node
	if backend.Outside {
		all := slices.Concat(node.InternalIPs, node.NodeIPs)
		private := slices.DeleteFunc(slices.Clone(all), func(ip netip.Addr) bool { return !ip.IsPrivate() })
		return append(private, all...)
	}
	if node.Machine == cloud.MachineUnknown && node.Server == nil {
		// The node keeps its present members, even if they differ from its InternalIP.
		for _, m := range p.present() {
			if mark.BackendOf(p.pool.Pool, m) == node.Name {
				first = append(first, m.At().Addr())
			}
		}
		return append(first, a.addressesOf(node, nil)...)
	}
	// A member keeps its address while the listing lacks its server.
	server = cmp.Or(server, node.Server)
	if a.subnetUnusable && server != nil {
		// It is unclear which of the server's addresses is meant, so one that is a member stays.
		first = slices.DeleteFunc(server.FixedIPs(), func(ip netip.Addr) bool {
			return !slices.ContainsFunc(p.present(), func(m model.Member) bool { return m.At().Addr() == ip })
		})
	}
	if len(first) == 0 {
		return a.addressesOf(node, server)
	}
	return append(first, a.addressesOf(node, server)...)
}

// addressesOf prefers the server's own addresses, since the cloud may not know a --node-ip.
func (a addressing) addressesOf(node *cloud.Node, server *cloud.Server) []netip.Addr {
	if a.subnet != nil {
		addresses := slices.Concat(node.InternalIPs, node.NodeIPs)
		if server != nil {
			addresses = server.FixedIPs()
		}
		return slices.DeleteFunc(addresses, func(ip netip.Addr) bool { return !a.subnet.CIDR.Contains(ip) && !a.subnet.CIDRv6.Contains(ip) })
	}
	if nic := memberNIC(node, server, a.vpcID); nic != nil {
		return nic.Fixed
	}
	if server != nil && !a.ipTargets {
		// It is in another VPC. In this one the same address may be another server's.
		return nil
	}
	return slices.Concat(node.InternalIPs, node.NodeIPs)
}

// memberNIC picks the node's primary interface, or the one with the kubelet's --node-ip if the cloud marks none as
// primary.
func memberNIC(node *cloud.Node, server *cloud.Server, vpcID string) *cloud.NIC {
	if server == nil {
		return nil
	}
	inVPC := func(nic cloud.NIC) bool { return vpcID == "" || nic.Network == vpcID }
	first := model.Find(server.NICs, inVPC)
	if first == nil || first.Primary {
		return first
	}
	isNodeIP := func(a netip.Addr) bool { return slices.Contains(node.NodeIPs, a) }
	return cmp.Or(model.Find(server.NICs, func(nic cloud.NIC) bool { return inVPC(nic) && slices.ContainsFunc(nic.Fixed, isNodeIP) }), first)
}

// place gives a member its address and subnet, or says why it cannot be a member.
func (a addressing) place(ctx context.Context, p *port, m *member, ip *netip.Addr) (whyNot string, err error) {
	if ip == nil {
		return "it has no address of the Service's family that the load balancer can reach", nil
	}
	m.At = netip.AddrPortFrom(*ip, uint16(m.backend.Port))
	if p.pool != nil {
		if why := a.lookups.WhyRefused(p.pool.ID, m.At); why != "" {
			return fmt.Sprintf("the cloud refused %s (%s)", *ip, why), nil
		}
	}
	if m.backend.Outside {
		return a.whyNotOutside(ctx, p, *ip)
	}
	if a.ipTargets && a.spec.Balancer.CrossVPC.V && ip.Is4() && (p.Listener != model.UDP || !a.can.NoUDPIPTargets) {
		return "", nil
	}
	subnet := a.subnet
	if subnet == nil {
		subnet, err = a.lookups.SubnetOf(ctx, a.vpcID, *ip)
	}
	switch {
	case err != nil:
		return "", err
	case subnet != nil && subnet.CIDR.Contains(*ip):
		m.SubnetID = subnet.IPv4SubnetID
	case subnet != nil && subnet.CIDRv6.Contains(*ip):
		m.SubnetID, m.OtherSubnetID = subnet.NetworkID, subnet.IPv6SubnetID
	case !a.ipTargets || !ip.Is4():
		return "its address is in no subnet of the load balancer's VPC, which takes a dedicated load balancer with kubernetes.io/elb.enable-cross-vpc", nil
	}
	return "", nil
}

// whyNotOutside says why an address outside the cloud cannot be a member, or is empty.
func (a addressing) whyNotOutside(ctx context.Context, p *port, ip netip.Addr) (string, error) {
	switch {
	case !a.ipTargets:
		return "it is outside the cloud, which takes kubernetes.io/elb.enable-cross-vpc", nil
	case !ip.Is4() || !ip.IsPrivate():
		return "it is outside the cloud, where the load balancer reaches only private IPv4 addresses", nil
	case p.Listener == model.UDP && a.can.NoUDPIPTargets:
		return "it is outside the cloud, where this cloud forwards no UDP", nil
	}
	subnet, err := a.lookups.SubnetOf(ctx, a.vpcID, ip)
	if subnet != nil {
		return "it is outside the cloud, but its address lies in a subnet of the load balancer's VPC, where it would lead to another machine", nil
	}
	return "", err
}
