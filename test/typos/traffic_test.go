package typos

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const office, officeRange, outsider = "198.51.100.7", "198.51.100.0/24", "192.0.2.7"

// requireRefused syncs a Service, and checks that the key keeps it from being ready and that nothing is written.
func requireRefused(t *testing.T, r *rig.Cluster, s *rig.Service, key string) {
	t.Helper()
	r.Writes()
	verdict := cloud.Judge(s.Settle(), nil, false)
	require.False(t, verdict.Ready)
	require.Equal(t, cloud.ReasonInvalidSetting, verdict.Reason)
	require.Contains(t, verdict.Message, key)
	require.Empty(t, r.Writes())
}

func TestTypoOpensRanges(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (*rig.Cluster, []string){
		"huawei": func(t *testing.T) (*rig.Cluster, []string) {
			return rig.New(t).Cluster, []string{elb + "eip-auto-create-option", rig.PublicIP}
		},
		"oci": func(t *testing.T) (*rig.Cluster, []string) { return rig.NewOCI(t).Cluster, nil },
	} {
		for _, typo := range [][2]string{{strings.TrimSuffix(rangesKey, "s"), officeRange}, {rangesKey, ""}} {
			t.Run(name, func(t *testing.T) {
				r, public := start(t)
				live := r.Service("live", public...).Annotate(rangesKey, officeRange)
				live.Converge()
				requireRefused(t, r, live.Unannotate(rangesKey).Annotate(typo[:]...), typo[0])
				traffic.From(t, r.Simulator.Network(), office).Answer(traffic.HTTP, live.At(80))
				traffic.From(t, r.Simulator.Network(), outsider).IsRefused(traffic.HTTP, live.At(80))

				requireRefused(t, r, r.Service("new", public...).Annotate(typo[:]...), typo[0])
			})
		}
	}
}

func TestTypoGoesPublic(t *testing.T) {
	for key, value := range map[string]string{
		lb + "internal": "",
		"service.kubernetes.io/oci-load-balancer-internal":  "true",
		"oci-network-loadbalancer.oraclecloud.com/internal": "true",
		lb + "private": "true",
	} {
		t.Run(key, func(t *testing.T) {
			r := rig.NewOCI(t)
			requireRefused(t, r.Cluster, r.Service("lb", key, value), key)
			if value != "" {
				requireRefused(t, r.Cluster, r.Service("nlb", key, value, kindKey, "nlb"), key)
			}
		})
	}
}

func TestTypoActsAsRemoval(t *testing.T) {
	t.Run("protocol-ports", func(t *testing.T) {
		r := rig.New(t)
		c := traffic.NewCertificate(t, "shop.example")
		r.Secrets["shop"] = cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
		s := r.Service("web", "hawser.io/tls-secret", "shop", elb+"protocol-port", "https:443,http:80").AddPort(corev1.ProtocolTCP, 443)
		s.Converge()
		requireRefused(t, r.Cluster, s.Unannotate(elb+"protocol-port").Annotate(elb+"protocol-ports", "https:443,http:80"), elb+"protocol-ports")
		r.InternetClient().Answer(traffic.HTTP, s.At(80))
		r.InternetClient().Trusting(c).Answer(traffic.HTTPS, s.At(443))
	})
	t.Run("keep-ip", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", elb+"eip-auto-create-option", rig.PublicIP, elb+"keep-eip", "true")
		s.Converge()
		requireRefused(t, r.Cluster, s.Unannotate(elb+"keep-eip").Annotate(elb+"keep-ip", "true"), elb+"keep-ip")
		s.Delete()
		require.Len(t, r.Cloud.State().EIPs, 1)
		r.Kept = 1
	})
}

func TestNeighbourDialect(t *testing.T) {
	t.Run("Open Telekom Cloud's controller", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", otc+"id", "0a1b2c")
		r.Writes()
		s.Settle()
		require.False(t, s.Verdict.Ready)
		require.Contains(t, s.Verdict.Message, otc+`id="0a1b2c"`, "the key is obeyed, and there is no such load balancer")
		require.Empty(t, r.Writes(), "no load balancer is created on another address")
	})
	t.Run("Oracle's managed service", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := r.Service("web", oracle+"reserved-ips", "203.0.113.99")
		r.Writes()
		plan, err := s.Sync()
		require.NoError(t, err)
		require.Contains(t, cloud.Judge(plan, nil, false).Message, "203.0.113.99")
		require.Empty(t, r.Writes(), "no balancer is created on another address")
	})
}
