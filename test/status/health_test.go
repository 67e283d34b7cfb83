package status

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// idleOnHuawei is what a drift check reads for its other purposes. pages is the number of calls that a short listing takes.
func idleOnHuawei(pages int) map[string]int {
	return map[string]int{
		"ListLoadBalancers": pages, "ListListeners": pages, "ListPools": pages, "ListAllMembers": pages, "ListHealthMonitors": pages,
		"ListCertificates": 1, "ListIpGroups": 1, "ListPublicips": 1, "ListPorts": 2, "ShowQuota": 1, "ShowSecurityGroup": 1,
	}
}

func TestMembersThatGoDownShowWithinOneDriftPeriod(t *testing.T) {
	onEveryProbedBalancer(t, func(t *testing.T, p *probed) {
		p.setPods(false, 1)
		p.openHealthy()
		p.requireMemberSeries(3, 3)
		idle := p.idleCalls()
		troubled := maps.Clone(idle)
		if p.onOCI {
			require.Equal(t, 1, idle["ListLoadBalancerHealths"]+idle["ListNetworkLoadBalancerHealths"])
			require.Zero(t, idle["GetBackendSetHealth"])
			troubled["GetBackendSetHealth"] = 1
		} else {
			require.Equal(t, idleOnHuawei(p.pages), idle)
		}

		p.answerOn(p.probePort(), "node-1", "node-2")
		p.pass(probeTime + driftPeriod)
		p.requireHealth(metav1.ConditionTrue, cloud.ReasonHealthy, "TCP:80 has 2 of 3 members healthy")
		p.requireMemberSeries(2, 3)
		require.Empty(t, p.healthEvents())

		p.answerOn(p.probePort())
		p.pass(probeTime + driftPeriod)
		p.requireHealth(metav1.ConditionFalse, cloud.ReasonNoHealthyMembers, "TCP:80 has 0 of 3 members healthy")
		p.requireReady("web")
		p.requireMemberSeries(0, 3)
		require.Equal(t, []string{"Warning NoHealthyMembers"}, p.healthEvents())
		require.Equal(t, troubled, p.idleCalls())
		report := p.doctor()
		require.Contains(t, report, "3 of 3 fail the health check")
		require.Regexp(t, `FAILED .* node port: .*does not answer`, report)

		p.answerOn(p.probePort(), "node-3")
		p.pass(probeTime + driftPeriod)
		p.requireHealth(metav1.ConditionTrue, cloud.ReasonHealthy, "TCP:80 has 1 of 3 members healthy")
		require.Equal(t, []string{"Normal HealthyMembers"}, p.healthEvents())
	})
}

// rarelyCheckDrift leaves it to the readings that follow a change.
func (f *fixture) rarelyCheckDrift() {
	f.stop()
	f.tune = func(o *service.Options) { o.DriftPeriod = time.Hour }
	f.start()
}

func TestANewServiceTurnsHealthyWithItsMembers(t *testing.T) {
	onEveryProbedBalancer(t, func(t *testing.T, p *probed) {
		p.rarelyCheckDrift()
		p.answerOn(p.probePort(), "node-1", "node-2", "node-3")
		p.create(p.Service("web", p.kind...))
		p.within(2*time.Minute, "an address", func() bool { return len(p.get("web").Status.LoadBalancer.Ingress) > 0 })
		p.Simulator.ResetCalls()
		p.within(probeTime, "healthy members", p.isHealthy)
		p.pass(5 * time.Minute)
		require.Equal(t, []string{"Normal HealthyMembers"}, p.healthEvents())
		require.LessOrEqual(t, p.callsOf("ListMembers")+p.callsOf("GetBackendSetHealth"), 3*max(1, p.pages))

		// A restart changes nothing, and so reads nothing more.
		version := p.get("web").ResourceVersion
		p.stop()
		require.Empty(t, p.series(), "only the leader reports")
		p.Simulator.ResetCalls()
		p.start()
		p.pass(5 * time.Minute)
		require.Equal(t, version, p.get("web").ResourceVersion)
		require.Zero(t, p.callsOf("ListMembers")+p.callsOf("GetBackendSetHealth"))
		require.Empty(t, p.healthEvents())
	})
}

func TestANewServiceWithoutPodsIsDownUntilTheyCome(t *testing.T) {
	onEveryProbedBalancer(t, func(t *testing.T, p *probed) {
		p.rarelyCheckDrift()
		p.open()
		p.pass(5 * time.Minute)
		p.requireHealth(metav1.ConditionFalse, cloud.ReasonNoHealthyMembers, "0 of 3")
		require.Equal(t, []string{"Warning NoHealthyMembers"}, p.healthEvents())
		p.Simulator.ResetCalls()
		p.pass(5 * time.Minute)
		require.Zero(t, p.callsOf("ListMembers")+p.callsOf("GetBackendSetHealth"), "the extra readings have ended")

		p.answerOn(p.probePort(), "node-1", "node-2", "node-3")
		p.setPods(false, 1)
		p.within(probeTime+15*time.Second, "healthy members", p.isHealthy)
		require.Equal(t, []string{"Normal HealthyMembers"}, p.healthEvents())
	})
}

func TestNodesWithoutPodsAreNotUnhealthyUnderThePolicyLocal(t *testing.T) {
	onEveryProbedBalancer(t, func(t *testing.T, p *probed) {
		p.setPods(false, 1)
		p.answerOn(localProbePort, "node-2")
		p.open(local)
		p.pass(2 * driftPeriod)
		p.requireHealth(metav1.ConditionTrue, cloud.ReasonHealthy, "TCP:80 has 1 of 1 members healthy")
		p.requireMemberSeries(1, 1)
		require.Equal(t, []string{"Normal HealthyMembers"}, p.healthEvents())

		// A rollout moves the pod.
		p.setPods(false, 1, 2)
		p.answerOn(localProbePort, "node-2", "node-3")
		p.pass(probeTime)
		p.setPods(false, 2)
		p.answerOn(localProbePort, "node-3")
		p.pass(probeTime + driftPeriod)
		p.requireMemberSeries(1, 1)
		require.Empty(t, p.healthEvents())

		// A node that has a pod and fails does count.
		p.setPods(false, 2, 3)
		p.pass(probeTime + driftPeriod)
		p.requireMemberSeries(1, 2)
	})
}

func TestOnePortThatIsDownMakesTheServiceUnhealthy(t *testing.T) {
	probedOnHuawei(t, sim.HuaweiCloud, "dedicated", func(t *testing.T, p *probed, _ *rig.Rig) {
		p.answerOn(secondNodePort, "node-1")
		p.openHealthy(func(s *rig.Service) { s.AddPort(corev1.ProtocolTCP, 443) })
		p.answerOn(secondNodePort)
		p.pass(probeTime + driftPeriod)
		p.requireHealth(metav1.ConditionFalse, cloud.ReasonNoHealthyMembers, "TCP:443 has 0 of 3 members healthy, TCP:80 has 3 of 3")
		require.Equal(t, map[string]float64{
			"ready": 1, "members TCP 80": 3, "healthy_members TCP 80": 3, "members TCP 443": 3, "healthy_members TCP 443": 0,
		}, p.series())

		p.edit("web", func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[:1] })
		p.within(10*time.Second, "the port to go", p.isHealthy)
		p.requireMemberSeries(3, 3)
	})
}

func TestWithoutAHealthCheckTheHealthIsUnknown(t *testing.T) {
	requireUnknown := func(p *probed, members float64) {
		p.requireReady("web")
		p.requireHealth(metav1.ConditionUnknown, cloud.ReasonNoHealthCheck, "TCP:80 has no health check")
		require.Equal(p.t, map[string]float64{"ready": 1, "members TCP 80": members}, p.series())
	}
	t.Run("switched off", func(t *testing.T) {
		probedOnHuawei(t, sim.OTC, "dedicated", func(t *testing.T, p *probed, _ *rig.Rig) {
			p.openHealthy()
			p.annotate("web", "kubernetes.io/elb.health-check-flag", "off")
			p.pass(10 * time.Second)
			requireUnknown(p, 3)
			require.Equal(t, []string{"Normal NoHealthCheck"}, p.healthEvents())
		})
	})
	t.Run("dnat", func(t *testing.T) {
		probedOnHuawei(t, sim.HuaweiCloud, "dnat", func(t *testing.T, p *probed, r *rig.Rig) {
			eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
			require.NoError(t, err)
			p.open(annotated("natgateway.id", addNATGateway(t, r)), func(s *rig.Service) { s.Spec.LoadBalancerIP = eip.Address.String() })
			p.pass(4 * driftPeriod)
			requireUnknown(p, 1)
			require.Empty(t, p.healthEvents())
		})
	})
}

func TestHealthThatIsNotReadIsNotClaimed(t *testing.T) {
	onEveryProbedBalancer(t, func(t *testing.T, p *probed) {
		p.openHealthy()
		p.annotate("web", setting.PausedKey, "true")
		p.pass(4 * driftPeriod)
		p.requireHealth(metav1.ConditionUnknown, cloud.ReasonPaused, "paused")
		require.Equal(t, map[string]float64{"ready": 1}, p.series())
		p.annotate("web", setting.PausedKey, "false")
		p.within(10*time.Second, "a reading", p.isHealthy)
		require.Equal(t, []string{"Normal HealthyMembers"}, p.healthEvents())
		p.pass(driftPeriod)

		mend := p.Simulator.Inject(calls.Fault{Status: http.StatusServiceUnavailable})
		p.pass(driftPeriod + 10*time.Second)
		require.True(t, p.isHealthy(), "one failed drift check changes nothing")
		p.pass(3 * driftPeriod)
		p.requireHealth(metav1.ConditionUnknown, cloud.ReasonHealthUnreadable, "3 drift checks")
		require.Equal(t, map[string]float64{"ready": 1}, p.series())
		mend()
		p.within(2*driftPeriod, "a reading", p.isHealthy)
		require.Equal(t, []string{"Normal HealthUnreadable", "Normal HealthyMembers"}, p.healthEvents())

		p.edit("web", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		p.pass(2 * time.Minute)
		require.Empty(t, p.get("web").Status.Conditions)
		require.Empty(t, p.series())
	})
}

func TestWithoutTheListingOfHealthOCIReadsEachBackendSet(t *testing.T) {
	probedOnOCI(t, "lb", func(_ *testing.T, p *probed, r *rig.OCI) {
		p.openHealthy()
		r.Cloud.Inject(calls.Fault{Operation: "ListLoadBalancerHealths", Hang: true})
		p.answerOn(p.probePort())
		p.pass(probeTime + driftPeriod + 10*time.Second)
		p.requireHealth(metav1.ConditionFalse, cloud.ReasonNoHealthyMembers, "0 of 3")
	})
}
