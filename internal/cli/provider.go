package cli

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/options"

	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/node"
)

// parts is what the controllers share.
type parts struct {
	*connection
	driver  *driver
	nodes   *node.Nodes
	writers *writers
	// fence is nil without leader election, and in the one-shot commands.
	fence *transport.Fence
	// nodeInformer is the one that the framework starts in the leader.
	nodeInformer cache.SharedIndexInformer
	serviceFlags
}

// connect builds the parts that need no cluster.
func (p *parts) connect(ctx context.Context, flags *options.CloudProviderOptions) (err error) {
	if p.driver, err = driverNamed(flags.Name); err != nil {
		return err
	}
	if flags.CloudConfigFile == "" {
		return fmt.Errorf("--cloud-config is not set; name a file with %s", p.driver.configHelp)
	}
	if other := driverOf(flags.CloudConfigFile); other != nil && other != p.driver {
		return fmt.Errorf("cloud-config %s is one for --cloud-provider=%s; use that, or name a file with %s", flags.CloudConfigFile, other.name, p.driver.configHelp)
	}
	if err := cmp.Or(p.check(), p.driver.checkConfigNamespace(p.configNamespace)); err != nil {
		return err
	}
	p.connection, err = p.driver.connect(ctx, flags.CloudConfigFile, transport.Options{Rate: p.cloudQPS, Fence: p.fence})
	return err
}

// provider is what the framework's own controllers see. It offers no load balancers, because
// Hawser's Service controller replaces the framework's.
type provider struct {
	name  string
	nodes *node.Nodes
}

func (provider) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (p provider) InstancesV2() (cloudprovider.InstancesV2, bool) { return p.nodes, true }
func (provider) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return nil, false }
func (provider) Instances() (cloudprovider.Instances, bool)       { return nil, false }
func (provider) Zones() (cloudprovider.Zones, bool)               { return nil, false }
func (provider) Clusters() (cloudprovider.Clusters, bool)         { return nil, false }
func (provider) Routes() (cloudprovider.Routes, bool)             { return nil, false }
func (p provider) ProviderName() string                           { return p.name }
func (provider) HasClusterID() bool                               { return true }
