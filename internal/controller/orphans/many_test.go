package orphans_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/sandbox/calls"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// addServices adds Services whose ports count up from 81, so that they fit on one load balancer.
func (a *account) addServices(prefix string, n int, annotations ...string) {
	for i := range n {
		s := a.Service(fmt.Sprint(prefix, "-", i), annotations...)
		s.Spec.Ports[0].Port = int32(81 + i)
		s.Converge()
	}
}

// deleteSlowly deletes a destroyed cluster's resources over a connection on which each call takes a second.
func (a *account) deleteSlowly(ctx context.Context) (report *orphans.Report, lines []string, took time.Duration) {
	d, report := a.destroyed()
	ctx = rig.Intercept(ctx, func(request *http.Request, deliver func(*http.Request) (*http.Response, error)) (*http.Response, error) {
		time.Sleep(time.Second)
		return deliver(request)
	})
	began := time.Now()
	d.Delete(ctx, report, func(line string) { lines = append(lines, line) })
	return report, lines, time.Since(began)
}

func TestOrphansAreDeletedSideBySide(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, a *account) {
		a.addServices("web", 10)
		a.destroyNodes()
		report, lines, took := a.deleteSlowly(a.context())
		require.Empty(t, a.Simulator.Leftovers(), text(report))
		require.False(t, report.Failed(), text(report))
		// In turn, the seven or more calls of each would take over a minute.
		require.Less(t, took, 40*time.Second)
		require.Len(t, lines, 11)
		require.Equal(t, "[0/10] Deleting", lines[0])
		for i, line := range lines[1:] {
			require.Regexp(t, fmt.Sprintf(`^\[%d/10\] Service \w+/web-\d+: deleted$`, i+1), line)
		}
	})
}

func TestOneFailureNeitherStopsNorHidesTheOtherDeletions(t *testing.T) {
	onOCI(t, func(t *testing.T, a *account, r *rig.OCI) {
		a.addServices("web", 3)
		stuck := a.Service("stuck")
		stuck.Converge()
		id := r.Balancer(stuck).ID
		a.destroyNodes()
		mend := a.Simulator.Inject(calls.Fault{Status: http.StatusBadRequest, Match: func(c calls.Call) bool { return c.Write && strings.Contains(c.Path, id) }})
		report, lines, _ := a.deleteSlowly(a.context())
		require.Contains(t, text(report), "Cleaned up: 3. Spared or failed, for the reasons above: 1.")
		require.Contains(t, strings.Join(lines, "\n"), "/stuck: failed")
		require.Len(t, r.Cloud.State().Balancers, 1)
		mend()
		a.requireCleaned()
	})
}

func TestOrphansLeaveAnExistingLBEmpty(t *testing.T) {
	onOCI(t, func(t *testing.T, a *account, r *rig.OCI) {
		r.Console(http.MethodPost, "lb", "/loadBalancers", `{"compartmentId":%q,"displayName":"existing","shapeName":"100Mbps","subnetIds":[%q]}`,
			r.Cloud.CompartmentID(), r.Cloud.BalancerSubnet().ID)
		existing := func() *ocisim.Balancer { return r.Cloud.State().Balancer("existing") }
		a.addServices("sharer", 3, "hawser.io/load-balancer-id", existing().ID)
		require.Len(t, existing().Listeners, 3)
		a.destroyNodes()
		a.requireCleaned()
		require.Empty(t, existing().Listeners)
		require.Empty(t, existing().BackendSets)
	})
}

// shareEverything adds Services that share a load balancer, the cluster's security group and its rules.
func (a huaweiAccount) shareEverything() {
	host := a.Service("host", manageGroup, "true")
	host.Converge()
	a.addServices("sharer", 2, "elb.id", host.Balancer().ID, manageGroup, "true")
	a.addServices("public", 1, newEIP, rig.PublicIP, manageGroup, "true")
}

// interruptEachWrite cancels a deletion after its first write, then after its second, and so on, as Ctrl-C would.
func interruptEachWrite(t *testing.T, on func(*testing.T, func(*account))) {
	for interrupted, allowed := true, int32(1); interrupted; allowed++ {
		on(t, func(a *account) {
			a.destroyNodes()
			ctx, cancel := context.WithCancel(a.context())
			defer cancel()
			var writes atomic.Int32
			unhook := a.Simulator.OnWrite(func(calls.Call) {
				if writes.Add(1) == allowed {
					cancel()
				}
			})
			report, _, _ := a.deleteSlowly(ctx)
			unhook()
			interrupted = ctx.Err() != nil
			if interrupted {
				require.True(a.t, report.Failed(), text(report))
				report = a.clean()
			}
			require.False(a.t, report.Failed(), text(report))
			require.Empty(a.t, a.Simulator.Leftovers(), "after %d writes:\n%s", allowed, text(report))
		})
	}
}

func TestASecondRunFinishesWhatCtrlCHasInterrupted(t *testing.T) {
	t.Run("huawei", func(t *testing.T) {
		interruptEachWrite(t, func(t *testing.T, test func(*account)) {
			onHuawei(t, func(_ *testing.T, a huaweiAccount) { a.shareEverything(); test(a.account) })
		})
	})
	t.Run("oci", func(t *testing.T) {
		interruptEachWrite(t, func(t *testing.T, test func(*account)) {
			onOCI(t, func(_ *testing.T, a *account, r *rig.OCI) { furnishOCI(a, r); test(a) })
		})
	})
}
