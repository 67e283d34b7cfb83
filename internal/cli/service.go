package cli

import (
	"context"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"
)

// startServiceController runs once the lease is won, and must not block. The context ends on SIGTERM
// and with the lease. The client has the pod's own credentials. The framework starts the config's
// SharedInformers after every controller's start function has returned.
func startServiceController(context.Context, *appconfig.CompletedConfig, kubernetes.Interface, parts) (enabled bool, err error) {
	return false, nil
}
