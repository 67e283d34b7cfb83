package oci_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestExpiredReplacesValid(t *testing.T) {
	for cause, offset := range map[string]time.Duration{"expired on": -48 * time.Hour, "not valid before": time.Hour} {
		t.Run(cause, func(t *testing.T) {
			onOwnAndExisting(t, "lb", func(t *testing.T, r *rig.OCI, s *rig.Service) {
				valid := traffic.NewCertificate(t, "shop.example")
				addSecret(r, "shop/site", traffic.CertificateValidIn(t, "shop.example", offset))
				settlesUnready(t, s.Annotate(sslPortsKey, "80", frontSecretKey, "site"), cause)
				require.Empty(t, r.Writes())
				addSecret(r, "shop/site", valid)
				s.Converge()
				r.Writes()

				addSecret(r, "shop/site", traffic.CertificateValidIn(t, "shop.example", offset))
				settlesUnready(t, s.AddPort(corev1.ProtocolTCP, 443).Annotate(sslPortsKey, "80,443"), cause)
				require.NotContains(t, r.Writes(), "CreateCertificate")
				r.InternetClient().Trusting(valid).Reaches(traffic.HTTPS, s.At(80), allNodes...)
				r.InternetClient().Trusting(valid).Reaches(traffic.HTTPS, s.At(443), allNodes...)
			})
		})
	}
	t.Run("the one in service", func(t *testing.T) {
		r, expired := rig.NewOCI(t), traffic.CertificateValidIn(t, "shop.example", -48*time.Hour)
		s := r.Service("web")
		s.Converge()
		edit(r, r.Balancer(s), http.MethodPost, "/certificates", `{"certificateName":"site","publicCertificate":%q,"privateKey":%q}`,
			expired.Chain, expired.Key)
		edit(r, r.Balancer(s), http.MethodPut, "/listeners/TCP-80",
			`{"port":80,"protocol":"TCP","defaultBackendSetName":"TCP-80","sslConfiguration":{"certificateName":"site"}}`)
		addSecret(r, "shop/site", expired)
		r.Restart()
		settlesUnready(t, s.AddPort(corev1.ProtocolTCP, 443).Annotate(sslPortsKey, "80,443", frontSecretKey, "site"), "expired on")
		require.Equal(t, []string{"TCP:80"}, listening(r, s))
		require.Equal(t, "site", r.Balancer(s).Listeners["TCP-80"].TLS.Certificate)
	})
	t.Run("towards the backends", func(t *testing.T) {
		r := rig.NewOCI(t)
		addSecret(r, "shop/inner", traffic.NewCertificate(t, "inner.example"))
		s := r.Service("web", sslPortsKey, "80", lb+"tls-backendset-secret", "inner")
		s.Converge()
		r.Writes()
		addSecret(r, "shop/inner", traffic.CertificateValidIn(t, "shop.example", -48*time.Hour))
		settlesUnready(t, s, "expired on")
		require.Empty(t, r.Writes())
	})
}
