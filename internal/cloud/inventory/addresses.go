package inventory

import (
	"context"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// Outsiders returns, by address, the servers that belong to none of the Nodes. It omits an address that a Node's server
// shares.
func (inv *Inventory) Outsiders(ctx context.Context, nodes []*cloud.Node, notBefore time.Time) (map[netip.Addr]*cloud.Server, error) {
	x, _, err := inv.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	ours := sets.New[*cloud.Server]()
	for _, node := range nodes {
		if server, err := inv.match(x, *node); err == nil {
			ours.Insert(server)
		}
	}
	outsiders := map[netip.Addr]*cloud.Server{}
	for address, servers := range x.byIP {
		if !ours.HasAny(servers...) {
			outsiders[address] = servers[0]
		}
	}
	return outsiders, nil
}

// AddressesByNIC returns the fixed addresses by interface id, from a listing of any age.
func (inv *Inventory) AddressesByNIC(ctx context.Context) (map[string][]netip.Addr, error) {
	x, _, err := inv.listing.Get(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	addresses := map[string][]netip.Addr{}
	for _, server := range x.byID {
		for _, nic := range server.NICs {
			addresses[nic.ID] = nic.Fixed
		}
	}
	return addresses, nil
}
