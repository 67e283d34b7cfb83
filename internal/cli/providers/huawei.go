package providers

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/credentials"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/routes"
	"hawser.io/hawser/internal/provider/huawei/servers"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

var huaweiProvider = &Provider{
	Name: "huaweicloud", alias: "opentelekomcloud", Traits: huawei.Traits, HasRoutes: true,
	Defaults: defaults.Source{
		Table: spec.Table, ConfigMaps: spec.ConfigMaps,
		Lease: types.NamespacedName{Namespace: handover.Namespace, Name: handover.LeaseName},
	},
	ConfigPath: "/etc/config/cloud-config", configHelp: "region, access-key and secret-key under [Global]",
	Inspect: inspectHuawei, connect: connectHuawei,
}

func inspectHuawei(path string) (check.Provider, error) {
	found := check.Provider{Table: spec.Table, ConfigMaps: spec.ConfigMaps, Handles: spec.Handles, Service: spec.Check}
	if path == "" {
		return found, nil
	}
	cfg, err := config.Load(path)
	if err == nil {
		found.Settings = cfg.Effective()
		found.Warnings = cfg.Warnings
		found.Service = func(s *corev1.Service, d *setting.Defaults) ([]setting.Finding, []setting.Effective) {
			return spec.Input{Service: s, Defaults: d, Config: cfg.LoadBalancer}.Check()
		}
	}
	return found, err
}

func connectHuawei(_ context.Context, path string, tuning transport.Options) (*Connection, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	client, err := api.New(cfg, api.WithTuning(tuning))
	if err != nil {
		return nil, fmt.Errorf("cloud-config %s: %w", path, err)
	}
	ecs := servers.New(client, cfg)
	inv := inventory.New(ecs)
	balancers := huawei.NewBalancers(client, cfg, inv, elb.DefaultTiming)
	diagnoser := huawei.NewDiagnoser(client, cfg, balancers)
	c := &Connection{
		Summary: fmt.Sprintf("%s in %s", cfg.Profile, cfg.Region), Warnings: cfg.Warnings,
		Inventory: inv, Balancers: balancers, Diagnoser: diagnoser, Networks: spec.Networks,
		Lister: huawei.NewLister(balancers), Servers: ecs, Scanners: huawei.Scanners(client, cfg, balancers),
		groups: firewall.NewPortGroups(client), nodeGroupID: cfg.SecurityGroupID,
		FollowCredentials: func(ctx context.Context) { credentials.Follow(ctx, path, cfg, client.NewValidator) },
		firstRead:         diagnoser.FirstRead,
	}
	if cfg.Routes {
		c.Routes = func(clusterID string) cloud.Routes {
			return routes.New(client, inv, routes.Options{ClusterID: clusterID, TableIDs: cfg.RouteTableIDs, Timing: routes.DefaultTiming})
		}
	}
	return c, nil
}
