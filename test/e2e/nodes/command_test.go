package nodes_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

// run runs hawser with an empty environment, for calls that end before they reach a cluster or a cloud.
func run(t *testing.T, args ...string) (output string, code int) {
	cmd := exec.CommandContext(t.Context(), harness.Binary, args...)
	cmd.Env = []string{}
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

func TestBadStartEndsInOneLine(t *testing.T) {
	dir := t.TempDir()
	wrong := filepath.Join(dir, "cloud.conf")
	require.NoError(t, os.WriteFile(wrong, []byte("[Global]\nregion=eu-de\n"), 0o600))
	const provider = "--cloud-provider=huaweicloud"
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"cloud-config-not-found": {
			[]string{"/bin/huawei-cloud-controller-manager", provider, "--v=5", "--cloud-config=" + dir + "/cloud-config"},
			dir + `/cloud-config does not exist; ` + dir + ` holds "cloud.conf"; a mounted Secret's key`,
		},
		"incomplete cloud-config": {[]string{provider, "--cloud-config=" + wrong}, "access-key is missing"},
		"no cloud-config":         {[]string{provider}, "--cloud-config is not set"},
		"no provider":             {nil, "use " + provider},
		"another provider":        {[]string{"--cloud-provider=aws"}, `"aws" is not a provider`},
		"unknown command":         {[]string{"serve"}, `unknown command "serve"`},
		"unknown flag":            {[]string{"--colour"}, "unknown flag: --colour"},
	} {
		t.Run(name, func(t *testing.T) {
			output, code := run(t, c.args...)
			assert.Equal(t, 1, code)
			assert.Contains(t, output, c.want)
			assert.Equal(t, 1, strings.Count(output, "\n"), output)
		})
	}
}

func TestVersionIsShapedLikeKubernetes(t *testing.T) {
	for _, arg := range []string{"--version", "version"} {
		output, code := run(t, arg)
		assert.Zero(t, code)
		assert.Regexp(t, `^hawser v1\.\d+\.\d+\+hawser\.\S+ \(commit `, output)
	}
}

func TestHelpIsShortAndTheFlagsAreOneStepAway(t *testing.T) {
	for _, args := range [][]string{{"--help"}, {"help"}, {"doctor", "--help"}, {"completion", "bash", "--help"}} {
		output, code := run(t, args...)
		assert.Zero(t, code)
		assert.Less(t, strings.Count(output, "\n"), 48, output)
	}
	output, _ := run(t, "--help")
	assert.Regexp(t, `^.*\n\nExamples:\n(?s).*  completion .*  doctor `, output)
	flags, _ := run(t, "flags")
	for _, flag := range regexp.MustCompile(`(?m)^  (--[a-z-]+)`).FindAllStringSubmatch(output+"  --leader-elect-lease-duration\n", -1) {
		assert.Contains(t, flags, flag[1]+" ")
	}
}

func TestTheShellCompletesCommandsFlagsAndValues(t *testing.T) {
	for want, args := range map[string][]string{
		"__start_hawser": {"completion", "bash"},
		"doctor\t":       {"__complete", "doc"},
		"--cluster-id\t": {"__complete", "--cluster-i"},
		"text\njson\n":   {"__complete", "doctor", "-o", ""},
	} {
		output, code := run(t, args...)
		assert.Zero(t, code)
		assert.Contains(t, output, want)
	}
}

func TestUntrustedCertificateIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	foreignCA, err := tlsproxy.NewAuthority()
	require.NoError(t, err)
	roots, cloudCA := filepath.Join(w.Dir, "stranger.pem"), filepath.Join(w.Dir, "cloud.pem")
	require.NoError(t, errors.Join(os.WriteFile(roots, foreignCA.PEM(), 0o600), os.WriteFile(cloudCA, w.CloudProxy.CAPEM(), 0o600)))
	options := &w.controller.Options
	options.Env = []string{"SSL_CERT_FILE=" + roots}
	options.Args = append(options.Args, "--leader-elect=false")
	options.ConfigLines = []string{"insecure=true"}
	require.NoError(t, w.controller.Start(t.Context()))

	node := w.add(t, sandbox.NodeOptions{Name: "worker"})
	message := w.awaitWarning(t, node.Name(), "ServerLookupFailed")
	assert.Contains(t, message, w.Cloud.Endpoint("ecs"))
	assert.Contains(t, message, "certificate signed by unknown authority")
	assert.Empty(t, w.Cloud.Calls())

	code, err := w.controller.Stop(t.Context())
	require.NoError(t, err)
	assert.Zero(t, code)
	options.ConfigLines = []string{"ca-file=" + cloudCA}
	require.NoError(t, w.controller.Start(t.Context()))
	w.awaitInitialized(t, node)
}

func (w world) testEndpoints(t *testing.T) {
	w.awaitInitialized(t, w.add(t, sandbox.NodeOptions{Name: "counted"}))
	health, err := w.controller.Get(t.Context(), "/healthz?verbose")
	require.NoError(t, err)
	assert.Contains(t, health, "[+]leaderElection ok")
	assert.Contains(t, health, "[+]cloud-node-controller ok")
	assert.Len(t, w.metric(t, "hawser_cloud_calls_total{", `operation="ListServersDetails"`, `result="ok"`, `service="ecs"`), 1)
	assert.NotEmpty(t, w.metric(t, "hawser_cloud_call_duration_seconds_count{"))
	assert.Len(t, w.metric(t, "hawser_build_info{", "+hawser."), 1)
}

func (w world) testSIGTERM(t *testing.T) {
	held := make(chan struct{}, 1)
	defer w.Cloud.Inject(huawei.Fault{Service: "ecs", Hang: true, Match: func(huawei.Call) bool {
		select {
		case held <- struct{}{}:
		default:
		}
		return true
	}})()
	poll.UntilAsserted(t, func(c *assert.CollectT) { assert.Len(c, held, 1) })
	code, err := w.controller.Stop(t.Context())
	require.NoError(t, err)
	assert.Zero(t, code)
}

// denySecrets takes Secrets out of the controller's role, so that any attempt to list them shows in its log.
func (w world) denySecrets(t *testing.T) {
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), sandbox.ControllerRole, metav1.GetOptions{})
	require.NoError(t, err)
	for i, rule := range role.Rules {
		role.Rules[i].Resources = slices.DeleteFunc(rule.Resources, func(resource string) bool { return resource == "secrets" })
	}
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func (w world) testLogIsClean(t *testing.T) {
	log, err := w.controller.Log()
	require.NoError(t, err)
	require.True(t, strings.Contains(log, "Cloud read"), "the log is verbose")
	for _, unwanted := range []string{"secrets is forbidden", "v1.Secret", w.Cloud.SecretKey(), w.Cloud.AccessKey(), "Signature="} {
		assert.False(t, strings.Contains(log, unwanted), "the log holds %q", unwanted)
	}
	assert.Empty(t, w.CloudProxy.RefusedHosts())
}
