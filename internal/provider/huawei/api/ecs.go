package api

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// serverPageSize is the most that Open Telekom Cloud advises.
const serverPageSize = 200

// Server is an ECS server.
type Server struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
	Zone   string `json:"OS-EXT-AZ:availability_zone"`
	Flavor struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"flavor"`
	Metadata struct {
		// ChargingMode is 0 for pay-per-use, 1 for yearly or monthly, and 2 for spot.
		ChargingMode string `json:"charging_mode"`
	} `json:"metadata"`
	AccessIPv4 string `json:"accessIPv4"`
	// Addresses is keyed by VPC id. The entries come in no particular order.
	Addresses map[string][]ServerAddress `json:"addresses"`
	// Groups holds the security groups of all ports.
	Groups []model.Ref `json:"security_groups"`
}

// Spot reports whether the server is billed as a spot instance.
func (s Server) Spot() bool { return s.Metadata.ChargingMode == "2" }

// ServerAddress is one address of one of a server's ports.
type ServerAddress struct {
	Addr string `json:"addr"`
	// Type is "fixed" or "floating".
	Type   string `json:"OS-EXT-IPS:type"`
	PortID string `json:"OS-EXT-IPS:port_id"`
	MAC    string `json:"OS-EXT-IPS-MAC:mac_addr"`
	// Primary marks the addresses of the primary NIC, on clouds that report it.
	Primary bool `json:"primary"`
}

// Server reads one server. A deleted one is either NotFound or has the status DELETED.
func (c *Client) Server(ctx context.Context, id string) (Server, error) {
	r := ecs.get("ShowServer", "/v1/{project}/cloudservers/{}", id)
	server, err := one[Server](ctx, c, r, "server", nil)
	if err == nil && !strings.EqualFold(server.ID, id) {
		return Server{}, r.fail(cloud.OutcomeUnknown, "asked for server %s, but the reply is about %q", id, server.ID)
	}
	return server, err
}

var listServers = ecs.get("ListServersDetails", "/v1/{project}/cloudservers/detail")

// Servers lists the project's servers. A deletion during the listing shifts the pages, so a server may be missing from it.
func (c *Client) Servers(ctx context.Context) ([]Server, error) {
	servers, err := inScope(ctx, c, listServers, "servers", func(r call) ([]Server, error) { return c.serverPages(ctx, r) })
	if err == nil {
		c.evidence.noteListing(servers)
	}
	return servers, err
}

func (c *Client) serverPages(ctx context.Context, r call) ([]Server, error) {
	r = r.filtered("limit", strconv.Itoa(serverPageSize))
	var all []Server
	seen := sets.New[string]()
	for number := 1; number <= maxPages; number++ {
		// Despite its name, offset counts pages.
		r.query.Set("offset", strconv.Itoa(number))
		page, err := readUnseen(ctx, c, r, "servers", func(s Server) string { return s.ID }, seen, func(s Server) { all = append(all, s) })
		if err != nil {
			return nil, err
		}
		total, err := unwrap[int](r, page.rest, "count")
		all = slices.Grow(all, max(0, min(total, maxPages*serverPageSize)-len(all)))
		complete := err == nil && page.items < serverPageSize
		if page.unseen == 0 || complete && len(all) >= total {
			return all, nil
		}
	}
	return nil, r.fail(cloud.OutcomeUnknown, "the listing has more than %d pages", maxPages)
}
