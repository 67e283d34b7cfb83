package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// index is one listing. Its servers are immutable once published.
type index struct {
	byID map[string]*cloud.Server
	// deleted holds the ids that are listed as deleted. They are in no other map.
	deleted map[string]bool
	// byName is keyed in lower case, like Node names.
	byName map[string][]*cloud.Server
	byHost map[string][]*cloud.Server
	byIP   map[netip.Addr][]*cloud.Server

	home    cloud.HomeNetwork
	started time.Time
	// took is how long the listing lasted, capped if it hung.
	took time.Duration

	mu       sync.Mutex
	evidence *evidence
}

func newIndex(servers []*cloud.Server, started time.Time) *index {
	x := &index{
		started: started,
		byID:    make(map[string]*cloud.Server, len(servers)),
		deleted: map[string]bool{},
		byName:  make(map[string][]*cloud.Server, len(servers)),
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
			host = strings.ToLower(host)
			x.byHost[host] = append(x.byHost[host], server)
		}
		for _, nic := range server.NICs {
			for _, ip := range slices.Concat(nic.Fixed, nic.Floating) {
				x.byIP[ip] = append(x.byIP[ip], server)
			}
		}
	}
	return x
}

// lists reports whether the listing shows the server, even as deleted.
func (x *index) lists(id string) bool { return x.byID[id] != nil || x.deleted[id] }

// fit ranks how well a server matches a Node.
type fit int

const (
	fitsNothing fit = iota
	fitsName
	fitsAddress
	// fitsBoth equals fitsName | fitsAddress.
	fitsBoth
	// fitsID is a server that the Node names by id.
	fitsID
)

type candidate struct {
	*cloud.Server
	fit fit
}

func (c candidate) String() string { return fmt.Sprintf("%s (%q)", c.ID, c.Name) }

// candidates returns the servers that have one of the Node's addresses or its name, the best fit first.
func (x *index) candidates(node cloud.Node) []candidate {
	fits := map[*cloud.Server]fit{}
	for _, ip := range addressesOf(node) {
		for _, server := range x.byIP[ip] {
			fits[server] = fitsAddress
		}
	}
	for _, server := range x.named(node.Name) {
		fits[server] |= fitsName
	}
	var found []candidate
	for server, fit := range fits {
		found = append(found, candidate{server, fit})
	}
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.fit, a.fit), cmp.Compare(a.ID, b.ID)) })
	return found
}

// hasNameAndAddress also counts the InternalIPs, which an initialised Node got from its matched server.
func (x *index) hasNameAndAddress(server *cloud.Server, node cloud.Node) bool {
	node.NodeIPs = slices.Concat(node.NodeIPs, node.InternalIPs)
	return slices.Contains(x.candidates(node), candidate{server, fitsBoth})
}

func (x *index) named(name string) []*cloud.Server {
	if servers := x.byName[name]; len(servers) > 0 {
		return servers
	}
	host, _, _ := strings.Cut(name, ".")
	return x.byHost[host]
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

// networkOf returns the network of the server's primary interface. It is empty where the cloud hides it.
func networkOf(server *cloud.Server) string {
	if len(server.NICs) == 0 {
		return ""
	}
	return server.NICs[0].Network
}

func hasInterfaceIn(server *cloud.Server, network string) bool {
	return network != "" && slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return nic.Network == network })
}
