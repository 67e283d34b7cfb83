// Package frontdoor puts a simulated cloud behind real host names without DNS or root. It runs a loopback HTTPS
// server under a private certificate authority, and a loopback CONNECT proxy that leads to that server and nowhere
// else. A program is pointed at it with HTTPS_PROXY and SSL_CERT_FILE.
package frontdoor

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Door is an open HTTPS server and its proxy.
type Door struct {
	domain      string
	authority   *Authority
	addr        string
	proxyURL    *url.URL
	tls         *tls.Config
	server      *http.Server
	proxy       *http.Server
	connections atomic.Int64
	running     sync.WaitGroup

	mu         sync.Mutex
	closed     bool
	direct     bool
	strays     []string
	transports []*http.Transport
}

// Open serves h for domain and every host under it.
func Open(domain string, h http.Handler) (*Door, error) {
	domain = strings.ToLower(strings.Trim(domain, "."))
	if domain == "" {
		return nil, errors.New("the front door needs a domain, such as cloud.test")
	}
	authority, err := NewAuthority()
	if err != nil {
		return nil, err
	}
	serverSocket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open the HTTPS port: %w", err)
	}
	proxySocket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the proxy port: %w", err), serverSocket.Close())
	}
	d := &Door{
		domain:    domain,
		authority: authority,
		addr:      serverSocket.Addr().String(),
		proxyURL:  &url.URL{Scheme: "http", Host: proxySocket.Addr().String()},
	}
	d.server, d.proxy = quietServer(h), quietServer(http.HandlerFunc(d.tunnel))
	d.server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			d.connections.Add(1)
		}
	}
	// Only HTTP/1.1 is offered, so that the count of connections shows whether a client reuses them.
	d.tls = &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return authority.Certificate(hello.ServerName)
		},
	}
	d.serve(serverSocket)
	d.running.Go(func() { _ = d.proxy.Serve(proxySocket) })
	return d, nil
}

func (d *Door) serve(socket net.Listener) {
	d.running.Go(func() { _ = d.server.Serve(tls.NewListener(socket, d.tls)) })
}

// OpenPort443 also serves on 127.0.0.1:443 until Close, for a program that ignores proxies and finds the
// hosts in a hosts file. A second call does nothing.
func (d *Door) OpenPort443() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.direct || d.closed {
		return nil
	}
	socket, err := net.Listen("tcp", "127.0.0.1:443")
	if err != nil {
		return fmt.Errorf("open the front door's port 443, which only one sandbox in a network namespace can have: %w", err)
	}
	d.direct = true
	d.serve(socket)
	return nil
}

func quietServer(h http.Handler) *http.Server {
	return &http.Server{Handler: h, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

// ProxyURL is the value for HTTPS_PROXY.
func (d *Door) ProxyURL() string { return d.proxyURL.String() }

// CAPEM is the content for the file that SSL_CERT_FILE names.
func (d *Door) CAPEM() []byte { return d.authority.PEM() }

// Addr is the loopback address of the HTTPS server.
func (d *Door) Addr() string { return d.addr }

// Connections counts the connections that the HTTPS server has accepted.
func (d *Door) Connections() int { return int(d.connections.Load()) }

// Transport returns a transport of its own that uses the proxy and trusts the door.
func (d *Door) Transport() *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyURL(d.proxyURL),
		TLSClientConfig:     &tls.Config{RootCAs: d.authority.Pool(), MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 16,
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.transports = append(d.transports, transport)
	return transport
}

// Strays lists the destinations that the proxy refused, in order.
func (d *Door) Strays() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.strays)
}

// Close ends every connection and frees both ports.
func (d *Door) Close() {
	d.mu.Lock()
	d.closed = true
	transports := d.transports
	d.mu.Unlock()
	_ = d.proxy.Close()
	_ = d.server.Close()
	for _, transport := range transports {
		transport.CloseIdleConnections()
	}
	d.running.Wait()
}

func (d *Door) leadsHere(r *http.Request) bool {
	host, port, err := net.SplitHostPort(strings.ToLower(r.Host))
	if err != nil || r.Method != http.MethodConnect {
		return false
	}
	return r.Host == d.addr || port == "443" && strings.HasSuffix("."+host, "."+d.domain)
}

// admit records a stray, or counts a tunnel as running.
func (d *Door) admit(r *http.Request) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.leadsHere(r) {
		d.strays = append(d.strays, r.Host)
		return false
	}
	if !d.closed {
		d.running.Add(1)
	}
	return !d.closed
}

func (d *Door) tunnel(w http.ResponseWriter, r *http.Request) {
	if !d.admit(r) {
		http.Error(w, "this proxy leads only to https://*."+d.domain, http.StatusForbidden)
		return
	}
	defer d.running.Done()
	server, err := net.Dial("tcp", d.addr)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	d.running.Go(func() {
		_, _ = io.Copy(server, buffered.Reader)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
}
