package status

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// gatewayFixture has four Nodes, a NAT gateway with an EIP, and as many workers as the binary.
type gatewayFixture struct {
	*fixture
	rig *rig.Rig
	id  string
	eip sim.EIP
}

func onSlowGateways(t *testing.T, test func(*testing.T, gatewayFixture)) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				r.OwnPrograms = true
				eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
				require.NoError(t, err)
				g := gatewayFixture{f, r, addNATGateway(t, r), eip}
				f.join("node-4")
				f.tune = func(o *service.Options) { o.Workers = 32 }
				g.restart()
				test(t, g)
			}, func(o *sim.Options) {
				o.Profile, o.Latency, o.ProvisionTime = profile, 50*time.Millisecond, 2*time.Second
			})
		})
	}
}

func (g gatewayFixture) restart() {
	g.stop()
	g.Restart()
	g.start()
}

// forwarded returns a Service with count ports, from first on.
func (g gatewayFixture) forwarded(name string, first, count int) *rig.Service {
	s := g.Service(name, "elb.class", "dnat", "natgateway.id", g.id)
	s.Spec.LoadBalancerIP, s.Spec.Ports = g.eip.Address.String(), nil
	for port := first; port < first+count; port++ {
		s.AddPort(corev1.ProtocolTCP, int32(port))
	}
	return s
}

// createMany makes Services with one port each.
func (g gatewayFixture) createMany(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("web-", i))
		g.create(g.forwarded(names[i], 8000+i, 1))
	}
	return names
}

func (g gatewayFixture) requireNoWriteRefused() {
	g.t.Helper()
	require.Empty(g.t, slices.DeleteFunc(g.rig.Cloud.Writes(), func(call sim.Call) bool { return call.Applied }))
}

func TestManyDNATServicesAreQuickAndEvenlySpread(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		names := g.createMany(40)
		g.pass(6 * time.Second)
		for _, name := range names {
			g.requireReady(name)
		}
		require.Equal(t, []int{10, 10, 10, 10}, rulesByNode(g.rig))
		g.requireNoWriteRefused()
		require.Len(t, g.rig.Writes(), len(names))

		require.NoError(t, g.client.CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{}))
		g.pass(followTime)
		require.ElementsMatch(t, []int{0, 13, 13, 14}, rulesByNode(g.rig))
		g.requireNoWriteRefused()
		closed := 0
		for _, operation := range g.rig.Writes() {
			closed += map[string]int{"DeleteDnatRule": 1, "CreateDnatRule": -1}[operation]
			require.LessOrEqual(t, closed, 4, "a rule that is replaced comes back before many others are deleted")
		}

		g.rig.Cloud.ResetCalls()
		g.restart()
		g.pass(5 * time.Second)
		require.Empty(t, g.rig.Writes())

		for _, name := range names {
			g.edit(name, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		}
		g.pass(3 * time.Second)
		require.Empty(t, g.rig.Cloud.State().DNATRules)
		g.requireNoWriteRefused()
	})
}

func TestADNATPortClosesAheadOfManyCreates(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		g.create(g.forwarded("old", 80, 2))
		g.pass(5 * time.Second)
		g.requireReady("old")
		// These take three seconds in turn.
		const creates = 60
		g.createMany(creates)
		g.pass(500 * time.Millisecond)
		g.edit("old", func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[:1] })
		g.pass(1200 * time.Millisecond)
		rules := g.rig.Cloud.State().DNATRules
		require.Less(t, len(rules), creates)
		require.False(t, slices.ContainsFunc(rules, func(rule sim.DNATRule) bool { return rule.ExternalPort == 81 }))
	})
}

func TestARestartAmongManyDNATCreatesDoublesNoRule(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		names := g.createMany(16)
		g.pass(1200 * time.Millisecond)
		require.NotEmpty(t, g.rig.Cloud.State().DNATRules)
		require.Less(t, len(g.rig.Cloud.State().DNATRules), len(names))
		g.restart()
		g.pass(10 * time.Second)
		for _, name := range names {
			g.requireReady(name)
		}
		require.Equal(t, []int{4, 4, 4, 4}, rulesByNode(g.rig))
	})
}

func TestOfDNATServicesThatWantOnePortAtOnceOnlyOneAsksForIt(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		for i := range 12 {
			g.create(g.forwarded(fmt.Sprint("web-", i), 8000+i%4, 1))
		}
		g.pass(driftPeriod)
		g.requireNoWriteRefused()
		require.Equal(t, []int{1, 1, 1, 1}, rulesByNode(g.rig))
		reasons := map[cloud.Reason]int{}
		for i := range 12 {
			reasons[cloud.Reason(g.condition(fmt.Sprint("web-", i)).Reason)]++
		}
		require.Equal(t, 8, reasons[cloud.ReasonPortConflict], reasons)
	})
}

func TestDNATServicesThatFillAGatewayAtOnceGetAllTheirPortsOrNone(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		for i := range 3 {
			g.create(g.forwarded(fmt.Sprint("web-", i), 1000*(i+1), 70))
		}
		g.pass(driftPeriod)
		g.requireNoWriteRefused()
		require.ElementsMatch(t, []int{70, 70, 0, 0}, rulesByNode(g.rig), "the ports of a Service stay together")
	})
}

func TestADNATServiceWhoseCreateFailsKeepsNoOtherFromThePort(t *testing.T) {
	onSlowGateways(t, func(_ *testing.T, g gatewayFixture) {
		failing := g.forwarded("failing", 80, 1)
		defer g.rig.Cloud.Inject(sim.Fault{
			Operation: "CreateDnatRule", Status: http.StatusBadRequest,
			Match: func(call sim.Call) bool { return strings.Contains(call.Body, string(failing.UID)) },
		})()
		g.create(failing)
		g.pass(5 * time.Second)
		g.create(g.forwarded("web", 80, 1))
		g.pass(5 * time.Second)
		g.requireReady("web")
	})
}

// An earlier release put each rule on the node with the lowest CRC-32 of its name and the Service's UID.
func TestUnevenlySpreadDNATRulesStayWhereTheyAre(t *testing.T) {
	onSlowGateways(t, func(t *testing.T, g gatewayFixture) {
		g.stop()
		path := map[sim.Profile]string{sim.HuaweiCloud: "/v2/{p}/dnat_rules", sim.OTC: "/v2.0/dnat_rules"}[g.rig.Cloud.Profile()]
		var names []string
		for i := 0; len(names) < 12; i++ {
			s := g.forwarded(fmt.Sprint("web-", i), 8000+i, 1)
			rank := func(server sim.Server) uint32 { return crc32.ChecksumIEEE([]byte(server.Name + string(s.UID))) }
			server := slices.MinFunc(g.rig.Cloud.State().Servers, func(a, b sim.Server) int { return cmp.Compare(rank(a), rank(b)) })
			if server.Name == "node-1" {
				// One node stays empty, so that any rule would gain from a move.
				continue
			}
			mark := fmt.Sprintf(`{"description":"It is auto-generated by cloud-provider-huaweicloud, do not modify!","hawser":"v1 cluster-1 %s shop/%s"}`, s.UID, s.Name)
			g.rig.Console(http.MethodPost, path, "dnat_rule", fmt.Sprintf(
				`{"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"TCP","external_service_port":%d,"internal_service_port":%d,"port_id":%q,"description":%q}`,
				g.id, g.eip.ID, s.Spec.Ports[0].Port, s.Spec.Ports[0].NodePort, server.NICs[0].ID, mark))
			g.create(s)
			names = append(names, s.Name)
		}
		g.restart()
		g.pass(2 * driftPeriod)
		for _, name := range names {
			g.requireReady(name)
		}
		require.Empty(t, g.rig.Writes())

		g.create(g.forwarded("new", 80, 1))
		g.pass(driftPeriod)
		require.Equal(t, 1, pointingAt(g.rig, "node-1"))
	})
}
