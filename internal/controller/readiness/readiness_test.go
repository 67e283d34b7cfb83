package readiness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/fakecluster"
)

func TestGatesOpenWhenAdmittedOrOverdue(t *testing.T) {
	pod := func(name, gate string, running time.Duration) *corev1.Pod {
		p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: corev1.PodConditionType(gate)}}
		if running > 0 {
			p.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-running))},
			}
		}
		return p
	}
	client := fakecluster.New(t,
		pod("admitted", "lb/web", time.Second), pod("waiting", "lb/web", Limit/2), pod("overdue", "lb/web", Limit+time.Second),
		pod("starting", "lb/web", 0), pod("others", "lb/blog", 2*Limit),
	)
	gates, err := New(t.Context(), Options{
		Client: client, Prefix: "lb/", Changed: func(types.NamespacedName) {}, Endpoints: func(types.NamespacedName) []cloud.Endpoint { return nil },
	})
	require.NoError(t, err)
	require.True(t, cache.WaitForCacheSync(t.Context().Done(), gates.Answered))
	web := types.NamespacedName{Namespace: "shop", Name: "web"}
	require.Equal(t, map[string]bool{"admitted": true, "waiting": true, "overdue": true}, gates.Pods(web))

	overdue, err := gates.Open(t.Context(), web, []string{"admitted", "starting"})
	require.NoError(t, err)
	require.Equal(t, []string{"overdue"}, overdue)
	pods, err := client.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	opened := map[string]string{}
	for _, p := range pods.Items {
		for _, c := range p.Status.Conditions {
			if c.Type != corev1.ContainersReady {
				opened[p.Name] = string(c.Type) + " " + string(c.Status) + " " + c.Reason
			}
		}
	}
	require.Equal(t, map[string]string{"admitted": "lb/web True MemberHealthy", "overdue": "lb/web True TimedOut"}, opened)
}
