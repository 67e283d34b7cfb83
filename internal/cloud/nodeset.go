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
	byAddress     map[netip.Addr][]*Node
}

// Zone holds the eligible Nodes with one zone label, which may be empty.
type Zone struct {
	Name            string
	Ready, NotReady []*Node
}

// NewNodeSet indexes a copy of nodes.
func NewNodeSet(nodes []Node) NodeSet {
	s := NodeSet{All: make([]*Node, len(nodes)), byAddress: make(map[netip.Addr][]*Node, len(nodes))}
	for i, node := range nodes {
		s.All[i] = &node
	}
	slices.SortFunc(s.All, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	zones := map[string]Zone{}
	for _, node := range s.All {
		for _, ip := range node.InternalIPs {
			s.byAddress[ip] = append(s.byAddress[ip], node)
		}
		if node.Excluded != "" {
			continue
		}
		s.Eligible = append(s.Eligible, node)
		zone := zones[node.Zone]
		if zone.Name = node.Zone; node.Ready {
			zone.Ready = append(zone.Ready, node)
		} else {
			zone.NotReady = append(zone.NotReady, node)
		}
		zones[node.Zone] = zone
	}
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

// Values copies Nodes out of a set.
func Values(nodes []*Node) []Node {
	values := make([]Node, len(nodes))
	for i, node := range nodes {
		values[i] = *node
	}
	return values
}
