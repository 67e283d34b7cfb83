package services

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

var loggedStep = regexp.MustCompile(`step=("(?:[^"\\]|\\.)*")`)

// loggedSteps lists the steps under which the controller has logged cloud writes, from an offset in its log.
func loggedSteps(t *testing.T, a *harness.App, offset int) (steps []string, end int) {
	t.Helper()
	log, err := a.Controller.Log()
	require.NoError(t, err)
	for _, match := range loggedStep.FindAllStringSubmatch(log[offset:], -1) {
		step, err := strconv.Unquote(match[1])
		require.NoError(t, err)
		if len(steps) == 0 || steps[len(steps)-1] != step {
			steps = append(steps, step)
		}
	}
	return steps, len(log)
}

func planMatches(t *testing.T, a *harness.App) {
	d := dialectOf(a)
	for _, change := range []struct {
		make  func()
		shows string
		done  func()
	}{
		{func() { a.Expose(d.public, d.forUDP) }, d.words.created, func() { a.Ready(80) }},
		{func() {
			a.Edit(harness.Port(corev1.ProtocolUDP, 53), harness.Annotate(corev1.AnnotationLoadBalancerSourceRangesKey, traffic.Internet+"/32"),
				func(s *corev1.Service) { s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP })
		}, d.words.changed, func() { a.Event("EnsuredLoadBalancer", d.words.udpAdded); a.Ready(80) }},
		{func() { a.Run(t, "delete", "-n", a.Namespace, "service", "web", "--wait=false") }, d.words.deleted, a.Delete},
	} {
		var planned []string
		var offset int
		a.Restart(t, func() {
			change.make()
			_, offset = loggedSteps(t, a, 0)
			planned = planWithoutWrites(t, a, change.shows)
		})
		change.done()
		applied, _ := loggedSteps(t, a, offset)
		// This step depends on the members' health, so no plan can foresee it.
		applied = slices.DeleteFunc(applied, func(step string) bool { return strings.HasSuffix(step, "only a new pool is probed fast") })
		require.Equal(t, planned, applied)
		out, code := a.Hawser(t, "plan", "--exit-code")
		require.Zero(t, code, out)
		require.Contains(t, out, "Steps: 0,")
	}
	out, code := a.Hawser(t, "plan", "-n", a.Namespace, "web")
	require.Equal(t, 1, code)
	require.Contains(t, out, `there is no Service "web"`)
}

func planWithoutWrites(t *testing.T, a *harness.App, shows string) (steps []string) {
	t.Helper()
	cluster := func() string { return a.Run(t, "get", "-n", a.Namespace, "services,events", "-o", "yaml") }
	before := cluster()
	a.Simulator.ResetCalls()
	out, code := a.Hawser(t, "plan", "-n", a.Namespace, "--exit-code")
	require.Equal(t, 2, code, out)
	require.Contains(t, out, shows)
	out, code = a.Hawser(t, "plan", "-n", a.Namespace, "web", "-o", "json")
	require.Zero(t, code, out)
	require.NotEmpty(t, a.Simulator.Calls())
	require.Empty(t, a.Simulator.Writes())
	require.Equal(t, before, cluster())

	var report plan.Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	for _, step := range report.Services[0].Steps {
		steps = append(steps, step.String())
	}
	return steps
}
