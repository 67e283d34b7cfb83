package deploy

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/sandbox/controlplane"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

func TestTheChartRefusesBadValuesByName(t *testing.T) {
	const image = "--set=image.repository=registry.example/hawser"
	for want, args := range map[string][]string{
		"image.repository is empty": nil,
		"replicaCount":              {image, "--set=replicaCount=2"},
		"/log/level":                {image, "--set=log.level=10"},
		"/clusterID":                {image, "--set=clusterID=a b"},
		"/provider":                 {image, "--set=provider=oracle"},
		"defaults has no effect":    {image, "--set=provider=oci,defaults.keep-eip=true"},
		"clusterCIDR has no effect": {image, "--set=provider=oci,clusterCIDR=172.16.0.0/16"},
		"needs Kubernetes 1.30":     {image, "--set=features.admissionPolicy=true", "--kube-version=1.29.4"},
	} {
		output, err := exec.Command(harness.Helm(t), append([]string{"template", "hawser", "../../deploy/chart", "--kube-version=1.34.3"}, args...)...).CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(output), want)
	}
}

// anyFields stands in for the Prometheus Operator's definitions.
const anyFields = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: PLURAL.monitoring.coreos.com}, spec: {
  group: monitoring.coreos.com, scope: Namespaced, names: {kind: KIND, plural: PLURAL},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func TestManifests(t *testing.T) {
	dir := t.TempDir()
	plane, err := controlplane.Start(t.Context(), dir, controlplane.Options{NoControllerManager: true, NoScheduler: true})
	require.NoError(t, err)
	defer plane.Stop()
	kubectl := func(args ...string) string {
		output, err := plane.Kubectl(t.Context(), args...)
		require.NoError(t, err)
		return output
	}
	require.Contains(t, kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "../../deploy/hawser.yaml"), "deployment.apps/hawser created")

	if utilversion.MustParse(must(plane.Client.Discovery().ServerVersion()).GitVersion).Minor() < 30 {
		t.Skip("admission policies need Kubernetes 1.30")
	}
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		file := filepath.Join(dir, kind+".yaml")
		require.NoError(t, os.WriteFile(file, []byte("---\n"+strings.NewReplacer("KIND", kind, "PLURAL", strings.ToLower(kind)+"s").Replace(anyFields)), 0o600))
		kubectl("apply", "-f", file)
		kubectl("wait", "--for=condition=Established", "-f", file)
	}
	harness.Output(t, "", []string{"KUBECONFIG=" + plane.Kubeconfig, "HELM_CACHE_HOME=" + dir}, harness.Helm(t),
		"install", "ccm", "../../deploy/chart", "--namespace=cloud", "--create-namespace", "--values=testdata/every-value.yaml")
	require.Equal(t, "cloud hawser", kubectl("get", "servicemonitor,prometheusrule", "-A", "-o=jsonpath={.items[0].metadata.namespace} {.items[1].spec.groups[0].name}"))
	require.Equal(t, `{"keep-eip":true}`, kubectl("-n", "kube-system", "get", "configmap", "loadbalancer-config", "-o=jsonpath={.data.loadBalancerOption}"))
	for namespace, want := range map[string]string{"default": "yes\n", "kube-system": "no\n"} {
		answer, _ := plane.Kubectl(t.Context(), "auth", "can-i", "get", "secrets", "-n", namespace, "--as=system:serviceaccount:cloud:ccm")
		require.Equal(t, want, answer)
	}
	t.Run("rights on OCI", func(t *testing.T) { testRightsOnOCI(t, plane) })
	t.Run("admission policy", func(t *testing.T) { testPolicy(t, plane.Config) })
}

// warnings collects what the API server would have kubectl print.
type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if strings.Contains(text, "ValidatingAdmissionPolicy") {
		*w = append(*w, text)
	}
}

func testPolicy(t *testing.T, config *rest.Config) {
	var got warnings
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = &got
	services := kubernetes.NewForConfigOrDie(config).CoreV1().Services(metav1.NamespaceDefault)
	apply := func(key, value string) *corev1.Service {
		got = nil
		s := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{key: value}},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
		}
		_, err := services.Create(t.Context(), s, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if key != corev1.AnnotationLoadBalancerSourceRangesKey {
			require.NoError(t, err)
		}
		return s
	}
	traffic.Eventually(t, "the policy to take effect", func() error {
		if apply("hawser.io/pasued", "true"); len(got) == 0 {
			return errors.New("there is no warning")
		}
		return nil
	})
	for _, c := range [][3]string{
		{"elb.clas", "shared", "kubernetes.io/elb.clas: unknown key"},
		{"elb.class", "fast", "kubernetes.io/elb.class=fast: use dedicated, "},
		{"elb.idle-timeout", "4001", "use a whole number from 0 to 4000"},
		{"elb.protocol-port", "http:80,htps:443", "http:PORT"},
		{"elb.health-check-option", `{"delay": "51"}`, "as delay, use a whole number from 1 to 50"},
		{"elb.health-check-options", `[{"dealy": 5}]`, "use only the fields delay, "},
		{"elb.eip-auto-create-option", "5_bgp", "use a JSON object"},
		{"elb.actions.web", "x", "configures an Ingress"},
	} {
		if apply("kubernetes.io/"+c[0], c[1]); assert.Len(t, got, 1, c) {
			assert.Contains(t, got[0], c[2])
		}
	}
	existing := must(services.Create(t.Context(), apply("hawser.io/paused", "true"), metav1.CreateOptions{}))
	require.Empty(t, got)
	existing.Annotations["hawser.io/paused"] = "ture"
	require.NoError(t, services.Delete(t.Context(), must(services.Update(t.Context(), existing, metav1.UpdateOptions{})).Name, metav1.DeleteOptions{}))
	require.Len(t, got, 1, "an edit is checked too")

	// Whatever the policy objects to, the parser must object to as well.
	for _, key := range append(spec.Table.Keys(), "kubernetes.io/elb.mark", "example.com/elb.class") {
		for _, value := range []string{
			"", " ON\r\n", "0", "+030", "Shared", "a-1; b_2", `["a"]`, "HTTP : 80", "10.0.0.0/8,2001:db8::1", "k=v",
			`{"Delay":"5", "path": "/a,b:c", "expected_codes": "200,202", "enable": null, "timeout": 0}`,
			`[{"target_service_port": "tcp:80", "path": "\/x"}]`, `{"type": "public", "available_zone": ["a", "b"], "bandwidth_size": 5, "name": ""}`,
		} {
			findings, _ := spec.Check(apply(key, value), nil)
			if !slices.ContainsFunc(findings, func(f setting.Finding) bool {
				return strings.HasPrefix(f.Key, key) && !strings.HasPrefix(f.Message, "ignored")
			}) {
				assert.Empty(t, got, "%s=%q", key, value)
			}
		}
	}
}
