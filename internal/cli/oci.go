package cli

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/provider/oci"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/credentials"
	"hawser.io/hawser/internal/provider/oci/lb"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

var ociDriver = &driver{
	name: "oci", traits: oci.Traits, defaults: defaults.Source{Table: spec.Table},
	configPath: "/etc/oci/cloud-provider.yaml", configHelp: "auth or useInstancePrincipals, compartment and loadBalancer, in YAML",
	recognizes: config.Recognizes, inspect: inspectOCI, connect: connectOCI,
}

func inspectOCI(path string) (found inspection, err error) {
	balancer := config.DefaultLoadBalancer()
	if path != "" {
		var cfg *config.Config
		if cfg, err = config.Load(path); err == nil {
			balancer, found.settings, found.warnings = cfg.LoadBalancer, cfg.Effective(), cfg.Warnings
		}
	}
	found.Provider = check.Provider{
		Table:   spec.Table,
		Handles: func(s *corev1.Service, _ *setting.Defaults) bool { return spec.Handles(s, balancer) },
		Service: func(s *corev1.Service, _ *setting.Defaults) ([]setting.Finding, []setting.Effective) {
			return spec.Check(s, balancer)
		},
	}
	return found, err
}

func connectOCI(ctx context.Context, path string, tuning transport.Options) (*connection, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	base, err := transport.NewHTTP(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("OCI_DEFAULT_CERTS_PATH: %w", err)
	}
	var client *api.Client
	if err = credentials.Locate(ctx, cfg); err == nil {
		client, err = api.New(cfg, base, tuning)
	}
	if err != nil {
		return nil, fmt.Errorf("cloud-config %s: %w", path, err)
	}
	provider := oci.New(client, cfg, lb.DefaultTiming)
	return &connection{
		summary: "OCI in " + cfg.Region, warnings: cfg.Warnings, inventory: provider.Inventory, balancers: provider, examiner: provider,
		servers: provider.Servers, surveyors: []cloud.Surveyor{provider},
		follow:    func(ctx context.Context) { credentials.Follow(ctx, path, cfg, client.NewTrial) },
		firstRead: provider.FirstRead,
	}, nil
}
