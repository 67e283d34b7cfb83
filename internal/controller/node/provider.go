package node

import cloudprovider "k8s.io/cloud-provider"

// provider offers only InstancesV2, because Hawser replaces the framework's Service and route controllers with its own.
type provider struct {
	name  string
	nodes *Nodes
}

// Provider returns what the framework's own controllers see of the cloud.
func (n *Nodes) Provider(name string) cloudprovider.Interface { return provider{name, n} }

func (provider) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (p provider) InstancesV2() (cloudprovider.InstancesV2, bool) { return p.nodes, true }
func (provider) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return nil, false }
func (provider) Instances() (cloudprovider.Instances, bool)       { return nil, false }
func (provider) Zones() (cloudprovider.Zones, bool)               { return nil, false }
func (provider) Clusters() (cloudprovider.Clusters, bool)         { return nil, false }
func (provider) Routes() (cloudprovider.Routes, bool)             { return nil, false }
func (p provider) ProviderName() string                           { return p.name }
func (provider) HasClusterID() bool                               { return true }
