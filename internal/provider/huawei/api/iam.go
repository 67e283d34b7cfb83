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
	// keyLife is the lifetime requested for a temporary key. IAM allows 15 minutes to 24 hours.
	keyLife     = time.Hour
	tokenHeader = "X-Subject-Token" //nolint:gosec // The name of a header.
)

type iamRef struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

type iamUser struct {
	Domain   iamRef `json:"domain"`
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
	Project iamRef `json:"project"`
}

// iamAuth is the body of all three calls that need no signature.
type iamAuth struct {
	Identity *iamIdentity `json:"identity,omitempty"`
	IDToken  *iamRef      `json:"id_token,omitempty"`
	Scope    *iamScope    `json:"scope,omitempty"`
}

// login is an unsigned call to IAM, authenticated by the password or token in proof.
type login struct {
	call
	auth  iamAuth
	proof config.Secret
	// remedy is shown if IAM rejects the login.
	remedy string
}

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
		return credentials.Key{}, first.fail(cloud.OutcomeUnknown, "the reply holds no token; check the IAM endpoint")
	}
	trade := login{
		call:  iam.post("CreateTemporaryKey", "/v3.0/OS-CREDENTIAL/securitytokens").withHeader("X-Auth-Token", token),
		auth:  iamAuth{Identity: &iamIdentity{Methods: []string{"token"}, Token: &iamToken{Seconds: int(keyLife.Seconds())}}},
		proof: config.NewSecret(token), remedy: "IAM accepted the login but gives it no temporary key; use access-key and secret-key",
	}
	reply, err = c.logIn(ctx, trade)
	if err != nil {
		return credentials.Key{}, err
	}
	key, err := temporaryKey(trade.call, reply.Body)
	key.ProjectID = granted.Token.Project.ID
	return key, err
}

func (c *Client) firstLogin(with config.Credentials) (login, error) {
	if with.Method == config.Password {
		return c.passwordLogin(with), nil
	}
	l := login{
		call:   iam.post("CreateTokenWithIDToken", "/v3.0/OS-AUTH/id-token/tokens").withHeader("X-Idp-Id", with.IdentityProvider),
		remedy: "check idp-id in the cloud-config, and that the identity provider in IAM has the cluster's issuer, signing keys and the token's audience",
	}
	token, err := cloudconfig.ReadToken(with.TokenFile)
	if err != nil {
		return l, l.fail(cloud.Unauthenticated, "not sent: id-token-file %v", err)
	}
	l.auth, l.proof = iamAuth{IDToken: &iamRef{ID: token.Reveal()}}, token
	return l, nil
}

func (c *Client) passwordLogin(with config.Credentials) login {
	user := iamUser{Domain: iamRef{Name: with.DomainName}, Name: with.Username, Password: with.Password.Reveal()}
	if user.Domain.Name == "" {
		user.Domain.ID = with.DomainID
	}
	project := iamRef{ID: c.config.ProjectID}
	if project.ID == "" {
		project.Name = c.projectName()
	}
	return login{
		call: iam.post("CreateTokenWithPassword", "/v3/auth/tokens"), proof: with.Password,
		auth: iamAuth{Identity: &iamIdentity{Methods: []string{"password"}, Password: &iamPassword{User: user}}, Scope: &iamScope{Project: project}},
		remedy: "check username, password, domain-name and the project in the cloud-config; " +
			"so that the user is not locked, a refused password is rarely sent again",
	}
}

func (c *Client) logIn(ctx context.Context, l login) (transport.Reply, error) {
	body, err := json.Marshal(struct {
		Auth iamAuth `json:"auth"`
	}{l.auth})
	if err != nil {
		return transport.Reply{}, l.fail(cloud.Invalid, "not sent: %v", err)
	}
	return c.transport.Do(ctx, transport.Call{
		// A login changes nothing, and a standby replica needs one to validate new credentials.
		Service: string(iam), Operation: l.op, Read: true,
		Request: func(ctx context.Context) (*http.Request, error) { return c.request(ctx, l.call, body) },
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

// temporaryKey parses a reply of IAM or of the metadata service.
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
