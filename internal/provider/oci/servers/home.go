package servers

import (
	"context"
	"fmt"

	"hawser.io/hawser/internal/cloud"
)

// HomeNetwork returns the configured VCN, or else that of the load balancers' subnet.
func (s *Servers) HomeNetwork(context.Context, []*cloud.Server) cloud.HomeNetwork {
	if s.config.VCN != "" {
		return cloud.HomeNetwork{Setting: fmt.Sprintf("vcn: %q", s.config.VCN), ID: s.config.VCN}
	}
	// The listing has read that subnet, if the policy allows it.
	subnet, _, _ := s.Subnets.Of(s.config.LoadBalancer.Subnet1).Peek()
	return cloud.HomeNetwork{ID: subnet.VCN}
}
