package services

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// typoIsReportedEverywhere misspells the key of the source ranges, and checks that each way of asking reports it.
func typoIsReportedEverywhere(t *testing.T, a *harness.App) {
	const right, office = corev1.AnnotationLoadBalancerSourceRangesKey, "192.0.2.7"
	typo := strings.TrimSuffix(right, "s")
	rename := func(from, to string) edit {
		return func(s *corev1.Service) {
			s.Annotations[to] = s.Annotations[from]
			delete(s.Annotations, from)
		}
	}
	a.LetMetricsBeRead(t)
	a.Deploy(1)
	a.Expose(dialectOf(a).public, harness.Annotate(right, office+"/32", "service.beta.kubernetes.io/aws-load-balancer-internal", "true"))
	at, insider := a.Ready(80), traffic.From(t, a.Simulator.Network(), office)
	insider.Reaches(traffic.HTTP, at, a.Pods()...)
	require.NotContains(t, a.Run(t, "describe", "-n", a.Namespace, "service", "web"), "Warning")

	a.Edit(rename(right, typo))
	message := meta.FindStatusCondition(a.Condition(metav1.ConditionFalse, "InvalidSetting").Status.Conditions, "LoadBalancerReady").Message
	require.Contains(t, message, "the nearest known key is "+right)
	a.Event("InvalidSetting", message)
	awaitMetric(t, a, `hawser_services{state="not_ready"}`, 1)
	out, code := a.Hawser(t, "plan", "-n", a.Namespace, "--exit-code")
	require.Equal(t, 2, code, out)
	require.Contains(t, out, message)
	out, code = a.Hawser(t, "doctor", "-n", a.Namespace, "web")
	require.Equal(t, 2, code, out)
	require.Contains(t, out, typo+"=")
	require.NotContains(t, out, "does not serve yet")
	insider.Answer(traffic.HTTP, at)
	a.InternetClient(t).IsRefused(traffic.HTTP, at)

	a.Edit(rename(typo, right))
	a.Ready(80)
	out, code = a.Hawser(t, "plan", "-n", a.Namespace, "--exit-code")
	require.Zero(t, code, out)
}
