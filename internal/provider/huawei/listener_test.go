package huawei_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// slowSeconds keeps the listeners' own timeouts clear of a busy machine.
func slowSeconds(o *sim.Options) { o.Second = 20 * time.Millisecond }

func TestTheIncumbentsKeysCoverEveryPort(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", "elb.x-forwarded-host", "true").AddPort(corev1.ProtocolTCP, 81)
		require.True(t, s.Converge().Proxied)
		reply := r.InternetClient().Answer(traffic.HTTP, s.At(81))
		require.Equal(t, s.At(81).String(), reply.Header.Get(workload.RequestHeaderPrefix+"X-Forwarded-Host"))
		require.Equal(t, "HTTP", s.Listener(80).Pool.Monitor.Type)

		id, certificate := addCertificate(r, "shop.example")
		s.Annotate("elb.default-tls-container-ref", id).Converge()
		for _, port := range []uint16{80, 81} {
			r.InternetClient().Trusting(certificate).Reaches(traffic.HTTPS, s.At(port), allNodes...)
		}
		id, certificate = addCertificate(r, "shop.example")
		listener := s.Listener(80).ID
		s.Annotate("elb.default-tls-container-ref", id).Converge()
		r.InternetClient().Trusting(certificate).Answer(traffic.HTTPS, s.At(80))
		require.Equal(t, listener, s.Listener(80).ID)

		require.False(t, s.Unannotate("elb.default-tls-container-ref", "elb.x-forwarded-host").Converge().Proxied)
		require.Equal(t, "TCP", s.Listener(80).Protocol)
	}, slowSeconds)
}

func TestHTTPSPerPort(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		mainID, main := addCertificate(r, "shop.example")
		otherID, other := addCertificate(r, "blog.example")
		s := r.Service("web", "elb.protocol-port", "https:443").AddPort(corev1.ProtocolTCP, 443)
		refused(r, s, "HTTPS and TLS need a certificate")
		s.Annotate("elb.cert-id", mainID, "elb.tls-certificate-ids", otherID, "elb.http2-enable", "true").Converge()
		require.Equal(t, "TCP", s.Listener(80).Protocol)
		require.Equal(t, "HTTP/2.0", r.InternetClient().Trusting(main).Answer(traffic.HTTPS, s.At(443)).Proto)
		r.InternetClient().Trusting(other).Answer(traffic.HTTPS, s.At(443))

		client := traffic.NewCertificate(t, "client.example")
		ca := r.Console(http.MethodPost, "/v3/{p}/elb/certificates", "certificate", fmt.Sprintf(`{"type":"client","certificate":%q}`, client.Chain))
		s.Annotate("elb.client-ca-cert-id", ca).Converge()
		r.InternetClient().Trusting(main).IsRefused(traffic.HTTPS, s.At(443))
		known := r.InternetClient().Trusting(main)
		known.TLS.Certificates = []tls.Certificate{client.Pair}
		known.Answer(traffic.HTTPS, s.At(443))

		s.Unannotate("elb.client-ca-cert-id", "elb.tls-certificate-ids", "elb.http2-enable").Converge()
		require.Equal(t, "HTTP/1.1", r.InternetClient().Trusting(main).Answer(traffic.HTTPS, s.At(443)).Proto)
		r.InternetClient().Trusting(other).IsRefused(traffic.HTTPS, s.At(443))
		refused(r, r.Service("plain", "elb.client-ca-cert-id", ca), "cannot be enforced")
	}, slowSeconds)
}

func tlsSecret(c traffic.Certificate) cloud.Secret {
	return cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
}

func TestCertificatesFromSecrets(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		old, renewed, blog := traffic.NewCertificate(t, "shop.example"), traffic.NewCertificate(t, "shop.example"), traffic.NewCertificate(t, "blog.example")
		r.Secrets["shop"], r.Secrets["blog"] = tlsSecret(old), cloud.Secret{Err: errors.New("there is no such Secret")}
		s := r.Service("web", "hawser.io/tls-secret", "shop,blog")
		refused(r, s, `hawser.io/tls-secret="blog": there is no such Secret`)
		r.Secrets["blog"] = tlsSecret(blog)
		s.Converge()
		r.InternetClient().Trusting(old).Reaches(traffic.HTTPS, s.At(80), allNodes...)
		r.InternetClient().Trusting(blog).Answer(traffic.HTTPS, s.At(80))

		saved := old
		saved.Chain = append([]byte("\ufeff"), bytes.ReplaceAll(old.Chain, []byte("\n"), []byte("\r\n"))...)
		r.Secrets["shop"] = tlsSecret(saved)
		refused(r, s)
		r.Secrets["shop"] = tlsSecret(traffic.Certificate{Chain: renewed.Chain, Key: old.Key})
		refused(r, s, "are not a certificate and its private key")
		r.InternetClient().Trusting(old).Answer(traffic.HTTPS, s.At(80))

		r.Secrets["shop"] = tlsSecret(renewed)
		require.NotContains(t, fmt.Sprint(rig.Texts(s.Plan().Steps)), "PRIVATE")
		s.Converge()
		require.Equal(t, []string{"CreateCertificate", "UpdateListener", "DeleteCertificate"}, r.Writes())
		r.InternetClient().Trusting(renewed).Answer(traffic.HTTPS, s.At(80))

		s.Unannotate("hawser.io/tls-secret").Converge()
		require.Empty(t, r.Cloud.State().Certificates)
	}, slowSeconds)
}

func TestForwardedHeaders(t *testing.T) {
	r := rig.New(t, slowSeconds)
	s := r.Service("web", "elb.protocol-port", "http:80")
	for key, header := range map[string]string{
		"elb.x-forwarded-port": "X-Forwarded-Port", "elb.x-forwarded-for-port": "X-Forwarded-For-Port", "elb.x-forwarded-host": "X-Forwarded-Host",
		"elb.x-real-ip": "X-Real-IP", "hawser.io/x-forwarded-proto": "X-Forwarded-Proto",
	} {
		s.Annotate(key, "true").Converge()
		require.NotEmpty(t, r.InternetClient().Answer(traffic.HTTP, s.At(80)).Header.Get(workload.RequestHeaderPrefix+header), key)
		s.Unannotate(key).Converge()
		require.Empty(t, r.InternetClient().Answer(traffic.HTTP, s.At(80)).Header.Get(workload.RequestHeaderPrefix+header), key)
	}
}

func TestTimeoutsInBothDialects(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", "elb.protocol-port", "http:80").AddPort(corev1.ProtocolTCP, 81).AddPort(corev1.ProtocolUDP, 53)
		timeouts := func() []int {
			web := s.Listener(80)
			return []int{s.Listener(81).KeepaliveTimeout, web.KeepaliveTimeout, web.ClientTimeout, web.MemberTimeout}
		}
		for _, keys := range [][]string{
			{"elb.idle-timeout", "elb.request-timeout", "elb.response-timeout"}, {"elb.keepalive_timeout", "elb.client_timeout", "elb.member_timeout"},
		} {
			s.Annotate(keys[0], "10", keys[1], "30", keys[2], "5").Converge()
			require.Equal(t, []int{10, 10, 30, 5}, timeouts())
			r.InternetClient().Answer(traffic.HTTP, s.At(80))
			_, err := r.InternetClient().Get(fmt.Sprintf("http://%s/?delay=20s", s.At(80)))
			require.ErrorContains(t, err, "504")
			requireIdleConnectionIsClosed(t, r, s.At(81))

			s.Unannotate(keys...).Converge()
			require.Equal(t, []int{300, 60, 60, 60}, timeouts())
		}
		r.SetDefaults(`{"idle-timeout":0,"request-timeout":"0","response-timeout":45}`)
		s.Converge()
		require.Equal(t, []int{300, 60, 60, 45}, timeouts())
		refused(r, s.Annotate("elb.idle-timeout", "20", "elb.keepalive_timeout", "30"), `keepalive_timeout="30": contradicts kubernetes.io/elb.idle-timeout="20"`)
	}, slowSeconds)
}

func requireIdleConnectionIsClosed(t *testing.T, r *rig.Rig, at netip.AddrPort) {
	t.Helper()
	r.InternetClient().Answer(traffic.HTTP, at)
	conn, err := r.Cloud.Network().DialTCP(t.Context(), netip.MustParseAddr(traffic.Internet), at)
	require.NoError(t, err)
	defer conn.Close()
	// This is sooner than the default of 300 of the cloud's seconds.
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(5*time.Second)))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func clientSeen(r *rig.Rig, s *rig.Service) string {
	return r.InternetClient().Answer(traffic.HTTP, s.At(80)).Header.Get(workload.ClientHeader)
}

func TestTransparentClientIP(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.class", "shared")
	for _, key := range []string{"elb.enable-transparent-client-ip", "elb.transparent-client-ip"} {
		s.Annotate(key, "true").Converge()
		require.Equal(t, traffic.Internet, clientSeen(r, s))
		s.Unannotate(key).Converge()
		require.Contains(t, clientSeen(r, s), "100.125.")
	}
}

func TestDedicatedClientIPRejected(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"enable-transparent-client-ip":false,"keep-eip":"false"}`)
	s := r.Service("web", "elb.protocol-port", "http:81").AddPort(corev1.ProtocolTCP, 81)
	s.Converge()
	for _, call := range r.Cloud.Writes() {
		require.NotContains(t, call.Body, "transparent_client_ip_enable")
	}
	require.Equal(t, traffic.Internet, clientSeen(r, s))
	refused(r, s.Annotate("elb.enable-transparent-client-ip", "false"), "a dedicated load balancer always keeps the client's address")
}

func TestProxyProtocolOnlyWhereTheCloudSendsIt(t *testing.T) {
	r := rig.New(t, slowSeconds)
	id, certificate := addCertificate(r, "shop.example")
	s := r.Service("web", "hawser.io/proxy-protocol", "true")
	refused(r, s, "the cloud sends the header only from TLS listeners")
	require.True(t, s.Annotate("elb.protocol-port", "tls:80", "elb.cert-id", id).Converge().Proxied)
	seen := func() string {
		return r.InternetClient().Trusting(certificate).Answer(traffic.HTTPS, s.At(80)).Header.Get(workload.ClientHeader)
	}
	require.Equal(t, traffic.Internet, seen())
	s.Unannotate("hawser.io/proxy-protocol").Converge()
	require.NotEqual(t, traffic.Internet, seen())
}

func TestPassThrough(t *testing.T) {
	r := rig.New(t)
	require.True(t, r.Service("web", "elb.class", "shared", "elb.pass-through", "true").Converge().Proxied)
	require.False(t, r.Service("local", "elb.pass-through", "onlyLocal").Converge().Proxied)
	require.Contains(t, rig.Messages(r.Service("hairpin", "elb.pass-through", "true").Settle()), "a node cannot reach itself")
}
