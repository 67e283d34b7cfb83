package status

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/legacyregistry"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/rig"
)

// probeTime is how long the default health checks take to notice a change: three probes, ten seconds apart on OCI.
const probeTime = 31 * time.Second

// probed is a balancer whose cloud probes at the real pace, and whose nodes answer when the test says so.
type probed struct {
	*balancer
	onOCI bool
	// pages is the number of calls for a short listing. OTC's end with an empty page.
	pages int
	// doctor is `hawser doctor`, as text.
	doctor   func() string
	programs map[netip.AddrPort]*workload.Server
}

func probedOnHuawei(t *testing.T, profile sim.Profile, class string, test func(*testing.T, *probed, *rig.Rig)) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		doctor := func() string { return runDoctor(f, r) }
		p := &probed{balancer: huaweiBalancer(f, r, "elb.class", class), pages: 1, doctor: doctor, programs: map[netip.AddrPort]*workload.Server{}}
		if profile == sim.OTC {
			p.pages = 2
		}
		test(t, p, r)
	}, func(o *sim.Options) { o.Profile, o.Second = profile, time.Second })
}

func probedOnOCI(t *testing.T, kind string, test func(*testing.T, *probed, *rig.OCI)) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		doctor := func() string { return f.doctor(func() cloud.Diagnoser { return r.Provider }) }
		test(t, &probed{balancer: ociBalancer(f, r, kind), onOCI: true, doctor: doctor, programs: map[netip.AddrPort]*workload.Server{}}, r)
	}, func(o *ocisim.Options) { o.Second = time.Second })
}

func onEveryProbedBalancer(t *testing.T, test func(*testing.T, *probed)) {
	onELB := func(t *testing.T, p *probed, _ *rig.Rig) { test(t, p) }
	t.Run("shared", func(t *testing.T) { probedOnHuawei(t, sim.HuaweiCloud, "shared", onELB) })
	t.Run("dedicated", func(t *testing.T) { probedOnHuawei(t, sim.HuaweiCloud, "dedicated", onELB) })
	t.Run("otc", func(t *testing.T) { probedOnHuawei(t, sim.OTC, "dedicated", onELB) })
	for _, kind := range []string{"lb", "nlb"} {
		t.Run(kind, func(t *testing.T) { probedOnOCI(t, kind, func(t *testing.T, p *probed, _ *rig.OCI) { test(t, p) }) })
	}
}

// The node ports of the first Service of a rig, and the port that [local] gives it for health checks.
const firstNodePort, secondNodePort, localProbePort = 30001, 30002, 32000

// probePort is what the cloud probes for the port TCP 80 of the Service web, under the policy Cluster.
func (p *probed) probePort() uint16 {
	if p.onOCI {
		return rig.KubeProxyPort
	}
	return firstNodePort
}

// answerOn makes a port answer on exactly these Nodes.
func (p *probed) answerOn(port uint16, nodes ...string) {
	for _, node := range p.Nodes {
		at := netip.AddrPortFrom(node.InternalIPs[0], port)
		switch running, wanted := p.programs[at], slices.Contains(nodes, node.Name); {
		case wanted && running == nil:
			program, err := workload.Start(p.Simulator.Network(), workload.Config{Pod: node.Name, TCP: []netip.AddrPort{at}})
			require.NoError(p.t, err)
			p.programs[at] = program
			p.t.Cleanup(program.Kill)
		case !wanted && running != nil:
			running.Kill()
			delete(p.programs, at)
		}
	}
}

// openHealthy creates the Service web on three healthy members, and forgets the events so far.
func (p *probed) openHealthy(edits ...func(*rig.Service)) {
	p.t.Helper()
	p.answerOn(p.probePort(), "node-1", "node-2", "node-3")
	p.open(edits...)
	p.pass(2 * driftPeriod)
	p.requireHealth(metav1.ConditionTrue, cloud.ReasonHealthy, "TCP:80 has 3 of 3 members healthy")
	p.healthEvents()
}

func (f *fixture) health() *metav1.Condition {
	return meta.FindStatusCondition(f.get("web").Status.Conditions, service.ConditionHealthy)
}

func (f *fixture) isHealthy() bool {
	return meta.IsStatusConditionTrue(f.get("web").Status.Conditions, service.ConditionHealthy)
}

func (f *fixture) requireHealth(status metav1.ConditionStatus, reason cloud.Reason, text string) {
	f.t.Helper()
	condition := f.health()
	require.NotNil(f.t, condition)
	require.Equal(f.t, status, condition.Status, condition.Message)
	require.Equal(f.t, string(reason), condition.Reason, condition.Message)
	require.Contains(f.t, condition.Message, text)
}

// within lets time pass until the condition holds.
func (f *fixture) within(limit time.Duration, what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(limit); !holds(); f.pass(time.Second) {
		require.True(f.t, time.Now().Before(deadline), "waited %s for %s; the health is %v", limit, what, f.health())
	}
}

func isHealthEvent(event string) bool {
	return slices.Contains([]cloud.Reason{
		cloud.ReasonHealthy, cloud.ReasonNoHealthyMembers, cloud.ReasonHealthPending, cloud.ReasonNoHealthCheck, cloud.ReasonHealthUnreadable,
	}, cloud.Reason(strings.Fields(event)[1]))
}

// healthEvents returns the type and reason of the events about health, and forgets all events so far.
func (f *fixture) healthEvents() (events []string) {
	for _, event := range f.client.Events.TakeTexts() {
		if isHealthEvent(event) {
			events = append(events, strings.Join(strings.Fields(event)[:2], " "))
		}
	}
	return events
}

// series returns the metrics that name the Service web, by names such as "members TCP 80".
func (f *fixture) series() map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(f.t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			labels := map[string]string{}
			for _, label := range metric.Label {
				labels[label.GetName()] = label.GetValue()
			}
			if labels["namespace"] == namespace && labels["service"] == "web" {
				name := strings.Join([]string{strings.TrimPrefix(family.GetName(), "hawser_service_"), labels["protocol"], labels["port"]}, " ")
				values[strings.TrimSpace(name)] = metric.Gauge.GetValue()
			}
		}
	}
	return values
}

func (f *fixture) requireMemberSeries(healthy, members float64) {
	f.t.Helper()
	require.Equal(f.t, map[string]float64{"ready": 1, "members TCP 80": members, "healthy_members TCP 80": healthy}, f.series())
}

// idleCalls counts the cloud calls of one drift period by operation, and fails if anything is written to a Service.
func (f *fixture) idleCalls() map[string]int {
	f.t.Helper()
	const periods = 2
	f.Simulator.ResetCalls()
	version := f.get("web").ResourceVersion
	f.pass(periods * driftPeriod)
	require.Equal(f.t, version, f.get("web").ResourceVersion, "the status is not written")
	require.Empty(f.t, f.client.Events.TakeTexts())
	calls := map[string]int{}
	for _, call := range f.Simulator.Calls() {
		calls[call.Operation]++
	}
	// These two are read every few minutes, and not by drift checks.
	delete(calls, "ListQuotas")
	delete(calls, "ListSubnets")
	for operation := range calls {
		calls[operation] = (calls[operation] + periods - 1) / periods
	}
	return calls
}

func (f *fixture) callsOf(operation string) (n int) {
	for _, call := range f.Simulator.Calls() {
		if call.Operation == operation {
			n++
		}
	}
	return n
}
