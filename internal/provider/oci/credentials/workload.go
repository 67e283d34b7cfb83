package credentials

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/provider/oci/config"
)

const exchangePath = "/oauth2/v1/token"

// exchanger builds the calls that exchange the pod's token for an OCI token (RFC 8693).
func (i *issuer) exchanger(w config.Workload) func(context.Context) (tokenCall, error) {
	return func(ctx context.Context) (tokenCall, error) {
		subject, err := cloudconfig.ReadToken(w.TokenPath)
		if err != nil {
			return tokenCall{}, &cloud.Error{
				Kind: cloud.Unauthenticated, Op: string(config.WorkloadIdentity), Message: "the pod's token", Err: err,
				Remedy: "check " + config.WorkloadPrefix + "TOKEN_PATH",
			}
		}
		proof, err := i.proof(ctx, w)
		if err != nil {
			return tokenCall{}, err
		}
		return tokenCall{
			service: "domain", op: "ExchangeToken", url: strings.TrimSuffix(w.DomainURL, exchangePath) + exchangePath,
			proofs: append(proof.secrets, subject),
			remedy: "check " + proof.name + ", and that the identity domain trusts the cluster's issuer and has the resource type in " +
				config.WorkloadPrefix + "RESOURCE_TYPE",
			prepare: func(request *http.Request, publicKey string) error {
				request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
				return proof.attach(request, exchangeForm(w, subject, publicKey))
			},
		}, nil
	}
}

func exchangeForm(w config.Workload, subject cloudconfig.Secret, publicKey string) string {
	form := url.Values{
		"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"requested_token_type": {w.RequestedTokenType},
		"subject_token_type":   {w.SubjectTokenType},
		"subject_token":        {subject.Reveal()},
		"public_key":           {publicKey},
	}
	if w.RequestedTokenType == config.ResourceToken {
		form.Set("res_type", w.ResourceType)
		if w.Lifetime != "" {
			form.Set("rpst_exp", w.Lifetime)
		}
	}
	return form.Encode()
}

// proof authenticates the caller of a token exchange.
type proof struct {
	// name completes the remedy "check ...".
	name    string
	secrets []cloudconfig.Secret
	attach  func(request *http.Request, form string) error
}

func (i *issuer) proof(ctx context.Context, w config.Workload) (proof, error) {
	if w.ClientID == "" {
		return i.instanceProof(ctx)
	}
	basic := cloudconfig.NewSecret(base64.StdEncoding.EncodeToString([]byte(w.ClientID + ":" + w.ClientSecret.Reveal())))
	return proof{
		name:    config.WorkloadPrefix + "CLIENT_ID and " + config.WorkloadPrefix + "CLIENT_SECRET",
		secrets: []cloudconfig.Secret{basic, w.ClientSecret},
		attach: func(request *http.Request, form string) error {
			request.Body, request.ContentLength = io.NopCloser(strings.NewReader(form)), int64(len(form))
			request.Header.Set("Authorization", "Basic "+basic.Reveal())
			return nil
		},
	}, nil
}

// instanceProof opens a new session for each exchange. Exchanges are rare, and nothing would invalidate a cached session.
func (i *issuer) instanceProof(ctx context.Context) (proof, error) {
	call, err := i.federate(ctx)
	if err != nil {
		return proof{}, err
	}
	session, _, err := i.open(ctx, call)
	return proof{
		name:    "that a policy lets this instance exchange tokens",
		secrets: []cloudconfig.Secret{cloudconfig.NewSecret(strings.TrimPrefix(session.id.Reveal(), sessionPrefix))},
		attach: func(request *http.Request, form string) error {
			return session.sign(request, []byte(form), i.clock.Now(), common.DefaultGenericHeaders())
		},
	}, err
}
