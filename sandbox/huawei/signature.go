package huawei

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	signingAlgorithm = "SDK-HMAC-SHA256"
	signingDate      = "20060102T150405Z"
	clockWindow      = 15 * time.Minute
	failuresAllowed  = 5
	lockOutSeconds   = 300
)

var authorization = regexp.MustCompile(`^` + signingAlgorithm + ` Access=([^,\s]+), ?SignedHeaders=([^,\s]+), ?Signature=([0-9a-f]+)$`)

// Key is a pair of keys that may sign calls. A temporary one has a Token and an expiry.
type Key struct {
	Access, Secret, Token string
	Expires               time.Time
	// EnterpriseProjects, if set, are those in which the key is granted its rights, in place of the whole project.
	EnterpriseProjects []string
}

type keyState struct {
	Key
	failures    int
	lockedUntil time.Time
}

type keyring struct {
	mu     sync.Mutex
	keys   map[string]*keyState
	skew   time.Duration
	logins logins
	// hostSigners are the services that refuse a signature without the host.
	hostSigners []string
}

// now is the cloud's time. The caller holds the lock.
func (k *keyring) now() time.Time { return time.Now().Add(k.skew) }

func (k *keyring) date() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.now().UTC().Format(http.TimeFormat)
}

// AddKey accepts calls signed with key. It replaces a key with the same Access, and so ends its lock-out.
func (c *Cloud) AddKey(key Key) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	if c.keys.keys == nil {
		c.keys.keys, c.keys.logins = map[string]*keyState{}, newLogins()
	}
	c.keys.keys[key.Access] = &keyState{Key: key}
}

// RevokeKey refuses calls signed with the given access key.
func (c *Cloud) RevokeKey(access string) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	delete(c.keys.keys, access)
}

// SetClockSkew sets the cloud's clock ahead of the machine's. That clock gives the Date header, and expires signatures and keys.
func (c *Cloud) SetClockSkew(skew time.Duration) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	c.keys.skew = skew
}

// RequireSignedHost makes a service refuse signatures that leave out the host, as users report of Open Telekom
// Cloud's load balancers. No reference says so, so no profile does it by itself.
func (c *Cloud) RequireSignedHost(service string) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	c.keys.hostSigners = append(c.keys.hostSigners, service)
}

// Locked tells whether a key is locked after too many failures.
func (c *Cloud) Locked(access string) bool {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	key := c.keys.keys[access]
	return key != nil && time.Now().Before(key.lockedUntil)
}

func unauthorized(reason string) error {
	return refuse(http.StatusUnauthorized, codeAuth, "Incorrect IAM authentication information: %s", reason)
}

func (c *Cloud) authenticate(r *http.Request, body []byte, call *Call) error {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return unauthorized("the Authorization header is missing or malformed")
	}
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	call.AccessKey = parts[1]
	key, signed := c.keys.keys[parts[1]], strings.Split(parts[2], ";")
	if key == nil {
		return unauthorized("ak not exist")
	}
	if time.Now().Before(key.lockedUntil) {
		return unauthorized("ak is locked after too many failures")
	}
	if slices.Contains(c.keys.hostSigners, call.Service) && !slices.Contains(signed, "host") {
		return unauthorized("host is not signed")
	}
	if reason := key.rejectionReason(r, body, signed, parts[3], c.keys.now()); reason != "" {
		if key.failures++; key.failures > failuresAllowed {
			key.failures, key.lockedUntil = 0, time.Now().Add(c.seconds(lockOutSeconds))
		}
		return unauthorized(reason)
	}
	key.failures = 0
	return nil
}

// rejectionReason says why the signature is not valid for this key, or returns "".
func (k Key) rejectionReason(r *http.Request, body []byte, signed []string, signature string, now time.Time) string {
	stamp := r.Header.Get("X-Sdk-Date")
	date, err := time.Parse(signingDate, stamp)
	switch {
	case err != nil || !slices.Contains(signed, "x-sdk-date"):
		return "x-sdk-date is missing, malformed or not signed"
	case now.Sub(date).Abs() > clockWindow:
		return "signature expired, signature time:" + stamp + ", server time:" + now.UTC().Format(signingDate)
	case r.Header.Get("X-Security-Token") != k.Token:
		return "the security token does not belong to the ak"
	case !k.Expires.IsZero() && now.After(k.Expires):
		return "the security token has expired"
	}
	mac := hmac.New(sha256.New, []byte(k.Secret))
	mac.Write([]byte(signingAlgorithm + "\n" + stamp + "\n" + hexHash([]byte(canonicalRequest(r, body, signed)))))
	if !hmac.Equal([]byte(hex.EncodeToString(mac.Sum(nil))), []byte(signature)) {
		return "verify aksk signature fail"
	}
	return ""
}

func canonicalRequest(r *http.Request, body []byte, signed []string) string {
	path := strings.Join(mapped(strings.Split(r.URL.Path, "/"), escape), "/")
	if !strings.HasSuffix(path, "/") {
		path += "/"
	}
	// A plus sign is no space here: the signing guide wants %20 on the wire.
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, "+", "%2B"))
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range slices.Sorted(slices.Values(query[name])) {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	var headers strings.Builder
	for _, name := range slices.Sorted(slices.Values(signed)) {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		headers.WriteString(name + ":" + strings.TrimSpace(value) + "\n")
	}
	payload := hexHash(body)
	if claimed := r.Header.Get("X-Sdk-Content-Sha256"); claimed == "UNSIGNED-PAYLOAD" {
		payload = claimed
	}
	return strings.Join([]string{r.Method, path, strings.Join(pairs, "&"), headers.String(), strings.Join(signed, ";"), payload}, "\n")
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func hexHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
