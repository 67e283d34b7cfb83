package transport

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// NewHTTP returns the connection pool that all calls to a cloud share. It honours HTTPS_PROXY and
// NO_PROXY, and trusts the system's roots (or SSL_CERT_FILE) plus those in caFile, which may be empty.
func NewHTTP(caFile string) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if caFile != "" {
		roots, err := rootsWith(caFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = roots
	}
	// Over HTTP/1, net/http repeats a write only if no byte of it was sent. Its HTTP/2 client also
	// repeats one after some stream resets, when the cloud may have acted on it.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialChecked(&net.Dialer{Timeout: 10 * time.Second}),
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		Protocols:           &protocols,
		MaxIdleConnsPerHost: 128,
		// Gateways commonly hang up after a minute, and a write that races with that has an unknown outcome.
		IdleConnTimeout: 50 * time.Second,
	}, nil
}

// NewDirect returns a transport for a metadata service. It uses no proxy, which would see the
// server's keys or answer with its own, and it gives up soon where there is no such service.
func NewDirect() *http.Transport {
	return &http.Transport{DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, DisableKeepAlives: true}
}

func rootsWith(caFile string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("reading the system's CA certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA file %s holds no certificate; it must be PEM (-----BEGIN CERTIFICATE-----)", caFile)
	}
	return roots, nil
}
