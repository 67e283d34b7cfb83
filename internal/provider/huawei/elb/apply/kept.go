package apply

import (
	"context"
	"fmt"

	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const changedSincePlan = "the kept %s %s has changed since the plan was made, and is left alone"

func (r *run) renameKeptEIP(ctx context.Context, w diff.RenameKeptEIP) error {
	latest, exists, err := r.EIPs.Reread(ctx, w.EIP.ID)
	switch {
	case err != nil:
		return err
	case !exists || latest.Alias != w.EIP.Alias || latest.BandwidthName != w.EIP.BandwidthName:
		return fmt.Errorf(changedSincePlan, "EIP", w.EIP.Address)
	}
	return r.nameEIP(ctx, latest, w.Name)
}

func (r *run) describeKeptBalancer(ctx context.Context, w diff.DescribeKeptBalancer) error {
	latest, exists, err := r.Balancers.Reread(ctx, w.Balancer.ID)
	switch {
	case err != nil:
		return err
	case !exists || latest.Description != w.Balancer.Description || mark.OnBalancer(latest).Present:
		return fmt.Errorf(changedSincePlan, "load balancer", w.Balancer.ID)
	}
	return r.Balancers.Update(ctx, latest.ID, model.BalancerFields{Description: w.Description})
}
