package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamespaceTakesPolicy(t *testing.T) {
	other := strings.NewReplacer("kube-system", "huawei-cloud-provider", "LEAST_CONNECTIONS", "SOURCE_IP").Replace(defaultsMap)
	const placeholder = "{apiVersion: v1, kind: ConfigMap, metadata: {name: loadbalancer-config, namespace: kube-system, " +
		"annotations: {hawser.io/placeholder: 'true'}}}\n"
	for name, c := range map[string]struct {
		flag       string
		configMaps []string
		algorithm  string
		want       string
		fails      bool
	}{
		"two": {"", []string{defaultsMap, other}, "ConfigMap LEAST_CONNECTIONS",
			"has no effect, since kube-system/loadbalancer-config counts", false},
		"two, and the other is chosen": {"huawei-cloud-provider", []string{defaultsMap, other}, "ConfigMap SOURCE_IP",
			"has no effect, since huawei-cloud-provider/", false},
		"only the other":                  {"", []string{other}, "ConfigMap SOURCE_IP", "counts only if", false},
		"only the other, not chosen":      {"kube-system", []string{other}, "default ROUND_ROBIN", "no load balancer is created or deleted", true},
		"the other and the chart's empty": {"kube-system", []string{placeholder, other}, "default ROUND_ROBIN", "has no effect, since kube-system/", false},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := runCheck(t, webService+"---\n"+strings.Join(c.configMaps, "---\n"), "--config-namespace="+c.flag, "-")
			require.Equal(t, c.fails, err != nil, out)
			out = strings.Join(strings.Fields(out), " ")
			require.Contains(t, out, "kubernetes.io/elb.lb-algorithm "+c.algorithm)
			require.Contains(t, out, c.want)
		})
	}
	_, err := runCheck(t, webService, "--config-namespace=shop", "-")
	require.ErrorContains(t, err, "use huawei-cloud-provider or kube-system")
}
