package huawei

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// route hands the Service to the planner of its class.
func (b *Balancers) route(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
	return b.elb.Plan(ctx, snapshot, s)
}
