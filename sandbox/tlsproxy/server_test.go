package tlsproxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hawser.io/hawser/sandbox/tlsproxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T) *tlsproxy.Server {
	proxy, err := tlsproxy.Start("cloud.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host)
	}))
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

func get(transport *http.Transport, url string) (string, error) {
	reply, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func TestHostsUnderTheDomainReachTheHandlerOverReusedConnections(t *testing.T) {
	proxy := open(t)
	transport := proxy.Transport()
	for _, host := range []string{"elb.r1.cloud.test", "ecs.r1.cloud.test", "elb.r1.cloud.test"} {
		got, err := get(transport, "https://"+host)
		require.NoError(t, err)
		require.Equal(t, host, got)
	}
	require.Equal(t, 2, proxy.Connections())
	require.Empty(t, proxy.RefusedHosts())
}

func TestOtherHostsAreRefusedAndRecorded(t *testing.T) {
	proxy := open(t)
	for _, host := range []string{"notcloud.test", "cloud.test.other.test", "elb.cloud.test:8443"} {
		_, err := get(proxy.Transport(), "https://"+host)
		require.ErrorContains(t, err, "Forbidden")
	}
	require.Equal(t, []string{"notcloud.test:443", "cloud.test.other.test:443", "elb.cloud.test:8443"}, proxy.RefusedHosts())
	require.Zero(t, proxy.Connections())
}

func TestTheListenerIsTrustedOnlyThroughItsOwnAuthority(t *testing.T) {
	proxy := open(t)
	direct := func(ca []byte) error {
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(ca))
		_, err := get(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, "https://"+proxy.Addr())
		return err
	}
	require.NoError(t, direct(proxy.CAPEM()))
	require.ErrorContains(t, direct(open(t).CAPEM()), "unknown authority")
}
