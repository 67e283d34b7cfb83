package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const ociService = `apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations:
    service.beta.kubernetes.io/oci-load-balancer-shape: flexible
    service.beta.kubernetes.io/oci-load-balancer-shape-flex-min: "10"
    service.beta.kubernetes.io/oci-load-balancer-shape-flex-max: "100"
    service.beta.kubernetes.io/oci-load-balancer-ssl-ports: "443"
    service.beta.kubernetes.io/oci-load-balancer-tls-secret: certs/www
spec:
  type: LoadBalancer
  ports:
    - port: 443
`

// checkOnOCI returns the report with single spaces.
func checkOnOCI(t *testing.T, manifest, cloudConfig string, args ...string) (string, error) {
	t.Helper()
	if cloudConfig != "" {
		path := filepath.Join(t.TempDir(), "cloud-provider.yaml")
		require.NoError(t, os.WriteFile(path, []byte(cloudConfig), 0o600))
		args = append(args, "--cloud-config", path)
	}
	out, err := runCheck(t, manifest, append(args, "-")...)
	return strings.Join(strings.Fields(out), " "), err
}

func TestCheckKnowsOCIByTheAnnotations(t *testing.T) {
	out, err := checkOnOCI(t, ociService, "")
	require.NoError(t, err)
	for _, want := range []string{
		"oci-load-balancer-shape annotation flexible", "oci.oraclecloud.com/load-balancer-type default lb", "security rules derived All",
		"port TCP:443 derived TCP over TLS listener, probed by HTTP /healthz on port 10256 every 10000 ms",
		"added to loadBalancer.sharedSecretNamespaces", "Objects: 1. Errors: 0. Warnings: 1.",
	} {
		require.Contains(t, out, want)
	}
}

func TestCheckTakesTheFlagsWordForOCI(t *testing.T) {
	out, err := checkOnOCI(t, "apiVersion: v1\nkind: Service\nmetadata: {name: dns}\nspec: {type: LoadBalancer, ports: [{port: 53, protocol: UDP}]}\n",
		"", "--cloud-provider=oci")
	require.ErrorIs(t, err, errReported)
	require.Contains(t, out, "a load balancer carries no UDP")
}

func TestCheckAppliesTheOCICloudConfig(t *testing.T) {
	const file = "useInstancePrincipals: true\nloadBalancer:\n  sharedSecretNamespaces: [certs]\n"
	out, err := checkOnOCI(t, ociService, file+"  securityListManagementMode: Frontend\n")
	require.NoError(t, err)
	for _, want := range []string{"loadBalancer.sharedSecretNamespaces cloud-config [certs]",
		"security rules derived Frontend", "Objects: 2. Errors: 0. Warnings: 0."} {
		require.Contains(t, out, want)
	}
	for _, c := range []struct{ field, key, want string }{
		{"loadBalancerSourceRanges: [192.0.2.0/24]", "securityListManagementMode: None", "the mode None writes none for clients"},
		{"loadBalancerIP: 192.0.2.1", "existingResourceNamespaces: [infra]", "namespace shop may not name existing cloud resources"},
		{"", "securityListManagementMode: Front", "line 4: loadBalancer.securityListManagementMode"},
	} {
		out, err := checkOnOCI(t, ociService+"  "+c.field+"\n", file+"  "+c.key+"\n")
		require.ErrorIs(t, err, errReported, c.key)
		require.Contains(t, out, c.want)
	}
}

func TestCheckNamesErrorsInOCIManifests(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"100"`, "100", "put annotation values and ConfigMap data in quotes"},
		{`"100"`, "1Gbps", `oci-load-balancer-shape-flex-max="1Gbps": use a number of Mbps`},
		{"shape-flex-min", "shape-flex-minimum", "the nearest known key is service.beta.kubernetes.io/oci-load-balancer-shape-flex-min"},
		{"service.beta.kubernetes.io/oci-load-balancer-shape-flex-min", "note", "add service.beta.kubernetes.io/oci-load-balancer-shape-flex-min"},
		{"ssl-ports", "is-internal", "seems meant to restrict access"},
	} {
		out, err := checkOnOCI(t, strings.Replace(ociService, c.from, c.to, 1), "")
		require.ErrorIs(t, err, errReported, c.to)
		require.Contains(t, out, c.want)
	}
}

func TestCheckHidesTheSecretsOfTheOCICloudConfig(t *testing.T) {
	out, err := checkOnOCI(t, ociService, "auth:\n  region: us-phoenix-1\n  key: KEYVISIBLE\n  passphrase: WORDVISIBLE\n")
	require.ErrorIs(t, err, errReported)
	require.Contains(t, out, "auth.key")
	require.NotContains(t, out, "VISIBLE")
}
