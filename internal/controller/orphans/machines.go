package orphans

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// Machine is a server, or else an interface or an address, that a resource of the cluster refers to.
type Machine struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Role is a predicate, such as "is in the network of ...".
	Role    string `json:"role"`
	Running bool   `json:"running"`
	// Ignorable is set if only an address, a network or a shared group points at it, which another cluster may have too.
	Ignorable bool `json:"ignorable,omitempty"`

	guess bool
}

func (m Machine) String() string {
	if m.Name == "" {
		return m.ID + " " + m.Role
	}
	return fmt.Sprintf("server %s (%s) %s", m.Name, m.ID, m.Role)
}

type machineFinder struct {
	servers cloud.Servers
	byID    map[string]*cloud.Server
	byNIC   map[string]*cloud.Server
	byIP    map[netip.Addr][]serverInNetwork
	// byNetwork is keyed by the ids of networks and subnets. The empty key has all servers.
	byNetwork map[string][]*cloud.Server
	found     map[string]Machine
}

type serverInNetwork struct {
	*cloud.Server
	network string
}

// findMachines returns the machines that still exist, running or not.
func findMachines(ctx context.Context, servers cloud.Servers, links []cloud.Link) ([]Machine, error) {
	listed, err := servers.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	f := newMachineFinder(servers, listed)
	// A pod's address or an empty pool leads to no server. If nothing else does either, any server in its network may be a Node.
	nodesUnknown := !slices.ContainsFunc(links, func(l cloud.Link) bool { return !l.Pod && !l.Empty && !l.Guess })
	searched := map[string]bool{}
	for _, link := range links {
		if err := f.follow(ctx, link); err != nil {
			return nil, err
		}
		if nodesUnknown && (link.Pod || link.Empty) && !searched[link.Network] {
			searched[link.Network] = true
			for _, server := range f.byNetwork[link.Network] {
				const role = "is in the network of the cluster's load balancers, whose members do not tell which servers were Nodes"
				f.add(server, cloud.Link{Role: role, Guess: true})
			}
		}
	}
	return slices.SortedFunc(maps.Values(f.found), func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) }), nil
}

func newMachineFinder(servers cloud.Servers, listed []*cloud.Server) *machineFinder {
	f := &machineFinder{
		servers: servers, byID: map[string]*cloud.Server{}, byNIC: map[string]*cloud.Server{},
		byIP: map[netip.Addr][]serverInNetwork{}, byNetwork: map[string][]*cloud.Server{}, found: map[string]Machine{},
	}
	for _, server := range listed {
		f.byID[server.ID] = server
		f.byNetwork[""] = append(f.byNetwork[""], server)
		for _, nic := range server.NICs {
			f.byNIC[nic.ID] = server
			f.byNetwork[nic.Network] = append(f.byNetwork[nic.Network], server)
			f.byNetwork[nic.Subnet] = append(f.byNetwork[nic.Subnet], server)
			for _, address := range nic.Fixed {
				f.byIP[address] = append(f.byIP[address], serverInNetwork{server, nic.Network})
			}
		}
	}
	return f
}

func (f *machineFinder) follow(ctx context.Context, link cloud.Link) error {
	switch {
	case link.Server != "":
		if f.byID[link.Server] == nil {
			// A listing can lag or skip a server.
			server, err := f.servers.Get(ctx, link.Server)
			if err != nil {
				return fmt.Errorf("reading server %s: %w", link.Server, err)
			}
			f.byID[link.Server] = server
		}
		f.add(f.byID[link.Server], link)
	case link.NIC != "" && f.byNIC[link.NIC] != nil:
		f.add(f.byNIC[link.NIC], link)
	case link.NIC != "" && link.Exists:
		f.found[link.NIC] = Machine{ID: link.NIC, Role: link.Role + ", and is an interface of no listed server", Running: true, Ignorable: true}
	case link.Address.IsValid():
		f.followAddress(link)
	case link.NIC == "" && !link.Empty:
		for _, server := range f.byNetwork[cmp.Or(link.Subnet, link.Network)] {
			f.add(server, link)
		}
	}
	return nil
}

func (f *machineFinder) followAddress(link cloud.Link) {
	explained := false
	for _, server := range f.byIP[link.Address] {
		if link.Network == "" || server.network == "" || server.network == link.Network {
			f.add(server.Server, link)
			explained = true
		}
	}
	if link.Healthy && !explained {
		id := link.Address.String()
		f.found[id] = Machine{ID: id, Role: link.Role + ", and passes its health check, which can take a few minutes to fail", Running: true}
	}
}

// add keeps the strongest evidence for each server.
func (f *machineFinder) add(server *cloud.Server, link cloud.Link) {
	m := Machine{
		ID: server.ID, Name: server.Name, Role: link.Role, Running: server.Power == cloud.Running,
		Ignorable: link.Guess || link.Server+link.NIC == "", guess: link.Guess,
	}
	known, seen := f.found[server.ID]
	if server.Power != cloud.Gone && (!seen || known.guess && !m.guess || known.Ignorable && !m.Ignorable) {
		f.found[server.ID] = m
	}
}
