package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

const (
	// keyLife is what Hawser asks for. IAM grants 15 minutes to 24 hours.
	keyLife     = time.Hour
	tokenHeader = "X-Subject-Token" //nolint:gosec // The name of a header.
)

// named refers to an account, a project or a token.
type named struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

type iamUser struct {
	Domain   named  `json:"domain"`
	Name     string `json:"name"`
	Password string `json:"password"`
}

type iamPassword struct {
	User iamUser `json:"user"`
}

type iamToken struct {
	Seconds int `json:"duration_seconds"`
}

type iamIdentity struct {
	Methods  []string     `json:"methods"`
	Password *iamPassword `json:"password,omitempty"`
	Token    *iamToken    `json:"token,omitempty"`
}

type iamScope struct {
	Project named `json:"project"`
}

// iamAuth is the body of all three calls that need no signature.
type iamAuth struct {
	Identity *iamIdentity `json:"identity,omitempty"`
	IDToken  *named       `json:"id_token,omitempty"`
	Scope    *iamScope    `json:"scope,omitempty"`
}

// login is a call to IAM that carries its own proof.
type login struct {
	op, path string
	header   http.Header
	auth     iamAuth
	proof    config.Secret
	// remedy is for any refusal that the request itself caused.
	remedy string
}

func (l login) call() call {
	return call{service: iam, op: l.op, method: http.MethodPost, path: l.path}
}

// issue is the [credentials.Issuer] of a Client.
func (c *Client) issue(ctx context.Context, with config.Credentials) (credentials.Key, error) {
	if with.Method == config.Agency {
		return c.agencyKey(ctx, with.MetadataURL)
	}
	first, err := c.firstLogin(with)
	if err != nil {
		return credentials.Key{}, err
	}
	reply, err := c.logIn(ctx, first)
	if err != nil {
		return credentials.Key{}, err
	}
	var granted struct {
		Token iamScope `json:"token"`
	}
	token := reply.Header.Get(tokenHeader)
	if json.Unmarshal(reply.Body, &granted) != nil || token == "" {
		return credentials.Key{}, first.call().fail(cloud.OutcomeUnknown, "the reply holds no token; check the IAM endpoint")
	}
	trade := login{
		op: "CreateTemporaryKey", path: "/v3.0/OS-CREDENTIAL/securitytokens", header: http.Header{"X-Auth-Token": {token}},
		auth:  iamAuth{Identity: &iamIdentity{Methods: []string{"token"}, Token: &iamToken{Seconds: int(keyLife.Seconds())}}},
		proof: config.NewSecret(token), remedy: "IAM accepted the login but gives it no temporary key; use access-key and secret-key",
	}
	if reply, err = c.logIn(ctx, trade); err != nil {
		return credentials.Key{}, err
	}
	key, err := temporaryKey(trade.call(), reply.Body)
	key.ProjectID = granted.Token.Project.ID
	return key, err
}

func (c *Client) firstLogin(with config.Credentials) (login, error) {
	if with.Method == config.Password {
		return c.passwordLogin(with), nil
	}
	l := login{
		op: "CreateTokenWithIDToken", path: "/v3.0/OS-AUTH/id-token/tokens", header: http.Header{"X-Idp-Id": {with.IdentityProvider}},
		remedy: "check idp-id in the cloud-config, and that the identity provider in IAM has the cluster's issuer, signing keys and the token's audience",
	}
	token, err := cloudconfig.ReadToken(with.TokenFile)
	if err != nil {
		return l, l.call().fail(cloud.Unauthenticated, "not sent: id-token-file %v", err)
	}
	l.auth, l.proof = iamAuth{IDToken: &named{ID: token.Reveal()}}, token
	return l, nil
}

func (c *Client) passwordLogin(with config.Credentials) login {
	user := iamUser{Domain: named{Name: with.DomainName}, Name: with.Username, Password: with.Password.Reveal()}
	if user.Domain.Name == "" {
		user.Domain.ID = with.DomainID
	}
	project := named{ID: c.config.ProjectID}
	if project.ID == "" {
		project.Name = c.projectName()
	}
	return login{
		op: "CreateTokenWithPassword", path: "/v3/auth/tokens", proof: with.Password,
		auth:   iamAuth{Identity: &iamIdentity{Methods: []string{"password"}, Password: &iamPassword{User: user}}, Scope: &iamScope{Project: project}},
		remedy: "check username, password, domain-name and the project in the cloud-config; so that the user is not locked, a refused password is rarely sent again",
	}
}

func (c *Client) logIn(ctx context.Context, l login) (transport.Reply, error) {
	r := l.call()
	body, err := json.Marshal(struct {
		Auth iamAuth `json:"auth"`
	}{l.auth})
	if err != nil {
		return transport.Reply{}, r.fail(cloud.Invalid, "not sent: %v", err)
	}
	return c.transport.Do(ctx, transport.Call{
		// A login changes nothing, and a standby needs one to try changed credentials.
		Service: string(iam), Operation: l.op, Read: true,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := c.request(ctx, r, body)
			if err == nil {
				describe(request, l.header)
			}
			return request, err
		},
		Refusal: func(reply transport.Reply) *cloud.Error {
			failure := refusal(iam, reply, l.proof)
			if cloud.Is(failure, cloud.Unauthenticated, cloud.Forbidden, cloud.Invalid) {
				failure.Remedy = l.remedy
			}
			return failure
		},
		Outcome: func(reply transport.Reply, _ error) { c.clock.Adjust(reply) },
	})
}

// temporaryKey reads the reply of IAM or of the metadata service, which have one shape.
func temporaryKey(r call, body []byte) (credentials.Key, error) {
	var reply struct {
		Credential struct {
			Access  string    `json:"access"`
			Secret  string    `json:"secret"`
			Token   string    `json:"securitytoken"`
			Expires time.Time `json:"expires_at"`
		} `json:"credential"`
	}
	err := json.Unmarshal(body, &reply)
	k := reply.Credential
	if err != nil || k.Access == "" || k.Secret == "" || k.Token == "" || k.Expires.IsZero() {
		// The decoder's error could quote the reply.
		return credentials.Key{}, r.fail(cloud.OutcomeUnknown, "the reply does not hold a whole temporary key")
	}
	return credentials.Key{Access: config.NewSecret(k.Access), Secret: config.NewSecret(k.Secret), Token: config.NewSecret(k.Token), Expires: k.Expires}, nil
}

func (c *Client) projectName() string { return cmp.Or(c.config.ProjectName, c.config.Region) }
