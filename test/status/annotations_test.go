package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/rig"
)

func flood(s *corev1.Service) {
	for i := range setting.MaxKeys {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, fmt.Sprint("hawser.io/key-", i), "a")
	}
}

func TestAServiceWithTooManyAnnotationsOpensAndLeaksNothing(t *testing.T) {
	const rangesKey = corev1.AnnotationLoadBalancerSourceRangesKey
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		before := f.Simulator.Leftovers()
		f.serve("web", slices.Concat(f.public, []string{rangesKey, office})...)
		f.Writes()
		f.edit("web", func(s *corev1.Service) {
			flood(s)
			delete(s.Annotations, rangesKey)
			s.Annotations[rangesKey+"x"] = office
		})
		f.pass(time.Minute)
		f.requireNotReady("web", cloud.ReasonInvalidSetting, "the limit is 256")
		require.Len(t, f.events(cloud.ReasonInvalidSetting), 1)
		require.Empty(t, f.Writes())
		f.requireFollows("node-3")

		f.vanish("web")
		f.pass(longEnough)
		require.ElementsMatch(t, before, f.Simulator.Leftovers())
	})
}

func TestAMisspeltKeyAmongTooManyReleasesNoAddress(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.serve("web", f.public...)
		f.edit("web", func(s *corev1.Service) { flood(s); s.Annotations["kubernetes.io/elb.keep-ip"] = "true" })
		f.vanish("web")
		f.pass(longEnough)
		require.Zero(t, f.balancers())
		require.Len(t, r.Cloud.State().EIPs, 1)
	})
}
