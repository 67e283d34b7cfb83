package manager

import (
	"context"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/cloud-provider/names"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/setting"
)

type serviceHealth struct{ health *view.Health }

func (serviceHealth) Name() string { return names.ServiceLBController }

func (s serviceHealth) HealthChecker() healthz.UnnamedHealthChecker { return s.health }

// startServiceController runs once the lease is won. It starts the controller of the Nodes' security group too.
func (m *manager) startServiceController(ctx context.Context, _ genericapp.ControllerContext) (controller.Interface, bool, error) {
	// This uses the pod's own account, since the stock service-controller account may read neither EndpointSlices nor ConfigMaps.
	client, err := kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(m.completed.Kubeconfig), names.ServiceLBController))
	if err != nil {
		return nil, false, fmt.Errorf("building the Service controller's client: %w", err)
	}
	recorder := service.NewRecorder(ctx, client)
	// The framework starts its informers after this returns, so the defaults are read before any Node gets addresses.
	watcher, err := defaults.Watch(ctx, client, m.cloud.Defaults, recorder)
	if err != nil {
		return nil, false, err
	}
	watcher.Persist(ctx)
	if m.cloud.Networks != nil {
		watcher.OnChange(m.setNetworks)
	}
	config := m.completed.ComponentConfig
	options := service.Options{
		View: m.cloud.ViewOptions(client, m.nodeInformer, watcher), Servers: m.cloud.Inventory, Recorder: recorder,
		Workers: workersFor(config.ServiceController.ConcurrentServiceSyncs), DriftPeriod: m.flags.driftPeriod,
		DeleteOrphans: m.flags.deleteOrphans, OrphanMinAge: m.flags.orphanMinAge, ClusterIDGiven: m.flags.ClusterID != "",
	}
	options.View.Recorder = recorder
	options.View.Health = &view.Health{}
	election := config.Generic.LeaderElection
	options.View.Lease = types.NamespacedName{Namespace: election.ResourceNamespace, Name: election.ResourceName}
	group := m.cloud.SecurityGroupOptions(m.completed.Client)
	group.Recorder = m.completed.EventRecorder
	group.Period = m.flags.driftPeriod
	go func() {
		m.writing.Lock()
		defer m.writing.Unlock()
		err := m.afterHandover(ctx, client, func(ctx context.Context) error {
			if err := securitygroup.Start(ctx, m.nodeInformer, group); err != nil {
				return err
			}
			return service.Run(ctx, options)
		})
		if err != nil && ctx.Err() == nil {
			// Holding the main lease without serving would keep another replica from trying.
			klog.ErrorS(err, "The Service controller cannot run")
			klog.FlushAndExit(klog.ExitFlushTimeout, 1)
		}
	}()
	return serviceHealth{options.View.Health}, true, nil
}

// setNetworks is given nil while the defaults are unknown.
func (m *manager) setNetworks(d *setting.Defaults) {
	if d == nil {
		m.nodes.HoldAddresses()
		return
	}
	m.nodes.SetNetworks(m.cloud.Networks(d))
}

// afterHandover calls write once no pod of the previous controller can write to the cloud.
func (m *manager) afterHandover(ctx context.Context, client kubernetes.Interface, write func(context.Context) error) error {
	if !m.cloud.Traits.SecondLease {
		return write(ctx)
	}
	election := m.options.Generic.LeaderElection
	// The identity is unique even without the host's name.
	host, _ := os.Hostname()
	return handover.Run(ctx, handover.Options{
		Leases: client.CoordinationV1(), Recorder: m.completed.EventRecorder, Fence: m.fence,
		Host: host, Elected: election.LeaderElect, ConfigNamespace: m.flags.ConfigNamespace,
		Duration: election.LeaseDuration.Duration, RenewDeadline: election.RenewDeadline.Duration, RetryPeriod: election.RetryPeriod.Duration,
	}, write)
}

// workersFor reads --concurrent-service-syncs as the framework does: that many Services, and as many again when Nodes change.
// A value of 1 means that no two syncs overlap.
func workersFor(syncs int32) int {
	if syncs <= 1 {
		return 1
	}
	return 2 * int(syncs)
}
