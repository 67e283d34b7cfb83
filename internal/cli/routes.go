package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/controller/view"
)

// routesOn reports whether the cloud-config, --configure-cloud-routes and --controllers all allow pod routes.
func (m *manager) routesOn() bool {
	var controllers []string
	for _, entry := range m.options.Generic.Controllers {
		name := strings.TrimPrefix(entry, "-")
		controllers = append(controllers, strings.TrimSuffix(entry, name)+cmp.Or(names.CCMControllerAliases()[name], name))
	}
	return m.parts.routes != nil && m.options.KubeCloudShared.ConfigureCloudRoutes &&
		genericapp.IsControllerEnabled(names.NodeRouteController, app.ControllersDisabledByDefault, controllers)
}

// podRanges returns --cluster-cidr if pod routes are on, and nothing if they are off.
func (m *manager) podRanges() (cloud.PodRanges, error) {
	shared := m.options.KubeCloudShared
	switch {
	case !m.routesOn():
		return nil, nil
	case strings.TrimSpace(shared.ClusterCIDR) == "":
		return nil, errors.New("[Routes] enabled = true needs --cluster-cidr; give the pod range that kube-controller-manager has, such as --cluster-cidr=172.16.0.0/16")
	case shared.RouteReconciliationPeriod.Duration <= 0:
		return nil, fmt.Errorf("--route-reconciliation-period=%s is no period; use one above 0, such as 10s", shared.RouteReconciliationPeriod.Duration)
	}
	return route.ParseRanges(shared.ClusterCIDR)
}

// clearRouteConditions is no controller of the framework's, since --controllers could switch that off too.
// It acts only in the leader, where the informer is started.
func (m *manager) clearRouteConditions(completed *appconfig.CompletedConfig) {
	if m.parts.driver.hasRoutes && !m.routesOn() {
		go route.ClearConditions(m.stop, completed.Client, m.parts.nodeInformer)
	}
}

// routeController takes the place of the framework's.
func (m *manager) routeController(_ app.ControllerInitContext, completed *appconfig.CompletedConfig, _ cloudprovider.Interface) app.InitFunc {
	return func(ctx context.Context, shared genericapp.ControllerContext) (controller.Interface, bool, error) {
		ranges, err := m.podRanges()
		if err != nil || len(ranges) == 0 {
			return nil, false, err
		}
		p := m.parts
		if p.clusterID == "" {
			anchor, err := completed.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
			if err != nil {
				return nil, false, fmt.Errorf("reading the Service whose UID identifies the cluster: %w; set --cluster-id", err)
			}
			p.clusterID = string(anchor.UID)
		}
		options := route.Options{
			Client: completed.Client, Nodes: p.nodeInformer, Recorder: completed.EventRecorder,
			Cloud: p.routes(p.clusterID), Outside: p.inventory.Outside, Ranges: ranges,
			Period: completed.ComponentConfig.KubeCloudShared.RouteReconciliationPeriod.Duration,
		}
		go func() {
			shared.ControllerManagerMetrics.ControllerStarted("route")
			defer shared.ControllerManagerMetrics.ControllerStopped("route")
			utilruntime.HandleError(route.Run(ctx, options))
		}()
		return nil, true, nil
	}
}

// addRouteFlags is for the commands that plan pod routes.
func (s *session) addRouteFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.clusterCIDR, "cluster-cidr", os.Getenv("HAWSER_CLUSTER_CIDR"),
		"The controller's --cluster-cidr; HAWSER_CLUSTER_CIDR sets the default, and without either it is inferred from the Nodes")
}

// previewRoutes returns nil if the cloud-config has pod routes off.
func (s *session) previewRoutes(ctx context.Context, v *view.View) (report *route.Report, err error) {
	if s.routes == nil {
		return nil, nil
	}
	options := route.Options{Nodes: v.Nodes, Cloud: s.routes(v.ClusterID), Outside: s.inventory.Outside}
	if s.clusterCIDR != "" {
		options.Ranges, err = route.ParseRanges(s.clusterCIDR)
		if err != nil {
			return nil, err
		}
	}
	return route.Preview(ctx, options)
}
