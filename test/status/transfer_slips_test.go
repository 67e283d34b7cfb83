package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cli/adopt"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/rig"
)

// onOneBalancerOfEachProvider is for what the providers share.
func onOneBalancerOfEachProvider(t *testing.T, test func(*testing.T, *balancer)) {
	t.Run("huawei", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) { test(t, huaweiBalancer(f, r, "elb.class", "shared")) })
	})
	t.Run("oci", func(t *testing.T) {
		onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) { test(t, ociBalancer(f, r, "lb")) })
	})
}

// askFor creates a Service that points at the load balancer of web.
func (b *balancer) askFor(name string) {
	b.create(b.Service(name, b.kind...).Annotate(setting.TransferFromKey, b.addressOf("web")))
}

func (b *balancer) consent(from, to string) {
	b.annotate(from, setting.TransferToKey, string(b.get(to).UID))
	b.pass(3 * time.Minute)
}

func TestTwoServicesThatConsentToEachOtherDoNotPassTheLoadBalancerBackAndForth(t *testing.T) {
	onOneBalancerOfEachProvider(t, func(t *testing.T, b *balancer) {
		b.answerOnAllNodes()
		b.open()
		b.askFor("next")
		b.consent("web", "next")
		b.requireNotReady("web", cloud.ReasonTransferred, "shop/next")

		b.consent("next", "web")
		b.Writes()
		b.pass(4 * driftPeriod)
		require.Empty(t, b.Writes())
		b.requireNotReady("web", cloud.ReasonTransferred, "kubectl annotate service web -n shop hawser.io/transfer-to-")

		b.edit("web", func(s *corev1.Service) { delete(s.Annotations, setting.TransferToKey) })
		b.pass(3 * time.Minute)
		b.requireNotReady("next", cloud.ReasonTransferred, "shop/web")
	})
}

func TestAFormerOwnerIsNotHealthy(t *testing.T) {
	onOneBalancerOfEachProvider(t, func(t *testing.T, b *balancer) {
		b.answerOnAllNodes()
		b.open()
		b.within(longEnough, "a healthy member", b.isHealthy)
		b.askFor("next")
		b.annotate("web", setting.TransferToKey, string(b.get("next").UID))
		b.within(longEnough, "the transfer", func() bool { return b.condition("web").Reason == string(cloud.ReasonTransferred) })
		require.Nil(t, b.health())
		require.Equal(t, map[string]float64{"ready": 0}, b.series())
	})
}

func TestAdoptNoticesWhatHappenedWhileItAsked(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*balancer)
		outcome   string
	}{
		"the Service was deleted": {
			func(b *balancer) {
				require.NoError(b.t, b.client.CoreV1().Services(namespace).Delete(b.t.Context(), "next", metav1.DeleteOptions{}))
			},
			"shop/next: failed: the Service has been deleted",
		},
		"the Service was paused": {
			func(b *balancer) { b.annotate("next", setting.PausedKey, "true") },
			"shop/next: failed: no mark was moved: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onOneBalancerOfEachProvider(t, func(t *testing.T, b *balancer) {
				b.open()
				b.askFor("next")
				b.pass(followTime)
				b.Writes()
				request := adopt.Request{Adoption: cloud.Adoption{ID: b.addressOf("web")}, Namespace: namespace, Name: "next"}
				_, outcome, err := b.adoptAfter(request, func() { test.meanwhile(b); b.pass(followTime) })
				require.NoError(t, err)
				require.Contains(t, outcome, test.outcome)
				require.Empty(t, b.Writes())
			})
		})
	}
}
