package cloud

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Secret is a Secret's content, or the reason why it could not be read.
type Secret struct {
	Type corev1.SecretType
	Data map[string][]byte
	// Version changes whenever the content does.
	Version string
	Err     error
}

// Chain returns the PEM certificates in tls.crt.
func (s Secret) Chain() []byte { return s.Certificates(corev1.TLSCertKey) }

// Certificates returns the PEM certificates under a key.
func (s Secret) Certificates(key string) []byte { return CleanPEM(s.Data[key], "CERTIFICATE") }

// PrivateKey returns the PEM key in tls.key.
func (s Secret) PrivateKey() []byte { return CleanPEM(s.Data[corev1.TLSPrivateKeyKey], "PRIVATE KEY") }

// CheckKeyPair returns the first certificate in tls.crt, if tls.key is its private key. The error never quotes the content.
func (s Secret) CheckKeyPair() (*x509.Certificate, error) {
	pair, err := tls.X509KeyPair(s.Chain(), s.PrivateKey())
	if err != nil {
		return nil, errors.New("tls.crt and tls.key are not a certificate and its private key in PEM")
	}
	return pair.Leaf, nil
}

// ClockLeeway allows for an issuer whose clock is ahead.
const ClockLeeway = time.Minute

// CheckDates fails if the first certificate in tls.crt has expired or is not valid yet. The error completes "the Secret
// NAME ...". A certificate that cannot be parsed is left to [Secret.CheckKeyPair].
func (s Secret) CheckDates(now time.Time) error {
	leaf, err := ParseLeaf(s.Data[corev1.TLSCertKey])
	switch {
	case err != nil:
		return nil //nolint:nilerr // See above.
	case now.After(leaf.NotAfter):
		return fmt.Errorf("has a certificate that expired on %s; put a valid one in it", leaf.NotAfter.UTC().Format(time.RFC3339))
	case now.Add(ClockLeeway).Before(leaf.NotBefore):
		return fmt.Errorf("has a certificate that is not valid before %s; wait until then, or put a valid one in it",
			leaf.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}

// CleanPEM keeps the blocks of one kind, and drops any BOM, CRLF and comments.
func CleanPEM(data []byte, kind string) (clean []byte) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			clean = append(clean, pem.EncodeToMemory(block)...)
		}
	}
	return clean
}
