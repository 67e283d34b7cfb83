package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// serviceFlags are Hawser's own flags for the Service controller.
type serviceFlags struct {
	clusterID   string
	driftPeriod time.Duration
}

func (f *serviceFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.clusterID, "cluster-id", "",
		"Identifies this cluster in the marks on its cloud resources. The default is the UID of the Service default/kubernetes.")
	flags.DurationVar(&f.driftPeriod, "drift-check-period", 45*time.Second,
		"Time between comparisons of all Services with the cloud. Each costs about ten listings, whatever the number of Services.")
}

func (f *serviceFlags) check() error {
	if least := 100 * time.Millisecond; f.driftPeriod < least {
		return fmt.Errorf("--drift-check-period=%s is too short; use at least %s", f.driftPeriod, least)
	}
	if f.clusterID == "" {
		return nil
	}
	if err := cloud.CheckClusterID(f.clusterID); err != nil {
		return fmt.Errorf("--cluster-id: %w", err)
	}
	return nil
}

// startServiceController runs once the lease is won. The context ends on SIGTERM and with the lease.
// The client has the pod's own credentials.
func startServiceController(ctx context.Context, completed *appconfig.CompletedConfig, client kubernetes.Interface, p parts) (enabled bool, err error) {
	recorder := service.NewRecorder(ctx, client)
	source := defaults.Source{Table: spec.Table, ConfigMaps: spec.ConfigMaps}
	// The framework starts its informers after this returns, so no Node gets addresses by other rules.
	watcher, err := defaults.Watch(ctx, client, source, recorder)
	if err != nil {
		return false, err
	}
	watcher.OnChange(func(d *setting.Defaults) { p.nodes.SetNetworks(spec.Networks(d)) })
	options := service.Options{
		View: view.Options{
			Client: client, Nodes: completed.SharedInformers.Core().V1().Nodes().Informer(), Defaults: watcher,
			Balancers:  huawei.NewBalancers(p.api, p.config, p.inventory, elb.DefaultTiming),
			GatePrefix: spec.GatePrefix, ClusterName: completed.ComponentConfig.KubeCloudShared.ClusterName, ClusterID: p.clusterID,
		},
		Recorder: recorder, Workers: int(completed.ComponentConfig.ServiceController.ConcurrentServiceSyncs), DriftPeriod: p.driftPeriod,
	}
	p.writers.start(ctx, completed, client, func(ctx context.Context) error {
		if err := startMembership(ctx, completed, p); err != nil {
			return err
		}
		return service.Run(ctx, options)
	})
	return true, nil
}
