package traffic

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is self-signed, so it is its own authority too.
type Certificate struct {
	Chain, Key []byte
	Pair       tls.Certificate
}

// NewCertificate returns a certificate for a server or a client of that name.
func NewCertificate(t testing.TB, name string) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 90),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	c := Certificate{Chain: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})}
	c.Pair, err = tls.X509KeyPair(c.Chain, c.Key)
	require.NoError(t, err)
	return c
}

// Trusting returns a client that asks for the first certificate's name and accepts only these certificates.
func (c Client) Trusting(certificates ...Certificate) Client {
	c.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: certificates[0].Pair.Leaf.DNSNames[0]}
	for _, certificate := range certificates {
		c.TLS.RootCAs.AddCert(certificate.Pair.Leaf)
	}
	return c
}
