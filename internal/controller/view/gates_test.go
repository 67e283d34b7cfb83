package view

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/controller/readiness"
	"hawser.io/hawser/test/fakecluster"
)

// gatedPod has containers that have just turned ready, and a gate for the Service web.
func gatedPod(name string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: name},
		Spec:       corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: gatePrefix + "web"}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		}},
	}
}

func sliceOf(ready map[string]bool) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
		Namespace: web.Namespace, Name: "web-1", Labels: map[string]string{discoveryv1.LabelServiceName: web.Name},
	}}
	for i, pod := range slices.Sorted(maps.Keys(ready)) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprint("10.0.0.", i+1)}, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod},
			Conditions: discoveryv1.EndpointConditions{Ready: new(ready[pod])},
		})
	}
	return slice
}

// gateOf returns the status and reason of a pod's gate, or nothing if it was never set.
func (c *cluster) gateOf(name string) string {
	pod, err := c.client.CoreV1().Pods(web.Namespace).Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == gatePrefix+"web" {
			return string(condition.Status) + " " + condition.Reason
		}
	}
	return ""
}

func (c *cluster) open(admitted ...string) (overdue []string) {
	overdue, err := c.view.Load().Gates.Open(c.t.Context(), web, admitted)
	require.NoError(c.t, err)
	fakecluster.Advance(time.Second)
	return overdue
}

func TestGateOpensOnFailure(t *testing.T) {
	inCluster(t, "it stays shut while an old pod serves", func(t *testing.T, c *cluster) {
		c.client.Add(fakecluster.Service(web.Namespace, "web"), gatedPod("new"), sliceOf(map[string]bool{"old": true, "new": false}))
		c.start()
		fakecluster.Advance(readiness.Limit)
		require.Empty(t, c.open())
		require.Empty(t, c.open())
		require.Equal(t, "False HealthCheckNotPassed", c.gateOf("new"))
		require.Equal(t, []string{"Warning ReadinessGateHeld on Pod", "Warning ReadinessGateHeld on Service"}, c.events("health check"))

		c.open("new")
		require.Equal(t, "True MemberHealthy", c.gateOf("new"))
	})
	inCluster(t, "it stays shut while another new pod passes", func(t *testing.T, c *cluster) {
		c.client.Add(fakecluster.Service(web.Namespace, "web"), gatedPod("bad"), gatedPod("good"), sliceOf(map[string]bool{"bad": false, "good": false}))
		c.start()
		fakecluster.Advance(readiness.Limit)
		require.Empty(t, c.open("good"))
		require.Equal(t, "False HealthCheckNotPassed", c.gateOf("bad"))
	})
	for name, endpoints := range map[string]map[string]bool{
		"it opens if no pod could be displaced":           {"new": false},
		"it opens if the Service does not select the pod": {"old": true},
	} {
		inCluster(t, name, func(t *testing.T, c *cluster) {
			c.client.Add(fakecluster.Service(web.Namespace, "web"), gatedPod("new"), sliceOf(endpoints))
			c.start()
			require.Empty(t, c.open())
			fakecluster.Advance(readiness.Limit)
			require.Equal(t, []string{"new"}, c.open())
			require.Equal(t, "True TimedOut", c.gateOf("new"))
		})
	}
}

func TestGateNeverOpens(t *testing.T) {
	const opened = "True NoLoadBalancer"
	requireOpened := func(t *testing.T, c *cluster, why string) {
		fakecluster.Advance(time.Minute)
		require.Equal(t, opened, c.gateOf("new"))
		require.Equal(t, []string{"Warning ReadinessGateUnserved on Pod"}, c.events(why))
	}
	for why, edit := range map[string]func(*corev1.Service){
		"does not exist":         func(s *corev1.Service) { s.Name = "other" },
		"has the type ClusterIP": func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP },
		"another controller":     func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") },
		"is being deleted":       func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) },
	} {
		inCluster(t, "at the start: "+why, func(t *testing.T, c *cluster) {
			service := fakecluster.Service(web.Namespace, "web")
			edit(service)
			c.client.Add(service, gatedPod("new"))
			c.start()
			requireOpened(t, c, why)
		})
	}
	inCluster(t, "the Service is deleted", func(t *testing.T, c *cluster) {
		c.client.Add(fakecluster.Service(web.Namespace, "web"), gatedPod("new"))
		c.start()
		fakecluster.Advance(time.Minute)
		require.Empty(t, c.gateOf("new"))
		require.NoError(t, c.client.CoreV1().Services(web.Namespace).Delete(t.Context(), web.Name, metav1.DeleteOptions{}))
		requireOpened(t, c, "does not exist")
	})
	inCluster(t, "the Service comes a moment after its pods", func(t *testing.T, c *cluster) {
		c.start()
		c.client.Add(gatedPod("new"))
		fakecluster.Advance(10 * time.Second)
		c.client.Add(fakecluster.Service(web.Namespace, "web"))
		fakecluster.Advance(time.Minute)
		require.Empty(t, c.gateOf("new"))
	})
	inCluster(t, "the write is refused at first", func(t *testing.T, c *cluster) {
		c.client.Add(gatedPod("new"))
		allow := c.forbid("pods", "patch")
		c.start()
		fakecluster.Advance(20 * time.Second)
		require.Equal(t, []string{"Warning ReadinessGateUnserved on Pod"}, c.events("no such right"))
		allow()
		require.Equal(t, opened, c.gateOf("new"))
	})
	inCluster(t, "a command opens nothing", func(t *testing.T, c *cluster) {
		c.options.Recorder = nil
		c.client.Add(gatedPod("new"))
		c.start()
		fakecluster.Advance(time.Minute)
		require.Empty(t, c.gateOf("new"))
	})
}
