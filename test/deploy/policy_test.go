package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/provider/oci/api"
	ociconfig "hawser.io/hawser/internal/provider/oci/config"
	ocispec "hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/poll"
)

// policy holds the test cases for one provider's admission policy.
type policy struct {
	// mistakes are a key, a value and words of the warning.
	mistakes [][3]string
	// public is a key and a value that ask for a public address.
	public [2]string
	keys   []string
	check  func(*corev1.Service) []setting.Finding
}

var huaweiPolicy = policy{
	mistakes: [][3]string{
		{"kubernetes.io/elb.clas", "shared", "kubernetes.io/elb.clas: unknown key"},
		{"kubernetes.io/elb.class", "fast", "kubernetes.io/elb.class=fast: use dedicated, "},
		{"kubernetes.io/elb.idle-timeout", "4001", "use a whole number from 0 to 4000"},
		{"kubernetes.io/elb.protocol-port", "http:80,htps:443", "http:PORT"},
		{"kubernetes.io/elb.health-check-option", `{"delay": "51"}`, "as delay, use a whole number from 1 to 50"},
		{"kubernetes.io/elb.health-check-options", `[{"dealy": 5}]`, "use only the fields delay, "},
		{"kubernetes.io/elb.eip-auto-create-option", "5_bgp", "use a JSON object"},
		{"kubernetes.io/elb.actions.web", "x", "configures an Ingress"},
	},
	public: [2]string{"kubernetes.io/elb.autocreate", `{"type": "public"}`},
	keys:   append(spec.Table.Keys(), "kubernetes.io/elb.mark", "example.com/elb.class"),
	check: func(s *corev1.Service) []setting.Finding {
		findings, _ := spec.Check(s, nil)
		return findings
	},
}

var ociPolicy = policy{
	mistakes: [][3]string{
		{"service.beta.kubernetes.io/oci-load-balancer-shap", "flexible", "unknown key"},
		{"service.beta.kubernetes.io/oci-load-balancer-security-list-management-mode", "Nome", "use All, Frontend, Backend or None"},
		{"oci.oraclecloud.com/load-balancer-type", "alb", "use lb or nlb"},
		{"oci-network-load-balancer.oraclecloud.com/health-check-interval", "3000", "from 10000 to 1800000"},
	},
	public: [2]string{"oci.oraclecloud.com/reserved-ips", "203.0.113.10"},
	keys:   append(ocispec.Table.Keys(), "kubernetes.io/elb.class"),
	check: func(s *corev1.Service) []setting.Finding {
		// Each kind of balancer ignores the other's keys.
		cfg := ociconfig.LoadBalancer{}
		return slices.Concat(ocispec.ParseAs(api.LB, s, cfg).Findings, ocispec.ParseAs(api.NLB, s, cfg).Findings)
	},
}

// warnings collects what the API server would have kubectl print.
type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if strings.Contains(text, "ValidatingAdmissionPolicy") {
		*w = append(*w, text)
	}
}

func (p policy) test(t *testing.T, config *rest.Config) {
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
	poll.Until(t, "the policy to take effect", func() error {
		apply(p.mistakes[0][0], p.mistakes[0][1])
		own := len(got)
		if apply("hawser.io/pasued", "true"); own != 1 || len(got) != 1 {
			return fmt.Errorf("there are %d and %d warnings", own, len(got))
		}
		return nil
	})
	for _, c := range p.mistakes {
		if apply(c[0], c[1]); assert.Len(t, got, 1, c) {
			assert.Contains(t, got[0], c[2])
		}
	}
	for value, warnings := range map[string]int{"True": 1, "false": 0} {
		both := apply(p.public[0], p.public[1])
		both.Annotations[setting.InternalKey], got = value, nil
		must(services.Create(t.Context(), both, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		assert.Len(t, got, warnings, "%s beside %s=%s", p.public[0], setting.InternalKey, value)
	}
	existing := must(services.Create(t.Context(), apply("hawser.io/paused", "true"), metav1.CreateOptions{}))
	require.Empty(t, got)
	existing.Annotations["hawser.io/paused"] = "ture"
	require.NoError(t, services.Delete(t.Context(), must(services.Update(t.Context(), existing, metav1.UpdateOptions{})).Name, metav1.DeleteOptions{}))
	require.Len(t, got, 1, "an edit is checked too")

	// Whatever the policy objects to, the parser must object to as well.
	for _, key := range p.keys {
		for _, value := range []string{
			"", " ON\r\n", "0", "+030", "Shared", "a-1; b_2", `["a"]`, "HTTP : 80", "10.0.0.0/8,2001:db8::1", "k=v",
			`{"Delay":"5", "path": "/a,b:c", "expected_codes": "200,202", "enable": null, "timeout": 0}`,
			`[{"target_service_port": "tcp:80", "path": "\/x"}]`, `{"type": "public", "available_zone": ["a", "b"], "bandwidth_size": 5, "name": ""}`,
		} {
			if !slices.ContainsFunc(p.check(apply(key, value)), func(f setting.Finding) bool {
				return strings.HasPrefix(f.Key, key) && !strings.HasPrefix(f.Message, "ignored")
			}) {
				assert.Empty(t, got, "%s=%q", key, value)
			}
		}
	}
}
