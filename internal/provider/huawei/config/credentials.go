package config

import (
	"cmp"
	"net/url"
	"strings"
	"unicode/utf8"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// Secret is a credential that is never printed.
type Secret = cloudconfig.Secret

// NewSecret wraps a credential.
func NewSecret(value string) Secret { return cloudconfig.NewSecret(value) }

// Method is a way to get the keys that sign calls.
type Method string

// The methods, spelt as in the key auth-method.
const (
	// Keys is an AK/SK, permanent or with a security token.
	Keys Method = "keys"
	// Agency takes temporary keys from the server's metadata service.
	Agency Method = "agency"
	// OIDC trades an identity token for temporary keys.
	OIDC Method = "oidc"
	// Password trades an IAM user's name and password for temporary keys.
	Password Method = "password"
)

// The variables of the SDK's core/auth/provider/env_provider.go.
const (
	envAccessKey        = "HUAWEICLOUD_SDK_AK"
	envSecretKey        = "HUAWEICLOUD_SDK_SK"             //nolint:gosec // The name of a variable.
	envSecurityToken    = "HUAWEICLOUD_SDK_SECURITY_TOKEN" //nolint:gosec // The name of a variable.
	envProjectID        = "HUAWEICLOUD_SDK_PROJECT_ID"
	envIdentityProvider = "HUAWEICLOUD_SDK_IDP_ID"
	envTokenFile        = "HUAWEICLOUD_SDK_ID_TOKEN_FILE" //nolint:gosec // The name of a variable.
)

// Credentials can change without a restart. Only the fields of its Method are set.
type Credentials struct {
	// Method is Keys if empty.
	Method Method

	AccessKey, SecretKey, SecurityToken Secret
	// FromEnvironment is set if the keys come from environment variables.
	FromEnvironment bool

	// MetadataURL is empty for the cloud's own metadata service.
	MetadataURL string

	IdentityProvider, TokenFile string

	Username string
	Password Secret
	// DomainName or else DomainID names the user's account.
	DomainName, DomainID string
}

func (s *source) credentials() Credentials {
	g := &s.Global
	hasKeys := g.AccessKey.String()+g.SecretKey.String() != ""
	hasUser := g.Username.String()+g.Password.String() != ""
	method := Method(s.choice(&g.AuthMethod, "", string(Keys), string(Agency), string(OIDC), string(Password)))
	if method == "" && hasUser && !hasKeys {
		method = Password
	}
	c := Credentials{Method: cmp.Or(method, Keys)}
	switch c.Method {
	case Keys:
		s.keys(&c, hasKeys)
	case Agency:
		c.MetadataURL = s.metadataURL(&g.MetadataURL)
	case OIDC:
		s.federation(&c)
	case Password:
		s.user(&c)
	}
	for _, other := range []struct {
		method Method
		key    *value
	}{{Keys, &g.AccessKey}, {Agency, &g.MetadataURL}, {OIDC, &g.IdentityProvider}, {Password, &g.Username}} {
		if other.method != c.Method && other.key.String() != "" {
			s.Warn("%s is ignored: it needs auth-method = %s, and the method is %s", s.place(other.key), other.method, c.Method)
		}
	}
	return c
}

// keys takes all three values from one source, so that two key pairs are never mixed.
func (s *source) keys(c *Credentials, inFile bool) {
	access, secret, token := &s.Global.AccessKey, &s.Global.SecretKey, &s.Global.SecurityToken
	if a, b := s.environment(envAccessKey), s.environment(envSecretKey); !inFile && a.String()+b.String() != "" {
		access, secret, token, c.FromEnvironment = a, b, s.environment(envSecurityToken), true
	}
	if !inFile && !c.FromEnvironment {
		s.require(access, "the access key id (AK), with the secret key (SK) beside it, or set "+envAccessKey+" and "+envSecretKey+
			", or set auth-method to agency, oidc or password")
		return
	}
	s.require(access, "the access key id (AK)")
	s.require(secret, "the secret access key (SK)")
	c.AccessKey, c.SecretKey, c.SecurityToken = s.secret(access), s.secret(secret), s.secret(token)
}

func (s *source) secret(v *value) Secret {
	switch text := v.String(); {
	case text == "":
		return Secret{}
	case text[0] == '=':
		s.invalid(v, "")
	case !wordShape.MatchString(text):
		s.refuse(v, "holds a space, a quote or an unusual character: paste it again")
	}
	return NewSecret(v.String())
}

func (s *source) metadataURL(v *value) string {
	if v.String() == "" {
		return ""
	}
	u, err := url.Parse(v.String())
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		s.invalid(v, "http://HOST or https://HOST, or leave it out")
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func (s *source) federation(c *Credentials) {
	orEnvironment := func(v *value, name string) *value {
		if other := s.environment(name); v.String() == "" && other.String() != "" {
			return other
		}
		return v
	}
	const want = "the name of the identity provider in IAM"
	provider, file := orEnvironment(&s.Global.IdentityProvider, envIdentityProvider), orEnvironment(&s.Global.TokenFile, envTokenFile)
	s.require(provider, want)
	s.require(file, "the path of a projected service-account token")
	c.IdentityProvider, c.TokenFile = s.matching(provider, wordShape, want), file.String()
}

func (s *source) user(c *Credentials) {
	g := &s.Global
	s.require(&g.Username, "the IAM user's name")
	s.require(&g.Password, "the IAM user's password")
	if strings.ContainsRune(string(g.Password), utf8.RuneError) {
		s.refuse(&g.Password, "is not valid UTF-8: save the file as UTF-8")
	}
	c.Username, c.Password = g.Username.String(), NewSecret(string(g.Password))
	// In an OpenStack file the user's own domain wins over the project's.
	c.DomainName, c.DomainID = g.UserDomainName.String(), g.UserDomainID.String()
	if c.DomainName+c.DomainID == "" {
		c.DomainName, c.DomainID = s.either(&g.DomainName, &g.Domain).String(), g.DomainID.String()
	}
	if c.DomainName+c.DomainID == "" {
		s.require(&g.DomainName, "the name of the user's account, or set access-key and secret-key in place of username and password")
	}
}
