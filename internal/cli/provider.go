package cli

import (
	"errors"
	"fmt"

	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/options"

	"hawser.io/hawser/internal/nodes"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/servers"
	"hawser.io/hawser/internal/transport"
)

const providerName = "huaweicloud"

// parts is what the controllers share.
type parts struct {
	config    *config.Config
	api       *api.Client
	inventory *inventory.Inventory
	balancers *huawei.Balancers
	nodes     *nodes.Nodes
	writers   *writers
	serviceFlags
}

// connect builds the parts that need no cluster. It makes no call to the cloud.
func (p *parts) connect(flags *options.CloudProviderOptions) (err error) {
	switch {
	case flags.Name == "":
		return errors.New("--cloud-provider is not set; use --cloud-provider=" + providerName)
	case flags.Name != providerName:
		return fmt.Errorf("--cloud-provider=%q is not a provider of Hawser; use --cloud-provider=%s", flags.Name, providerName)
	case flags.CloudConfigFile == "":
		return errors.New("--cloud-config is not set; name a file with region, access-key and secret-key under [Global]")
	}
	if err := p.check(); err != nil {
		return err
	}
	if p.config, err = config.Load(flags.CloudConfigFile); err != nil {
		return err
	}
	if p.api, err = api.New(p.config, api.WithTuning(transport.Options{Rate: p.cloudQPS})); err != nil {
		return fmt.Errorf("cloud-config %s: %w", flags.CloudConfigFile, err)
	}
	p.inventory = inventory.New(servers.New(p.api, p.config))
	p.balancers = huawei.NewBalancers(p.api, p.config, p.inventory, elb.DefaultTiming)
	return nil
}

// provider is what the framework's own controllers see. It offers no load balancers, because
// Hawser's Service controller replaces the framework's.
type provider struct{ nodes *nodes.Nodes }

func (provider) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (p provider) InstancesV2() (cloudprovider.InstancesV2, bool) { return p.nodes, true }
func (provider) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return nil, false }
func (provider) Instances() (cloudprovider.Instances, bool)       { return nil, false }
func (provider) Zones() (cloudprovider.Zones, bool)               { return nil, false }
func (provider) Clusters() (cloudprovider.Clusters, bool)         { return nil, false }
func (provider) Routes() (cloudprovider.Routes, bool)             { return nil, false }
func (provider) ProviderName() string                             { return providerName }
func (provider) HasClusterID() bool                               { return true }
