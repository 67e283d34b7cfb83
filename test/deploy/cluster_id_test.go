package deploy

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/test/e2e/harness"
)

func testTheClusterIDChangesOnlyOnRequest(t *testing.T, plane *controlplane.ControlPlane) {
	uid, err := plane.Kubectl(t.Context(), "get", "service", "kubernetes", "--namespace=default", "-o=jsonpath={.metadata.uid}")
	require.NoError(t, err)
	for _, step := range []struct {
		values  string
		refused bool
		output  string
	}{
		{"clusterID=", false, "The cluster id is " + uid + ", and a rebuilt cluster would get another"},
		{"clusterID=prod", true, "from " + uid + " to prod; set clusterID=" + uid + " to keep it"},
		{"clusterID=" + uid, false, "The cluster id is " + uid + ". A cluster that is rebuilt with it"},
		{"extraArgs={--cluster-id,prod},previousClusterID=" + uid, false, "The cluster id is prod."},
		{"previousClusterID=" + uid, true, "from prod to " + uid},
		{"clusterID=prod", false, "The cluster id is prod."},
	} {
		helm := exec.Command(harness.Helm(t), "upgrade", "--install", "id", "../../deploy/chart", "--namespace=id", "--create-namespace",
			"--set=image.repository=registry.example/hawser,defaultsPlaceholder=false,"+step.values)
		helm.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "HELM_CACHE_HOME="+t.TempDir())
		output, err := helm.CombinedOutput()
		require.Equal(t, step.refused, err != nil, "%s: %s", step.values, output)
		require.Contains(t, string(output), step.output, step.values)
	}
}
