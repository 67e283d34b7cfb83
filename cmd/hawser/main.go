// Hawser is a Kubernetes cloud controller manager for Huawei Cloud, its partner clouds and Oracle Cloud.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback"            // CA roots, for an image or a host mount that has none
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // metrics of the client, queues and leader election
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info

	"hawser.io/hawser/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx))
}
