package cloud

import (
	"encoding/pem"
	"strings"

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

// Certificates returns the PEM certificates under a key.
func (s Secret) Certificates(key string) []byte { return CleanPEM(s.Data[key], "CERTIFICATE") }

// PrivateKey returns the PEM key in tls.key.
func (s Secret) PrivateKey() []byte { return CleanPEM(s.Data[corev1.TLSPrivateKeyKey], "PRIVATE KEY") }

// CleanPEM keeps the blocks of one kind, and drops the BOM, CRLF and comments that files come with.
func CleanPEM(data []byte, kind string) (clean []byte) {
	data = []byte(strings.TrimPrefix(string(data), "\ufeff"))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			clean = append(clean, pem.EncodeToMemory(block)...)
		}
	}
	return clean
}
