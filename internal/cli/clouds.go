package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/membership"
	"hawser.io/hawser/internal/setting"
)

// driver is all that the commands know of one cloud.
type driver struct {
	// name is the value of --cloud-provider.
	name   string
	traits cloud.Traits
	// hasRoutes is set if the cloud-config can switch pod routes on.
	hasRoutes bool
	// defaults always has the provider's Table.
	defaults defaults.Source
	// configPath is where the manifests of the controller that it replaces mount the file, and configHelp what that must hold.
	configPath, configHelp string
	// recognizes reports whether a cloud-config is in this cloud's format.
	recognizes func(data []byte) bool
	// inspect reads a cloud-config offline. Without a path, or after an error, the result has the defaults.
	inspect func(path string) (inspection, error)
	// connect makes no call to the cloud's API.
	connect func(ctx context.Context, path string, tuning transport.Options) (*connection, error)
}

// checkConfigNamespace validates the value of --config-namespace.
func (d *driver) checkConfigNamespace(namespace string) error {
	var known []string
	for _, place := range d.defaults.ConfigMaps {
		known = append(known, place.Namespace)
	}
	switch {
	case namespace == "" || slices.Contains(known, namespace):
		return nil
	case len(known) == 0:
		return fmt.Errorf("--config-namespace has no effect with --cloud-provider=%s; remove it", d.name)
	}
	return fmt.Errorf("--config-namespace=%q is not a place of the ConfigMap; use %s", namespace, strings.Join(known, " or "))
}

// inspection is what `hawser check` needs.
type inspection struct {
	check.Provider
	settings []setting.Effective
	warnings []string
}

// connection is a provider that is ready to call its cloud.
type connection struct {
	// summary says where the cloud-config leads.
	summary   string
	warnings  []string
	inventory *inventory.Inventory
	balancers cloud.Balancers
	examiner  cloud.Examiner
	// nodeGroupID is the security group for every Node's server. It may be empty.
	nodeGroupID string
	servers     cloud.Servers
	surveyors   []cloud.Surveyor
	// follow picks up rotated credentials until ctx ends.
	follow func(ctx context.Context)
	// firstRead makes one cheap call.
	firstRead func(ctx context.Context) error

	// The rest is nil where the cloud or its configuration has no such thing.
	networks func(*setting.Defaults) (public, internal []string)
	groups   membership.Groups
	routes   func(clusterID string) cloud.Routes
}

// authenticate comes before a command's other calls. Those run concurrently, and their refusals could lock a wrong key.
func (c *connection) authenticate(ctx context.Context) error {
	err := c.firstRead(ctx)
	if cloud.Is(err, cloud.Unauthenticated) {
		return fmt.Errorf("the cloud refuses the credentials: %w", err)
	}
	return nil
}

// drivers begins with the one that is assumed where nothing tells.
var drivers = []*driver{huaweiDriver, ociDriver}

func driverNames() (names []string) {
	for _, d := range drivers {
		names = append(names, d.name)
	}
	return names
}

func driverNamed(name string) (*driver, error) {
	if i := slices.Index(driverNames(), name); i >= 0 {
		return drivers[i], nil
	}
	remedy := "use --cloud-provider=" + strings.Join(driverNames(), " or --cloud-provider=")
	if name == "" {
		return nil, fmt.Errorf("--cloud-provider is not set; %s", remedy)
	}
	return nil, fmt.Errorf("--cloud-provider=%q is not a provider of Hawser; %s", name, remedy)
}

// driverOf returns the driver whose format a file has, or nil.
func driverOf(path string) *driver {
	data, _ := cloudconfig.Read(path)
	if i := slices.IndexFunc(drivers, func(d *driver) bool { return d.recognizes != nil && d.recognizes(data) }); i >= 0 {
		return drivers[i]
	}
	return nil
}
