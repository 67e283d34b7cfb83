package cli

import (
	"context"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"

	"hawser.io/hawser/internal/controller/membership"
)

// membershipOptions is the same for the controller and for the commands that show what it would do.
func (p *parts) membershipOptions(client kubernetes.Interface) membership.Options {
	return membership.Options{Client: client, Servers: p.inventory, Groups: p.groups, GroupID: p.nodeGroupID}
}

// startMembership keeps the cloud-config's security group, if it names one, on the Nodes' servers.
func startMembership(ctx context.Context, completed *appconfig.CompletedConfig, p parts) error {
	options := p.membershipOptions(completed.Client)
	options.Recorder, options.Period = completed.EventRecorder, p.driftPeriod
	return membership.Start(ctx, p.nodeInformer, options)
}
