// Package providers chooses a cloud by name and connects to it. It is the only package that imports a provider.
// To add a cloud, describe it in a file here and list it in [All].
package providers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/setting"
)

// All lists the providers, the default first.
var All = []*Provider{huaweiProvider, ociProvider}

// Provider describes one cloud.
type Provider struct {
	// Name is the value of --cloud-provider.
	Name   string
	Traits cloud.Traits
	// HasRoutes is set if the cloud-config can switch pod routes on.
	HasRoutes bool
	// Defaults has a Table even if the provider reads no ConfigMap.
	Defaults defaults.Source
	// ConfigPath is where the previous controller's manifests mount the cloud-config.
	ConfigPath string
	// Inspect reads a cloud-config offline. Without a path, or after an error, the result has the defaults.
	Inspect func(path string) (check.Provider, error)

	// alias is another previous controller's value of --cloud-provider, if there is one.
	alias string
	// configHelp says what the cloud-config must hold.
	configHelp string
	// recognizes reports whether a cloud-config is in this cloud's format. It is nil for the default provider.
	recognizes func(data []byte) bool
	connect    func(ctx context.Context, path string, tuning transport.Options) (*Connection, error)
}

// Names returns the values of --cloud-provider.
func Names() (names []string) {
	for _, p := range All {
		names = append(names, p.Name)
	}
	return names
}

// Named returns the provider that --cloud-provider names.
func Named(name string) (*Provider, error) {
	if i := slices.IndexFunc(All, func(p *Provider) bool { return name == p.Name || name != "" && name == p.alias }); i >= 0 {
		return All[i], nil
	}
	remedy := "use --cloud-provider=" + strings.Join(Names(), " or --cloud-provider=")
	if name == "" {
		return nil, fmt.Errorf("--cloud-provider is not set; %s", remedy)
	}
	return nil, fmt.Errorf("--cloud-provider=%q is not a provider of Hawser; %s", name, remedy)
}

// ForFile returns the provider whose format a cloud-config has, else the default.
func ForFile(path string) *Provider {
	data, _ := cloudconfig.Read(path)
	for _, p := range All {
		if p.recognizes != nil && p.recognizes(data) {
			return p
		}
	}
	return All[0]
}

// CheckFile validates --cloud-config without parsing the file.
func (p *Provider) CheckFile(path string) error {
	if path == "" {
		return fmt.Errorf("--cloud-config is not set; name a file with %s", p.configHelp)
	}
	if other := ForFile(path); other != p && other != All[0] {
		return fmt.Errorf("cloud-config %s is one for --cloud-provider=%s; use that, or name a file with %s", path, other.Name, p.configHelp)
	}
	return nil
}

// CheckConfigNamespace validates --config-namespace.
func (p *Provider) CheckConfigNamespace(namespace string) error {
	var known []string
	for _, place := range p.Defaults.ConfigMaps {
		known = append(known, place.Namespace)
	}
	switch {
	case namespace == "" || slices.Contains(known, namespace):
		return nil
	case len(known) == 0:
		return fmt.Errorf("--config-namespace has no effect with --cloud-provider=%s; remove it", p.Name)
	}
	return fmt.Errorf("--config-namespace=%q is not a place of the ConfigMap; use %s", namespace, strings.Join(known, " or "))
}

// Flags are shared by the controllers and the commands.
type Flags struct {
	CloudConfig, ClusterName, ClusterID, ConfigNamespace string
}

// Connect builds the cloud's clients. It makes no call to the cloud's API.
func (p *Provider) Connect(ctx context.Context, flags Flags, tuning transport.Options) (*Connection, error) {
	if flags.ClusterID != "" {
		if err := cloud.CheckClusterID(flags.ClusterID); err != nil {
			return nil, fmt.Errorf("--cluster-id: %w", err)
		}
	}
	if err := p.CheckConfigNamespace(flags.ConfigNamespace); err != nil {
		return nil, err
	}
	c, err := p.connect(ctx, flags.CloudConfig, tuning)
	if err != nil {
		return nil, err
	}
	c.Provider = *p
	c.Defaults.Namespace = flags.ConfigNamespace
	c.flags = flags
	return c, nil
}

// Connection is a provider that is ready to call its cloud. The controllers and the commands share it, so that a
// command shows what the controller would do.
type Connection struct {
	Provider
	// Summary names the cloud and the region, and Warnings are about the cloud-config.
	Summary   string
	Warnings  []string
	Inventory *inventory.Inventory
	Balancers cloud.Balancers
	Diagnoser cloud.Diagnoser
	Lister    cloud.Lister
	Servers   cloud.Servers
	Scanners  []cloud.Scanner
	// FollowCredentials picks up rotated credentials until ctx ends.
	FollowCredentials func(ctx context.Context)
	// Networks and Routes are nil if the cloud or its configuration has no such feature.
	Networks func(*setting.Defaults) (public, internal []string)
	Routes   func(clusterID string) cloud.Routes

	flags       Flags
	groups      securitygroup.Groups
	nodeGroupID string
	// firstRead makes one cheap call.
	firstRead func(ctx context.Context) error
}

// Authenticate must precede a command's concurrent calls, since many refusals at once could get the key locked.
func (c *Connection) Authenticate(ctx context.Context) error {
	if err := c.firstRead(ctx); cloud.Is(err, cloud.Unauthenticated) {
		return fmt.Errorf("the cloud refuses the credentials: %w", err)
	}
	return nil
}

// ViewOptions configures the informers behind Service snapshots.
func (c *Connection) ViewOptions(client kubernetes.Interface, nodes cache.SharedIndexInformer, watcher *defaults.Watcher) view.Options {
	return view.Options{
		Client: client, Nodes: nodes, Servers: c.Inventory, Defaults: watcher, Balancers: c.Balancers,
		Traits: c.Traits, ClusterName: c.flags.ClusterName, ClusterID: c.flags.ClusterID,
	}
}

// SecurityGroupOptions configures the Nodes' security group.
func (c *Connection) SecurityGroupOptions(client kubernetes.Interface) securitygroup.Options {
	return securitygroup.Options{Client: client, Servers: c.Inventory, Groups: c.groups, GroupID: c.nodeGroupID}
}
