package servers

import (
	"cmp"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// nicsOf groups a server's addresses by port. The result does not depend on the order of the reply.
func nicsOf(server api.Server) []cloud.NIC {
	type port struct{ network, id string }
	ports := map[port]*cloud.NIC{}
	for network, addresses := range server.Addresses {
		for _, address := range addresses {
			ip, err := netip.ParseAddr(address.Addr)
			if err != nil {
				continue
			}
			key := port{network, cmp.Or(address.PortID, address.MAC)}
			if ports[key] == nil {
				ports[key] = &cloud.NIC{ID: address.PortID, Network: network}
			}
			nic := ports[key]
			nic.Primary = nic.Primary || address.Primary
			if address.Type == "floating" {
				nic.Floating = insert(nic.Floating, ip)
			} else {
				nic.Fixed = insert(nic.Fixed, ip)
			}
		}
	}
	nics := make([]cloud.NIC, 0, len(ports))
	for _, nic := range ports {
		nics = append(nics, *nic)
	}
	slices.SortFunc(nics, compareNICs)
	if len(nics) == 1 {
		for _, group := range server.Groups {
			nics[0].Groups = append(nics[0].Groups, group.ID)
		}
	}

	ip, err := netip.ParseAddr(server.AccessIPv4)
	hasIP := func(n cloud.NIC) bool { return slices.Contains(n.Fixed, ip) || slices.Contains(n.Floating, ip) }
	if err == nil && len(nics) > 0 && !slices.ContainsFunc(nics, hasIP) {
		nics[0].Floating = insert(nics[0].Floating, ip)
	}
	return nics
}

// insert adds ip to a sorted set, in which IPv4 comes first.
func insert(set []netip.Addr, ip netip.Addr) []netip.Addr {
	at, found := slices.BinarySearchFunc(set, ip.Unmap(), netip.Addr.Compare)
	if found {
		return set
	}
	return slices.Insert(set, at, ip.Unmap())
}

func compareNICs(a, b cloud.NIC) int {
	return cmp.Or(
		cmp.Compare(rank(a), rank(b)),
		slices.CompareFunc(a.Fixed, b.Fixed, netip.Addr.Compare),
		slices.CompareFunc(a.Floating, b.Floating, netip.Addr.Compare),
		cmp.Compare(a.Network, b.Network),
		cmp.Compare(a.ID, b.ID),
	)
}

func rank(nic cloud.NIC) int {
	switch {
	case len(nic.Fixed) == 0:
		return 2
	case !nic.Primary:
		return 1
	}
	return 0
}
