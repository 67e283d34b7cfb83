package status

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// beginDeletion does what the API server does to a Service with a finalizer.
func (f *fixture) beginDeletion(name string) {
	f.edit(name, func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) })
}

func TestOwnerAndGuestLeak(t *testing.T) {
	orders := [][]string{{"owner", "first", "second"}, {"first", "owner", "second"}, {"second", "first", "owner"}}
	for _, order := range orders {
		for _, gap := range []time.Duration{0, 300 * time.Millisecond} {
			t.Run(fmt.Sprint(order, gap), func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					f.create(f.Service("owner", "elb.eip-auto-create-option", rig.PublicIP))
					f.pass(10 * time.Second)
					for name, port := range map[string]int32{"first": 81, "second": 82} {
						sharer := f.Service(name, "elb.id", r.Cloud.State().LoadBalancers[0].ID)
						sharer.Spec.Ports[0].Port = port
						f.create(sharer)
					}
					f.pass(10 * time.Second)
					for _, name := range order {
						f.requireReady(name)
						f.beginDeletion(name)
						f.pass(gap)
					}
					f.pass(30 * time.Second)
					for _, name := range order {
						require.Empty(t, f.get(name).Finalizers, name)
					}
					require.Empty(t, r.Cloud.Leftovers())
				}, func(o *sim.Options) { o.Latency = 50 * time.Millisecond })
			})
		}
	}
}

func TestAProtectedLoadBalancerGoesOnceItsProtectionIsOff(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.serve("web")
		protect := func(on bool) {
			path := "/v3/{p}/elb/loadbalancers/" + r.Cloud.State().LoadBalancers[0].ID
			r.Console(http.MethodPut, path, "loadbalancer", fmt.Sprintf(`{"deletion_protection_enable":%t}`, on))
		}
		protect(true)
		r.Writes()
		f.beginDeletion("web")
		f.pass(time.Minute)
		f.requireNotReady("web", cloud.ReasonDeleteFailed, "deletion_protection_enable")
		require.Empty(t, r.Writes())
		protect(false)
		f.pass(longEnough)
		require.Empty(t, f.get("web").Finalizers)
		require.Empty(t, r.Cloud.Leftovers())
	})
}
