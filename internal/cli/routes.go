package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	genericapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"

	"hawser.io/hawser/internal/controller/routes"
)

// podRanges returns --cluster-cidr if pod routes are on, and nothing if they are off.
func (m *manager) podRanges() ([]netip.Prefix, error) {
	switch shared := m.options.KubeCloudShared; {
	case m.parts.routes == nil || !shared.ConfigureCloudRoutes:
		return nil, nil
	case strings.TrimSpace(shared.ClusterCIDR) == "":
		return nil, errors.New("[Routes] enabled = true needs --cluster-cidr; give the pod range that kube-controller-manager has, such as --cluster-cidr=172.16.0.0/16")
	default:
		return routes.ParseRanges(shared.ClusterCIDR)
	}
}

// routed is a provider that offers routes. Only the route controller sees it.
type routed struct {
	cloudprovider.Interface
	routes *routes.Routes
}

func (r routed) Routes() (cloudprovider.Routes, bool) { return r.routes, true }

// withRoutes gives the framework's route controller something to serve, if pod routes are on.
func (m *manager) withRoutes(construct app.InitFuncConstructor) app.InitFuncConstructor {
	return func(init app.ControllerInitContext, completed *appconfig.CompletedConfig, cloud cloudprovider.Interface) app.InitFunc {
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
			nodes := completed.SharedInformers.Core().V1().Nodes().Lister()
			served := routes.New(p.routes(p.clusterID), nodes, ranges, completed.EventRecorder)
			return construct(init, completed, routed{cloud, served})(ctx, shared)
		}
	}
}
