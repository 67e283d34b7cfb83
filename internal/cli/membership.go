package cli

import (
	"context"

	appconfig "k8s.io/cloud-provider/app/config"

	"hawser.io/hawser/internal/controller/membership"
	"hawser.io/hawser/internal/provider/huawei/firewall"
)

// startMembership keeps the cloud-config's security group, if it names one, on the Nodes' servers.
func startMembership(ctx context.Context, completed *appconfig.CompletedConfig, p parts) error {
	if p.config.SecurityGroupID == "" {
		return nil
	}
	group := firewall.NewNodeGroup(p.api, p.inventory, p.config.SecurityGroupID)
	return membership.Start(ctx, completed.SharedInformers.Core().V1().Nodes().Informer(), group, completed.EventRecorder)
}
