package cli

import (
	"context"

	appconfig "k8s.io/cloud-provider/app/config"

	"hawser.io/hawser/internal/controller/membership"
)

// startMembership keeps the cloud-config's security group, if it names one, on the Nodes' servers.
func startMembership(ctx context.Context, completed *appconfig.CompletedConfig, p parts) error {
	if p.nodeGroup == nil {
		return nil
	}
	return membership.Start(ctx, completed.SharedInformers.Core().V1().Nodes().Informer(), p.nodeGroup, completed.EventRecorder)
}
