package datapath

import (
	"crypto/tls"
	"slices"
	"strings"
)

// serverConfig serves one connection, and notes in chosenID which certificate it presented.
func (t Termination) serverConfig(chosenID *string) *tls.Config {
	config := &tls.Config{
		MinVersion: t.MinVersion, MaxVersion: t.MaxVersion, ClientCAs: t.ClientCAs, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate := t.certificateFor(hello.ServerName)
			*chosenID = certificate.ID
			return certificate.Pair, nil
		},
	}
	if t.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if t.HTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	return config
}

// certificateFor prefers an exact domain, then a wildcard, then the default certificate.
func (t Termination) certificateFor(name string) Certificate {
	name = strings.ToLower(name)
	_, parent, _ := strings.Cut(name, ".")
	for _, domain := range []string{name, "*." + parent} {
		if i := slices.IndexFunc(t.SNI, func(c Certificate) bool { return slices.Contains(c.Domains, domain) }); i >= 0 {
			return t.SNI[i]
		}
	}
	return t.Default
}
