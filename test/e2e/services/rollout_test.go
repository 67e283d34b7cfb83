package services

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// kube-proxy and the load balancer both apply changes late, and pods serve through their preStop sleep.
const (
	lag         = 200 * time.Millisecond
	cloudSecond = 80 * time.Millisecond
	preStop     = 3
)

func rolloutCluster(o *harness.Options) {
	o.Cloud.Second, o.Cloud.ApplyLag, o.Cluster.ProxyLag = cloudSecond, lag, lag
}

func podMembers(s *corev1.Service) {
	s.Spec.AllocateLoadBalancerNodePorts = new(false)
	harness.Annotate("elb.enable-cross-vpc", "true")(s)
}

func gated(d *appsv1.Deployment) {
	d.Spec.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "target-health.elb.k8s.cce/" + harness.Name}}
}

func graceful(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: preStop}}}
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("50%"))}
}

// inTwoWaves keeps the first wave of old pods serving until well after the second, which follows by two or three seconds.
// When a node's last ready pod terminates, kube-proxy falls back to all its terminating ones, even one that has just exited.
func inTwoWaves(d *appsv1.Deployment) {
	d.Spec.MinReadySeconds = 2
	d.Spec.Template.Spec.Containers[0].Lifecycle.PreStop.Sleep.Seconds = 2 * preStop
}

// slowProbes makes a new member take 8 s to pass, which is longer than old pods take to go.
var slowProbes = harness.Annotate("elb.health-check-option", `{"delay":50}`)

// TestRollouts runs alone, since a cluster that starts beside it would stall its pods and probes.
func TestRollouts(t *testing.T) {
	local := policy(corev1.ServiceExternalTrafficPolicyLocal)
	runAll(t, []scenario{
		{"node members, policy Cluster", func(t *testing.T, a *harness.App) {
			a.Deploy(10, gated, graceful)
			a.Expose(harness.PublicIP)
			require.Empty(t, rollOut(t, a, func(*appsv1.Deployment) {}).Failures)
		}},
		{"node members, policy Local, to other nodes", func(t *testing.T, a *harness.App) {
			a.Deploy(10, gated, graceful, onNode("node-1"), inTwoWaves)
			a.Expose(harness.PublicIP, local)
			require.Empty(t, rollOut(t, a, onNode("node-2")).Failures)
		}},
		{"pod members", func(t *testing.T, a *harness.App) {
			a.Deploy(10, gated, graceful)
			a.Expose(harness.PublicIP, podMembers, slowProbes)
			require.Empty(t, rollOut(t, a, func(*appsv1.Deployment) {}).Failures)
		}},
		{"control: pod members without the gate lose requests", func(t *testing.T, a *harness.App) {
			a.Deploy(10, graceful)
			a.Expose(harness.PublicIP, podMembers, slowProbes)
			require.NotEmpty(t, rollOut(t, a, func(*appsv1.Deployment) {}).Failures)
		}},
	}, rolloutCluster)
}

// rollOut replaces every pod under steady load, and returns what the clients saw.
func rollOut(t *testing.T, a *harness.App, change func(*appsv1.Deployment)) traffic.LoadResult {
	t.Helper()
	at, old := a.Ready(80), a.Pods()
	awaitPools(t, a, "every member to be online", allOnline)
	a.InternetClient(t).Reaches(traffic.HTTP, at, old...)
	load := a.InternetClient(t).Load(func(c traffic.Client) (traffic.Reply, error) {
		// Requests that take a moment are in flight whenever something changes.
		return c.Get(fmt.Sprintf("http://%s/?delay=10ms", at))
	})
	a.Redeploy(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Image = "next"
		change(d)
	})
	current := a.Pods()
	a.InternetClient(t).Reaches(traffic.HTTP, at, current...)
	// The member of the last old pod is removed a moment after that pod has gone.
	awaitPools(t, a, "the old pods to leave the pool", func(p sim.Pool) bool { return len(p.Members) <= len(current) })
	tally, answered := load(), 0
	for _, n := range tally.Answers {
		answered += n
	}
	t.Logf("%d requests answered by %d pods, %d lost", answered, len(tally.Answers), len(tally.Failures))
	require.NotContains(t, old, current[0])
	require.Greater(t, answered, 100)
	return tally
}

func allOnline(p sim.Pool) bool {
	for _, m := range p.Members {
		if m.Health != sim.HealthOnline {
			return false
		}
	}
	return len(p.Members) > 0
}
