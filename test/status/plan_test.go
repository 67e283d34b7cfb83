package status

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestWaitingIsNoError(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
		f.create(f.Service("web"))
		f.pass(time.Minute)
		report, text := f.plan()
		failed := report.Counts().Failed
		require.Zero(t, failed, text)
		require.Contains(t, text, "shop/web: waiting for ")
		require.True(t, report.Differs())
	}, func(o *sim.Options) { o.ProvisionTime = 5 * time.Minute })
}

func TestPlanHidesRefusal(t *testing.T) {
	t.Run("a frozen Service", func(t *testing.T) {
		onEveryCloud(t, func(t *testing.T, f *fixture) {
			f.serve("web")
			report, text := f.plan()
			require.False(t, report.Differs(), text)
			require.Contains(t, text, "nothing to do")

			f.annotate("web", "hawser.io/max-backends", "many")
			f.pass(longEnough)
			report, text = f.plan()
			require.True(t, report.Differs(), text)
			require.NotContains(t, text, "nothing to do")
			require.Contains(t, text, f.condition("web").Message)
		})
	})
	t.Run("a caller who may not read the ConfigMap", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
			f.serve("web")
			f.stop()
			f.client.PrependReactor("*", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no role allows it"))
			})
			report, text := f.plan()
			require.True(t, report.Differs(), text)
			require.NotContains(t, text, "nothing to do")
			require.Contains(t, text, "InvalidDefaults")
		})
	})
}
