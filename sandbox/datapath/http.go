package datapath

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"hawser.io/hawser/sandbox/network"
)

const (
	sessionCookie = "ELBSESSID"
	maxAttempts   = 4
)

var discardLog = log.New(io.Discard, "", 0)

// singleConnListener is a listener that yields one connection.
type singleConnListener struct {
	conn  net.Conn
	taken bool
}

func (l *singleConnListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *singleConnListener) Close() error   { return nil }
func (l *singleConnListener) Addr() net.Addr { return l.conn.LocalAddr() }

// serveHTTP gives each connection a server of its own, because a running server cannot change its timeouts.
func (s *socket) serveHTTP(conn net.Conn, config *Listener, certificateID string) {
	server := &http.Server{
		ReadHeaderTimeout: config.ClientTimeout, IdleTimeout: config.Idle, ErrorLog: discardLog,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.plane.mu.Lock()
			e := exchange{socket: s, config: s.config, client: network.AddrPort(conn.RemoteAddr()), certificateID: certificateID}
			s.plane.mu.Unlock()
			proxy := httputil.ReverseProxy{Rewrite: e.rewrite, Transport: e, ErrorHandler: badGateway, ErrorLog: discardLog, FlushInterval: -1}
			proxy.ServeHTTP(w, r)
		}),
	}
	server.SetKeepAlivesEnabled(config.Idle > 0)
	// Serve returns when the second Accept fails. The connection's own goroutine keeps serving it.
	_ = server.Serve(&singleConnListener{conn: conn})
}

func badGateway(w http.ResponseWriter, _ *http.Request, err error) {
	var netErr net.Error
	status := http.StatusBadGateway
	if errors.Is(err, errNoMember) {
		status = http.StatusServiceUnavailable
	} else if errors.As(err, &netErr) && netErr.Timeout() {
		status = http.StatusGatewayTimeout
	}
	http.Error(w, http.StatusText(status), status)
}

// exchange is one request on its way through a listener.
type exchange struct {
	socket        *socket
	config        *Listener
	client        netip.AddrPort
	certificateID string
}

func (e exchange) rewrite(r *httputil.ProxyRequest) {
	set := func(wanted bool, name, value string) {
		if wanted && value != "" {
			r.Out.Header.Set(name, value)
		}
	}
	h, client := e.config.Headers, e.client.Addr().String()
	set(true, "X-Forwarded-For", strings.Join(append(r.In.Header.Values("X-Forwarded-For"), client), ", "))
	set(h.ELBIP, "X-Forwarded-ELB-IP", cmp.Or(e.config.PublicAddress, e.socket.addr.Addr()).String())
	set(h.Port, "X-Forwarded-Port", strconv.Itoa(int(e.config.Port)))
	set(h.ForPort, "X-Forwarded-For-Port", strconv.Itoa(int(e.client.Port())))
	set(h.Host, "X-Forwarded-Host", r.In.Host)
	set(h.Proto, "X-Forwarded-Proto", scheme(e.config.Protocol))
	set(h.RealIP, "X-Real-IP", client)
	set(h.ELBID, "X-Forwarded-ELB-ID", e.config.LoadBalancerID)
	if state := r.In.TLS; state != nil {
		set(h.CertificateID, "X-Forwarded-TLS-Certificate-ID", e.certificateID)
		set(h.TLSProtocol, "X-Forwarded-TLS-Protocol", strings.Replace(tls.VersionName(state.Version), " ", "v", 1))
		set(h.TLSCipher, "X-Forwarded-TLS-Cipher", tls.CipherSuiteName(state.CipherSuite))
	}
	if e.config.EditRequest != nil {
		e.config.EditRequest(r.Out.Header)
	}
}

// RoundTrip balances each request afresh. Only a request that is safe to repeat goes to a second member.
func (e exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	repeatable := e.config.Retry && r.Body == nil && (r.Method == http.MethodGet || r.Method == http.MethodHead)
	session := e.session(r)
	var tried []*member
	var firstErr error
	for {
		to, err := e.socket.connect(e.client.Addr(), session, tried)
		if err == nil {
			var response *http.Response
			if response, err = e.send(r, to, session); err == nil {
				return response, nil
			}
		}
		tried, firstErr = append(tried, to.member), cmp.Or(firstErr, err)
		if to.member == nil || !repeatable || len(tried) == maxAttempts || r.Context().Err() != nil {
			return nil, firstErr
		}
	}
}

func (e exchange) send(r *http.Request, to backend, session string) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = scheme(to.pool.Protocol), to.conn.RemoteAddr().String()
	transport := transportOver(to.conn, e.config.MemberTimeout)
	if to.pool.HTTP2 {
		transport.Protocols = &http.Protocols{}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		_ = to.conn.Close()
		return nil, err
	}
	if e.config.EditResponse != nil {
		e.config.EditResponse(response.Header)
	}
	e.socket.plane.mu.Lock()
	defer e.socket.plane.mu.Unlock()
	switch to.pool.Stickiness {
	case ByOwnCookie:
		to.member.pool.stick(to.member.ID, to.member)
		if session != to.member.ID {
			cookie := http.Cookie{Name: sessionCookie, Value: to.member.ID, Path: "/", MaxAge: int(to.pool.StickyFor/time.Second) + 1}
			response.Header.Add("Set-Cookie", cookie.String())
		}
	case ByAppCookie:
		for _, cookie := range response.Cookies() {
			if cookie.Name == to.pool.CookieName && cookie.Value != "" {
				to.member.pool.stick(cookie.Value, to.member)
			}
		}
	}
	return response, nil
}

// session is the value of the cookie that ties the request to a member, or "".
func (e exchange) session(r *http.Request) string {
	e.socket.plane.mu.Lock()
	defer e.socket.plane.mu.Unlock()
	if members := e.socket.plane.pools[e.config.PoolID]; members != nil && members.Stickiness != "" {
		if cookie, err := r.Cookie(cmp.Or(members.CookieName, sessionCookie)); err == nil {
			return cookie.Value
		}
	}
	return ""
}
