package chaos

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	ocisim "hawser.io/hawser/sandbox/oci"
)

// This file holds the edits of TLS: policies, TLS to the backends, and certificates that the cloud manages.

const certificateMapKey = "oci-load-balancer.oraclecloud.com/tls-certificate-map"

// encryption is what a Service asks of its secure port, as far as its class offers it. The zero value states none of it.
type encryption struct {
	policy     tlsPolicy
	toBackends bool
	// mapped takes the certificate from the Certificates service instead of the Secret.
	mapped bool
}

type tlsPolicy int

const (
	anyPolicy tlsPolicy = iota
	predefinedPolicy
	customPolicy
)

const forwardSecrecy = "tls-1-2-fs-with-1-3"

// reencrypt edits the TLS of a Service that serves.
func reencrypt(from, to encryption) func(*world, subject) {
	return func(w *world, su subject) {
		s := createRich(w, su, 0)
		s.ports, s.ranges, s.encryption = s.ports[1:], nil, from
		w.apply(s)
		w.rest()
		s.encryption = to
		w.apply(s)
	}
}

func offersEncryption(su subject) bool {
	return su.plain() && (su.class == dedicated || su.class == lb)
}

func (h *history) changeEncryption(w *intent) {
	pick(h,
		func() { w.policy = pick(h, anyPolicy, predefinedPolicy, customPolicy) },
		func() { w.toBackends = !w.toBackends },
		func() { w.toBackends, w.mapped = h.oneIn(2), !w.mapped },
	)()
}

func (s intent) mapsCertificate() bool { return s.mapped && s.class == lb }

// encryptsBackends leaves out OCI, where that takes a second Secret and no new object.
func (s intent) encryptsBackends() bool {
	return s.toBackends && (s.class == dedicated || s.class == onExistingELB && !s.onShared())
}

func (w *huawei) spellEncryption(s *service) {
	if s.encryptsBackends() {
		s.Annotate("elb.security-pool-protocol", "on")
	}
	switch {
	case s.policy == customPolicy && s.class == dedicated:
		s.Annotate("elb.security_policy_id", w.securityPolicy())
	case s.policy != anyPolicy:
		s.Annotate("elb.tls-ciphers-policy", forwardSecrecy)
	}
}

// securityPolicy returns the id of the user's custom policy.
func (w *huawei) securityPolicy() string {
	if w.policyID == "" {
		const policy = `{"protocols":["TLSv1.3"],"ciphers":["TLS_AES_128_GCM_SHA256"]}`
		w.policyID = w.rig.Console(http.MethodPost, "/v3/{p}/elb/security-policies", "security_policy", policy)
	}
	return w.policyID
}

func (w *huawei) requireEncryption(s *service) {
	for _, l := range w.state.LoadBalancer(w.balancerOf(s)).Listeners {
		if !s.endsTLS() || l.Port != securePort+s.shift {
			continue
		}
		require.Equal(w.T, s.encryptsBackends(), l.Pool.Protocol == "HTTPS", "%s speaks TLS to its members", s.Name)
		switch {
		case s.policy == customPolicy && s.class == dedicated:
			require.Equal(w.T, w.policyID, l.SecurityPolicyID, "the custom policy of %s", s.Name)
		case s.policy != anyPolicy:
			require.Equal(w.T, []string{forwardSecrecy, ""}, []string{l.TLSPolicy, l.SecurityPolicyID}, "the policies of %s", s.Name)
		}
	}
}

func (w *oci) spellEncryption(s *service) {
	if !s.mapsCertificate() {
		return
	}
	if w.imported == nil {
		w.imported = map[int]string{}
	}
	if w.imported[s.secret] == "" {
		w.imported[s.secret] = w.Cloud.ImportCertificate(w.certificate(s).Pair)
	}
	w.ConfigMaps[s.Name] = cloud.ConfigMap{Data: map[string]string{strconv.Itoa(securePort + s.shift): fmt.Sprintf("[%q]", w.imported[s.secret])}}
	s.Unannotate(tlsSecretKey).Annotate(certificateMapKey, s.Name)
}

// servedChain returns a listener's certificate in PEM.
func (w *oci) servedChain(b ocisim.Balancer, t *ocisim.TLS) string {
	for secret, id := range w.imported {
		if len(t.CertificateIDs) > 0 && t.CertificateIDs[0] == id {
			return string(w.certificates[secret].Chain)
		}
	}
	return b.Certificates[t.Certificate].Public
}
