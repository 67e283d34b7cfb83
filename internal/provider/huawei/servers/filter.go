package servers

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// subnetPatience bounds how long the first listing of subnets may hold up that of servers.
const subnetPatience = 5 * time.Second

// applyFilter goes by the subnets' VPCs and ranges, since not every cloud says which subnet an interface is in.
func (s *Servers) applyFilter(ctx context.Context, servers ...*cloud.Server) {
	ctx, cancel := context.WithTimeout(ctx, subnetPatience)
	defer cancel()
	filter := s.config.AddressFilter
	var subnets []*model.Subnet
	for _, id := range filter.Subnets {
		subnet, err := s.catalog.Subnet(ctx, id)
		switch {
		case err != nil:
			// The rest of the filter alone would take addresses from Nodes that should have them.
			unknown := &cloud.FilteredAddresses{Description: filter.Description + "; the subnets cannot be read: " + cloud.Describe(err)}
			for _, server := range servers {
				server.Filtered = unknown
			}
			return
		case subnet == nil:
			filter.Description += "; the project has no subnet " + id
		default:
			subnets = append(subnets, subnet)
		}
	}
	inSubnets := func(nic cloud.NIC, ip netip.Addr) bool {
		return slices.ContainsFunc(subnets, func(subnet *model.Subnet) bool {
			return subnet.VPCID == nic.Network && (subnet.CIDR.Contains(ip) || subnet.CIDRv6.Contains(ip))
		})
	}
	for _, server := range servers {
		server.Filtered = filter.Apply(server.NICs, inSubnets)
	}
}
