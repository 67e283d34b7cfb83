// Package credentials signs calls to OCI with an API key, an instance principal or a workload identity.
// It uses only the SDK's signer, and makes its own calls so that they take a context.
package credentials

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/provider/oci/config"
)

// dropPeriod stops late 401s for an old token from invalidating the new one too.
const dropPeriod = 5 * time.Second

// Signer signs requests. It is safe for concurrent use.
type Signer struct {
	issuer *issuer
	login  atomic.Pointer[login]

	mu      sync.Mutex
	dropped time.Time
}

type login struct {
	credentials config.Credentials
	keys        *renewal.Cache[key]
}

// New makes no call. base is the transport for token requests. Call [Locate] first if the region may be missing.
func New(cfg *config.Config, base http.RoundTripper) (*Signer, error) {
	return newSigner(newIssuer(cfg, base), cfg.Credentials)
}

// Candidate returns a Signer for validating new credentials.
func (s *Signer) Candidate(credentials config.Credentials) (*Signer, error) {
	return newSigner(s.issuer, credentials)
}

// Adopt switches to a candidate's credentials and its current session.
func (s *Signer) Adopt(candidate *Signer) { s.login.Store(candidate.login.Load()) }

func newSigner(tokens *issuer, with config.Credentials) (*Signer, error) {
	s := &Signer{issuer: tokens}
	l := &login{credentials: with}
	switch with.Method {
	case config.InstancePrincipal:
		l.keys = s.issuer.sessions(s.issuer.federate)
	case config.WorkloadIdentity:
		l.keys = s.issuer.sessions(s.issuer.exchanger(with.Workload))
	default:
		private, err := with.PrivateKey()
		if err != nil {
			return nil, fmt.Errorf("auth.key %w", err)
		}
		l.keys = renewal.Permanent(key{cloudconfig.NewSecret(with.Tenancy + "/" + with.User + "/" + with.Fingerprint), private})
	}
	s.login.Store(l)
	return s, nil
}

// Sign sets the request's body, date, content headers and signature. It may wait for a session token, and if it gets none,
// returns a [*cloud.Error] of the kind Unauthenticated or OutcomeUnknown.
func (s *Signer) Sign(ctx context.Context, request *http.Request, body []byte) error {
	l := s.login.Load()
	credential, err := l.keys.Get(ctx)
	if err != nil {
		return noToken(l.credentials.Method, err)
	}
	return credential.Value.sign(request, body, s.issuer.clock.Now(), common.DefaultGenericHeaders())
}

// noToken copies the error, since all waiting calls share the cause and each one modifies its error.
func noToken(method config.Method, cause error) *cloud.Error {
	if known, ok := errors.AsType[*cloud.Error](cause); ok {
		failure := *known
		return &failure
	}
	return &cloud.Error{Op: string(method), Err: cause, Remedy: "check that the token service can be reached, and this machine's clock"}
}

// Clock dates the signatures.
func (s *Signer) Clock() *renewal.Clock { return &s.issuer.clock }

// Refused handles a 401: it has the session token renewed, and returns a remedy.
func (s *Signer) Refused() (remedy string) {
	l := s.login.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.dropped) >= dropPeriod {
		s.dropped = time.Now()
		l.keys.Refuse()
	}
	const clock = "that this machine's clock is right to within five minutes"
	switch l.credentials.Method {
	case config.InstancePrincipal:
		return "the session token was refused and will be renewed; check that auth.region is the instance's region, and " + clock
	case config.WorkloadIdentity:
		return "the session token was refused and will be renewed; check that the identity domain belongs to a tenancy that uses auth.region, and " + clock
	default:
		return "check that auth.key and auth.fingerprint are an API key of auth.user in auth.tenancy, that the tenancy uses auth.region, and " + clock
	}
}

// Describe names the calling principal.
func (s *Signer) Describe() string {
	switch c := s.login.Load().credentials; c.Method {
	case config.InstancePrincipal:
		return string(c.Method)
	case config.WorkloadIdentity:
		return "workload identity through " + c.Workload.DomainURL
	default:
		return "API key of user " + c.User
	}
}

type key struct {
	// id holds the token for a session key.
	id      cloudconfig.Secret
	private *rsa.PrivateKey
}

func (k key) KeyID() (string, error)                  { return k.id.Reveal(), nil }
func (k key) PrivateRSAKey() (*rsa.PrivateKey, error) { return k.private, nil }

func (k key) sign(request *http.Request, body []byte, now time.Time, headers []string) error {
	request.Body, request.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	request.Header.Set("Date", now.UTC().Format(http.TimeFormat))
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		request.Header.Set("Content-Type", cmp.Or(request.Header.Get("Content-Type"), "application/json"))
	}
	if err := common.RequestSigner(k, headers, common.DefaultBodyHeaders()).Sign(request); err != nil {
		return fmt.Errorf("signing the request: %w", err)
	}
	return nil
}
