package services

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

// observed needs a controller that logs JSON at the default level.
func observed(t *testing.T, a *harness.App) {
	readyBefore := metricValue(t, a, "hawser_service_time_to_ready_seconds_count")
	a.Expose(dialectOf(a).probingPods)
	a.Ready(80)
	awaitMetric(t, a, `hawser_services{state="ready"}`, 1)
	awaitMetric(t, a, "hawser_service_time_to_ready_seconds_count", readyBefore+1)
	awaitMetric(t, a, "hawser_unhealthy_members", 3)
	awaitMetric(t, a, dialectOf(a).words.quotaMetric, 3)
	a.Deploy(1)
	a.Pods()
	awaitMetric(t, a, "hawser_unhealthy_members", 0)

	a.RequireQuiet(t)
	dialectOf(a).removeBackend(t)
	awaitMetric(t, a, "hawser_drift_repairs_total", 1)
	requireQueriesUseRealMetrics(t, a)
	requireLog(t, a)

	a.Delete()
	awaitMetric(t, a, `hawser_services{state="ready"}`, 0)
	awaitMetric(t, a, `hawser_services{state="deleting"}`, 0)
}

func metrics(t *testing.T, a *harness.App) string {
	text, err := a.Controller.Get(context.Background(), "/metrics")
	require.NoError(t, err)
	return text
}

// metricValue is -1 for a series that does not exist.
func metricValue(t *testing.T, a *harness.App, series string) float64 {
	_, rest, found := strings.Cut(metrics(t, a), "\n"+series+" ")
	if !found {
		return -1
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

func awaitMetric(t *testing.T, a *harness.App, series string, want float64) {
	t.Helper()
	poll.Until(t, fmt.Sprint(series, " to be ", want), func() error {
		if got := metricValue(t, a, series); got != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

// requireQueriesUseRealMetrics takes every word with an underscore for a metric, unless it is a function, a variable or a value.
func requireQueriesUseRealMetrics(t *testing.T, a *harness.App) {
	exposed, notMetrics := metrics(t, a), regexp.MustCompile(`\w+\(|\$\w+|\{[^}]*\}`)
	// This one has a series only while there are orphans. The test of those reads it.
	exposed += "\nhawser_orphaned_resources "
	// This one has a series only for a Service with TLS. A test in test/status reads it.
	exposed += "\nhawser_service_certificate_expiry_timestamp_seconds "
	for _, name := range []string{"alerts.yaml", "dashboard.json"} {
		file, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy/chart/files", name))
		require.NoError(t, err)
		var parsed struct {
			Groups []struct{ Rules []struct{ Expr string } }
			Panels []struct{ Targets []struct{ Expr string } }
		}
		require.NoError(t, yaml.Unmarshal(file, &parsed))
		var queries []struct{ Expr string }
		for _, group := range parsed.Groups {
			queries = append(queries, group.Rules...)
		}
		for _, panel := range parsed.Panels {
			queries = append(queries, panel.Targets...)
		}
		require.NotEmpty(t, queries)
		for _, query := range queries {
			names := regexp.MustCompile(`\w+_\w+`).FindAllString(notMetrics.ReplaceAllString(query.Expr, " "), -1)
			assert.NotEmpty(t, names, query.Expr)
			for _, metric := range names {
				assert.True(t, strings.Contains(exposed, "\n"+metric+" ") || strings.Contains(exposed, "\n"+metric+"{"), "%s queries %s", name, metric)
			}
		}
	}
}

func requireLog(t *testing.T, a *harness.App) {
	a.RequireQuiet(t)
	log, err := a.Controller.Log()
	require.NoError(t, err)
	var reasons []string
	for line := range strings.Lines(log) {
		var entry struct{ Msg, Reason, Step, RequestID string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		if entry.Msg == "Cloud write" {
			require.NotContains(t, []string{entry.Reason, entry.Step, entry.RequestID}, "", line)
			reasons = append(reasons, entry.Reason)
		}
	}
	require.Regexp(t, `^\{[^\n]*"Starting Hawser"`, log)
	require.Equal(t, "the cloud has drifted", reasons[len(reasons)-1])
	a.RequireQuiet(t)
	later, err := a.Controller.Log()
	require.NoError(t, err)
	require.Empty(t, strings.TrimPrefix(later, log), "the log is quiet at rest")
}
