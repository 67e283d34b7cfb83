package oci_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const certificateMapKey = "oci-load-balancer.oraclecloud.com/tls-certificate-map"

// mapCertificates writes the ConfigMap certs, from ports and ids in turn.
func mapCertificates(r *rig.OCI, pairs ...string) {
	entries := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		entries[pairs[i]] = fmt.Sprintf("[%q]", pairs[i+1])
	}
	r.ConfigMaps["certs"] = cloud.ConfigMap{Data: entries}
}

func importCertificate(r *rig.OCI, name string) (string, traffic.Certificate) {
	c := traffic.NewCertificate(r.T, name)
	return r.Cloud.ImportCertificate(c.Pair), c
}

func TestEachPortServesItsCertificateFromTheMap(t *testing.T) {
	onOwnAndExisting(t, "lb", func(t *testing.T, r *rig.OCI, s *rig.Service) {
		shopID, shop := importCertificate(r, "shop.example")
		blogID, blog := importCertificate(r, "blog.example")
		mapCertificates(r, "443", shopID, "444", blogID)
		plan := s.AddPort(corev1.ProtocolTCP, 443).AddPort(corev1.ProtocolTCP, 444).Annotate(sslPortsKey, "443,444", certificateMapKey, "certs").Converge()
		require.True(t, plan.Proxied)
		require.ElementsMatch(t, []cloud.ServedCertificate{
			{Name: shopID, NotAfter: shop.Pair.Leaf.NotAfter}, {Name: blogID, NotAfter: blog.Pair.Leaf.NotAfter},
		}, plan.Certificates)
		s.Serves(allNodes...)
		r.InternetClient().Trusting(shop).Reaches(traffic.HTTPS, s.At(443), allNodes...)
		r.InternetClient().Trusting(blog).Reaches(traffic.HTTPS, s.At(444), allNodes...)

		// A mistake elsewhere holds up no renewal.
		renewedID, renewed := importCertificate(r, "shop.example")
		mapCertificates(r, "443", renewedID, "444", blogID)
		r.Writes()
		settlesUnready(t, s.Annotate(oracle+"loadbalancer-policy", "perhaps"), "perhaps")
		require.Equal(t, []string{"UpdateListener"}, r.Writes())
		r.InternetClient().Trusting(renewed).Reaches(traffic.HTTPS, s.At(443), allNodes...)
	})
}

func TestAListenerMovesBetweenSecretMapAndPlainText(t *testing.T) {
	r, fromSecret := rig.NewOCI(t), traffic.NewCertificate(t, "shop.example")
	id, managed := importCertificate(r, "shop.example")
	addSecret(r, "shop/site", fromSecret)
	mapCertificates(r, "80", id)
	s := tlsService(r, "site")
	s.Converge()
	serves := func(c traffic.Certificate) {
		t.Helper()
		r.InternetClient().Trusting(c).Reaches(traffic.HTTPS, s.At(80), allNodes...)
	}
	settlesUnready(t, s.Annotate(certificateMapKey, "certs"), "contradicts")
	serves(fromSecret)

	r.Writes()
	s.Unannotate(frontSecretKey).Annotate(oracle+"oci-load-balancer-listener-ssl-config", `{"Protocols":["TLSv1.3"]}`).Converge()
	require.Equal(t, []string{"UpdateLoadBalancer", "UpdateListener", "DeleteCertificate"}, r.Writes(), "the tag comes first")
	serves(managed)
	require.Equal(t, []string{"TLSv1.3"}, r.Balancer(s).Listeners["TCP-80"].TLS.Protocols)

	s.Unannotate(certificateMapKey, oracle+"oci-load-balancer-listener-ssl-config")
	settlesUnready(t, s, "plain text")
	settlesUnready(t, s.Annotate(lb+"tls-backendset-secret", "site"), certificateMapKey+" is missing")
	serves(managed)

	r.Restart()
	s.Unannotate(sslPortsKey, lb+"tls-backendset-secret").Converge()
	s.Serves(allNodes...)
	require.NotContains(t, r.Balancer(s).Tags, "hawser-certificate-map")

	// The same certificate is now a person's choice, and stays until the Service names another.
	edit(r, r.Balancer(s), http.MethodPut, "/listeners/TCP-80",
		`{"port":80,"protocol":"TCP","defaultBackendSetName":"TCP-80","sslConfiguration":{"certificateIds":[%q]}}`, id)
	require.Equal(t, id, repair(s).Certificates[0].Name)
	serves(managed)
	s.Annotate(sslPortsKey, "80", frontSecretKey, "site").Converge()
	serves(fromSecret)
}

func TestAnUnusableEntryOpensNoPortAndLeavesTheOldCertificate(t *testing.T) {
	r := rig.NewOCI(t)
	id, valid := importCertificate(r, "shop.example")
	leaving, _ := importCertificate(r, "shop.example")
	r.Cloud.ScheduleCertificateDeletion(leaving)
	validIn := func(offset time.Duration) string {
		return r.Cloud.ImportCertificate(traffic.CertificateValidIn(t, "shop.example", offset).Pair)
	}
	mapCertificates(r, "80", id)
	s := r.Service("web", sslPortsKey, "80", certificateMapKey, "certs")
	s.Converge()
	fresh := r.Service("new", sslPortsKey, "80", certificateMapKey, "certs")
	r.Writes()
	for entry, cause := range map[string]string{
		"":                                   "has no entry for port 80",
		id:                                   "is no JSON list",
		"[]":                                 "is no JSON list",
		`["hunter2"]`:                        "is not the OCID of a certificate",
		fmt.Sprintf("[%q,%q]", id, id):       "the cloud takes one for a listener",
		`["ocid1.certificate.oc1.x.typo"]`:   "correct the OCID",
		`["` + leaving + `"]`:                "is PENDING_DELETION",
		`["` + validIn(-48*time.Hour) + `"]`: "expired on",
		`["` + validIn(time.Hour) + `"]`:     "is not valid before",
	} {
		r.ConfigMaps["certs"] = cloud.ConfigMap{}
		if entry != "" {
			r.ConfigMaps["certs"] = cloud.ConfigMap{Data: map[string]string{"80": entry}}
		}
		settlesUnready(t, s, cause)
		settlesUnready(t, fresh, cause)
		require.NotContains(t, s.Verdict.Message, "hunter2")
		require.Empty(t, r.Writes(), entry)
	}
	r.InternetClient().Trusting(valid).Reaches(traffic.HTTPS, s.At(80), allNodes...)
}

func TestTheCertificateMapAloneNeedsTheRightToReadCertificates(t *testing.T) {
	r := rig.NewOCI(t)
	shipped, err := os.ReadFile("../../../deploy/oci-policy.txt")
	require.NoError(t, err)
	narrow := strings.Replace(string(shipped), "Allow SUBJECT to read leaf-certificates", "#", 1)
	require.NoError(t, r.Cloud.SetPolicy(narrow))
	id, certificate := importCertificate(r, "shop.example")
	mapCertificates(r, "443", id)
	s := r.Service("web", sslPortsKey, "443", certificateMapKey, "certs").AddPort(corev1.ProtocolTCP, 443)
	settlesUnready(t, s, "read leaf-certificates")
	require.Equal(t, []string{"TCP:80"}, listening(r, s))

	require.NoError(t, r.Cloud.SetPolicy(string(shipped)))
	r.Restart()
	s.Converge()

	require.NoError(t, r.Cloud.SetPolicy(narrow))
	r.Restart()
	require.Regexp(t, "cannot warn before it expires.*read leaf-certificates", rig.Messages(s.Settle()))
	requireReady(t, s)
	r.InternetClient().Trusting(certificate).Reaches(traffic.HTTPS, s.At(443), allNodes...)
}
