package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	appconfig "k8s.io/cloud-provider/app/config"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/setting"
)

// defaultDriftPeriod leaves a check 15 seconds to repair a change within a minute.
const defaultDriftPeriod = 45 * time.Second

// serviceFlags are Hawser's own flags for the Service controller.
type serviceFlags struct {
	clusterID       string
	configNamespace string
	driftPeriod     time.Duration
	deleteOrphans   bool
	orphanMinAge    time.Duration
	cloudQPS        float64
}

func (f *serviceFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.clusterID, "cluster-id", "",
		"Identifies this cluster in the marks on its cloud resources. The default is the UID of the Service default/kubernetes.")
	flags.StringVar(&f.configNamespace, "config-namespace", "",
		"On Huawei Cloud, the namespace whose ConfigMap of defaults counts: kube-system or huawei-cloud-provider. With kube-system, "+
			"a Lease in the other is ignored too. The default is the namespace that had a ConfigMap when Hawser first started, else kube-system.")
	flags.DurationVar(&f.driftPeriod, "drift-check-period", defaultDriftPeriod,
		"Time between comparisons of all Services with the cloud. Each costs about ten bulk listings.")
	flags.Float64Var(&f.cloudQPS, "cloud-api-qps", transport.DefaultRate,
		"The most calls a second to each cloud service. Hawser slows down by itself when the cloud throttles it.")
	flags.BoolVar(&f.deleteOrphans, "delete-orphans", false, "Delete cloud resources of this cluster whose Service is gone, as hawser orphans --delete --yes does.")
	flags.DurationVar(&f.orphanMinAge, "orphan-min-age", defaultOrphanAge, "An orphan is spared until Hawser has seen it without its Service for this long.")
}

func (f *serviceFlags) check() error {
	if least := 100 * time.Millisecond; f.driftPeriod < least {
		return fmt.Errorf("--drift-check-period=%s is too short; use at least %s", f.driftPeriod, least)
	}
	if !(f.cloudQPS > 0 && f.cloudQPS <= 1e6) {
		return fmt.Errorf("--cloud-api-qps=%v is no rate; use a number above 0 and up to a million, such as 20", f.cloudQPS)
	}
	if f.clusterID == "" {
		return nil
	}
	if err := cloud.CheckClusterID(f.clusterID); err != nil {
		return fmt.Errorf("--cluster-id: %w", err)
	}
	return nil
}

func (p *parts) defaultsSource() defaults.Source {
	source := p.driver.defaults
	source.Namespace = p.configNamespace
	return source
}

// viewOptions is the same for the controller and for the commands that show what it would do.
func (p *parts) viewOptions(client kubernetes.Interface, nodes cache.SharedIndexInformer, watcher *defaults.Watcher, clusterName string) view.Options {
	return view.Options{
		Client: client, Nodes: nodes, Servers: p.inventory, Defaults: watcher, Balancers: p.balancers,
		Traits: p.driver.traits, ClusterName: clusterName, ClusterID: p.clusterID,
	}
}

// startServiceController runs once the lease is won. The context ends on SIGTERM and with the lease.
// The client has the pod's own credentials.
func startServiceController(ctx context.Context, completed *appconfig.CompletedConfig, client kubernetes.Interface, p parts, health *view.Health) (enabled bool, err error) {
	recorder := service.NewRecorder(ctx, client)
	// The framework starts its informers after this returns, so no Node gets addresses by other rules.
	watcher, err := defaults.Watch(ctx, client, p.defaultsSource(), recorder)
	if err != nil {
		return false, err
	}
	watcher.Persist(ctx)
	if p.networks != nil {
		watcher.OnChange(func(d *setting.Defaults) {
			if d == nil {
				p.nodes.HoldAddresses()
				return
			}
			p.nodes.SetNetworks(p.networks(d))
		})
	}
	election := completed.ComponentConfig.Generic.LeaderElection
	viewOptions := p.viewOptions(client, p.nodeInformer, watcher, completed.ComponentConfig.KubeCloudShared.ClusterName)
	viewOptions.Recorder, viewOptions.Health = recorder, health
	viewOptions.Lease = types.NamespacedName{Namespace: election.ResourceNamespace, Name: election.ResourceName}
	options := service.Options{
		View:     viewOptions,
		Recorder: recorder, Workers: workersFor(completed.ComponentConfig.ServiceController.ConcurrentServiceSyncs), DriftPeriod: p.driftPeriod,
		DeleteOrphans: p.deleteOrphans, OrphanMinAge: p.orphanMinAge, ClusterIDGiven: p.clusterID != "", Servers: p.inventory,
	}
	p.writers.start(ctx, completed, client, p, func(ctx context.Context) error {
		if err := startMembership(ctx, completed, p); err != nil {
			return err
		}
		return service.Run(ctx, options)
	})
	return true, nil
}

// workersFor reads --concurrent-service-syncs as the framework does, which syncs that many Services and as many again
// when Nodes change. Whoever asks for one wants nothing to overlap.
func workersFor(syncs int32) int {
	if syncs <= 1 {
		return 1
	}
	return 2 * int(syncs)
}
