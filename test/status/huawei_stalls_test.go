package status

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestOneUnreadableObject(t *testing.T) {
	for operation, firstID := range map[string]func(sim.State) string{
		"ShowLoadBalancer": func(s sim.State) string { return s.LoadBalancers[0].ID },
		"ShowListener":     func(s sim.State) string { return s.Listeners[0].ID },
		"ShowPool":         func(s sim.State) string { return s.Pools[0].ID },
		"ShowPublicip":     func(s sim.State) string { return s.LoadBalancers[0].EIP.ID },
		"ShowIpGroup":      func(s sim.State) string { return s.IPGroups[0].ID },
		"ShowCertificate":  func(s sim.State) string { return s.Certificates[0].ID },
		"ShowDnatRule":     func(s sim.State) string { return s.DNATRules[0].ID },
	} {
		t.Run(operation, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				gateway := addNATGateway(t, r)
				eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
				require.NoError(t, err)
				// From now on listings lack what is created.
				r.Cloud.SetListLag(time.Hour)
				forward := func(name string, port int32) {
					s := f.Service(name, "elb.class", "dnat", "natgateway.id", gateway)
					s.Spec.LoadBalancerIP, s.Spec.Ports[0].Port = eip.Address.String(), port
					f.create(s)
				}
				owner := "owner"
				if operation == "ShowDnatRule" {
					forward(owner, 80)
				} else {
					createRichService(f, owner)
				}
				f.pass(10 * time.Second)
				f.requireReady(owner)
				id := firstID(r.Cloud.State())
				f.create(f.Service("other"))
				forward("other-dnat", 81)
				f.pass(10 * time.Second)

				mend := r.Cloud.Inject(sim.Fault{
					Operation: operation, Status: http.StatusNotFound, Code: "Proxy.0404",
					Match: func(call sim.Call) bool { return strings.HasSuffix(call.Path, id) },
				})
				f.events("")
				before := r.Cloud.Leftovers()
				f.pass(driftPeriod)
				assert.Len(t, f.events(cloud.ReasonSyncFailed), 1, "the owner alone is told")
				assert.Equal(t, before, r.Cloud.Leftovers())

				forward("new-dnat", 82)
				f.edit(owner, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
				f.pass(driftPeriod)
				f.requireReady("new-dnat")
				assert.NotEmpty(t, f.get(owner).Finalizers)

				mend()
				r.Cloud.SetListLag(0)
				f.pass(2 * driftPeriod)
				assert.Empty(t, f.get(owner).Finalizers)
				assert.NotContains(t, strings.Join(r.Cloud.Leftovers(), " "), id)
			})
		})
	}
}

func TestFallbackLatches(t *testing.T) {
	const minutes = 5 * time.Minute
	for name, status := range map[string]int{"403": http.StatusForbidden, "APIGW.0101": http.StatusNotFound} {
		t.Run("batches after "+name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				r.Cloud.Inject(sim.Fault{Operation: "BatchCreateMembers", Status: status, Times: 1})
				f.create(f.Service("first"))
				f.pass(minutes)
				require.Contains(t, r.Writes(), "CreateMember")
				f.create(f.Service("second"))
				f.pass(driftPeriod)
				assert.Contains(t, r.Writes(), "BatchCreateMembers")
			})
		})
		t.Run("tags after "+name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				allow := r.Cloud.Inject(sim.Fault{Operation: "ChangeLoadBalancerTags", Status: status})
				f.create(f.Service("web", "elb.class", "shared"))
				f.pass(driftPeriod)
				f.withdrawals()
				f.pass(minutes)
				assert.Empty(t, f.events(cloud.ReasonDriftRepaired), "a call that is refused again has repaired nothing")

				allow()
				f.pass(minutes)
				assert.NotEmpty(t, r.Cloud.State().LoadBalancers[0].Tags)
				assert.Zero(t, f.withdrawals())
			})
		})
	}
	t.Run("DNAT updates", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			createForwarded(f, r, addNATGateway(t, r), "web", 1)
			f.pass(driftPeriod)
			r.Cloud.Inject(sim.Fault{Operation: "UpdateDnatRule", Status: http.StatusNotFound, Times: 1})
			requireNodeFollowed(f, r, forwardedNode(r))
			f.pass(minutes)
			require.Contains(t, r.Writes(), "DeleteDnatRule")
			requireNodeFollowed(f, r, forwardedNode(r))
			assert.Equal(t, []string{"UpdateDnatRule"}, r.Writes())
		})
	})
}

func TestNeutron404(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		_, err := api.NewNAT(r.API).Rule(t.Context(), "gone")
		require.ErrorContains(t, err, "DnatRuleNotFound", "the simulator answers in Neutron's shape")

		createForwarded(f, r, addNATGateway(t, r), "web", 3)
		f.pass(driftPeriod)
		requireNodeFollowed(f, r, forwardedNode(r))
		require.Len(t, r.Cloud.State().DNATRules, 3)

		r.Console(http.MethodDelete, "/v2.0/dnat_rules/"+r.Cloud.State().DNATRules[0].ID, "", "")
		f.pass(2 * driftPeriod)
		assert.Len(t, r.Cloud.State().DNATRules, 3)
		assert.Empty(t, f.events(cloud.ReasonSyncFailed))
	}, func(o *sim.Options) { o.Profile = sim.OTC })
}
