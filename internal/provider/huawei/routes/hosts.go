package routes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
)

var (
	errUninitialized = errors.New("the Node is not initialised yet")
	errMayBeReplaced = errors.New("the Node's system UUID has changed, so Hawser waits for the cloud to list a new server")
)

// host is a Node with its server and primary port.
type host struct {
	cloud.RoutedNode
	inventory *inventory.Inventory
	// server is nil if the Node has no server that may be changed.
	server *cloud.Server
	// likelyServer is the id of the server that an uninitialised Node seems to have. It is never written to.
	likelyServer string
	vpcID        string
	port         api.RoutedPort
	// lastRecord is the port that the Node's routes recorded when they were last seen.
	lastRecord string
	err        error
}

func (h *host) nics() (ids []string) {
	if h.server != nil {
		for _, nic := range h.server.NICs {
			ids = append(ids, nic.ID)
		}
	}
	return ids
}

func (h *host) isNextHopOf(route api.Route) bool {
	if h.server == nil {
		return false
	}
	switch route.Type {
	case api.RouteToServer:
		return route.NextHop == h.server.ID
	case api.RouteToNIC:
		return slices.Contains(h.nics(), route.NextHop)
	}
	return false
}

// cannotKeep reports whether the host's route in a table is wrong and cannot be corrected. A server that is merely missing from the
// listing does not count, unless the Node shows that it runs on another.
func (h *host) cannotKeep(route api.Route, t table) bool {
	switch {
	case h.err == nil:
		return h.vpcID != t.vpcID
	case errors.Is(h.err, inventory.ErrDeleted):
		return true
	case h.server != nil:
		return route.NextHop != h.server.ID
	case h.Uninitialized:
		// The route may be that of a deleted Node with the same name and pod CIDR.
		return route.NextHop != h.likelyServer
	}
	return h.inventory.RunsElsewhere(h.Node, route.NextHop)
}

// isUnrelatedTo reports whether nothing ties the host to the route's next hop: it has no server,
// no providerID that names one, and no record of a match.
func (h *host) isUnrelatedTo(route api.Route) bool {
	return h.server == nil && !h.Uninitialized && !h.inventory.Understands(h.ProviderID) && !inventory.RunsOn(h.Node, route.NextHop)
}

// findServers returns the hosts sorted by name.
func (r *Routes) findServers(ctx context.Context, nodes []cloud.RoutedNode) ([]*host, error) {
	var hosts, initialised []*host
	var wanted []cloud.Node
	for _, node := range nodes {
		h := &host{RoutedNode: node, inventory: r.inventory, err: errUninitialized}
		hosts = append(hosts, h)
		if !node.Uninitialized {
			initialised = append(initialised, h)
			wanted = append(wanted, node.Node)
		}
	}
	results, err := r.inventory.Lookup(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for i, h := range initialised {
		h.err = results[i].Err
		if h.err != nil {
			continue
		}
		h.server = results[i].Server
		// The server keeps the routes that it has, since it may merely have been reinstalled.
		if r.inventory.RunsElsewhere(h.Node, h.server.ID) && r.inventory.MayBeReplaced(h.Node, h.server) {
			h.err = errMayBeReplaced
		}
	}
	for _, h := range hosts {
		if !h.Uninitialized {
			continue
		}
		if known := r.inventory.Known(h.Node); known.Err == nil {
			h.likelyServer = known.Server.ID
		}
	}
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts, nil
}

func (r *Routes) findPrimaryPorts(ctx context.Context, hosts []*host) {
	var ids []string
	for _, h := range hosts {
		for _, nic := range primaryCandidates(h.server) {
			ids = append(ids, nic.ID)
		}
	}
	read := r.ports.get(ctx, ids)
	for _, h := range hosts {
		if h.server != nil && !errors.Is(h.err, errMayBeReplaced) {
			h.err = h.choosePort(read)
		}
	}
}

// primaryCandidates returns all interfaces if ECS marks none as primary. Their ports then tell.
func primaryCandidates(server *cloud.Server) []cloud.NIC {
	switch {
	case server == nil:
		return nil
	case len(server.NICs) > 0 && server.NICs[0].Primary:
		return server.NICs[:1]
	}
	return server.NICs
}

func (h *host) choosePort(read map[string]portResult) error {
	candidates := primaryCandidates(h.server)
	err := fmt.Errorf("the cloud calls none of the %d interfaces of server %s primary; check them in the console", len(candidates), h.server.ID)
	for _, nic := range candidates {
		port := read[nic.ID]
		switch {
		case port.err != nil:
			err = port.err
		case port.Binding.Primary || len(candidates) == 1:
			h.vpcID, h.port = nic.Network, port.RoutedPort
			return nil
		}
	}
	return err
}

// extraNextHops returns the secondary NICs to which users have routed their Nodes' pod CIDRs.
func extraNextHops(hosts []*host, tables []table) (ids []string) {
	for _, h := range hosts {
		for _, t := range tables {
			for _, cidr := range h.PodCIDRs {
				route := t.routes[cidr]
				if route.Type == api.RouteToNIC && h.isNextHopOf(route) {
					ids = append(ids, route.NextHop)
				}
			}
		}
	}
	return ids
}
