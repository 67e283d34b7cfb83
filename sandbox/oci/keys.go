package oci

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Key is an RSA key that can sign calls.
type Key struct {
	PEM, Fingerprint string

	private *rsa.PrivateKey
}

// Making a key takes long, so all clouds of a process share these two.
var (
	defaultKey  = sync.OnceValue(NewKey)
	instanceKey = sync.OnceValue(NewKey)
)

// NewKey makes a key that no cloud knows yet.
func NewKey() Key { return NewKeyOf(2048) }

// NewKeyOf is NewKey with a size, which must be one that crypto/rsa allows.
func NewKeyOf(bits int) Key {
	// Neither call can fail for such a key.
	private, _ := rsa.GenerateKey(rand.Reader, bits)
	public, _ := x509.MarshalPKIXPublicKey(&private.PublicKey)
	sum := md5.Sum(public)
	return Key{PEM: encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(private)), Fingerprint: withColons(sum[:]), private: private}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func withColons(sum []byte) string { return strings.ReplaceAll(fmt.Sprintf("% x", sum), " ", ":") }

// signer is whoever a keyId stands for.
type signer struct {
	name   string
	public *rsa.PublicKey
	// expires is zero for an API key.
	expires time.Time
	// certified marks an instance's certificate, which can only be used to get a session token.
	certified bool
}

// keyring has its own lock, since signatures are verified before a call takes the cloud's.
type keyring struct {
	mu              sync.Mutex
	signers         map[string]signer
	skew            time.Duration
	sessionLifetime time.Duration
	subjects        map[string]bool
}

func (k *keyring) reset() {
	k.signers, k.subjects, k.sessionLifetime = map[string]signer{}, map[string]bool{}, 20*time.Minute
}

func (k *keyring) change(step func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	step()
}

func (k *keyring) now() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Now().Add(k.skew)
}

func (k *keyring) signer(keyID string) (signer, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s, ok := k.signers[keyID]
	return s, ok
}

// KeyPEM is the private half of the API key that the cloud starts with.
func (c *Cloud) KeyPEM() string { return c.opts.Key.PEM }

// Fingerprint is that of the API key that the cloud starts with.
func (c *Cloud) Fingerprint() string { return c.opts.Key.Fingerprint }

func (c *Cloud) keyID(fingerprint string) string { return c.tenancy + "/" + c.user + "/" + fingerprint }

// AddKey gives the user a further API key.
func (c *Cloud) AddKey(key Key) {
	c.keys.change(func() {
		c.keys.signers[c.keyID(key.Fingerprint)] = signer{name: key.Fingerprint, public: &key.private.PublicKey}
	})
}

// RemoveKey deletes an API key.
func (c *Cloud) RemoveKey(fingerprint string) {
	c.keys.change(func() { delete(c.keys.signers, c.keyID(fingerprint)) })
}

// SetClockSkew puts the cloud's clock ahead of the machine's.
func (c *Cloud) SetClockSkew(skew time.Duration) { c.keys.change(func() { c.keys.skew = skew }) }
