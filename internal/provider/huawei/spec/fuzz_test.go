package spec

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

func fuzzed(annotations map[string]string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", Annotations: annotations},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}, {Port: 80, NodePort: 30081, Protocol: corev1.ProtocolUDP}}},
	}
}

// requireUsable checks what the planners rely on, also when a setting is invalid.
func requireUsable(t *testing.T, s *Spec) {
	t.Helper()
	require.Len(t, s.Ports, 2)
	require.Equal(t, model.UDP, s.Ports[1].Listener)
	require.Positive(t, s.Members.Limit)
	require.NotEmpty(t, s.Members.Algorithm)
	require.True(t, s.Balancer.Name != "" && len(s.Balancer.Name) <= 255 && utf8.ValidString(s.Balancer.Name))
	for _, port := range s.Ports {
		if p := port.Probe; p != nil {
			require.True(t, 1 <= p.Delay && p.Delay <= 50 && 1 <= p.Retries && p.Retries <= 10 && (p.Type == model.UDP) == (port.Listener == model.UDP), "%+v", p)
		}
	}
	if !setting.HasError(s.Findings) && s.Has(model.Protocol.EndsTLS) {
		require.True(t, s.Listeners.CertificateID != "" || len(s.Listeners.Secrets) > 0)
	}
	for _, f := range s.Findings {
		require.True(t, f.Key != "" && f.Message != "", "%+v", f)
	}
}

func FuzzAnnotations(f *testing.F) {
	keys := Table.Keys()
	for i := range keys {
		for _, value := range []string{"true", "https:80", `{"delay":"7","protocol":"HTTP","bandwidth_size":5,"type":"public"}`, `[{"target_service_port":"TCP:80"}]`, "10.0.0.0/8;a"} {
			f.Add(uint8(i), value, uint8(i+1), "on")
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, first string, j uint8, second string) {
		s := Parse(Input{Service: fuzzed(map[string]string{keys[int(i)%len(keys)]: first, keys[int(j)%len(keys)]: second, "kubernetes.io/elb." + second: first})})
		requireUsable(t, s)
	})
}

func FuzzConfigMap(f *testing.F) {
	f.Add(`{"lb-algorithm":"SOURCE_IP","keep-eip":"true","health-check-option":{"delay":2},"business-name":"x","max-backends":3}`)
	f.Add(`{"eip-auto-create-option":{"bandwidth_size":5},"availability-zones":["a"],"existing-resource-namespaces":"a*"`)
	f.Fuzz(func(t *testing.T, document string) {
		defaults, findings := Table.ParseDefaults(map[string]string{"loadBalancerOption": document, "networkingOption": document})
		require.Equal(t, setting.HasError(findings), defaults == nil)
		requireUsable(t, Parse(Input{Service: fuzzed(nil), Defaults: defaults}))
	})
}
