package oci

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"time"
)

const (
	sessionPrefix        = "ST$"
	exchangeClientID     = "sandbox-client"
	exchangeClientSecret = "sandbox-secret-that-opens-nothing"
	exchangeResourceType = "k8sworkload"
	resourceTokenType    = "urn:oci:token-type:oci-rpst"
)

// SetSessionLifetime sets how long the session tokens last that are issued from now on; at first 20 minutes. Oracle's
// SDK renews a token five minutes before its end.
func (c *Cloud) SetSessionLifetime(lifetime time.Duration) {
	c.keys.change(func() { c.keys.sessionLifetime = lifetime })
}

// RevokeSessions makes every session token that has been issued invalid.
func (c *Cloud) RevokeSessions() {
	c.keys.change(func() {
		maps.DeleteFunc(c.keys.signers, func(keyID string, _ signer) bool { return strings.HasPrefix(keyID, sessionPrefix) })
	})
}

// WorkloadIdentity is an identity domain that trades a workload's token for a session.
type WorkloadIdentity struct {
	DomainURL, ClientID, ClientSecret, ResourceType string
}

// TrustWorkload lets the identity domain accept a token, such as a ServiceAccount's, and says how to reach the domain.
func (c *Cloud) TrustWorkload(token string) WorkloadIdentity {
	c.keys.change(func() { c.keys.subjects[token] = true })
	return WorkloadIdentity{"https://" + c.identityDomainHost(), exchangeClientID, exchangeClientSecret, exchangeResourceType}
}

type federation struct {
	Certificate   []byte   `api:"certificate,need"`
	PublicKey     []byte   `api:"publicKey,need"`
	Intermediates [][]byte `api:"intermediateCertificates,need,1..5"`
	Algorithm     string   `api:"fingerprintAlgorithm,SHA256|SHA1"`
}

func (c *Cloud) federateCertificate(r *request) (any, error) {
	asked, err := decode[federation](r)
	if err != nil {
		return nil, err
	}
	if holder, _ := c.keys.signer(c.certificateKeyID(asked.Certificate)); holder.name != r.caller {
		return nil, unauthenticated("the certificate is not the one that signed")
	}
	return c.openSession(r.caller, asked.PublicKey)
}

func (c *Cloud) exchangeToken(r *request) (any, error) {
	form, formErr := url.ParseQuery(string(r.body))
	public, keyErr := base64.StdEncoding.DecodeString(form.Get("public_key"))
	if err := cmp.Or(
		check(formErr == nil && keyErr == nil, "The form or its public_key is malformed."),
		oneOf("grant_type", form.Get("grant_type"), "urn:ietf:params:oauth:grant-type:token-exchange"),
		oneOf("requested_token_type", form.Get("requested_token_type"), resourceTokenType, "urn:oci:token-type:oci-upst"),
		oneOf("subject_token_type", form.Get("subject_token_type"), "jwt"),
		check(form.Get("requested_token_type") != resourceTokenType || form.Get("res_type") == exchangeResourceType, "res_type has no trust."),
	); err != nil {
		return nil, err
	}
	var trusted bool
	if c.keys.change(func() { trusted = c.keys.subjects[form.Get("subject_token")] }); !trusted {
		return nil, unauthenticated("the subject token is not trusted")
	}
	return c.openSession("workload", public)
}

type session struct {
	Token string `api:"token"`
}

type claims struct {
	Subject string `json:"sub"`
	Tenant  string `json:"tenant"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// openSession issues a JWT. Only the cloud ever verifies one, so a random signature and a table will do.
func (c *Cloud) openSession(subject string, publicDER []byte) (any, error) {
	parsed, _ := x509.ParsePKIXPublicKey(publicDER)
	public, ok := parsed.(*rsa.PublicKey)
	if !ok {
		return nil, invalid("The public key is not an RSA key.")
	}
	now := c.keys.now()
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	expires := now.Add(c.keys.sessionLifetime)
	payload, err := json.Marshal(claims{subject, c.tenancy, now.Unix(), expires.Unix()})
	parts := [][]byte{[]byte(`{"alg":"RS256"}`), payload, []byte(rand.Text())}
	token := strings.Join(mapped(parts, base64.RawURLEncoding.EncodeToString), ".")
	c.keys.signers[sessionPrefix+token] = signer{name: subject, public: public, expires: expires}
	return session{token}, err
}
