package manager

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/cloud-provider/app"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	"k8s.io/cloud-provider/names"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"

	"hawser.io/hawser/internal/controller/node"
)

// These start the framework's two Node controllers as the framework does, but on informers that list only the Nodes with work.

func (m *manager) startNodeController(ctx context.Context, shared genericapp.ControllerContext) (controller.Interface, bool, error) {
	config := m.completed.ComponentConfig
	refreshWorkers := config.NodeController.ConcurrentNodeStatusUpdates
	nodes, err := nodecontroller.NewCloudNodeController(
		m.nodes.ForRefresh(ctx, m.completed.SharedInformers.Core().V1().Nodes(), int(refreshWorkers)), m.clientOf(names.CloudNodeController),
		m.nodes.Provider(m.cloud.Name), config.NodeStatusUpdateFrequency.Duration, config.NodeController.ConcurrentNodeSyncs, refreshWorkers)
	if err != nil {
		return nil, false, fmt.Errorf("starting the node controller: %w", err)
	}
	go nodes.RunWithContext(ctx, shared.ControllerManagerMetrics)
	return nil, true, nil
}

func (m *manager) startLifecycleController(ctx context.Context, shared genericapp.ControllerContext) (controller.Interface, bool, error) {
	config := m.completed.ComponentConfig.NodeLifecycleController
	lifecycle, err := nodelifecycle.NewCloudNodeLifecycleController(
		node.ForLifecycle(m.completed.SharedInformers.Core().V1().Nodes()), m.clientOf(names.CloudNodeLifecycleController),
		m.nodes.Provider(m.cloud.Name), config.NodeMonitorPeriod.Duration, int(config.ConcurrentNodeLifecycleSyncs))
	if err != nil {
		return nil, false, fmt.Errorf("starting the node lifecycle controller: %w", err)
	}
	go lifecycle.Run(ctx, shared.ControllerManagerMetrics)
	return nil, true, nil
}

// clientOf returns the client that the framework gives one of its controllers.
func (m *manager) clientOf(name string) kubernetes.Interface {
	return m.completed.ClientBuilder.ClientOrDie(app.DefaultInitFuncConstructors[name].InitContext.ClientName)
}
