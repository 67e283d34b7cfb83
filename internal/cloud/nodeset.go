package cloud

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// NodeSet holds every Node, indexed so that the cost of planning a Service does not grow with the cluster. It is
// read-only and shared by all snapshots. The zero value is empty.
type NodeSet struct {
	// All, Eligible and Zones are sorted by name.
	All, Eligible []*Node
	Zones         []Zone
	// Outside holds the Nodes that would be eligible if they were in the cloud.
	Outside Zone
	// Revision changes whenever a Node's Machine or WrongIPs do.
	Revision  int
	byAddress map[netip.Addr][]*Node
	machines  map[netip.Addr]MachineState
	wrongNICs sets.Set[string]
}

// Zone holds the eligible Nodes with one zone label, which may be empty.
type Zone struct {
	Name            string
	Ready, NotReady []*Node
	outside         bool
}

// Holds reports whether a Node of the same [NodeSet] is in the zone.
func (z *Zone) Holds(node *Node) bool {
	switch {
	case node.Excluded != "":
		return false
	case z.outside:
		return node.Machine == MachineOutside
	}
	return node.Zone == z.Name && node.Machine.Exclusion() == ""
}

func (z *Zone) add(node *Node) {
	if node.Ready {
		z.Ready = append(z.Ready, node)
	} else {
		z.NotReady = append(z.NotReady, node)
	}
}

// NewNodeSet indexes a copy of nodes.
func NewNodeSet(nodes []Node) NodeSet {
	s := NodeSet{All: make([]*Node, len(nodes)), Outside: Zone{outside: true}, byAddress: make(map[netip.Addr][]*Node, len(nodes))}
	for i, node := range nodes {
		s.All[i] = &node
	}
	slices.SortFunc(s.All, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	zones := map[string]Zone{}
	for _, node := range s.All {
		for _, ip := range node.InternalIPs {
			s.byAddress[ip] = append(s.byAddress[ip], node)
		}
		switch {
		case node.Excluded != "":
		case node.Machine == MachineOutside:
			s.Outside.add(node)
		case node.Machine.Exclusion() == "":
			s.Eligible = append(s.Eligible, node)
			zone := zones[node.Zone]
			zone.Name = node.Zone
			zone.add(node)
			zones[node.Zone] = zone
		}
	}
	s.machines, s.wrongNICs = machinesByAddress(s.All), wrongNICs(s.All)
	s.Zones = slices.SortedFunc(maps.Values(zones), func(a, b Zone) int { return strings.Compare(a.Name, b.Name) })
	return s
}

// Named returns the Node with that name, or nil.
func (s NodeSet) Named(name string) *Node {
	if i, ok := slices.BinarySearchFunc(s.All, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) }); ok {
		return s.All[i]
	}
	return nil
}

// At returns the Nodes with that InternalIP. There are several while one replaces another.
func (s NodeSet) At(ip netip.Addr) []*Node { return s.byAddress[ip] }

// MachineAt returns the state of the machine with that address, and [MachineUp] if it is no Node's.
func (s NodeSet) MachineAt(ip netip.Addr) MachineState { return s.machines[ip] }

// IsWrongNIC reports whether an interface belongs to a [Node.WrongServer] that no other Node runs on.
func (s NodeSet) IsWrongNIC(id string) bool { return s.wrongNICs.Has(id) }

// CopyNodes copies Nodes out of a set.
func CopyNodes(nodes []*Node) []Node {
	values := make([]Node, len(nodes))
	for i, node := range nodes {
		values[i] = *node
	}
	return values
}

// wrongNICs returns the ids for [NodeSet.IsWrongNIC].
func wrongNICs(nodes []*Node) sets.Set[string] {
	servers := map[string]*Server{}
	for _, node := range nodes {
		if node.WrongServer != nil {
			servers[node.WrongServer.ID] = node.WrongServer
		}
	}
	for _, node := range nodes {
		if node.Server != nil {
			delete(servers, node.Server.ID)
		}
	}
	ids := sets.New[string]()
	for _, server := range servers {
		for _, nic := range server.NICs {
			ids.Insert(nic.ID)
		}
	}
	return ids
}

// machinesByAddress gives an address that several Nodes share the best of their states.
func machinesByAddress(nodes []*Node) map[netip.Addr]MachineState {
	machines := make(map[netip.Addr]MachineState, len(nodes))
	note := func(machine MachineState, ips []netip.Addr) {
		for _, ip := range ips {
			if other, noted := machines[ip]; !noted || machine < other {
				machines[ip] = machine
			}
		}
	}
	for _, node := range nodes {
		note(node.Machine, node.InternalIPs)
		note(node.Machine, node.NodeIPs)
		note(node.Machine, node.Server.FixedIPs())
		note(MachineMismatched, node.WrongIPs)
	}
	return machines
}
