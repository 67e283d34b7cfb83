package bench

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
)

// dnatSeries creates Services with one port each on one NAT gateway and EIP, and deletes them again.
func dnatSeries(n size) series {
	services := n.of(100)
	// A gateway takes one write at a time. The first follows a read.
	inTurn := chainOf(time.Duration(1 + services))
	creation := func(cloud timings) time.Duration { return inTurn(cloud) + cloud.provision }
	return series{setting{cloud: natGateway{}, nodes: 4}, []work{
		{"dnat", fmt.Sprintf("%d DNAT Services on 4 nodes", services), dnatServices(services), creation},
		{"dnat-delete", fmt.Sprintf("Deleting those %d", services), deleteServices, inTurn},
	}, true}
}

func dnatServices(n int) func(*testEnv) result {
	return func(s *testEnv) result {
		names := serviceNames(n)
		ownPort := func(service *corev1.Service) {
			service.Spec.Ports[0].Port = 8000 + int32(slices.Index(names, service.Name))
		}
		r := s.measure(func() { s.expose(names, firstPortOnly, ownPort) })
		r.remark = fmt.Sprint("Rules on each node: ", s.rulesByNode())
		return r
	}
}

// rulesByNode counts the DNAT rules of each node, the most first.
func (s *testEnv) rulesByNode() []int {
	counts := map[netip.Addr]int{}
	for _, server := range s.servers {
		counts[server.address] = 0
	}
	for _, rule := range s.Cloud.State().DNATRules {
		counts[rule.Target]++
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b int) int { return b - a })
}

// natGateway gives each port of a Service a DNAT rule.
type natGateway struct {
	huawei
	id      string
	address netip.Addr
}

func (g natGateway) prepare(box *sandbox.Sandbox) (cloud, error) {
	gateway, err := box.Cloud.AddNATGateway("nat", "")
	if err != nil {
		return nil, err
	}
	eip, err := box.Cloud.AddEIP(sim.EIPSpec{})
	g.id, g.address = gateway.ID, eip.Address
	return g, err
}

// addServer labels the Node with its subnet, without which the incumbent does not find its interface.
func (natGateway) addServer(box *sandbox.Sandbox, name string) (server, error) {
	return addECSWith(box, sim.ServerSpec{Name: name}, kubelet.Options{Labels: map[string]string{"node.kubernetes.io/subnetid": box.Cloud.DefaultSubnet().ID}})
}

func (g natGateway) annotate(_ *sandbox.Sandbox, service *corev1.Service) {
	harness.Annotate("elb.class", "dnat", "natgateway.id", g.id)(service)
	service.Spec.LoadBalancerIP = g.address.String()
}

func (natGateway) verifyBalancers(box *sandbox.Sandbox, services []exposed) error {
	rules, wanted := box.Cloud.State().DNATRules, 0
	for _, service := range services {
		wanted += len(service.Spec.Ports)
		if err := service.verifyPorts(func(port, nodePort int) error {
			if !slices.ContainsFunc(rules, func(rule sim.DNATRule) bool {
				return rule.ExternalPort == port && rule.InternalPort == nodePort && rule.Status == "ACTIVE" && rule.PublicAddress.String() == service.address &&
					slices.ContainsFunc(service.backends, func(backend server) bool { return backend.address == rule.Target })
			}) {
				return fmt.Errorf("no active rule forwards it from %s to a node", service.address)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if len(rules) != wanted {
		return fmt.Errorf("%d ports have %d rules", wanted, len(rules))
	}
	return nil
}

func TestDNATServicesTakeFewCalls(t *testing.T) {
	services := tenth.of(100)
	s := newTestEnv(t, dnatSeries(tenth).setting, hawser(), timings{})
	toNAT := func(call calls.Call) bool { return call.Service == "nat" }
	got := dnatServices(services)(s)
	require.Equal(t, []int{3, 3, 2, 2}, s.rulesByNode())
	require.Equal(t, services, got.writes(), got.byOperation())
	require.LessOrEqual(t, count(got.calls, toNAT), 7*services, got.byOperation())

	got = deleteServices(s)
	require.Equal(t, services, got.writes(), got.byOperation())
	require.LessOrEqual(t, count(got.calls, toNAT), 7*services, got.byOperation())
}
