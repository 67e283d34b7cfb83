package status

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const eipKey = "kubernetes.io/elb.eip-auto-create-option"

func TestAnEditIsPlannedAndAppliedWhileNoControllerRan(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.serve("web", eipKey, `{"bandwidth_size":5}`, "elb.l4-flavor-id", "Medium II", "elb.tags", "team=shop")
		f.stop()
		f.annotate("web", eipKey, `{"bandwidth_size":50}`)
		f.annotate("web", "kubernetes.io/elb.l4-flavor-id", "Small I")
		f.annotate("web", "kubernetes.io/elb.tags", "stage=test")
		report, text := f.plan()
		t.Log(text)
		require.Contains(t, text, "  [could cut traffic]  [changes the bill]\n      L4 flavor L4_flavor.elb.s2.medium -> L4_flavor.elb.s1.small\n")
		require.Contains(t, text, "  [changes the bill]\n      size 5 Mbit/s -> 50 Mbit/s\n")
		require.Contains(t, text, "of which 1 could cut traffic and 2 would change the bill.")
		data, err := json.Marshal(report)
		require.NoError(t, err)
		require.Contains(t, string(data), `"disruptive":false,"billed":true`)

		f.start()
		f.pass(longEnough)
		f.requireReady("web")
		eip := r.Cloud.State().EIPs[0]
		require.Equal(t, []any{50, sim.Tags{"stage": "test"}}, []any{eip.Bandwidth.Size, eip.Tags})
	})
}

func TestAnUpgradeLeavesWhatWasRaisedInTheConsole(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		bandwidth := func() sim.Bandwidth { return r.Cloud.State().EIPs[0].Bandwidth }
		f.serve("web", eipKey, `{"bandwidth_size":5}`)
		f.stop()
		f.edit("web", func(s *corev1.Service) {
			require.True(t, meta.RemoveStatusCondition(&s.Status.Conditions, view.ConditionTracked))
		})
		r.Console(http.MethodPut, "/v1/{p}/bandwidths/"+bandwidth().ID, "bandwidth", `{"size":50}`)
		f.start()
		f.pass(longEnough)
		f.requireNotReady("web", cloud.ReasonImmutableSetting, "only when the setting is edited")
		t.Log(f.condition("web").Message)
		require.Equal(t, 50, bandwidth().Size)

		f.annotate("web", eipKey, `{"bandwidth_size":20}`)
		f.pass(longEnough)
		f.requireReady("web")
		require.Equal(t, 20, bandwidth().Size)
	})
}

func TestTagsThatANewEIPDidNotGetAreNotForgotten(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		allow := r.Cloud.Inject(sim.Fault{Operation: "ChangePublicipTags", Status: http.StatusForbidden})
		f.create(f.Service("web", eipKey, rig.PublicIP, "elb.tags", "team=shop"))
		f.pass(longEnough)
		f.requireNotReady("web", cloud.ReasonPermission, "vpc:publicipTags:create")
		require.NotEmpty(t, f.get("web").Status.LoadBalancer.Ingress)
		allow()
		f.stop()
		f.start()
		f.pass(longEnough)
		f.requireReady("web")
		require.Equal(t, sim.Tags{"team": "shop"}, r.Cloud.State().EIPs[0].Tags)
	})
}
