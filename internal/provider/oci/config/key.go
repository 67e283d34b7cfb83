package config

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
)

var fingerprintShape = regexp.MustCompile(`^[0-9a-f]{2}(:[0-9a-f]{2}){15}$`)

func fingerprintOf(key *rsa.PrivateKey) string {
	// This cannot fail for an RSA key.
	der, _ := x509.MarshalPKIXPublicKey(&key.PublicKey)
	digest := md5.Sum(der)
	return Fingerprint(digest[:])
}

// Fingerprint formats a digest as OCI does.
func Fingerprint(digest []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", digest), " ", ":")
}

var (
	pemParts  = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(-----END [A-Z ]*PRIVATE KEY-----)`)
	pemHeader = regexp.MustCompile(`(Proc-Type|DEK-Info):\s*\S+`)
)

// tidyPEM restores a key's line breaks. YAML folds them without "key: |", and templates write them as \n.
func tidyPEM(text string) string {
	parts := pemParts.FindStringSubmatch(strings.NewReplacer(`\r`, "\n", `\n`, "\n").Replace(text))
	if parts == nil {
		return text
	}
	lines := append([]string{parts[1]}, pemHeader.FindAllString(parts[2], -1)...)
	lines = append(lines, strings.Fields(pemHeader.ReplaceAllString(parts[2], ""))...)
	return strings.Join(append(lines, parts[3]), "\n") + "\n"
}

// PrivateKey decrypts the API key. Its error completes a sentence that starts with the key's name, and quotes nothing.
func (c Credentials) PrivateKey() (*rsa.PrivateKey, error) {
	text := c.Key.Reveal()
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil && strings.Contains(text, "-----"):
		return nil, errors.New(`is damaged or cut short: paste the whole PEM again, with its BEGIN and END lines, indented below "key: |"`)
	case block == nil:
		return nil, errors.New(`holds no PEM: paste the private key itself, not its path or its base64, indented below "key: |"`)
	case !strings.HasSuffix(block.Type, "PRIVATE KEY"):
		return nil, errors.New("holds a public key or a certificate: paste the private key")
	}
	encrypted := block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != ""
	var passphrase []byte
	if encrypted {
		passphrase = []byte(c.Passphrase.Reveal())
	}
	switch key := parseKey(text, passphrase); {
	case key != nil:
		return key, nil
	case !encrypted:
		return nil, errors.New("is damaged, or is no RSA key in PKCS #1 or PKCS #8: paste the key that belongs to the user's API key")
	case len(passphrase) == 0:
		return nil, errors.New("is encrypted: set auth.passphrase, in single quotes")
	}
	return nil, errors.New("cannot be decrypted: check auth.passphrase, and put it in single quotes")
}

// parseKey returns nil for a key that cannot be read. The SDK's errors can hold bytes of the key, and
// its decryption panics on a damaged one.
func parseKey(text string, passphrase []byte) (key *rsa.PrivateKey) {
	defer func() { _ = recover() }()
	key, _ = common.PrivateKeyFromBytesWithPassword([]byte(text), passphrase)
	return key
}
