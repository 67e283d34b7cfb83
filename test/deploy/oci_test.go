package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/test/e2e/harness"
)

func render(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Output(t, "", nil, harness.Helm(t), append([]string{
		"template", "hawser", "../../deploy/chart", "--namespace=kube-system", "--kube-version=1.34.3", "--set=image.repository=registry.example/hawser",
	}, args...)...)
}

func renderPod(t *testing.T, args ...string) corev1.PodSpec {
	t.Helper()
	var deployment appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict([]byte(render(t, append(args, "--set=replicas=1", "--show-only=templates/deployment.yaml")...)), &deployment))
	return deployment.Spec.Template.Spec
}

func TestThePodGetsItsProviderAndItsSecret(t *testing.T) {
	for values, want := range map[string][3]string{
		"provider=huaweicloud": {"huaweicloud", "cloud-config", "cloud-config"},
		"provider=null":        {"huaweicloud", "cloud-config", "cloud-config"},
		"provider=oci":         {"oci", "oci-cloud-controller-manager", "cloud-provider.yaml"},
		"provider=oci,cloudConfig.existingSecret=mine,cloudConfig.key=config.yaml": {"oci", "mine", "config.yaml"},
		"provider=oci,cloudConfig.content=text":                                    {"oci", "hawser", "cloud-provider.yaml"},
	} {
		pod := renderPod(t, "--set="+values)
		assert.Subset(t, pod.Containers[0].Args, []string{"--cloud-provider=" + want[0], "--cloud-config=/etc/config/cloud-config"}, values)
		assert.Equal(t, want[1], pod.Volumes[0].Secret.SecretName, values)
		assert.Equal(t, []corev1.KeyToPath{{Key: want[2], Path: "cloud-config"}}, pod.Volumes[0].Secret.Items, values)
	}

	var secret corev1.Secret
	require.NoError(t, yaml.UnmarshalStrict([]byte(render(t, "--set=provider=oci,cloudConfig.content=text", "--show-only=templates/config.yaml")), &secret))
	assert.Equal(t, map[string][]byte{"cloud-provider.yaml": []byte("text")}, secret.Data)
}

func TestWorkloadIdentityGetsItsTokenAndVariables(t *testing.T) {
	pod := renderPod(t, "--set=provider=oci,oidcAudience=oci,extraEnvFrom[0].secretRef.name=identity")
	container, token := pod.Containers[0], pod.Volumes[1].Projected.Sources[0].ServiceAccountToken
	assert.Equal(t, "oci", token.Audience)
	assert.Contains(t, container.Env, corev1.EnvVar{Name: "OCI_WORKLOAD_IDENTITY_TOKEN_PATH", Value: container.VolumeMounts[1].MountPath + "/" + token.Path})
	assert.Equal(t, "identity", container.EnvFrom[0].SecretRef.Name)
	assert.NotContains(t, render(t, "--set=oidcAudience=hawser"), "OCI_")
}

func TestEachProviderGetsItsOwnAdmissionPolicy(t *testing.T) {
	for provider, file := range map[string]string{"huaweicloud": "admission-policy.yaml", "oci": "admission-policy-oci.yaml"} {
		policy := string(must(os.ReadFile("../../deploy/chart/files/" + file)))
		_, validations, found := strings.Cut(strings.TrimSpace(policy), "validations:")
		require.True(t, found, file)
		assert.True(t, strings.Contains(render(t, "--set=features.admissionPolicy=true,provider="+provider), validations), provider)
	}
}

func testRightsOnOCI(t *testing.T, plane *controlplane.ControlPlane) {
	harness.Output(t, "", []string{"KUBECONFIG=" + plane.Kubeconfig, "HELM_CACHE_HOME=" + t.TempDir()}, harness.Helm(t),
		"install", "oci", "../../deploy/chart", "--namespace=kube-system", "--set=provider=oci,image.repository=registry.example/hawser",
		"--set=features.tlsSecretNamespaces={*},features.certificateMapNamespaces={default}")
	for question, want := range map[string]string{
		"patch nodes":                           "yes",
		"get secrets --all-namespaces":          "yes",
		"update lease/cloud-controller-manager": "yes",
		"create leases":                         "yes",
		"create leases -n kube-node-lease":      "no",
		"patch pods --subresource=status":       "no",
		"get configmaps -n default":             "yes",
		"list configmaps -n default":            "no",
		"get configmaps":                        "no",
		"list pods":                             "no",
		"list secrets":                          "no",
		"patch services":                        "no",
		"get lease/endpoint-slice-listener":     "no",
		"watch configmap/loadbalancer-config":   "no",
	} {
		answer, _ := plane.Kubectl(t.Context(), strings.Fields("auth can-i -n kube-system --as=system:serviceaccount:kube-system:oci "+question)...)
		assert.Equal(t, want, strings.TrimSpace(answer), question)
	}
}

func TestTheOCIPolicyHoldsOnlyWellFormedStatements(t *testing.T) {
	statement := regexp.MustCompile(`^Allow SUBJECT to (inspect|read|use|manage) [a-z0-9-]+ in (tenancy|compartment (CLUSTER|NETWORK))( where .+)?\n$`)
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(harness.Root(t), "deploy/oci-policy.txt"))))) {
		if line != "\n" && !strings.HasPrefix(line, "#") {
			assert.Regexp(t, statement, line)
		}
	}
}
