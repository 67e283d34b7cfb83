package status

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/legacyregistry"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	fortnight = 14 * 24 * time.Hour
	// secureName is the Service of these tests. Metrics are global, so no other test may use the name.
	secureName = "secure"
)

func expiringIn(t *testing.T, name string, left time.Duration) traffic.Certificate {
	return traffic.CertificateValidBetween(t, name, time.Now().Add(-time.Hour), time.Now().Add(left))
}

func notAfter(c traffic.Certificate) int64 { return c.Pair.Leaf.NotAfter.Unix() }

// expiries returns the Service's series of the expiry metric, by certificate.
func (f *fixture) expiries() map[string]int64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(f.t, err)
	found := map[string]int64{}
	for _, family := range families {
		if family.GetName() != "hawser_service_certificate_expiry_timestamp_seconds" {
			continue
		}
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if labels["namespace"] == namespace && labels["service"] == secureName {
				found[labels["certificate"]] = int64(series.GetGauge().GetValue())
			}
		}
	}
	return found
}

func (f *fixture) putCertificate(name string, c traffic.Certificate) {
	secrets := f.client.CoreV1().Secrets(namespace)
	_ = secrets.Delete(f.t.Context(), name, metav1.DeleteOptions{})
	_, err := secrets.Create(f.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

// serveSecret serves the Secret site on port 80.
func (f *fixture) serveSecret() { f.serve(secureName, f.namesSecret()...) }

func (f *fixture) namesSecret() (annotations []string) {
	const oci = "service.beta.kubernetes.io/oci-load-balancer-"
	if f.traits.Settings.Reads(oci + "tls-secret") {
		return []string{oci + "ssl-ports", "80", oci + "tls-secret", "site"}
	}
	return []string{"hawser.io/tls-secret", "site"}
}

func TestTimeAloneBringsOneWarningOfAnExpiringCertificate(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		old := expiringIn(t, "shop.example", fortnight+longEnough+2*time.Minute)
		f.putCertificate("site", old)
		f.serveSecret()
		require.Equal(t, map[string]int64{"site": notAfter(old)}, f.expiries())
		require.Empty(t, f.events(cloud.ReasonCertificateExpiring))

		f.pass(2*time.Minute + 2*driftPeriod)
		warning := fmt.Sprintf(`Warning CertificateExpiring the load balancer serves the certificate "site", which expires on %s; renew it, or name another`,
			old.Pair.Leaf.NotAfter.UTC().Format(time.RFC3339))
		require.Equal(t, []string{warning}, f.events(cloud.ReasonCertificateExpiring))
		f.join("node-4")
		f.pass(longEnough)
		require.Empty(t, f.events(cloud.ReasonCertificateExpiring), "neither drift checks nor new members repeat it")
		f.requireReady(secureName)

		renewed := traffic.NewCertificate(t, "shop.example")
		f.putCertificate("site", renewed)
		f.pass(longEnough)
		require.Equal(t, map[string]int64{"site": notAfter(renewed)}, f.expiries())

		f.beginDeletion(secureName)
		f.pass(longEnough)
		require.Empty(t, f.expiries())
	})
}

func TestTheExpiryIsThatOfTheCertificateInService(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		old := expiringIn(t, "shop.example", longEnough+time.Minute)
		f.putCertificate("site", old)
		f.serveSecret()
		f.events(cloud.ReasonCertificateExpiring)
		f.pass(time.Minute + 2*driftPeriod)
		require.Contains(t, fmt.Sprint(f.events(cloud.ReasonCertificateExpiring)), `"site", which expired on`)

		mend := f.Simulator.Inject(calls.Fault{Status: http.StatusInternalServerError})
		f.pass(3 * driftPeriod)
		require.Equal(t, map[string]int64{"site": notAfter(old)}, f.expiries(), "an outage of the API ends no alert")
		mend()

		// The renewal is broken, so the Secret no longer holds what is served.
		f.putCertificate("site", traffic.Certificate{Chain: traffic.NewCertificate(t, "shop.example").Chain, Key: old.Key})
		f.pass(longEnough)
		require.Len(t, f.expiries(), 1)
		for _, at := range f.expiries() {
			require.Equal(t, notAfter(old), at)
		}
		f.stop()
		require.Empty(t, f.expiries(), "a replica that no longer leads reports nothing")
	})
}

func TestCertificatesByIDAndForSNIHaveTheirExpiry(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		upload := func(c traffic.Certificate) string {
			return r.Console(http.MethodPost, "/v3/{p}/elb/certificates", "certificate",
				fmt.Sprintf(`{"type":"server","domain":%q,"certificate":%q,"private_key":%q}`, c.Pair.Leaf.DNSNames[0], c.Chain, c.Key))
		}
		shop, blog, wiki := expiringIn(t, "shop.example", 3*fortnight), expiringIn(t, "blog.example", fortnight/2), expiringIn(t, "wiki.example", 2*fortnight)
		shopID, blogID := upload(shop), upload(blog)
		f.putCertificate("wiki", wiki)
		f.serve(secureName, "elb.protocol-port", "https:80", "elb.cert-id", shopID, "elb.tls-certificate-ids", blogID, "hawser.io/tls-secret", "wiki")
		require.Equal(t, map[string]int64{shopID: notAfter(shop), blogID: notAfter(blog), "wiki": notAfter(wiki)}, f.expiries())
		warnings := f.events(cloud.ReasonCertificateExpiring)
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], blogID)

		f.edit(secureName, func(s *corev1.Service) { delete(s.Annotations, "kubernetes.io/elb.tls-certificate-ids") })
		f.pass(driftPeriod)
		require.Equal(t, map[string]int64{shopID: notAfter(shop), "wiki": notAfter(wiki)}, f.expiries())
	})
}
