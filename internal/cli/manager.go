package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	cliflag "k8s.io/component-base/cli/flag"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/election"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/controller/view"
)

// stopGrace is how long the framework gets to return after a signal. While it waits for the API
// server it does not look at the signal at all.
const stopGrace = 2 * time.Second

// manager is the root command: the framework's controller manager with Hawser's provider.
type manager struct {
	// stop ends on SIGTERM, and with depose when the lease has gone to another replica.
	stop   context.Context
	depose context.CancelCauseFunc
	// election is nil with --leader-elect=false.
	election *election.Observer
	// client releases the lease. It is nil until the election can begin.
	client  atomic.Pointer[kubernetes.Clientset]
	options *options.CloudControllerManagerOptions
	parts   parts
}

func newManagerCommand(stop context.Context) (*cobra.Command, error) {
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		return nil, fmt.Errorf("preparing the flags: %w", err)
	}
	// A new Node takes three writes, so the framework's 20 requests a second would pace a scale-up.
	opts.Generic.ClientConnection.QPS, opts.Generic.ClientConnection.Burst = 300, 600
	opts.NodeController.ConcurrentNodeSyncs = 32
	opts.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = 8
	opts.ServiceController.ConcurrentServiceSyncs = 16
	opts.NodeStatusUpdateFrequency.Duration = node.RefreshPeriod
	// The previous controllers' manifests leave it on, and it lets a caller raise the verbosity and stall the process.
	opts.Generic.Debugging.EnableProfiling = false

	stop, depose := context.WithCancelCause(stop)
	m := &manager{stop: stop, depose: depose, options: opts, parts: parts{writers: &writers{}}}
	var flags cliflag.NamedFlagSets
	m.parts.addFlags(flags.FlagSet("hawser"))
	cmd := app.NewCloudControllerManagerCommand(opts, m.newProvider, m.controllers(), names.CCMControllerAliases(), flags, stop.Done())
	framework := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asked := cmd.Flag("version").Value.String(); asked == "true" || asked == "raw" {
			return printVersion(cmd, args)
		}
		if err := checkVModule(cmd.Flags()); err != nil {
			return err
		}
		return m.run(func() error {
			log := earlyLogger(cmd.Flags())
			announceVersion(log)
			limitVerbosity(log, cmd.Flags())
			return framework(cmd, args)
		})
	}
	return cmd, nil
}

func (m *manager) run(framework func() error) error {
	m.observeElection()
	// The framework's hook for building a provider cannot return an error.
	if err := m.parts.connect(m.stop, m.options.KubeCloudShared.CloudProvider); err != nil {
		return err
	}
	if _, err := m.podRanges(); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		// A drift check briefly holds every member twice, and the default lets the heap grow to double that.
		debug.SetGCPercent(50)
	}
	done := make(chan error, 1)
	go func() { done <- framework() }()
	select {
	case err := <-done:
		if err != nil && m.stop.Err() == nil {
			return errReported
		}
	case <-m.stop.Done():
		select {
		case <-done:
		case <-time.After(stopGrace):
		}
	}
	return m.stepDown()
}

func (m *manager) newProvider(completed *appconfig.CompletedConfig) cloudprovider.Interface {
	for _, warning := range m.parts.warnings {
		klog.Warningf("cloud-config: %s", warning)
	}
	go m.parts.follow(m.stop)
	m.fenceClients(completed)
	// The framework's controllers share whichever informer of Nodes is registered first.
	m.parts.nodeInformer = completed.SharedInformers.InformerFor(&corev1.Node{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return view.NewNodeInformer(client)
	})
	informer := completed.SharedInformers.Core().V1().Nodes()
	m.parts.nodes = node.New(m.parts.inventory, informer.Lister(), completed.Client, completed.EventRecorder)
	// The framework starts the informer only in the leader.
	utilruntime.Must(m.parts.nodes.Follow(m.stop, informer.Informer()))
	go node.ReportMetrics(m.stop, m.parts.inventory, informer.Lister())
	m.clearRouteConditions(completed)
	return provider{m.parts.driver.name, m.parts.nodes}
}

func (m *manager) controllers() map[string]app.ControllerInitFuncConstructor {
	controllers := maps.Clone(app.DefaultInitFuncConstructors)
	controllers[names.ServiceLBController] = app.ControllerInitFuncConstructor{Constructor: m.serviceController}
	controllers[names.NodeRouteController] = app.ControllerInitFuncConstructor{Constructor: m.routeController}
	for name, c := range controllers {
		c.Constructor = m.stoppable(c.Constructor)
		controllers[name] = c
	}
	return controllers
}

// stoppable ends a controller's context with m.stop, which the framework does only without leader election.
func (m *manager) stoppable(construct app.InitFuncConstructor) app.InitFuncConstructor {
	return func(init app.ControllerInitContext, completed *appconfig.CompletedConfig, cloud cloudprovider.Interface) app.InitFunc {
		start := construct(init, completed, cloud)
		return func(ctx context.Context, shared genericapp.ControllerContext) (controller.Interface, bool, error) {
			ctx, cancel := context.WithCancel(ctx)
			context.AfterFunc(m.stop, cancel)
			started, enabled, err := start(ctx, shared)
			// The framework treats any error as fatal, even one that the signal caused.
			if m.stop.Err() != nil {
				return nil, false, nil
			}
			return started, enabled, err
		}
	}
}

func (m *manager) serviceController(_ app.ControllerInitContext, completed *appconfig.CompletedConfig, _ cloudprovider.Interface) app.InitFunc {
	return func(ctx context.Context, _ genericapp.ControllerContext) (controller.Interface, bool, error) {
		// The stock service-controller account may read neither EndpointSlices nor ConfigMaps.
		client, err := kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(completed.Kubeconfig), names.ServiceLBController))
		if err != nil {
			return nil, false, fmt.Errorf("building the Service controller's client: %w", err)
		}
		health := &view.Health{}
		enabled, err := startServiceController(ctx, completed, client, m.parts, health)
		return checkedController{health}, enabled, err
	}
}

// checkedController gives the Service controller its part of /healthz.
type checkedController struct{ health *view.Health }

func (checkedController) Name() string { return names.ServiceLBController }

func (c checkedController) HealthChecker() healthz.UnnamedHealthChecker { return c.health }
