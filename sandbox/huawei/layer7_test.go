package huawei_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/tlsproxy"
)

// web answers with its name, and returns the request's headers in its own.
func (f fixture) web(name string) huawei.Server {
	server := must(f.AddServer(huawei.ServerSpec{Name: name}))
	listener := f.listen(server.Address)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for key, values := range r.Header {
				w.Header()["Saw-"+key] = values
			}
			http.SetCookie(w, &http.Cookie{Name: "app", Value: name})
			switch r.URL.Path {
			case "/slow":
				<-r.Context().Done()
			case "/sick/" + name:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = io.WriteString(w, name)
		}))
	}()
	return server
}

type page struct {
	*http.Response
	text string
}

func fetch(c *http.Client, url string) (page, error) {
	response, err := c.Get(url)
	if err != nil {
		return page{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return page{response, string(text)}, err
}

func (s service) url(scheme, path string) string { return scheme + "://" + s.front.String() + path }

func TestHTTPListenersAddHeadersAndKeepSessions(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	s := f.service(f.dedicated(""), "HTTP", `,"insert_headers":{"X-Forwarded-Port":true}`)
	s.add(f.web("a"), 1)
	s.add(f.web("b"), 1)
	c := f.Network().HTTPClient(client)
	header := must(fetch(c, s.url("http", "/"))).Header
	require.Equal(t, client.String(), header.Get("Saw-X-Forwarded-For"))
	require.Equal(t, "80", header.Get("Saw-X-Forwarded-Port"))
	require.Empty(t, header.Get("Saw-X-Real-IP"))

	for stickiness, want := range map[string]int{`null`: 2, `{"type":"HTTP_COOKIE"}`: 1, `{"type":"APP_COOKIE","cookie_name":"app"}`: 1} {
		f.update("pool", s.pool, `"session_persistence":%s`, stickiness)
		c.Jar = must(cookiejar.New(nil))
		names := map[string]bool{}
		for range 4 {
			names[must(fetch(c, s.url("http", "/"))).text] = true
		}
		require.Len(t, names, want, stickiness)
	}
}

func TestHTTPProbesJudgeByStatusAndSlowMembersTimeOut(t *testing.T) {
	f := newFixture(t, quick)
	s := f.service(f.dedicated(""), "HTTP", `,"member_timeout":1,"client_timeout":300`)
	s.add(f.web("a"), 1)
	s.add(f.web("b"), 1)
	s.monitor(`"type":"HTTP","url_path":"/sick/b"`)
	f.awaitHealth("ONLINE", "OFFLINE")
	require.Equal(t, http.StatusGatewayTimeout, must(fetch(f.Network().HTTPClient(client), s.url("http", "/slow"))).StatusCode)
	f.update("healthmonitor", f.State().Monitors[0].ID, `"expected_codes":"500-599"`)
	f.awaitHealth("OFFLINE", "ONLINE")
}

func certificateFields(ca *tlsproxy.Authority, name string) string {
	pair := must(ca.Certificate(name))
	return fmt.Sprintf(`"domain":%q,"certificate":%q,"private_key":%q`, name,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}))
}

func TestHTTPSServesSNIRenewalsHTTP2AndMutualTLS(t *testing.T) {
	f, ca := newFixture(t, huawei.Options{}), must(tlsproxy.NewAuthority())
	main, wildcard := f.elb("certificate", "%s", certificateFields(ca, "old.test")), f.elb("certificate", "%s", certificateFields(ca, "*.shop.test"))
	s := f.service(f.shared(), "HTTPS", fmt.Sprintf(`,"default_tls_container_ref":%q,"sni_container_refs":[%q],"http2_enable":true`, main, wildcard))
	require.Equal(t, "TERMINATED_HTTPS", f.State().Listeners[0].Protocol)
	s.add(f.web("a"), 1)
	visit := func(name string, identity ...tls.Certificate) error {
		c := f.Network().HTTPClient(client)
		transport := c.Transport.(*http.Transport)
		transport.ForceAttemptHTTP2, transport.TLSClientConfig = true, &tls.Config{ServerName: name, RootCAs: ca.Pool(), Certificates: identity}
		got, err := fetch(c, s.url("https", "/"))
		if err == nil {
			require.Equal(t, "HTTP/2.0 a", got.Proto+" "+got.text)
		}
		return err
	}
	require.NoError(t, visit("old.test"))
	require.NoError(t, visit("www.shop.test"))
	f.update("certificate", main, "%s", certificateFields(ca, "renewed.test"))
	require.NoError(t, visit("renewed.test"))
	require.ErrorContains(t, visit("old.test"), "valid for renewed.test")

	f.update("listener", s.listener, `"client_ca_tls_container_ref":%q`, f.elb("certificate", `"type":"client","certificate":%q`, ca.PEM()))
	require.ErrorContains(t, visit("renewed.test"), "tls:")
	require.NoError(t, visit("renewed.test", *must(ca.Certificate("client.test"))))
}

func TestTheProxyProtocolWorksOnTLSListenersOnly(t *testing.T) {
	f, ca := newFixture(t, huawei.Options{}), must(tlsproxy.NewAuthority())
	server := f.echo("a")
	plain := f.service(f.dedicated(""), "TCP", `,"proxy_protocol_enable":true`)
	plain.add(server, 1)
	require.Equal(t, "a 203.0.113.7", f.ask(client, plain.front))

	s := f.service(f.dedicated(""), "TLS", fmt.Sprintf(`,"proxy_protocol_enable":true,"default_tls_container_ref":%q`,
		f.elb("certificate", "%s", certificateFields(ca, "a.test"))))
	s.add(server, 1)
	conn := tls.Client(f.dial(client, s.front), &tls.Config{ServerName: "a.test", RootCAs: ca.Pool()})
	require.Contains(t, must(bufio.NewReader(conn).ReadString('\n')), "PROXY TCP4 203.0.113.7 "+s.lb.VIP.String())
}
