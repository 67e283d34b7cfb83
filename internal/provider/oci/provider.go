// Package oci is the provider for Oracle Cloud Infrastructure.
package oci

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/lb"
	"hawser.io/hawser/internal/provider/oci/servers"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Traits follow from the role of oracle/oci-cloud-controller-manager, which sees neither pods nor EndpointSlices.
var Traits = cloud.Traits{Settings: spec.Table, EndpointsOptional: true, PodSelector: "component=oci-cloud-controller-manager"}

// Provider implements [cloud.Balancers], [cloud.ScopeExtender], [cloud.Scanner], [cloud.Lister] and [cloud.Diagnoser].
type Provider struct {
	*lb.Balancers
	API       *api.Client
	Inventory *inventory.Inventory
	Servers   *servers.Servers
	config    *config.Config
}

// New makes no call to the cloud.
func New(client *api.Client, cfg *config.Config, timing lb.Timing) *Provider {
	instances := servers.New(client, cfg)
	inv := inventory.New(instances)
	return &Provider{Balancers: lb.New(client, cfg, inv, instances, timing), API: client, Inventory: inv, Servers: instances, config: cfg}
}
