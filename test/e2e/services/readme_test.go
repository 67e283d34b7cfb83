package services

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/e2e/harness"
)

// TestTheReadmeServesAsWritten has the chart's default values, a stock security group and the shipped IAM policy.
func TestTheReadmeServesAsWritten(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile(filepath.Join(harness.Root(t), "README.md"))
	require.NoError(t, err)
	example := regexp.MustCompile(`kubectl apply -f (examples/\S+)`).FindSubmatch(readme)
	manifest := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(readme)
	require.NotNil(t, example)
	require.NotNil(t, manifest)
	plain := filepath.Join(t.TempDir(), "service.yaml")
	require.NoError(t, os.WriteFile(plain, manifest[1], 0o600))

	c := harness.Start(t, harness.AsInstalled, func(o *harness.Options) {
		o.Prepare = func(c *harness.Cluster) { installChart(t, c) }
	})
	a := c.App(t)
	a.Run(t, "create", "deployment", "web", "-n", a.Namespace, "--image=web", "--port=80")
	a.Run(t, "apply", "-n", a.Namespace, "-f", filepath.Join(harness.Root(t), string(example[1])), "-f", plain)
	requireServing(t, a, a.InternetClient(t))
	output, code := a.Hawser(t, "doctor")
	require.Zero(t, code, output)
	// With Services left, the App would wait for two drift checks of the default length.
	a.Run(t, "delete", "services", "--all", "-n", a.Namespace)
}
