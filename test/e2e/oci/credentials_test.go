package oci

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

// sessions signs in without an API key, and takes the region and the compartment from the simulated metadata.
func sessions(t *testing.T, c *harness.Cluster) {
	handler, err := c.OCI.Metadata(c.Nodes["node-1"].Instance.ID)
	require.NoError(t, err)
	metadata := httptest.NewServer(handler)
	defer metadata.Close()
	dir, token := t.TempDir(), strings.TrimSpace(c.Run(t, "create", "token", sandbox.ControllerAccount, "-n", "kube-system"))
	tokenFile, configFile := filepath.Join(dir, "token"), filepath.Join(dir, "cloud-provider.yaml")
	require.NoError(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	w, o := c.OCI.TrustWorkload(token), &c.Controller.Options
	o.Args = append(o.Args, "--cloud-config="+configFile, "--v=5")
	for _, variable := range []string{
		"DOMAIN_URL=" + w.DomainURL, "RESOURCE_TYPE=" + w.ResourceType, "CLIENT_ID=" + w.ClientID, "CLIENT_SECRET=" + w.ClientSecret, "TOKEN_PATH=" + tokenFile,
	} {
		o.Env = append(o.Env, "OCI_WORKLOAD_IDENTITY_"+variable)
	}

	var signers []string
	for _, mode := range []string{"useInstancePrincipals", "useWorkloadIdentity"} {
		t.Run(mode, func(t *testing.T) {
			c.Restart(t, func() {
				c.OCI.ResetCalls()
				require.NoError(t, os.WriteFile(configFile, fmt.Appendf(nil, "%s: true\nmetadataURL: %s/opc/v2\nloadBalancer:\n  subnet1: %s\n",
					mode, metadata.URL, c.OCI.BalancerSubnet().ID), 0o600))
			})
			a := c.App(t)
			a.Deploy(1)
			a.Expose()
			a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
			writes := c.OCI.Writes()
			signers = append(signers, writes[len(writes)-1].AccessKey)
			c.OCI.RevokeSessions()
			a.Delete()
		})
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(append(signers, c.OCI.Fingerprint())))), 3, "each mode signs as someone else")
	t.Run("a changed key is tried first", func(t *testing.T) { changeToKey(t, c, configFile) })
	log, err := c.Controller.Log()
	require.NoError(t, err)
	for _, secret := range []string{token, w.ClientSecret, "ST$", "PRIVATE KEY"} {
		require.False(t, strings.Contains(log, secret), "the log holds %.12s", secret)
	}
}

// changeToKey puts an API key in the file before the cloud knows it.
func changeToKey(t *testing.T, c *harness.Cluster, configFile string) {
	awaitLog := func(text string) (log string) {
		poll.Until(t, "the log to hold "+text, func() (err error) {
			log, err = c.Controller.Log()
			if err == nil && !strings.Contains(log, text) {
				return fmt.Errorf("it has %d bytes without it", len(log))
			}
			return err
		})
		return log
	}
	key := sim.NewKey()
	file := fmt.Appendf(nil, "auth: {region: %s, tenancy: %s, user: %s, fingerprint: %q, key: %q}\ncompartment: %s\n",
		c.OCI.Region(), c.OCI.TenancyID(), c.OCI.UserID(), key.Fingerprint, key.PEM, c.OCI.CompartmentID())
	require.NoError(t, os.WriteFile(configFile, file, 0o600))
	require.NotContains(t, awaitLog("The cloud refuses the changed credentials"), "Reloaded the credentials")
	for command, want := range map[string]int{"doctor": 2, "plan": 1, "orphans": 1} {
		output, code := c.Hawser(t, command, "--cloud-config", configFile)
		require.Equal(t, want, code, output)
		require.Equal(t, 1, strings.Count(output, "check that auth.key and auth.fingerprint"), output)
	}
	c.OCI.AddKey(key)
	awaitLog("Reloaded the credentials")
}
