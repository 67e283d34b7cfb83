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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/controller/service"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// These tests create and delete many public Services at once, so that they share their reads.

const provisionTime = 2 * time.Second

func slowCloud(o *sim.Options) {
	o.Latency, o.ProvisionTime, o.Quotas = 50*time.Millisecond, provisionTime, sim.LiftedQuotas
}

// withDefaultWorkers starts no drift check within the test.
func withDefaultWorkers(o *service.Options) { o.Workers, o.DriftPeriod = 32, time.Hour }

func (f *fixture) createPublic(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("web-", i))
		f.create(f.Service(names[i], f.public...))
	}
	return names
}

func (f *fixture) deleteAll(names []string) {
	for _, name := range names {
		f.edit(name, func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) })
	}
}

func TestManyPublicServicesWaitTogetherAndShareTheirReads(t *testing.T) {
	const services = 50
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.restartWith(withDefaultWorkers)
		reads := func() int { return len(r.Cloud.Calls()) - len(r.Cloud.Writes()) }
		r.Cloud.ResetCalls()
		names := f.createPublic(services)
		// A second round of workers would take two more times to provision.
		f.pass(3*provisionTime + time.Second)
		for _, name := range names {
			f.requireReady(name)
		}
		// By then each has had its members' health read.
		f.pass(6 * time.Second)
		require.Less(t, reads(), 2*services)
		healthReads := slices.DeleteFunc(r.Cloud.Calls(), func(c sim.Call) bool { return c.Write || !strings.HasSuffix(c.Operation, "Members") })
		require.Less(t, len(healthReads), services/2)

		r.Cloud.ResetCalls()
		f.deleteAll(names)
		f.pass(4 * time.Second)
		require.Empty(t, r.Cloud.Leftovers())
		require.Len(t, r.Cloud.Writes(), 4*services)
		require.Less(t, reads(), 11*services/2)
	}, slowCloud)
}

func TestARestartWhileManyAreCreatedOrDeletedDoublesAndLeaksNothing(t *testing.T) {
	const services = 6
	for _, after := range []time.Duration{time.Second, provisionTime + time.Second} {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			f.restartWith(withDefaultWorkers)
			names := f.createPublic(services)
			f.pass(after)
			f.restartWith(withDefaultWorkers)
			f.pass(15 * time.Second)
			for _, name := range names {
				f.requireReady(name)
			}
			require.Len(t, r.Cloud.State().EIPs, services)
			require.Len(t, r.Cloud.State().LoadBalancers, services)

			f.deleteAll(names)
			f.pass(after / 5)
			require.NotEmpty(t, r.Cloud.Leftovers(), "the restart comes too late")
			f.restartWith(withDefaultWorkers)
			f.pass(15 * time.Second)
			require.Empty(t, r.Cloud.Leftovers())
		}, slowCloud)
	}
}

// laterMark makes an object that of a later release, which this one must leave alone.
const laterMark = "hawser/v2 cluster=other"

func TestDeletionsThatShareLaggingListingsSpareWhatHasLostItsMark(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.restartWith(withDefaultWorkers)
		names := f.createPublic(10)
		f.pass(20 * time.Second)
		r.Cloud.SetListLag(time.Hour)
		var spared []string
		for i, lb := range r.Cloud.State().LoadBalancers[:8] {
			id := []string{lb.ID, lb.Listeners[0].ID, lb.Pools[0].ID, lb.EIP.ID}[i%4]
			if kind := []string{"loadbalancer", "listener", "pool", "publicip"}[i%4]; kind == "publicip" {
				r.Console(http.MethodPut, "/v1/{p}/publicips/"+id, kind, `{"alias":"mine"}`)
			} else {
				r.Console(http.MethodPut, "/v3/{p}/elb/"+kind+"s/"+id, kind, fmt.Sprintf(`{"description":%q}`, laterMark))
			}
			spared = append(spared, id)
		}
		f.deleteAll(names)
		f.pass(20 * time.Second)
		left := strings.Join(r.Cloud.Leftovers(), "\n")
		for _, id := range spared {
			require.Contains(t, left, id)
		}
		require.Less(t, len(r.Cloud.State().LoadBalancers), 8, "the others are deleted")
	}, slowCloud)
}

func TestDeletionsThatShareListingsSpareALoadBalancerThatLosesItsMarkMeanwhile(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.restartWith(withDefaultWorkers)
		names := f.createPublic(8)
		f.pass(20 * time.Second)
		resume := r.Cloud.Inject(sim.Fault{Operation: "DeleteListener", Hang: true})
		f.deleteAll(names)
		f.pass(time.Second)
		for _, lb := range r.Cloud.State().LoadBalancers {
			r.Console(http.MethodPut, "/v3/{p}/elb/loadbalancers/"+lb.ID, "loadbalancer", fmt.Sprintf(`{"description":%q}`, laterMark))
		}
		r.Cloud.ResetCalls()
		resume()
		f.pass(time.Second)
		require.True(t, slices.ContainsFunc(r.Cloud.Calls(), func(c sim.Call) bool { return c.Operation == "ListLoadBalancers" }), "no listing was shared")
		f.pass(20 * time.Second)
		require.Len(t, r.Cloud.State().LoadBalancers, len(names))
	}, slowCloud)
}
