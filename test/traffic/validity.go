package traffic

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// CertificateValidIn returns a certificate that is valid for one day, which begins that far from now.
func CertificateValidIn(t testing.TB, name string, offset time.Duration) Certificate {
	t.Helper()
	return CertificateValidBetween(t, name, time.Now().Add(offset), time.Now().Add(offset+24*time.Hour))
}

// CertificateValidBetween returns a certificate with these dates.
func CertificateValidBetween(t testing.TB, name string, notBefore, notAfter time.Time) Certificate {
	t.Helper()
	c := NewCertificate(t, name)
	leaf, key := c.Pair.Leaf, c.Pair.PrivateKey.(*ecdsa.PrivateKey)
	leaf.NotBefore, leaf.NotAfter = notBefore, notAfter
	der, err := x509.CreateCertificate(rand.Reader, leaf, leaf, key.Public(), key)
	require.NoError(t, err)
	c.Chain = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	c.Pair, err = tls.X509KeyPair(c.Chain, c.Key)
	require.NoError(t, err)
	return c
}
