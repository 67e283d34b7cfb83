package spec

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

func otcInput(annotations ...string) Input {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	for pair := range slices.Chunk(annotations, 2) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, pair[0], pair[1])
	}
	return Input{Service: s, ClusterName: "prod"}
}

func TestDialectsMustAgree(t *testing.T) {
	for _, c := range []struct{ otc, value, elb, same, other string }{
		{"id", "a", "id", "a", "b"},
		{"subnet-id", "a", "subnet-id", "a", "b"},
		{"availability-zones", "a,b", "availability-zones", "a;b", "a"},
		{"l4-flavor-id", "a", "l4-flavor-id", "a", "b"},
		{"lb-algorithm", "SOURCE_IP", "lb-algorithm", "SOURCE_IP", "ROUND_ROBIN"},
		{"idle-timeout", "30", "idle-timeout", "30", "31"},
		{"eip-keep", "true", "keep-eip", "true", "false"},
		{"eip-ids", "a", "eip-id", "a", "b"},
		{"eip-bandwidth", "5", "eip-auto-create-option", `{"bandwidth_size":5}`, `{"bandwidth_size":6}`},
		{"eip-bandwidth", "5", "eip-id", "", "a"},
		{"health-check-enabled", "false", "health-check-flag", "off", "on"},
		{"health-check-delay", "9", "health-check-option", `{"delay":9}`, `{"delay":8}`},
		{"health-check-timeout", "9", "health-check-option", `{"delay":8}`, `{"timeout":8}`},
		{"health-check-max-retries", "9", "health-check-options", `[{"target_service_port":"TCP:80"}]`, `[{"target_service_port":"TCP:80","max_retries":8}]`},
		{"health-check-protocol", "HTTP", "health-check-option", `{"protocol":"HTTP"}`, `{"protocol":"TCP"}`},
		{"health-check-url-path", "/a", "health-check-option", `{"protocol":"HTTP","path":"/a"}`, `{"protocol":"HTTP","path":"/b"}`},
	} {
		otc, elb := otcPrefix+c.otc, "kubernetes.io/elb."+c.elb
		assert.Empty(t, Parse(otcInput(otc, c.value, elb, c.same)).Findings, otc)
		s := Parse(otcInput(otc, c.value, elb, c.other))
		assert.True(t, s.Invalid, otc)
		assert.Contains(t, fmt.Sprint(s.Findings), otc)
		assert.Contains(t, fmt.Sprint(s.Findings), "contradicts "+elb)
	}
	require.True(t, Parse(otcInput(otcPrefix+"eip-bandwidth", "5", otcPrefix+"eip-ids", "a")).Invalid)
}

func TestOTCsKeysFailSafely(t *testing.T) {
	require.True(t, Parse(otcInput(otcPrefix+"eip-kep", "true")).Address.KeepEIP)
	require.True(t, Parse(otcInput(otcPrefix+"eip-keep", "ture")).Address.KeepEIP)
	require.True(t, Parse(otcInput(otcPrefix+"eip-ids", "a b")).NamesEIP(model.EIP{ID: "any"}))
	require.True(t, Parse(otcInput(otcPrefix+"health-check-enabled", "ture")).Invalid)

	for key, value := range map[string]string{otcBandwidth.Key: "5", otcEIPIDs.Key: "a"} {
		for _, id := range []string{"", "existing"} {
			s := Parse(otcInput(key, value, setting.InternalKey, "true", otcPrefix+"id", id))
			require.True(t, s.Invalid && !s.Address.Private, key)
			require.Regexp(t, key+".*"+setting.InternalKey, fmt.Sprint(s.Findings))
		}
	}

	unset := Parse(otcInput(otcPrefix+"eip-bandwidth", "0", otcPrefix+"idle-timeout", "0", otcPrefix+"eip-ids", ""))
	require.Empty(t, unset.Findings)
	require.False(t, unset.Address.Create.Given || unset.Address.EIPID.Given || unset.Listeners.Idle.Given)

	local := otcInput(otcPrefix+"health-check-protocol", "HTTPS", otcPrefix+"health-check-url-path", "/up")
	local.Service.Spec.HealthCheckNodePort = 32000
	s := Parse(local)
	require.Equal(t, Probe{Type: model.HTTP, Port: 32000, Path: HealthPath, Codes: "200", Delay: 5, Timeout: 3, Retries: 3, DefaultPace: true}, *s.Ports[0].Probe)
	require.Len(t, s.Findings, 2)
	require.False(t, s.Invalid)
}

func TestTheCloudConfigYieldsToTheConfigMapAndAnnotations(t *testing.T) {
	in := otcInput()
	in.Config = config.LoadBalancer{Zones: []string{"a", "b"}, L4FlavorID: "small", Algorithm: model.SourceIP, HealthCheck: new(false)}
	s := Parse(in)
	require.Equal(t, []string{"a", "b"}, s.Balancer.Zones.V)
	require.Equal(t, []string{"small", model.SourceIP, "kube_service_prod_shop_web"}, []string{s.Balancer.L4Flavor.V, s.Members.Algorithm, s.Balancer.Name})
	require.Nil(t, s.Ports[0].Probe)
	require.Contains(t, s.Effective, setting.Effective{Key: algorithm.Key, Value: model.SourceIP, Source: setting.CloudConfig})

	in.Service = otcInput(otcPrefix+"health-check-enabled", "true", otcPrefix+"availability-zones", "c", class.Key, "dedicated").Service
	in.Defaults, _ = Table.ParseDefaults(map[string]string{"loadBalancerOption": `{"lb-algorithm":"ROUND_ROBIN"}`})
	s = Parse(in)
	require.Equal(t, []string{"c"}, s.Balancer.Zones.V)
	require.Equal(t, []string{"ROUND_ROBIN", "k8s_service_prod_shop_web"}, []string{s.Members.Algorithm, s.Balancer.Name})
	require.NotNil(t, s.Ports[0].Probe)
}
