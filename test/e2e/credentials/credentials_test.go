// Package credentials tests the forms of the cloud-config and its rotation with the real binary.
package credentials

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// cluster runs the controller on a cloud-config in a directory laid out like a mounted Secret.
type cluster struct {
	*harness.Cluster
	dir string
}

// start returns a cluster whose controller reads that directory from its next restart on.
func start(t *testing.T) cluster {
	t.Helper()
	c := cluster{harness.Start(t), t.TempDir()}
	require.NoError(t, os.Symlink("..data/cloud-config", c.path()))
	c.Controller.Options.Args = append(c.Controller.Options.Args, "--cloud-config="+c.path(), "--v=5")
	return c
}

func (c cluster) path() string { return filepath.Join(c.dir, "cloud-config") }

// mount updates the directory as the kubelet does: the file's own link never changes.
func (c cluster) mount(t *testing.T, text string) {
	t.Helper()
	version, err := os.MkdirTemp(c.dir, "..version-")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(version, "cloud-config"), []byte(text), 0o600))
	require.NoError(t, os.Symlink(filepath.Base(version), filepath.Join(c.dir, "..data_tmp")))
	require.NoError(t, os.Rename(filepath.Join(c.dir, "..data_tmp"), filepath.Join(c.dir, "..data")))
}

func (c cluster) restartWith(t *testing.T, text string) {
	t.Helper()
	c.Restart(t, func() { c.mount(t, text) })
}

func (c cluster) global(lines ...string) string {
	return fmt.Sprintf("[Global]\nregion=%s\ncloud=%s\n%s\n", c.Cloud.Region(), c.Cloud.Domain(), strings.Join(lines, "\n"))
}

func (c cluster) awaitLog(t *testing.T, text string) {
	t.Helper()
	poll.Until(t, "the log to hold "+text, func() error {
		log, err := c.Controller.Log()
		if err == nil && !strings.Contains(log, text) {
			return fmt.Errorf("it has %d bytes without it", len(log))
		}
		return err
	})
}

// serve brings up a Service in a namespace of its own, and sends a request through it.
func (c cluster) serve(t *testing.T) *harness.App {
	t.Helper()
	a := c.App(t)
	a.Deploy(1)
	a.Expose()
	c.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
	return a
}

func (c cluster) keepsSyncing(t *testing.T, a *harness.App, port uint16) {
	t.Helper()
	a.Edit(harness.Port(corev1.ProtocolTCP, int32(port)))
	c.InternetClient(t).Reaches(traffic.HTTP, a.Ready(port), a.Pods()...)
}

const password = "correct horse; #1"

var (
	firstKey  = sim.Key{Access: "FIRSTACCESSKEY", Secret: "first-secret-key"}
	secondKey = sim.Key{Access: "SECONDACCESSKEY", Secret: "second-secret-key", Token: "second-security-token"}
)

func TestCloudConfig(t *testing.T) {
	c := start(t)
	t.Run("a rotated Secret needs no restart", c.testRotation)
	t.Run("apiserver-tls and credentials-per-namespace", c.testJSON)
	t.Run("rancher-setup", c.testOpenStack)

	log, err := c.Controller.Log()
	require.NoError(t, err)
	for _, secret := range []string{firstKey.Access, firstKey.Secret, secondKey.Access, secondKey.Secret, secondKey.Token, c.Cloud.SecretKey(), password} {
		require.False(t, strings.Contains(log, secret), "the log holds %s", secret)
	}
}

func (c cluster) testRotation(t *testing.T) {
	c.Cloud.AddKey(firstKey)
	c.Cloud.AddKey(secondKey)
	c.restartWith(t, c.global("access-key="+firstKey.Access, "secret-key="+firstKey.Secret))
	a := c.serve(t)

	c.mount(t, c.global(`secret-key="`+secondKey.Secret))
	c.awaitLog(t, "the last credentials stay in use")
	c.keepsSyncing(t, a, 81)

	c.Cloud.RevokeKey(firstKey.Access)
	c.awaitLog(t, "so that the key is not locked")
	c.mount(t, c.global("access-key="+secondKey.Access, "secret-key="+secondKey.Secret, "security-token="+secondKey.Token, "[Vpc]", "id=other"))
	c.keepsSyncing(t, a, 82)
	c.awaitLog(t, `keys=["Vpc.id"]`)
}

func (c cluster) testJSON(t *testing.T) {
	c.restartWith(t, fmt.Sprintf(`{
		"LoadBalancer": {"apiserver": %q, "secretName": "in-no-namespace", "tenantId": %q, "region": %q, "albEndpoint": %q},
		"Auth": {"AccessKey": %q, "SecretKey": %q, "Cloud": %q}
	}`, c.Config.Host, c.Cloud.ProjectID(), c.Cloud.Region(), c.Cloud.Endpoint("elb"), c.Cloud.AccessKey(), c.Cloud.SecretKey(), c.Cloud.Domain()))
	require.NotEqual(t, c.serve(t).Namespace, c.serve(t).Namespace)
	c.awaitLog(t, "LoadBalancer.apiserver is ignored")
	c.awaitLog(t, "one credential serves every namespace")
}

func (c cluster) testOpenStack(t *testing.T) {
	c.Cloud.SetPassword("rancher", password)
	c.restartWith(t, fmt.Sprintf("[Global]\nauth-url = %s:443/v3\nusername = rancher\npassword = %q\ndomain-name = %s\ntenant-id = %s\n[LoadBalancer]\nsubnet-id = %s\n",
		c.Cloud.Endpoint("iam"), password, sim.Account, c.Cloud.ProjectID(), c.Cloud.DefaultSubnet().IPv4SubnetID))
	c.serve(t)
}
