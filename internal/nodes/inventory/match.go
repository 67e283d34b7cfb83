package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// The ways in which a Node can fail to have exactly one server.
var (
	ErrNoServer  = errors.New("no server matches the Node")
	ErrAmbiguous = errors.New("more than one server matches the Node")
	// ErrUnseen is ErrNoServer for a server that is [cloud.Server.Unseen].
	ErrUnseen = fmt.Errorf("%w", ErrNoServer)
	// ErrDeleted is ErrNoServer for a server that the cloud itself shows in a deleted state.
	ErrDeleted = fmt.Errorf("%w", ErrNoServer)
	// ErrOutside is ErrNoServer for a Node that is [Inventory.Outside].
	ErrOutside = fmt.Errorf("%w, since it is outside this cloud", ErrNoServer)
	// ErrMismatch is ErrNoServer for a Node whose providerID or addresses lead to another machine.
	// Nothing is written to that machine, and no traffic goes to the Node's addresses.
	ErrMismatch = fmt.Errorf("%w", ErrNoServer)
)

// index is one listing. It is never changed once callers can see it.
type index struct {
	byID map[string]*cloud.Server
	// deleted holds the ids of the servers that are listed as deleted, and in no other map.
	deleted map[string]bool
	// byName is keyed in lower case, the only case that a Node's name can have.
	byName map[string][]*cloud.Server
	byHost map[string][]*cloud.Server
	byIP   map[netip.Addr][]*cloud.Server
	home   string
	took   time.Duration
}

func newIndex(servers []*cloud.Server) *index {
	x := &index{
		byID:    make(map[string]*cloud.Server, len(servers)),
		byName:  make(map[string][]*cloud.Server, len(servers)),
		deleted: map[string]bool{},
		byHost:  map[string][]*cloud.Server{},
		byIP:    make(map[netip.Addr][]*cloud.Server, len(servers)),
	}
	for _, server := range servers {
		if server.Power == cloud.Gone {
			x.deleted[server.ID] = true
			continue
		}
		x.byID[server.ID] = server
		name := strings.ToLower(server.Name)
		x.byName[name] = append(x.byName[name], server)
		for _, host := range server.Hostnames {
			x.byHost[strings.ToLower(host)] = append(x.byHost[strings.ToLower(host)], server)
		}
		for _, nic := range server.NICs {
			for _, ip := range slices.Concat(nic.Fixed, nic.Floating) {
				x.byIP[ip] = append(x.byIP[ip], server)
			}
		}
	}
	return x
}

// match finds the server of a Node whose providerID does not name one.
func (x *index) match(node cloud.Node) (*cloud.Server, error) {
	// Names and addresses can repeat and a UUID cannot, so a hit settles it. A miss proves nothing:
	// no cloud promises that the machine's UUID is the server's id.
	if server := x.byID[strings.ToLower(node.SystemUUID)]; server != nil {
		return server, nil
	}
	ips := addressesOf(node)
	var addressed []*cloud.Server
	for _, ip := range ips {
		addressed = append(addressed, x.byIP[ip]...)
	}
	named := x.byName[node.Name]
	if host, _, _ := strings.Cut(node.Name, "."); len(named) == 0 {
		named = x.byHost[host]
	}

	candidates := slices.Concat(addressed, named)
	slices.SortFunc(candidates, func(a, b *cloud.Server) int { return strings.Compare(a.ID, b.ID) })
	candidates = slices.Compact(candidates)
	for _, prefer := range []func(*cloud.Server) bool{
		func(s *cloud.Server) bool { return slices.Contains(addressed, s) && slices.Contains(named, s) },
		x.isHome,
		func(s *cloud.Server) bool { return slices.Contains(addressed, s) },
		func(s *cloud.Server) bool { return s.Name == node.Name },
	} {
		if slices.ContainsFunc(candidates, prefer) {
			candidates = slices.DeleteFunc(candidates, func(s *cloud.Server) bool { return !prefer(s) })
		}
	}

	switch len(candidates) {
	case 0:
		return nil, fmt.Errorf("%w: tried %s on %d servers; give the kubelet --provider-id=SERVER_ID or its server's "+
			"address as --node-ip, and check the region and project in the cloud-config", ErrNoServer, tried(node, ips), len(x.byID))
	case 1:
		return candidates[0], nil
	}
	return nil, fmt.Errorf("%w: tried %s and found %s; give the kubelet --provider-id=SERVER_ID, or set the Node's spec.providerID",
		ErrAmbiguous, tried(node, ips), describe(candidates))
}

func (x *index) isHome(server *cloud.Server) bool {
	return x.home != "" && slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return nic.Network == x.home })
}

// addressesOf returns the addresses that can identify the Node. Its name is never resolved.
func addressesOf(node cloud.Node) []netip.Addr {
	ips := slices.Clone(node.NodeIPs)
	if ip, err := netip.ParseAddr(node.Name); err == nil {
		ips = append(ips, ip)
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.DeleteFunc(slices.Compact(ips), func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() })
}

func tried(node cloud.Node, ips []netip.Addr) string {
	var clues []string
	for _, ip := range ips {
		clues = append(clues, "address "+ip.String())
	}
	clues = append(clues, fmt.Sprintf("name %q", node.Name))
	if node.SystemUUID != "" {
		clues = append(clues, fmt.Sprintf("system UUID %q", node.SystemUUID))
	}
	return strings.Join(clues, ", ")
}

func describe(servers []*cloud.Server) string {
	const most = 5
	var parts []string
	for _, server := range servers[:min(most, len(servers))] {
		parts = append(parts, fmt.Sprintf("%s (%q)", server.ID, server.Name))
	}
	if len(servers) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(servers)-most))
	}
	return strings.Join(parts, ", ")
}
