// Package manager wires Hawser's controllers into the controller manager of k8s.io/cloud-provider, "the framework".
package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	cliflag "k8s.io/component-base/cli/flag"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cli/manager/apiserver"
	"hawser.io/hawser/internal/cli/providers"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/election"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/controller/route"
)

// stopGrace is how long the framework gets to return after a signal.
const stopGrace = 2 * time.Second

// ErrLogged is a failure that is in the log already.
var ErrLogged = errors.New("already reported")

type manager struct {
	// stop ends on SIGTERM, and through cancel when another replica has taken the lease.
	stop    context.Context
	cancel  context.CancelCauseFunc
	options *options.CloudControllerManagerOptions
	flags   Flags
	cloud   *providers.Connection
	// ended gets the framework's result, or nil from a wait for the API server that the signal has ended.
	ended chan error

	waiter apiserver.Waiter
	probes *apiserver.Probes

	// election and fence are nil with --leader-elect=false.
	election *election.Observer
	fence    *transport.Fence
	// leaseClient is nil until the election can begin.
	leaseClient atomic.Pointer[kubernetes.Clientset]

	// completed, nodeInformer and nodes are set by newProvider. The framework starts the informer only in the leader.
	completed    *appconfig.CompletedConfig
	nodeInformer cache.SharedIndexInformer
	nodes        *node.Nodes
	// writing is held while the Service controller runs, until it has released the previous controller's lease.
	writing sync.Mutex
}

// NewCommand returns the command that runs the controllers until ctx ends.
func NewCommand(ctx context.Context) (*cobra.Command, error) {
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		return nil, fmt.Errorf("preparing the flags: %w", err)
	}
	// A new Node takes three writes, so the framework's 20 requests a second would slow a scale-up down.
	opts.Generic.ClientConnection.QPS = 300
	opts.Generic.ClientConnection.Burst = 600
	opts.NodeController.ConcurrentNodeSyncs = 32
	opts.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = 8
	opts.ServiceController.ConcurrentServiceSyncs = 16
	opts.NodeStatusUpdateFrequency.Duration = node.RefreshPeriod
	// The previous controllers' manifests leave profiling on, which lets a caller raise the verbosity and stall the process.
	opts.Generic.Debugging.EnableProfiling = false

	m := &manager{options: opts, ended: make(chan error, 1)}
	m.stop, m.cancel = context.WithCancelCause(ctx)
	m.prepareWaiting()
	var flags cliflag.NamedFlagSets
	m.flags.AddTo(flags.FlagSet("hawser"))
	cmd := app.NewCloudControllerManagerCommand(opts, m.newProvider, m.controllers(), names.CCMControllerAliases(), flags, m.stop.Done())
	framework := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkVModule(cmd.Flags()); err != nil {
			return err
		}
		// This comes first because newProvider cannot return an error.
		if err := m.connect(); err != nil {
			return err
		}
		log := startLogging(cmd.Flags())
		// A manifest that names the port, as the chart does, may probe it. The other process would pass those probes for this one.
		if serving := opts.SecureServing; !cmd.Flags().Changed("secure-port") {
			awaitPort(m.stop, log, net.JoinHostPort(serving.BindAddress.String(), strconv.Itoa(serving.BindPort)))
		}
		return m.run(func() error { return framework(cmd, args) })
	}
	return cmd, nil
}

// connect validates the flags, and builds everything that needs no cluster.
func (m *manager) connect() error {
	shared := m.options.KubeCloudShared
	provider, err := providers.Named(shared.CloudProvider.Name)
	if err != nil {
		return err
	}
	m.flags.CloudConfig = shared.CloudProvider.CloudConfigFile
	m.flags.ClusterName = shared.ClusterName
	if err := cmp.Or(provider.CheckFile(m.flags.CloudConfig), m.flags.check(), m.checkLateFlags()); err != nil {
		return err
	}
	m.observeElection()
	m.cloud, err = provider.Connect(m.stop, m.flags.Flags, transport.Options{Rate: m.flags.cloudQPS, Fence: m.fence})
	if err != nil {
		return err
	}
	_, err = m.podRanges()
	return err
}

func (m *manager) run(framework func() error) error {
	if os.Getenv("GOGC") == "" {
		// A drift check briefly holds every member twice, and the default lets the heap grow to double that.
		debug.SetGCPercent(50)
	}
	go func() { m.ended <- framework() }()
	select {
	case err := <-m.ended:
		if err != nil && m.stop.Err() == nil {
			return ErrLogged
		}
	case <-m.stop.Done():
		select {
		case <-m.ended:
		case <-time.After(stopGrace):
		}
	}
	return m.stepDown()
}

// newProvider is the framework's first hook that has Kubernetes clients. It runs before the election.
func (m *manager) newProvider(completed *appconfig.CompletedConfig) cloudprovider.Interface {
	m.completed = completed
	for _, warning := range m.cloud.Warnings {
		klog.Warningf("cloud-config: %s", warning)
	}
	go m.cloud.FollowCredentials(m.stop)
	m.awaitAPIServer()
	m.prepareElection()
	// The framework's controllers share whichever Node informer is registered first.
	newInformer := func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return node.NewInformer(client)
	}
	m.nodeInformer = completed.SharedInformers.InformerFor(&corev1.Node{}, newInformer)
	lister := completed.SharedInformers.Core().V1().Nodes().Lister()
	m.nodes = node.New(m.cloud.Inventory, lister, completed.Client, completed.EventRecorder)
	utilruntime.Must(m.nodes.Follow(m.stop, m.nodeInformer))
	go m.nodes.ReportMetrics(m.stop)
	if m.cloud.HasRoutes && !m.routesOn() {
		// This is not one of the framework's controllers, since --controllers could switch that off too.
		go route.ClearConditions(m.stop, completed.Client, m.nodeInformer)
	}
	return m.nodes.Provider(m.cloud.Name)
}

// controllers replaces the framework's Service and route controllers with Hawser's, and starts its Node controllers on other informers.
func (m *manager) controllers() map[string]app.ControllerInitFuncConstructor {
	controllers := maps.Clone(app.DefaultInitFuncConstructors)
	for name, start := range map[string]app.InitFunc{
		names.CloudNodeController:          m.startNodeController,
		names.CloudNodeLifecycleController: m.startLifecycleController,
		names.ServiceLBController:          m.startServiceController,
		names.NodeRouteController:          m.startRouteController,
	} {
		stock := controllers[name]
		stock.Constructor = func(app.ControllerInitContext, *appconfig.CompletedConfig, cloudprovider.Interface) app.InitFunc {
			return m.stoppable(start)
		}
		controllers[name] = stock
	}
	return controllers
}

// stoppable ends a controller's context with m.stop, which the framework does only without leader election.
func (m *manager) stoppable(start app.InitFunc) app.InitFunc {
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
