package cloud

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"time"
)

// expiryNotice is how long before a certificate expires the warnings begin.
const expiryNotice = 14 * 24 * time.Hour

// ServedCertificate is a server certificate that a listener presents to clients, by default or through SNI.
type ServedCertificate struct {
	// Name is the Secret that holds the certificate, or else its id or name in the cloud.
	Name     string    `json:"name"`
	NotAfter time.Time `json:"notAfter"`
}

// AddCertificate notes a served certificate, unless it is noted already or its expiry is unknown.
func (p *Plan) AddCertificate(name string, notAfter time.Time) {
	if notAfter.IsZero() || slices.ContainsFunc(p.Certificates, func(c ServedCertificate) bool { return c.Name == name }) {
		return
	}
	p.Certificates = append(p.Certificates, ServedCertificate{Name: name, NotAfter: notAfter.UTC()})
	slices.SortFunc(p.Certificates, func(a, b ServedCertificate) int {
		return cmp.Or(a.NotAfter.Compare(b.NotAfter), strings.Compare(a.Name, b.Name))
	})
}

// ExpiryWarnings warns of the served certificates that have expired, or will soon.
// A message has the date and not the time that is left, so that it is the same event in every sync.
func (p *Plan) ExpiryWarnings(now time.Time) (problems []Problem) {
	for _, c := range p.Certificates {
		if c.NotAfter.Sub(now) > expiryNotice {
			continue
		}
		verb := "expires"
		if now.After(c.NotAfter) {
			verb = "expired"
		}
		problems = append(problems, Warning(ReasonCertificateExpiring,
			"the load balancer serves the certificate %q, which %s on %s; renew it, or name another", c.Name, verb, c.NotAfter.Format(time.RFC3339)))
	}
	return problems
}

// ParseLeaf returns the first certificate of a PEM chain.
func ParseLeaf(chain []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(CleanPEM(chain, "CERTIFICATE"))
	if block == nil {
		return nil, errors.New("there is no certificate in PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}
