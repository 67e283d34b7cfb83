package inventory

import (
	"context"
	"net/netip"
	"time"
)

// AddressesByNIC returns the addresses of every server's interfaces, by the interface's id, from a listing of any age.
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
