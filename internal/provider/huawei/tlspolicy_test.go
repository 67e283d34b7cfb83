package huawei_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const securityPolicyKey = "elb.security_policy_id"

// addTLS13Policy returns the id of a custom security policy that admits only TLS 1.3.
func addTLS13Policy(r *rig.Rig) string {
	return r.Console(http.MethodPost, "/v3/{p}/elb/security-policies", "security_policy", `{"protocols":["TLSv1.3"],"ciphers":["TLS_AES_128_GCM_SHA256"]}`)
}

// acceptedVersions tries a handshake with each version of TLS.
func acceptedVersions(r *rig.Rig, s *rig.Service, certificate traffic.Certificate) (names []string) {
	r.InternetClient().Trusting(certificate).Reaches(traffic.HTTPS, s.At(80), allNodes...)
	for _, version := range []uint16{tls.VersionTLS11, tls.VersionTLS12, tls.VersionTLS13} {
		client := r.InternetClient().Trusting(certificate)
		client.TLS.MinVersion, client.TLS.MaxVersion = version, version
		if _, err := client.Ask(traffic.HTTPS, s.At(80)); err == nil {
			names = append(names, tls.VersionName(version))
		}
	}
	return names
}

func TestPoliciesDecideWhichVersionsOfTLSAreAccepted(t *testing.T) {
	t.Parallel()
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		id, certificate := addCertificate(r, "shop.example")
		custom := addTLS13Policy(r)
		s := r.Service("web", "elb.protocol-port", "https:80", "elb.cert-id", id, securityPolicyKey, custom)
		s.Converge()
		listener := s.Listener(80).ID
		require.Equal(t, []string{"TLS 1.3"}, acceptedVersions(r, s, certificate))
		r.Cloud.ResetCalls()
		s.Plan()
		for _, call := range r.Cloud.Calls() {
			require.NotEqual(t, "ShowSecurityPolicy", call.Operation, "a drift check does not read the policy")
		}

		refused(r, s.Annotate("elb.tls-ciphers-policy", "tls-1-1"), "kubernetes.io/elb.security_policy_id takes its place")
		s.Unannotate(securityPolicyKey).Converge()
		require.Equal(t, []string{"TLS 1.1", "TLS 1.2"}, acceptedVersions(r, s, certificate))
		s.Annotate("elb.tls-ciphers-policy", "tls-1-2-fs-with-1-3").Converge()
		require.Equal(t, []string{"TLS 1.2", "TLS 1.3"}, acceptedVersions(r, s, certificate))

		s.Unannotate("elb.tls-ciphers-policy").Annotate(securityPolicyKey, custom).Converge()
		s.Unannotate(securityPolicyKey).Converge()
		require.Equal(t, []string{"TLS 1.3"}, acceptedVersions(r, s, certificate), "without either key the policy stays")
		require.Equal(t, listener, s.Listener(80).ID)
	}, slowSeconds)
}

func TestASecurityPolicyThatCannotBeUsedChangesNothing(t *testing.T) {
	t.Parallel()
	const missing = "99bec42b-0dd4-4583-98e9-b05ce628d157"
	r := rig.New(t)
	id, _ := addCertificate(r, "shop.example")
	custom := addTLS13Policy(r)
	secure := func(name string, annotations ...string) *rig.Service {
		return r.Service(name, "elb.protocol-port", "https:80", "elb.cert-id", id, securityPolicyKey, custom).Annotate(annotations...)
	}
	refused(r, r.Service("plain", securityPolicyKey, custom), "cannot be enforced")
	refused(r, secure("shared", "elb.class", "shared"), "a shared load balancer has no custom security policies")
	refused(r, secure("tls", "elb.protocol-port", "tls:80"), "only to HTTPS listeners")
	refused(r, secure("typo", securityPolicyKey, missing), "there is no such security policy")

	// The listener would be deleted before its successor is refused.
	s := r.Service("web", "elb.protocol-port", "http:80")
	s.Converge()
	refused(r, s.Annotate("elb.protocol-port", "https:80", "elb.cert-id", id, securityPolicyKey, missing), "there is no such security policy")
	s.Serves(allNodes...)

	require.NoError(t, r.Cloud.SetPolicy([]byte(`{"Statement":[{"Effect":"Allow","Action":["*:*:*"]},{"Effect":"Deny","Action":["elb:security-policies:get"]}]}`)))
	plan := s.Annotate(securityPolicyKey, custom).AddPort(corev1.ProtocolTCP, 81).Settle()
	require.Regexp(t, "PermissionMissing: .*elb:security-policies:get", rig.Messages(plan))
	require.Equal(t, []string{"HTTP", "TCP"}, []string{s.Listener(80).Protocol, s.Listener(81).Protocol}, "the other port opens")
	r.Service("other", "elb.protocol-port", "https:80", "elb.cert-id", id).Converge()
	require.NoError(t, r.Cloud.SetPolicy([]byte(`{"Statement":[{"Effect":"Allow","Action":["*:*:*"]}]}`)))
	s.Converge()
}
