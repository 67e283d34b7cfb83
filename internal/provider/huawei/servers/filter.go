package servers

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// subnetTimeout limits how long listing subnets may delay listing servers.
const subnetTimeout = 5 * time.Second

// applyFilter matches subnets by VPC and range, since not every cloud says which subnet an interface is in.
func (s *Servers) applyFilter(ctx context.Context, servers ...*cloud.Server) {
	ctx, cancel := context.WithTimeout(ctx, subnetTimeout)
	defer cancel()
	filter := s.config.AddressFilter
	var subnets []*model.Subnet
	for _, id := range filter.Subnets {
		subnet, err := s.catalog.Subnet(ctx, id)
		switch {
		case err != nil:
			// Applying only the rest of the filter would remove valid addresses from Nodes.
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
