package servers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
)

const subnetsAge = 10 * time.Minute

// HomeNetwork returns the VPC that [Vpc] id stands for. Installers often put a subnet's id there.
func (s *Servers) HomeNetwork(ctx context.Context, listed []*cloud.Server) cloud.HomeNetwork {
	id := strings.ToLower(s.config.VPCID)
	if id == "" {
		return cloud.HomeNetwork{}
	}
	home := cloud.HomeNetwork{Setting: fmt.Sprintf("[Vpc] id = %q", s.config.VPCID), ID: id}
	for _, server := range listed {
		if slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return nic.Network == id }) {
			return home
		}
	}
	subnets, err := s.subnets.GetOrStale(ctx, time.Now().Add(-subnetsAge))
	if err != nil {
		// It may be a VPC whose first server is not listed yet.
		return home
	}
	home.ID = ""
	for _, subnet := range subnets {
		if id == subnet.VPCID || id == subnet.NetworkID || id == subnet.IPv4SubnetID {
			home.ID = subnet.VPCID
		}
	}
	return home
}
