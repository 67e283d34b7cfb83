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

	"hawser.io/hawser/internal/sandbox"
	"hawser.io/hawser/test/e2e/harness"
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
			a.Visitor(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
			writes := c.OCI.Writes()
			signers = append(signers, writes[len(writes)-1].AccessKey)
			c.OCI.RevokeSessions()
			a.Delete()
		})
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(append(signers, c.OCI.Fingerprint())))), 3, "each mode signs as someone else")
	log, err := c.Controller.Log()
	require.NoError(t, err)
	for _, secret := range []string{token, w.ClientSecret, "ST$", "PRIVATE KEY"} {
		require.False(t, strings.Contains(log, secret), "the log holds %.12s", secret)
	}
}
