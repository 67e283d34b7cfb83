package huawei

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"time"
)

// Account is the name of the account that owns the project and its users.
const Account = "sandbox-account"

const (
	accountID = "5a4db0c5a4db0c5a4db0c5a4db0cacc7"
	iamTime   = "2006-01-02T15:04:05.000000Z"
	tokenLife = 24 * time.Hour

	shortestKeySeconds, longestKeySeconds = 15 * 60, 24 * 60 * 60
)

// logins holds who may get a token. The keyring's lock guards it.
type logins struct {
	passwords map[string]string
	idTokens  map[string][]string
	// tokens holds the expiry of each token that was issued.
	tokens map[string]time.Time
}

func newLogins() logins {
	return logins{passwords: map[string]string{}, idTokens: map[string][]string{}, tokens: map[string]time.Time{}}
}

// SetPassword adds a user to Account, or changes the password.
func (c *Cloud) SetPassword(user, password string) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	c.keys.logins.passwords[user] = password
}

// TrustIDTokens makes an identity provider accept exactly these tokens. It stands in for the check of a token's
// signature, audience and expiry.
func (c *Cloud) TrustIDTokens(provider string, tokens ...string) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	c.keys.logins.idTokens[provider] = tokens
}

// loginOperations are not signed: they authenticate with a password or a token.
var loginOperations = []string{"CreateTokenWithPassword", "CreateTokenWithIDToken", "CreateTemporaryKey"}

func publishLogins(under func(service, prefix string) api) {
	under(serviceIAM, "/v3").post("/auth/tokens", http.StatusCreated, "CreateTokenWithPassword", (*Cloud).tokenByPassword)
	under(serviceIAM, "/v3.0").post("/OS-AUTH/id-token/tokens", http.StatusCreated, "CreateTokenWithIDToken", (*Cloud).tokenByIDToken)
	under(serviceIAM, "/v3.0").post("/OS-CREDENTIAL/securitytokens", http.StatusCreated, "CreateTemporaryKey", (*Cloud).keyByToken)
}

type iamReference struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (r iamReference) is(id, name string) bool { return r.ID == id || r.ID == "" && r.Name == name }

type tokenScope struct {
	Project *iamReference `json:"project"`
	Domain  *iamReference `json:"domain"`
}

func loginRefused(message string) error {
	return refuse(http.StatusUnauthorized, "IAM.0001", "%s", message)
}

func (c *Cloud) tokenByPassword(r *request) (reply, error) {
	var auth struct {
		Identity struct {
			Methods  []string `json:"methods"`
			Password struct {
				User struct {
					Domain   iamReference `json:"domain"`
					Name     string       `json:"name"`
					Password string       `json:"password"`
				} `json:"user"`
			} `json:"password"`
		} `json:"identity"`
		Scope tokenScope `json:"scope"`
	}
	sent, err := r.unwrap("auth", &auth)
	if err = cmp.Or(err, sent.require("identity", "scope")); err != nil {
		return nil, err
	}
	if !slices.Equal(auth.Identity.Methods, []string{"password"}) {
		return nil, invalid("Parameter methods must be password.")
	}
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	user := auth.Identity.Password.User
	if password, ok := c.keys.logins.passwords[user.Name]; !ok || password != user.Password || !user.Domain.is(accountID, Account) {
		return nil, loginRefused("The username or password is wrong.")
	}
	return c.grantToken(r, auth.Scope)
}

func (c *Cloud) tokenByIDToken(r *request) (reply, error) {
	var auth struct {
		IDToken struct {
			ID string `json:"id"`
		} `json:"id_token"`
		Scope tokenScope `json:"scope"`
	}
	if _, err := r.unwrap("auth", &auth); err != nil {
		return nil, err
	}
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	if !slices.Contains(c.keys.logins.idTokens[r.header.Get("X-Idp-Id")], auth.IDToken.ID) {
		return nil, loginRefused("The identity provider does not accept the ID token.")
	}
	return c.grantToken(r, auth.Scope)
}

func (c *Cloud) grantToken(r *request, scope tokenScope) (reply, error) {
	token, ends := rand.Text(), c.keys.now().Add(tokenLife)
	view := reply{"expires_at": ends.UTC().Format(iamTime)}
	if scope.Project != nil {
		if !scope.Project.is(c.opts.ProjectID, c.opts.Region) {
			return nil, loginRefused("The project of the scope does not exist.")
		}
		view["project"] = iamReference{c.opts.ProjectID, c.opts.Region}
	}
	c.keys.logins.tokens[token] = ends
	r.subjectToken = token
	return reply{"token": view}, nil
}

func (c *Cloud) keyByToken(r *request) (reply, error) {
	var auth struct {
		Identity struct {
			Methods []string `json:"methods"`
			Token   struct {
				ID      string `json:"id"`
				Seconds int    `json:"duration_seconds"`
			} `json:"token"`
		} `json:"identity"`
	}
	if _, err := r.unwrap("auth", &auth); err != nil {
		return nil, err
	}
	seconds := cmp.Or(auth.Identity.Token.Seconds, shortestKeySeconds)
	if !slices.Equal(auth.Identity.Methods, []string{"token"}) || seconds < shortestKeySeconds || seconds > longestKeySeconds {
		return nil, invalid("Parameter methods must be token, and duration_seconds from %d to %d.", shortestKeySeconds, longestKeySeconds)
	}
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	if !c.keys.now().Before(c.keys.logins.tokens[cmp.Or(r.header.Get("X-Auth-Token"), auth.Identity.Token.ID)]) {
		return nil, loginRefused("The token is unknown or has expired.")
	}
	return c.keys.issue(time.Duration(seconds) * time.Second).view(), nil
}

// issue makes a temporary key. The caller holds the lock.
func (k *keyring) issue(life time.Duration) Key {
	key := Key{Access: rand.Text()[:20], Secret: rand.Text(), Token: rand.Text(), Expires: k.now().Add(life)}
	k.keys[key.Access] = &keyState{Key: key}
	return key
}

func (k Key) view() reply {
	return reply{"credential": reply{"access": k.Access, "secret": k.Secret, "securitytoken": k.Token, "expires_at": k.Expires.UTC().Format(iamTime)}}
}
