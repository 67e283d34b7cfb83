package elb

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file holds what is special about members on Nodes outside the cloud.

const outsideRemedy = "use a dedicated load balancer with kubernetes.io/elb.enable-cross-vpc, and without " + backends.OutsideNodesKey + ": false"

// takesOutside reports whether the Service asks for such members. While that may be misspelt, the pool shows whether it did.
func (p *planner) takesOutside(port *portMembers) bool {
	asked, crossVPC := p.spec.Members.Outside, p.spec.Balancer.CrossVPC
	switch {
	case p.kind != spec.Dedicated:
		return false
	case asked.Annotated():
		return asked.V
	case asked.Invalid, crossVPC.Invalid, p.snapshot.Defaults == nil && !crossVPC.Annotated():
		return p.lb.IPTargets && port.pool != nil && slices.ContainsFunc(port.pool.members, func(m model.Member) bool {
			return p.machineAt(m) == cloud.MachineOutside
		})
	}
	return crossVPC.V
}

// addressesOutside lists a node's addresses, first those that could be an IP as backend.
func addressesOutside(node *cloud.Node) []netip.Addr {
	all := slices.Concat(node.InternalIPs, node.NodeIPs)
	private := slices.DeleteFunc(slices.Clone(all), func(ip netip.Addr) bool { return !ip.IsPrivate() })
	return append(private, all...)
}

// whyNotOutside is empty if the address can be an IP as backend. It is never added with a subnet.
func (a addressing) whyNotOutside(ctx context.Context, port *portMembers, ip netip.Addr) (string, error) {
	switch {
	case !a.bareAllowed:
		return "it is outside the cloud, which takes kubernetes.io/elb.enable-cross-vpc", nil
	case !ip.Is4() || !ip.IsPrivate():
		return "it is outside the cloud, where the load balancer reaches only private IPv4 addresses", nil
	case port.Listener == model.UDP && a.cloud.can.NoUDPIPTargets:
		return "it is outside the cloud, where this cloud forwards no UDP", nil
	}
	subnet, err := a.catalog.SubnetOf(ctx, a.vpcID, ip)
	if subnet != nil {
		return "it is outside the cloud, but its address lies in a subnet of the load balancer's VPC, where it would lead to another machine", nil
	}
	return "", err
}
