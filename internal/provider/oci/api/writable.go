package api

import (
	"slices"
	"strings"
)

// The API returns some values that it refuses in an update. This file replaces them.

// The cipher suites that Hawser knows.
const (
	// customizedSuite stands for ciphers that Oracle's staff have set. An update must name another suite.
	customizedSuite = "oci-customized-ssl-cipher-suite"
	defaultSuite    = "oci-default-ssl-cipher-suite-v1"
	widerSuite      = "oci-wider-compatible-ssl-cipher-suite-v1"
	// HTTP2Suite is the default for gRPC and HTTP/2.
	HTTP2Suite = "oci-default-http2-ssl-cipher-suite-v1"
)

// Writable returns the listener as an update accepts it.
func (l Listener) Writable() Listener {
	switch protocol := strings.ToUpper(l.Protocol); {
	case l.TLS == nil:
	case protocol == "GRPC", protocol == "HTTP2":
		l.TLS = l.TLS.writable(HTTP2Suite)
	case slices.Contains(l.TLS.Protocols, "TLSv1"), slices.Contains(l.TLS.Protocols, "TLSv1.1"):
		// The default suite has no cipher for these versions.
		l.TLS = l.TLS.writable(widerSuite)
	default:
		l.TLS = l.TLS.writable(defaultSuite)
	}
	return l
}

// Writable returns the set as an update accepts it.
func (s BackendSet) Writable() BackendSet {
	// The cloud shows this suite for other backend sets of the same age.
	s.TLS = s.TLS.writable(widerSuite)
	if !s.HealthChecker.DynamicWeights {
		s.HealthChecker.DefaultWeight = 0
	}
	return s
}

func (t *TLS) writable(suite string) *TLS {
	if t == nil || t.CipherSuite != customizedSuite {
		return t
	}
	own := *t
	own.CipherSuite = suite
	return &own
}
