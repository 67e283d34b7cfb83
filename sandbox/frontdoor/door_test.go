package frontdoor_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hawser.io/hawser/sandbox/frontdoor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T) *frontdoor.Door {
	door, err := frontdoor.Open("cloud.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host)
	}))
	require.NoError(t, err)
	t.Cleanup(door.Close)
	return door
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
	door := open(t)
	transport := door.Transport()
	for _, host := range []string{"elb.r1.cloud.test", "ecs.r1.cloud.test", "elb.r1.cloud.test"} {
		got, err := get(transport, "https://"+host)
		require.NoError(t, err)
		require.Equal(t, host, got)
	}
	require.Equal(t, 2, door.Connections())
	require.Empty(t, door.Strays())
}

func TestOtherHostsAreRefusedAndRecorded(t *testing.T) {
	door := open(t)
	for _, host := range []string{"notcloud.test", "cloud.test.other.test", "elb.cloud.test:8443"} {
		_, err := get(door.Transport(), "https://"+host)
		require.ErrorContains(t, err, "Forbidden")
	}
	require.Equal(t, []string{"notcloud.test:443", "cloud.test.other.test:443", "elb.cloud.test:8443"}, door.Strays())
	require.Zero(t, door.Connections())
}

func TestTheListenerIsTrustedOnlyThroughItsOwnAuthority(t *testing.T) {
	door := open(t)
	direct := func(ca []byte) error {
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(ca))
		_, err := get(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, "https://"+door.Addr())
		return err
	}
	require.NoError(t, direct(door.CAPEM()))
	require.ErrorContains(t, direct(open(t).CAPEM()), "unknown authority")
}
