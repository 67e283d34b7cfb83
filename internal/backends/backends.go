// Package backends decides which nodes or pods receive a Service's traffic. It is pure, and the same
// for every cloud.
package backends

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// Mode says what the backends are.
type Mode int

const (
	// AllNodes sends traffic to the node port of every eligible node.
	AllNodes Mode = iota
	// PodHosts sends traffic to the node port of the nodes that run a ready pod.
	PodHosts
	// HostPorts sends traffic to those nodes too, but to the pods' own port.
	HostPorts
	// Pods sends traffic to the pods' own addresses.
	Pods
)

// Request describes one port of a Service.
type Request struct {
	Mode Mode
	Port corev1.ServicePort
	// Probed is false when no health check would take a dead node out of rotation.
	Probed bool
	// Limit caps the number of nodes in mode AllNodes. Zero is no cap.
	Limit int
	// Current holds the snapshot's nodes that are backends already, so that a subset keeps them.
	Current []*cloud.Node
	// Unusable reports nodes that the provider cannot use, so that a subset passes over them. It may be nil.
	Unusable func(*cloud.Node) bool
}

// Backend is a node or a pod.
type Backend struct {
	// Node is set unless the mode is Pods. The provider knows which of its addresses the cloud accepts.
	Node *cloud.Node
	// Address and Pod are set in mode Pods.
	Address netip.Addr
	Pod     string
	Port    int
	// Pods counts the ready pods behind the backend.
	Pods int
	// Leaving backends run only terminating pods. They finish what they have and should get nothing new.
	Leaving bool
	// Gated is a pod that turns ready once the load balancer finds it healthy.
	Gated bool
}

// Selection is the answer to a request.
type Selection struct {
	Backends []Backend
	// Eligible counts the nodes that a subset was drawn from.
	Eligible int
	// WhyEmpty gives cause and remedy when no backend can take new traffic.
	WhyEmpty string
}

// Select picks the backends of one port.
func Select(s *cloud.Snapshot, r Request) Selection {
	var selection Selection
	switch r.Mode {
	case AllNodes:
		selection = allNodes(s, r)
	case Pods:
		selection = pods(s, r)
	case PodHosts, HostPorts:
		selection = podHosts(s, r)
	}
	if slices.ContainsFunc(selection.Backends, func(b Backend) bool { return !b.Leaving }) {
		selection.WhyEmpty = ""
	}
	return selection
}

const noPods = "the Service has no ready endpoints; check its selector and its pods"

func pods(s *cloud.Snapshot, r Request) Selection {
	selection := Selection{WhyEmpty: noPods}
	for _, e := range s.Endpoints {
		if port := e.Ports[r.Port.Name]; port != 0 && e.State != cloud.EndpointDown {
			selection.Backends = append(selection.Backends, Backend{
				Address: e.Address, Pod: e.Pod, Port: int(port), Pods: 1,
				Leaving: e.State == cloud.EndpointLeaving, Gated: e.State == cloud.EndpointGated,
			})
		}
	}
	return selection
}

// host is a node with the pods of a Service on it.
type host struct {
	ready map[string]bool
	port  int
}

func hostsOf(s *cloud.Snapshot, portName string) map[string]*host {
	hosts := map[string]*host{}
	for _, e := range s.Endpoints {
		port := int(e.Ports[portName])
		if port == 0 || e.State != cloud.EndpointReady && e.State != cloud.EndpointLeaving {
			continue
		}
		h := hosts[e.Node]
		if h == nil {
			h = &host{ready: map[string]bool{}, port: port}
			hosts[e.Node] = h
		}
		if e.State == cloud.EndpointReady {
			// A dual-stack pod is two endpoints, and counts once.
			h.ready[cmp.Or(e.Pod, e.Address.String())] = true
			h.port = port
		}
	}
	return hosts
}

func podHosts(s *cloud.Snapshot, r Request) Selection {
	hosts := hostsOf(s, r.Port.Name)
	var nodes []*cloud.Node
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if node := s.Nodes.Named(name); node != nil {
			nodes = append(nodes, node)
		}
	}
	selection := Selection{WhyEmpty: noPods}
	kept := eligible(nodes, r.Probed)
	if len(nodes) > 0 && len(kept) == 0 {
		selection.WhyEmpty = "no node that runs one of its pods is eligible: " + explain(nodes)
	}
	for _, node := range kept {
		h := hosts[node.Name]
		b := Backend{Node: node, Port: int(r.Port.NodePort), Pods: len(h.ready), Leaving: len(h.ready) == 0}
		if r.Mode == HostPorts {
			b.Port = h.port
		}
		selection.Backends = append(selection.Backends, b)
	}
	return selection
}

func allNodes(s *cloud.Snapshot, r Request) Selection {
	if len(s.Nodes.Eligible) == 0 {
		return Selection{WhyEmpty: "no node is eligible: " + explain(s.Nodes.All)}
	}
	zones, count := eligibleZones(s.Nodes.Zones, r.Probed)
	selection := Selection{Eligible: count}
	var kept []*cloud.Node
	if r.Limit == 0 || count <= r.Limit {
		kept = eligible(s.Nodes.Eligible, r.Probed)
	} else if kept = subset(zones, s.Owner.UID, r); len(kept) == 0 {
		// The provider explains why it can use none.
		kept = eligible(s.Nodes.Eligible, r.Probed)[:r.Limit]
	}
	hosts := hostsOf(s, r.Port.Name)
	selection.Backends = make([]Backend, len(kept))
	for i, node := range kept {
		selection.Backends[i] = Backend{Node: node, Port: int(r.Port.NodePort)}
		if h := hosts[node.Name]; h != nil {
			selection.Backends[i].Pods = len(h.ready)
		}
	}
	return selection
}

// eligible keeps cordoned and NotReady nodes: a health check judges them better and faster than the
// API server can, and a fault of the control plane then moves no traffic.
func eligible(nodes []*cloud.Node, probed bool) []*cloud.Node {
	kept := slices.DeleteFunc(slices.Clone(nodes), func(n *cloud.Node) bool { return n.Excluded != "" })
	if !probed && slices.ContainsFunc(kept, func(n *cloud.Node) bool { return n.Ready }) {
		kept = slices.DeleteFunc(kept, func(n *cloud.Node) bool { return !n.Ready })
	}
	return kept
}

// eligibleZones applies the rule of eligible to whole zones, and counts the nodes that are left.
func eligibleZones(zones []cloud.Zone, probed bool) (kept []cloud.Zone, count int) {
	readyOnly := !probed && slices.ContainsFunc(zones, func(z cloud.Zone) bool { return len(z.Ready) > 0 })
	for _, zone := range zones {
		if readyOnly {
			zone.NotReady = nil
		}
		kept, count = append(kept, zone), count+len(zone.Ready)+len(zone.NotReady)
	}
	return kept, count
}

func explain(nodes []*cloud.Node) string {
	if len(nodes) == 0 {
		return "the cluster has no nodes; add one"
	}
	counts := map[cloud.Exclusion]int{}
	for _, n := range nodes {
		counts[n.Excluded]++
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d of %d %s", counts[reason], len(nodes), reason))
	}
	remedy := "add a node"
	if counts[cloud.ExcludedByLabel] > 0 {
		remedy += ", or run: kubectl label node NAME " + corev1.LabelNodeExcludeBalancers + "-"
	}
	return strings.Join(reasons, ", ") + "; " + remedy
}
