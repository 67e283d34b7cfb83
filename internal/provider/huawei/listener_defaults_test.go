package huawei_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// restartsQuietly checks that a new controller finds the Service ready and writes nothing. It returns the warnings.
func restartsQuietly(r *rig.Rig, s *rig.Service) string {
	r.T.Helper()
	r.Restart()
	r.Writes()
	messages := rig.Messages(s.Settle())
	require.Empty(r.T, r.Writes())
	require.True(r.T, s.Verdict.Ready, s.Verdict)
	return messages
}

func editListener(r *rig.Rig, s *rig.Service, port int, fields string) {
	r.Console(http.MethodPut, "/v3/{p}/elb/listeners/"+s.Listener(port).ID, "listener", fields)
}

func TestTLS10(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		id, certificate := addCertificate(r, "shop.example")
		s := r.Service("web", "elb.protocol-port", "https:80", "elb.cert-id", id)
		s.Converge()
		r.InternetClient().Trusting(certificate).Reaches(traffic.HTTPS, s.At(80), allNodes...)
		old := r.InternetClient().Trusting(certificate)
		old.TLS.MinVersion, old.TLS.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
		_, err := old.Ask(traffic.HTTPS, s.At(80))
		require.ErrorContains(t, err, "protocol version")

		editListener(r, s, 80, `{"tls_ciphers_policy":"tls-1-0"}`)
		messages := restartsQuietly(r, s)
		require.Contains(t, messages, "WeakTLSPolicy: listener HTTPS:80 has the policy tls-1-0")
		require.Contains(t, messages, "kubernetes.io/elb.tls-ciphers-policy")
		old.Answer(traffic.HTTPS, s.At(80))

		editListener(r, s, 80, `{"tls_ciphers_policy":"tls-1-2-strict"}`)
		require.Empty(t, restartsQuietly(r, s))

		s.Annotate("elb.tls-ciphers-policy", "tls-1-1", "elb.protocol-port", "https:80,https:81").AddPort(corev1.ProtocolTCP, 81).Converge()
		require.Equal(t, []string{"tls-1-1", "tls-1-1"}, []string{s.Listener(80).TLSPolicy, s.Listener(81).TLSPolicy})
	}, onOTC, slowSeconds)
}

func TestATLSListenerNamesItsPolicy(t *testing.T) {
	r := rig.New(t)
	id, _ := addCertificate(r, "shop.example")
	r.Service("web", "elb.protocol-port", "tls:80", "elb.cert-id", id).Converge()
	var bodies string
	for _, call := range r.Cloud.Writes() {
		bodies += call.Body
	}
	require.Contains(t, bodies, `"tls_ciphers_policy":"tls-1-2"`)
}

func TestATLSPolicyThatCannotBeEnforcedIsAnError(t *testing.T) {
	r := rig.New(t)
	refused(r, r.Service("plain", "elb.tls-ciphers-policy", "tls-1-2"), "cannot be enforced")

	id, _ := addCertificate(r, "shop.example")
	s := r.Service("web", "elb.protocol-port", "https:80", "elb.cert-id", id)
	s.Converge()
	editListener(r, s, 80, fmt.Sprintf(`{"tls_ciphers_policy":"tls-1-0","security_policy_id":%q}`, addTLS13Policy(r)))
	require.Empty(t, restartsQuietly(r, s))
	s.Annotate("elb.tls-ciphers-policy", "tls-1-2").Converge()
	require.Equal(t, []string{"tls-1-2", ""}, []string{s.Listener(80).TLSPolicy, s.Listener(80).SecurityPolicyID}, "the custom policy would take precedence")
}

func localService(r *rig.Rig, name string, annotations ...string) *rig.Service {
	s := r.Service(name, "elb.class", "shared").Annotate(annotations...).AddPort(corev1.ProtocolUDP, 53)
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	return s.AddPod("pod-"+name, "node-1", fmt.Sprint("172.16.0.", len(name)))
}

func TestLocalHidesClient(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		// The incumbent's example ConfigMap has this value, which says nothing of one Service.
		r.SetDefaults(`{"enable-transparent-client-ip":false}`)
		s := localService(r, "web", newEIP, rig.PublicIP)
		s.Converge()
		require.Equal(t, traffic.Internet, r.InternetClient().Answer(traffic.HTTP, s.At(80)).Header.Get(workload.ClientHeader))
		require.True(t, s.Listener(53).KeepClientAddress)
		require.Empty(t, restartsQuietly(r, s))

		editListener(r, s, 80, `{"transparent_client_ip_enable":false}`)
		messages := restartsQuietly(r, s)
		require.Contains(t, messages, "listener TCP:80 hides the client's address")
		require.NotContains(t, messages, "UDP:53")
		s.Annotate("elb.enable-transparent-client-ip", "true").Converge()
		require.True(t, s.Listener(80).KeepClientAddress)

		hidden := localService(r, "hidden", "elb.enable-transparent-client-ip", "false")
		hidden.Converge()
		require.False(t, hidden.Listener(80).KeepClientAddress)
	})
}

func TestAListenerThatHidesTheClientKeepsItsSecurityRules(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web", "elb.class", "shared", manageGroup, "true", "elb.enable-transparent-client-ip", "false").AddPod("pod", "a-1", "172.16.0.1")
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 32000
	s.Converge()
	s.Serves("a-1")
	require.Contains(t, restartsQuietly(c.Rig, s.Unannotate("elb.enable-transparent-client-ip")), "hides the client's address")
	s.Serves("a-1")
}

func TestStickyHTTPPool(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		s := r.Service("web", "elb.x-forwarded-host", "true", "elb.session-affinity-flag", "on",
			"elb.session-affinity-option", `{"type":"SOURCE_IP","persistence_timeout":15}`)
		id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
		listener := r.Console(http.MethodPost, "/v3/{p}/elb/listeners", "listener",
			fmt.Sprintf(`{"name":"web_TCP_80","loadbalancer_id":%q,"protocol":"HTTP","protocol_port":80}`, id))
		pool := r.Console(http.MethodPost, "/v3/{p}/elb/pools", "pool", fmt.Sprintf(`{"name":"pl_web_TCP_80","listener_id":%q,"protocol":"HTTP",
			"lb_algorithm":"ROUND_ROBIN","session_persistence":{"type":"SOURCE_IP","persistence_timeout":15}}`, listener))
		publish(r, s, id)

		s.Settle()
		require.Equal(t, pool, s.Listener(80).Pool.ID)
		for _, call := range r.Cloud.Writes() {
			require.NotContains(t, call.Body, "session_persistence")
		}
		require.Contains(t, restartsQuietly(r, s), "port HTTP:80 keeps the stickiness SOURCE_IP, which has no effect")
		s.Serves(allNodes...)

		s.Annotate("elb.session-affinity-option", `{"type":"HTTP_COOKIE","persistence_timeout":15}`).Converge()
		require.Equal(t, sim.Stickiness{Type: "HTTP_COOKIE", Minutes: 15}, s.Listener(80).Pool.Stickiness)
	})
}

func TestSmallHuaweiFacts(t *testing.T) {
	t.Run("Flexible Engine probes from a second range", func(t *testing.T) {
		c := tighten(rig.New(t, func(o *sim.Options) { o.SharedSource = netip.MustParsePrefix("100.126.0.0/16") }))
		c.Configure("profile=flexible-engine")
		s := c.Service("web", "elb.class", "shared", manageGroup, "true")
		s.Converge()
		s.Serves("a-1", "a-2")
	})
	t.Run("marking an EIP on OTC takes a right that the incumbent does without", func(t *testing.T) {
		r := rig.New(t, onOTC)
		s := r.Service("web", newEIP, rig.PublicIP)
		id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
		legacyEIP(r, id, "shop_web")
		publish(r, s, id)
		deny(r, "vpc:bandwidths:update")
		_, err := s.Sync()
		require.ErrorContains(t, err, "vpc:bandwidths:update")
		deny(r)
		s.Converge()
	})
}

func TestAPortThatSharedLoadBalancersReserveIsRefusedBeforeAnyWrite(t *testing.T) {
	r := rig.New(t)
	overlay := r.Service("overlay", "elb.class", "shared", newEIP, rig.PublicIP)
	overlay.Spec.Ports = nil
	refused(r, overlay.AddPort(corev1.ProtocolUDP, 4789), "a shared load balancer cannot have port UDP:4789")

	s := r.Service("web", "elb.class", "shared", "elb.protocol-port", "http:21").AddPort(corev1.ProtocolTCP, 21)
	require.Contains(t, rig.Messages(s.Settle()), "a shared load balancer cannot have port HTTP:21")
	s.Serves(allNodes...)
	s.Unannotate("elb.protocol-port").Converge()
}
