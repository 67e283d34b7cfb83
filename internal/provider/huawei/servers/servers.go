// Package servers presents ECS servers to the core, which matches them to Nodes.
package servers

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Servers implements [cloud.Servers] for one project.
type Servers struct {
	client  *api.Client
	config  *config.Config
	subnets *cache.Value[[]model.Subnet]
	catalog *catalog.Catalog
}

// New returns the servers of the client's project.
func New(client *api.Client, cfg *config.Config) *Servers {
	return &Servers{client: client, config: cfg, subnets: cache.New(client.Subnets), catalog: catalog.New(client)}
}

// List returns the servers of all VPCs, since the configured VPC id may be wrong.
func (s *Servers) List(ctx context.Context) ([]*cloud.Server, error) {
	listed, err := s.client.Servers(ctx)
	if err != nil {
		return nil, err
	}
	servers := make([]*cloud.Server, 0, len(listed))
	for _, server := range listed {
		servers = append(servers, s.convert(server))
	}
	s.applyFilter(ctx, servers...)
	return servers, nil
}

// Get reads one server. It is Gone if ECS itself says that it is deleted or does not exist.
func (s *Servers) Get(ctx context.Context, id string) (*cloud.Server, error) {
	server, err := s.client.Server(ctx, id)
	if cloud.Is(err, cloud.NotFound) {
		return &cloud.Server{ID: id, Power: cloud.Gone, MayBeHidden: true}, nil
	}
	if err != nil {
		return nil, err
	}
	converted := s.convert(server)
	s.applyFilter(ctx, converted)
	return converted, nil
}

// ServerID parses the providerIDs of cloud-provider-huaweicloud and of the OpenStack controller.
// It requires a UUID. ECS reports any other id as not found, which would delete the Node.
func (*Servers) ServerID(providerID string) (string, bool) {
	const uuidLength = 36
	providerID = strings.ToLower(providerID)
	start := len(providerID) - uuidLength
	if start < 0 || !isPrefix(providerID[:start]) || uuid.Validate(providerID[start:]) != nil {
		return "", false
	}
	return providerID[start:], true
}

// isPrefix reports whether text may come before the server's id in a providerID.
func isPrefix(text string) bool {
	if rest, isOpenStack := strings.CutPrefix(text, "openstack://"); isOpenStack {
		_, afterRegion, found := strings.Cut(rest, "/")
		return found && afterRegion == ""
	}
	return text == "" || text == "huaweicloud://" || text == "huaweicloud:///"
}

// ProviderIDSchemes returns the schemes that mean this cloud, even if the rest of the id is malformed.
func (*Servers) ProviderIDSchemes() []string { return []string{"huaweicloud", "openstack"} }

// ProviderID is by default the bare server id, which the cluster autoscaler's Huawei provider expects.
func (s *Servers) ProviderID(serverID string) string { return s.config.ProviderIDPrefix + serverID }

// ProviderIDOnly reports whether servers must be found by providerID only.
func (s *Servers) ProviderIDOnly() bool { return s.config.ProviderIDOnly }

func (s *Servers) convert(server api.Server) *cloud.Server {
	if powerOf(server.Status) == cloud.Gone {
		return &cloud.Server{ID: server.ID, Power: cloud.Gone}
	}
	return &cloud.Server{
		ID:     server.ID,
		Name:   server.Name,
		Zone:   server.Zone,
		Region: s.config.Region,
		Type:   cmp.Or(server.Flavor.ID, server.Flavor.Name),
		Power:  powerOf(server.Status),
		Spot:   server.Spot(),
		NICs:   nicsOf(server),
	}
}

func powerOf(status string) cloud.Power {
	switch status {
	case "DELETED":
		return cloud.Gone
	// A soft-deleted server is in the recycle bin and can come back.
	case "SHUTOFF", "SOFT_DELETED", "SHELVED", "SHELVED_OFFLOADED", "PAUSED", "SUSPENDED":
		return cloud.Stopped
	}
	return cloud.Running
}
