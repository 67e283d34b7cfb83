package cloud

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// NodeSet holds every Node, eligible or not. All snapshots share one, and its indexes keep the cost of
// planning a Service independent of the cluster's size. Nobody changes it. The zero value is empty.
type NodeSet struct {
	// All and Eligible are sorted by name, and Zones too.
	All, Eligible []*Node
	Zones         []Zone
	// Outside holds the Nodes that would be eligible if they were in the cloud.
	Outside Zone
	// Revision changes when the Machine or the WrongIPs of a Node have.
	Revision  int
	byAddress map[netip.Addr][]*Node
	machines  map[netip.Addr]MachineState
	wrongNICs map[string]bool
}

// Zone holds the eligible Nodes with one zone label, which may be empty.
type Zone struct {
	Name            string
	Ready, NotReady []*Node
	// outside is set for [NodeSet.Outside], whatever the labels of its Nodes.
	outside bool
}

// Holds reports whether a Node of the zone's set is among the zone's Nodes.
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

// Named returns nil if there is no such Node.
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
func (s NodeSet) IsWrongNIC(id string) bool { return s.wrongNICs[id] }

// CopyNodes copies Nodes out of a set.
func CopyNodes(nodes []*Node) []Node {
	values := make([]Node, len(nodes))
	for i, node := range nodes {
		values[i] = *node
	}
	return values
}
