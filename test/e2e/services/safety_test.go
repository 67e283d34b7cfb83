package services

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/controller/orphans"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestTenancy(t *testing.T) {
	t.Parallel()
	runAll(t, []scenario{{"existing resources", tenancy}})
}

func driftIsRepaired(t *testing.T, a *harness.App) {
	a.Expose()
	a.Ready(80)
	d := dialectOf(a)
	a.RequireQuiet(t)
	d.removeBackend(t)
	a.Event("DriftRepaired", d.words.nodeAdded)
	awaitBackends(t, a, 3)

	a.Edit(harness.Annotate("hawser.io/paused", "true"))
	a.Event("Paused", "remove hawser.io/paused")
	d.removeBackend(t)
	a.Run(t, "delete", "-n", a.Namespace, "service", "web", "--wait=false")
	// A Service that is not paused shows when a drift check has run.
	a.Expose(func(s *corev1.Service) { s.Name = "witness" })
	a.Run(t, "wait", "-n", a.Namespace, "--for=condition=LoadBalancerReady", "--timeout=60s", "service/witness")
	a.RequireQuiet(t)
	require.Len(t, d.backends(), 5)
	a.Edit(harness.Annotate("hawser.io/paused", "false"))
	a.Delete()
	awaitBackends(t, a, 3)
}

func tenancy(t *testing.T, a *harness.App) {
	eip, err := a.Cloud.AddEIP(sim.EIPSpec{})
	require.NoError(t, err)
	a.Expose()
	setDefaults(t, a, `{"existing-resource-namespaces":["infra"],"lb-algorithm":"SOURCE_IP"}`)
	awaitAlgorithm(t, a, "SOURCE_IP")
	a.Edit(harness.Annotate("elb.eip-id", eip.ID))
	a.Condition(metav1.ConditionFalse, "InvalidSetting")
	a.Event("InvalidSetting", "namespace "+a.Namespace+" may not name existing cloud resources")
	require.Nil(t, a.Cloud.State().LoadBalancers[0].EIP)

	setDefaults(t, a, `{"existing-resource-namespaces":["infra","test-*"]}`)
	a.Run(t, "wait", "-n", a.Namespace, "service/web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+eip.Address.String(), "--timeout=60s")
}

func listOrphans(t *testing.T, a *harness.App, args ...string) map[string]orphans.Orphan {
	t.Helper()
	out, code := a.Hawser(t, append([]string{"orphans", "-o", "json"}, args...)...)
	require.Zero(t, code, out)
	var report orphans.Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	byName := map[string]orphans.Orphan{}
	for _, o := range report.Orphans {
		byName[o.Name] = o
	}
	return byName
}

func orphansAreListedAndSwept(t *testing.T, a *harness.App) {
	named := func(name string) func(*corev1.Service) { return func(s *corev1.Service) { s.Name = name } }
	d := dialectOf(a)
	a.LetMetricsBeRead(t)
	before := len(a.Simulator.Leftovers())
	a.Expose(d.public)
	a.Ready(80)
	oneService := len(a.Simulator.Leftovers()) - before
	a.Expose(named("lost"), d.public, d.withGroup(t))
	a.Expose(named("kept"), d.public, d.keeping)
	a.Run(t, "wait", "-n", a.Namespace, "--for=condition=LoadBalancerReady", "--timeout=60s", "services", "--all")
	a.Restart(t, func() {
		for _, name := range []string{"lost", "kept"} {
			a.Run(t, "patch", "-n", a.Namespace, "service", name, "-p", `{"metadata":{"finalizers":null}}`)
			a.Run(t, "delete", "-n", a.Namespace, "service", name)
		}
	})
	found := listOrphans(t, a)
	require.Len(t, found, 2)
	require.Equal(t, d.words.orphans, [2]int{len(found["lost"].Resources), len(found["kept"].Resources)}, found)
	require.Empty(t, listOrphans(t, a, "--cluster-id", "another", "--delete", "--min-age=0"))
	a.Delete()
	clusterID := a.Run(t, "get", "-n", "default", "service", "kubernetes", "-o", "jsonpath={.metadata.uid}")
	a.Simulator.ResetCalls()
	require.Contains(t, listOrphans(t, a, "--cluster-id", clusterID, "--delete", "--min-age=0")["lost"].KeepReason, "may be another cluster's")
	require.Equal(t, "it is younger than 1h0m0s", listOrphans(t, a, "--delete")["lost"].KeepReason)
	poll.Until(t, "the metric", func() error {
		if metrics, err := a.Controller.Get(t.Context(), "/metrics"); err != nil || !strings.Contains(metrics, d.words.orphanMetric) {
			return fmt.Errorf("it is not there (%w)", err)
		}
		return nil
	})
	out, code := a.Hawser(t, "orphans", "--delete", "--min-age=0")
	require.NotZero(t, code, "nobody answers the question")
	require.Contains(t, out, "add --yes")
	require.Empty(t, a.Simulator.Writes(), "deleting is opt-in")
	a.Expose(d.public)
	a.Ready(80)

	a.Restart(t, func() {
		a.Controller.Options.Args = append(a.Controller.Options.Args, "--delete-orphans", "--orphan-min-age=0")
	})
	poll.Until(t, "the sweep", func() error {
		if left := a.Simulator.Leftovers(); len(left) != before+oneService+d.words.outlive {
			return fmt.Errorf("the cloud holds %v", left)
		}
		return nil
	})
	require.Empty(t, listOrphans(t, a))
	a.Ready(80)
	a.Kept = d.words.outlive
}
