// Package doctor plants one fault after another, and checks that hawser doctor names each.
package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// cause is a check that fails: its name, and words of its detail or fix.
type cause struct{ name, words string }

func failures(checks []cloud.Check) (failed []cloud.Check) {
	for _, c := range checks {
		if failed = append(failed, failures(c.Checks)...); c.Verdict == cloud.Failed {
			failed = append(failed, c)
		}
	}
	return failed
}

func secretOf(c *harness.Cluster) string {
	if c.OCI != nil {
		return strings.Split(c.OCI.KeyPEM(), "\n")[1]
	}
	return c.Cloud.SecretKey()
}

// diagnoses waits until the doctor names these causes and no other.
func diagnoses(t *testing.T, c *harness.Cluster, args []string, causes ...cause) {
	t.Helper()
	poll.Until(t, fmt.Sprint("the doctor to name ", causes), func() error {
		output, code := c.Hawser(t, append([]string{"doctor", "-o", "json"}, args...)...)
		var report struct{ Checks []cloud.Check }
		require.NoError(t, json.Unmarshal([]byte(output), &report), output)
		require.NotContains(t, output, secretOf(c))
		failed := failures(report.Checks)
		if code != 2 || !slices.EqualFunc(failed, causes, func(got cloud.Check, want cause) bool {
			return got.Name == want.name && strings.Contains(got.Detail+" "+got.Fix, want.words)
		}) {
			return fmt.Errorf("the exit code is %d, and the failures are %+v", code, failed)
		}
		return nil
	})
	if testing.Verbose() {
		output, _ := c.Hawser(t, append([]string{"doctor"}, args...)...)
		t.Log("\n" + output)
	}
}

// findsNothing returns the text of the first report without a failure or a warning.
func findsNothing(t *testing.T, c *harness.Cluster, args ...string) (output string) {
	t.Helper()
	poll.Until(t, "a clean report", func() error {
		var code int
		if output, code = c.Hawser(t, append([]string{"doctor"}, args...)...); code != 0 || !strings.HasSuffix(output, "\nNothing is wrong.\n") {
			return errors.New(output)
		}
		return nil
	})
	return output
}

// configWith returns the flag for a copy of the cloud-config with further lines.
func configWith(t *testing.T, c *harness.Cluster, lines ...string) []string {
	text, err := os.ReadFile(c.Controller.ConfigFile)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, append(text, strings.Join(lines, "\n")...), 0o600))
	return []string{"--cloud-config", path}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	harness.OnBothClouds(t, func(t *testing.T, c *harness.Cluster) {
		for _, f := range slices.Concat([]fault{{"a healthy cluster", healthy}}, accountFaults, clusterFaults, serviceFaults) {
			t.Run(f.name, func(t *testing.T) { f.plant(t, c.App(t)) })
		}
		findsNothing(t, c)
	})
}

type fault struct {
	name  string
	plant func(*testing.T, *harness.App)
}

func healthy(t *testing.T, a *harness.App) {
	a.Deploy(2)
	a.Expose(harness.PublicIP, harness.Annotate("service.beta.kubernetes.io/load-balancer-source-ranges", "203.0.113.0/24"))
	requireHealthyPath(t, a, `listener: TCP.*access list: admits only 203.0.113.0/24.*members: 3, .*security groups: admit TCP 3.*node port: 3.*endpoints: 2 ready`)
}

// requireHealthyPath checks the links that follow the address, and that the doctor writes nothing.
func requireHealthyPath(t *testing.T, a *harness.App, links string) {
	at := a.Ready(80)
	findsNothing(t, a.Cluster)
	a.Simulator.ResetCalls()
	before := a.Healthy().ResourceVersion
	output := findsNothing(t, a.Cluster, "-n", a.Namespace, harness.Name)
	t.Log("\n" + output)
	require.Regexp(t, `(?s)address: `+at.Addr().String()+`.*`+links, output)
	require.Regexp(t, `^[ -~\n]*$`, output, "piped output is plain")
	require.Empty(t, a.Simulator.Writes())
	require.Equal(t, before, a.Service().ResourceVersion)

	output, code := a.Hawser(t, "doctor", "-n", a.Namespace, "wbe")
	require.Equal(t, 1, code)
	require.Contains(t, output, `there is no Service "wbe"`)
}
