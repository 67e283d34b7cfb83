package bench

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
)

var withRoutes = setting{cloud: routedVPC{}, nodes: 1, args: []string{"--cluster-cidr=172.20.0.0/16"}}

// routesSeries runs without the incumbent, which keeps no routes.
func routesSeries(n size) series {
	nodes := n.of(190)
	return series{withRoutes, []work{{"routes", fmt.Sprintf("Routes for %d new Nodes", nodes), routedNodes(nodes), routesFloor(nodes)}}, false}
}

// routesFloor is this chain: list the servers, read each port, update the table, and update each port.
// With many Nodes, the two calls for each port wait at the rate limit instead.
func routesFloor(nodes int) floor {
	return func(cloud timings) time.Duration { return max(4*cloud.latency, 2*cloud.latency+atClientLimit(2*nodes)) }
}

// routedNodes starts right after the routes of the first Node were written, which is the worst time.
func routedNodes(n int) func(*testEnv) result {
	return func(s *testEnv) result {
		s.await("the first routes", s.verifyRoutes)
		servers := s.addServers(n)
		return s.measureUntil(func() { s.register(servers) }, s.verifyRoutes)
	}
}

// verifyRoutes also checks that the pods of each Node can be reached, that the Node says so, and that there is no other route.
func (s *testEnv) verifyRoutes() error {
	if err := s.verify(); err != nil {
		return err
	}
	routes := s.Cloud.RouteTables()[0].Routes
	if len(routes) != len(s.servers) {
		return fmt.Errorf("%d Nodes have %d routes", len(s.servers), len(routes))
	}
	for _, server := range s.Cloud.State().Servers {
		node, err := s.nodes.Get(server.Name)
		if err != nil {
			return err
		}
		if err := verifyRouted(node, server, routes); err != nil {
			return fmt.Errorf("the Node %s: %w", node.Name, err)
		}
	}
	return nil
}

func verifyRouted(node *corev1.Node, server sim.Server, routes []sim.Route) error {
	_, unavailable := nodeutil.GetNodeCondition(&node.Status, corev1.NodeNetworkUnavailable)
	switch {
	case !slices.ContainsFunc(routes, func(r sim.Route) bool { return r.NextHop == server.ID && r.Destination.String() == node.Spec.PodCIDR }):
		return errors.New("it has no route")
	case !slices.Contains(server.NICs[0].AddressPairs, sim.AddressPair{IPAddress: "1.1.1.1/0"}):
		return errors.New("its source/destination check is on")
	case unavailable == nil || unavailable.Status != corev1.ConditionFalse:
		return errors.New("its condition NetworkUnavailable is not false")
	}
	return nil
}

// routedVPC has pod routes switched on, and gives each Node a pod CIDR.
type routedVPC struct {
	huawei
	servers *byte
}

func (routedVPC) prepare(*sandbox.Sandbox) (cloud, error) { return routedVPC{servers: new(byte)}, nil }

func (v routedVPC) configLines(box *sandbox.Sandbox) []string {
	return append(v.huawei.configLines(box), "[Routes]", "enabled = true")
}

func (v routedVPC) addServer(box *sandbox.Sandbox, name string) (server, error) {
	*v.servers++
	cidr := netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 20, *v.servers, 0}), 24)
	return addECSWith(box, sim.ServerSpec{Name: name}, kubelet.Options{PodRanges: []netip.Prefix{cidr}})
}
