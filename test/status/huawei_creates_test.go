package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestCreatesHoldBackends(t *testing.T) {
	slowCloud := func(o *sim.Options) { o.Latency, o.ProvisionTime = 50*time.Millisecond, 3*time.Second }
	t.Run("100 public Services", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			f.create(f.Service("web"))
			f.pass(driftPeriod)
			pool := r.Cloud.State().Pools[0].ID
			for i := range 100 {
				f.create(f.Service(fmt.Sprint("new-", i), "elb.eip-auto-create-option", rig.PublicIP))
				f.pass(time.Millisecond)
			}
			f.pass(time.Second)
			require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{}))
			f.pass(followTime)
			assert.Len(t, slices.DeleteFunc(r.Cloud.State().Members, func(m sim.Member) bool { return m.PoolID != pool }), 2)
		}, slowCloud, rig.ClosedSecurityGroup)
	})
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run("40 DNAT Services on "+string(profile), func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				gateway := addNATGateway(t, r)
				createForwarded(f, r, gateway, "web", 1)
				f.pass(driftPeriod)
				before, node := r.Cloud.State().DNATRules[0], forwardedNode(r)
				// The first create hangs with whatever lock it holds.
				r.Cloud.Inject(sim.Fault{Operation: "CreateDnatRule", Hang: true, Times: 1})
				createForwarded(f, r, gateway, "new", 40)
				f.pass(time.Second)
				require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), node, metav1.DeleteOptions{}))
				f.pass(followTime)
				assert.True(t, slices.ContainsFunc(r.Cloud.State().DNATRules, func(rule sim.DNATRule) bool {
					return rule.EIPID == before.EIPID && rule.Target != before.Target
				}), "the rule has moved")
			}, slowCloud, func(o *sim.Options) { o.Profile = profile })
		})
	}
	t.Run("a sharer beside an owner whose write hangs", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			f.create(f.Service("host"))
			f.pass(driftPeriod)
			sharer := f.Service("guest", "elb.id", r.Cloud.State().LoadBalancers[0].ID)
			sharer.Spec.Ports[0].Port = 81
			f.create(sharer)
			f.pass(driftPeriod)
			defer r.Cloud.Inject(sim.Fault{Operation: "UpdateListener", Hang: true})()
			f.restrict("host", "198.51.100.0/24")
			f.pass(time.Second)
			require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{}))
			f.pass(followTime)
			sharerPort := int(sharer.Spec.Ports[0].NodePort)
			assert.Len(t, slices.DeleteFunc(r.Cloud.State().Members, func(m sim.Member) bool { return m.Port != sharerPort }), 2)
		})
	})
}
