package providers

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

var ociProvider = &Provider{
	Name: "oci", Traits: oci.Traits, Defaults: defaults.Source{Table: spec.Table},
	ConfigPath: "/etc/oci/cloud-provider.yaml", configHelp: "auth or useInstancePrincipals, compartment and loadBalancer, in YAML",
	recognizes: config.Recognizes, Inspect: inspectOCI, connect: connectOCI,
}

func inspectOCI(path string) (check.Provider, error) {
	balancer := config.DefaultLoadBalancer()
	found := check.Provider{
		Table:   spec.Table,
		Handles: func(s *corev1.Service, _ *setting.Defaults) bool { return spec.Handles(s, balancer) },
		Service: func(s *corev1.Service, _ *setting.Defaults) ([]setting.Finding, []setting.Effective) {
			return spec.Check(s, balancer)
		},
	}
	if path == "" {
		return found, nil
	}
	cfg, err := config.Load(path)
	if err == nil {
		balancer = cfg.LoadBalancer
		found.Settings = cfg.Effective()
		found.Warnings = cfg.Warnings
	}
	return found, err
}

func connectOCI(ctx context.Context, path string, tuning transport.Options) (*Connection, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	base, err := transport.NewHTTP(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("OCI_DEFAULT_CERTS_PATH: %w", err)
	}
	var client *api.Client
	err = credentials.Locate(ctx, cfg)
	if err == nil {
		client, err = api.New(cfg, base, tuning)
	}
	if err != nil {
		return nil, fmt.Errorf("cloud-config %s: %w", path, err)
	}
	provider := oci.New(client, cfg, lb.DefaultTiming)
	return &Connection{
		Summary: "OCI in " + cfg.Region, Warnings: cfg.Warnings, Inventory: provider.Inventory, Balancers: provider, Diagnoser: provider,
		Lister: provider, Servers: provider.Servers, Scanners: []cloud.Scanner{provider},
		FollowCredentials: func(ctx context.Context) { credentials.Follow(ctx, path, cfg, client.NewValidator) },
		firstRead:         provider.FirstRead,
	}, nil
}
