package status

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const (
	fastCheck    = "every 1 s, timeout 3 s, 1 to pass"
	lastingCheck = "every 5 s, timeout 3 s, 3 to pass"
)

func onEveryELB(t *testing.T, test func(*testing.T, *probed, *rig.Rig)) {
	t.Run("shared", func(t *testing.T) { probedOnHuawei(t, sim.HuaweiCloud, "shared", test) })
	t.Run("dedicated", func(t *testing.T) { probedOnHuawei(t, sim.HuaweiCloud, "dedicated", test) })
	t.Run("otc", func(t *testing.T) { probedOnHuawei(t, sim.OTC, "dedicated", test) })
}

// checkOf describes the cloud's only health check.
func checkOf(r *rig.Rig) string {
	monitors := r.Cloud.State().Monitors
	require.Len(r.T, monitors, 1)
	return fmt.Sprintf("every %d s, timeout %d s, %d to pass", monitors[0].Delay, monitors[0].Timeout, monitors[0].MaxRetries)
}

// openNow creates the public Service web, and returns within a second after it is ready.
func (p *probed) openNow(annotations ...string) {
	p.create(p.Service("web", p.kind...).Annotate(p.public...).Annotate(annotations...))
	p.within(time.Minute, "an address", func() bool { return len(p.get("web").Status.LoadBalancer.Ingress) > 0 })
	p.requireReady("web")
	p.withdrawals()
	p.client.Events.TakeTexts()
	p.Simulator.ResetCalls()
}

// requireFastProbeEndsQuietly lets that much time pass, in which one write must end the fast probe, and checks that no other follows.
func (p *probed) requireFastProbeEndsQuietly(r *rig.Rig, within time.Duration) {
	p.t.Helper()
	p.pass(within)
	require.Equal(p.t, lastingCheck, checkOf(r))
	p.pass(3 * driftPeriod)
	require.Equal(p.t, 1, p.callsOf("UpdateHealthMonitor"))
	require.Len(p.t, p.Simulator.Writes(), 1)
	require.Zero(p.t, p.withdrawals())
	require.Empty(p.t, p.events(cloud.ReasonDriftRepaired))
}

func TestANewPoolIsProbedFastUntilAMemberIsHealthy(t *testing.T) {
	onEveryELB(t, func(t *testing.T, p *probed, r *rig.Rig) {
		p.rarelyCheckDrift()
		p.openNow()
		require.Equal(t, fastCheck, checkOf(r))
		report, text := p.plan()
		require.Empty(t, report.Services[0].Steps, text)

		p.answerOn(p.probePort(), "node-1")
		p.pass(time.Second)
		at := r.Cloud.State().EIPs[0].Address
		_, err := p.InternetClient().Get(fmt.Sprintf("http://%s/", at))
		require.NoError(t, err, "a member gets traffic a second after it has begun to answer")

		p.Simulator.ResetCalls()
		p.requireFastProbeEndsQuietly(r, 5*time.Second)
		require.Len(t, p.Simulator.Calls(), 1+p.pages, "the write rests on the reading that makes the Service healthy")
		require.True(t, p.isHealthy())

		// A pool that has served is never probed fast again.
		p.answerOn(p.probePort())
		p.pass(probeTime)
		p.stop()
		p.start()
		p.join("node-4")
		p.pass(2 * time.Minute)
		require.Equal(t, 1, p.callsOf("UpdateHealthMonitor"))
	})
}

func TestAPoolWithoutAHealthyMemberIsProbedFastForAMinute(t *testing.T) {
	probedOnHuawei(t, sim.HuaweiCloud, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
		p.rarelyCheckDrift()
		p.openNow()
		p.pass(55 * time.Second)
		require.Equal(t, fastCheck, checkOf(r))
		p.requireFastProbeEndsQuietly(r, 10*time.Second)
		require.LessOrEqual(t, p.callsOf("ListMembers"), 7, "the write starts no further readings")
	})
}

func TestTheNextLeaderEndsAFastProbe(t *testing.T) {
	for name, c := range map[string]struct {
		healthy []string
		within  time.Duration
	}{
		"with a healthy member": {[]string{"node-1"}, time.Second},
		"without one":           {nil, time.Minute + driftPeriod},
	} {
		t.Run(name, func(t *testing.T) {
			probedOnHuawei(t, sim.OTC, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
				p.answerOn(p.probePort(), c.healthy...)
				p.openNow()
				p.stop()
				require.Equal(t, fastCheck, checkOf(r))
				report, text := p.plan()
				require.Len(t, report.Services[0].Steps, len(c.healthy), text)
				p.start()
				p.requireFastProbeEndsQuietly(r, c.within)
			})
		})
	}
}

func TestARefusalToEndAFastProbeShowsAndIsRetried(t *testing.T) {
	probedOnHuawei(t, sim.HuaweiCloud, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
		mend := r.Cloud.Inject(sim.Fault{Operation: "UpdateHealthMonitor", Status: http.StatusBadRequest})
		p.answerOn(p.probePort(), "node-1")
		p.openNow()
		p.pass(10 * time.Second)
		p.requireNotReady("web", cloud.ReasonUpdateFailed, "update health check TCP:80 (delay 1 -> 5, retries 1 -> 3)")
		requireNodeFollowed(p.fixture, r, "node-3")
		mend()
		p.pass(driftPeriod)
		p.requireReady("web")
		require.Equal(t, lastingCheck, checkOf(r))
	})
}

func TestAUsersHealthCheckAppliesFromTheStart(t *testing.T) {
	for option, want := range map[string]string{
		`{"delay":5}`:                 lastingCheck,
		`{"max_retries":2}`:           "every 5 s, timeout 3 s, 2 to pass",
		`{"delay":1,"max_retries":1}`: fastCheck,
	} {
		t.Run(option, func(t *testing.T) {
			probedOnHuawei(t, sim.HuaweiCloud, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
				p.answerOn(p.probePort(), "node-1")
				p.openNow("elb.health-check-option", option)
				p.pass(3 * driftPeriod)
				require.Equal(t, want, checkOf(r))
				require.Empty(t, p.Simulator.Writes())
			})
		})
	}
}
