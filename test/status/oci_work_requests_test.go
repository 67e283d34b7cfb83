package status

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/sandbox/calls"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// pace is how long OCI takes over a call and over a work request.
type pace struct{ call, work time.Duration }

// onPacedOCI runs the controller with the workers that Oracle's manifest gives it.
func onPacedOCI(t *testing.T, at pace, test func(*testing.T, *fixture, *rig.OCI)) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		f.restartWith(func(o *service.Options) { o.Workers, o.DriftPeriod = 6, time.Hour })
		test(t, f, r)
	}, func(o *ocisim.Options) {
		o.Latency, o.ProvisionTime, o.UpdateTime = at.call, at.work, at.work
		o.CarriesTraffic = func(string) bool { return false }
	})
}

// timeUntil returns how long it takes until holds is true.
func (f *fixture) timeUntil(holds func() bool) time.Duration {
	f.t.Helper()
	began := time.Now()
	for !holds() {
		require.Less(f.t, time.Since(began), longEnough)
		f.pass(50 * time.Millisecond)
	}
	return time.Since(began)
}

// countBackends is true once the work requests have ended with that many backends in all.
func countBackends(f *fixture, r *rig.OCI, want int) func() bool {
	return func() bool {
		if r.Cloud.Busy() {
			return false
		}
		_, backends := f.holds()
		return backends == want
	}
}

// readsOfBalancers leaves out the reads of instances and rules.
func (f *fixture) readsOfBalancers() int {
	return len(slices.DeleteFunc(f.Simulator.Calls(), func(c calls.Call) bool { return c.Write || c.Service == "iaas" }))
}

func TestManyServicesOnOCIWaitForLittleButTheirWorkRequests(t *testing.T) {
	const services, ports = 20, 2
	for _, test := range []struct {
		pace
		createReads, joinReads int
	}{
		{pace{50 * time.Millisecond, 2 * time.Second}, 10, 8},
		{pace{200 * time.Millisecond, 20 * time.Second}, 48, 90},
	} {
		t.Run(test.work.String(), func(t *testing.T) {
			onPacedOCI(t, test.pace, func(t *testing.T, f *fixture, r *rig.OCI) {
				f.Simulator.ResetCalls()
				for i := range services {
					f.create(f.Service(fmt.Sprint("web-", i)).AddPort(corev1.ProtocolTCP, 81))
				}
				served := 0
				took := f.timeUntil(func() bool {
					for served < services && len(f.get(fmt.Sprint("web-", served)).Status.LoadBalancer.Ingress) > 0 {
						served++
					}
					return served == services
				})
				f.pass(time.Minute)
				// The security rules come before the balancers, and a poll may be two seconds late.
				require.LessOrEqual(t, took, test.work+15*test.call+min(test.work/4, 2*time.Second))
				require.LessOrEqual(t, f.readsOfBalancers(), test.createReads)

				// The first change is queued at once, and the second in its turn. After the restart, the balancers are read first.
				for i, restart := range []bool{false, false, true} {
					reads := test.joinReads
					if restart {
						f.restartWith(f.tune)
						f.pass(time.Minute)
						reads += 2 * services
					}
					f.Simulator.ResetCalls()
					f.join(fmt.Sprint("new-", i))
					took := f.timeUntil(countBackends(f, r, services*ports*len(f.Nodes)))
					f.pass(time.Minute)
					require.LessOrEqual(t, took, (test.call+ports*test.work)*11/10)
					require.LessOrEqual(t, f.readsOfBalancers(), reads)
					require.Equal(t, services*ports, f.callsOf("UpdateBackendSet"))
				}
			})
		})
	}
}

// serveThreePorts also adds a Node, which shows the controller how long a change of backends takes.
func (f *fixture) serveThreePorts(kind string) {
	web := f.Service("web", "oci.oraclecloud.com/load-balancer-type", kind, "oci.oraclecloud.com/security-rule-management-mode", "SL-All")
	f.create(web.AddPort(corev1.ProtocolTCP, 81).AddPort(corev1.ProtocolTCP, 82))
	f.pass(time.Minute)
	f.join("first")
	f.pass(3 * time.Minute)
	f.Simulator.ResetCalls()
	f.withdrawals()
}

func TestNodesThatArriveMeanwhileJoinTheNextWorkRequest(t *testing.T) {
	const work, ports, arriving = 20 * time.Second, 3, 8
	for _, kind := range []string{"lb", "nlb"} {
		t.Run(kind, func(t *testing.T) {
			onPacedOCI(t, pace{50 * time.Millisecond, work}, func(t *testing.T, f *fixture, r *rig.OCI) {
				f.serveThreePorts(kind)
				for i := range arriving {
					f.join(fmt.Sprint("new-", i))
					f.pass(work / 2)
				}
				took := f.timeUntil(countBackends(f, r, ports*len(f.Nodes)))
				f.pass(time.Minute)
				// Four work requests run while the Nodes arrive, and then each port needs one at most.
				require.Equal(t, 4+ports, f.callsOf("UpdateBackendSet"))
				require.Less(t, took, ports*work+work/2)
				require.Zero(t, f.withdrawals())
			})
		})
	}
}

func TestAChangeOfBackendsThatWaitsForItsTurnIsNotLost(t *testing.T) {
	for name, disturb := range map[string]func(*fixture, *rig.OCI){
		"restart": func(f *fixture, _ *rig.OCI) { f.restartWith(f.tune) },
		"failure": func(_ *fixture, r *rig.OCI) { r.Cloud.FailWork(ocisim.WorkFault{Times: 1}) },
		"refusal": func(f *fixture, _ *rig.OCI) {
			f.Simulator.Inject(calls.Fault{Operation: "UpdateBackendSet", Status: http.StatusConflict, Times: 2})
		},
		"a quicker cloud": func(_ *fixture, r *rig.OCI) { r.Cloud.SetWorkTime(time.Second, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			onPacedOCI(t, pace{50 * time.Millisecond, 20 * time.Second}, func(t *testing.T, f *fixture, r *rig.OCI) {
				f.serveThreePorts("lb")
				f.join("new")
				f.pass(5 * time.Second)
				require.Equal(t, 1, f.callsOf("UpdateBackendSet"))
				disturb(f, r)
				require.Less(t, f.timeUntil(countBackends(f, r, 3*len(f.Nodes))), 90*time.Second)
				f.pass(time.Minute)
				f.requireReady("web")
			})
		})
	}
}

func TestAQueuedChangeKeepsTheOldBackendsUntilANewOneServes(t *testing.T) {
	onPacedOCI(t, pace{50 * time.Millisecond, 20 * time.Second}, func(t *testing.T, f *fixture, r *rig.OCI) {
		f.serveThreePorts("lb")
		old := slices.Clone(f.Nodes)
		f.join("new")
		f.pass(5 * time.Second)
		for _, node := range old {
			f.exclude(node.Name)
		}
		f.pass(13 * time.Second)
		writes := f.Simulator.Writes()
		require.Len(t, writes, 2)
		require.Equal(t, len(f.Nodes), strings.Count(writes[1].Body, "ipAddress"))
		f.timeUntil(countBackends(f, r, 3))
	})
}
