package credentials

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/oci/config"
)

const (
	requestIDHeader = "opc-request-id"
	sessionKeyBits  = 2048
	// sessionPrefix turns a token into a key id.
	sessionPrefix = "ST$"
)

// issuer gets session tokens.
type issuer struct {
	config   *config.Config
	clock    renewal.Clock
	client   *transport.Client
	metadata metadata
}

func newIssuer(cfg *config.Config, base http.RoundTripper) *issuer {
	return &issuer{
		config: cfg, client: transport.New(base, transport.Options{RequestIDHeader: requestIDHeader}),
		metadata: newMetadata(cfg, "an instance principal needs a pod on the host's network of an OCI instance"),
	}
}

// tokenCall asks for a token that is bound to a public key.
type tokenCall struct {
	service, op, url string
	// prepare adds the body and authenticates the request. publicKey is DER in base64.
	prepare func(request *http.Request, publicKey string) error
	// proofs are redacted from the reply.
	proofs []cloudconfig.Secret
	// remedy is shown if the call is refused.
	remedy string
}

// sessions caches session tokens, and calls ask for each renewal.
func (i *issuer) sessions(ask func(context.Context) (tokenCall, error)) *renewal.Cache[key] {
	return renewal.New(&i.clock, renewal.Source[key]{
		Noun: "session token",
		Issue: func(ctx context.Context) (key, time.Time, error) {
			call, err := ask(ctx)
			if err != nil {
				return key{}, time.Time{}, err
			}
			return i.open(ctx, call)
		},
	})
}

func (i *issuer) open(ctx context.Context, call tokenCall) (key, time.Time, error) {
	private, err := rsa.GenerateKey(rand.Reader, sessionKeyBits)
	if err != nil {
		return key{}, time.Time{}, fmt.Errorf("making a session key: %w", err)
	}
	// This cannot fail for an RSA key.
	public, _ := x509.MarshalPKIXPublicKey(&private.PublicKey)
	reply, err := i.send(ctx, call, base64.StdEncoding.EncodeToString(public))
	if err != nil {
		return key{}, time.Time{}, err
	}
	token, expires, ok := parseToken(reply.Body)
	if !ok {
		return key{}, time.Time{}, &cloud.Error{
			Op: call.service + " " + call.op, RequestID: reply.RequestID, Message: "the reply holds no token with an expiry", Remedy: call.reach(),
		}
	}
	return key{cloudconfig.NewSecret(sessionPrefix + token), private}, expires, nil
}

func (c tokenCall) reach() string {
	return "check that " + c.url + " is the token service and can be reached"
}

func (i *issuer) send(ctx context.Context, call tokenCall, publicKey string) (transport.Reply, error) {
	reply, err := i.client.Do(ctx, transport.Call{
		// Not a write: the call is safe to repeat, and changes nothing in the cloud.
		Service: call.service, Operation: call.op, Read: true,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, call.url, http.NoBody)
			if err != nil {
				return nil, err
			}
			return request, call.prepare(request, publicKey)
		},
		Refusal: call.refusal,
		Outcome: func(reply transport.Reply, _ error) { i.clock.Adjust(reply) },
	})
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind != cloud.Unauthenticated {
		// Other kinds would be mistaken for the result of the call that needs the token.
		failure.Kind, failure.Remedy = cloud.OutcomeUnknown, cmp.Or(failure.Remedy, call.reach())
	}
	return reply, err
}

func (c tokenCall) refusal(reply transport.Reply) *cloud.Error {
	// These are OCI's and OAuth's error formats. Any other body is dropped, since it may echo the request.
	var body struct {
		Code, Message, Error string
		Description          string `json:"error_description"`
	}
	_ = json.Unmarshal(reply.Body, &body)
	failure := &cloud.Error{
		Code:    cloudconfig.Redact(cmp.Or(body.Code, body.Error), c.proofs...),
		Message: cloudconfig.Redact(cmp.Or(body.Message, body.Description), c.proofs...),
	}
	switch reply.Status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		failure.Kind, failure.Remedy = cloud.Unauthenticated, c.remedy
	case http.StatusTooManyRequests:
		failure.Kind = cloud.Throttled
	}
	return failure
}

// jwtShape also rejects characters that are not allowed in a header.
var jwtShape = regexp.MustCompile(`^[\w=-]+\.([\w-]+)=*\.[\w=-]*$`)

// parseToken reads the expiry. It does not verify the token.
func parseToken(reply []byte) (token string, expires time.Time, ok bool) {
	var body struct{ Token string }
	if json.Unmarshal(reply, &body) != nil {
		return "", expires, false
	}
	parts := jwtShape.FindStringSubmatch(body.Token)
	if parts == nil {
		return "", expires, false
	}
	var claims struct{ Exp float64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 {
		return "", expires, false
	}
	return body.Token, time.Unix(int64(claims.Exp), 0), true
}
