package credentials

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// passwordPause outlasts the 15 minutes in which IAM, by default, counts wrong passwords towards locking a user.
const passwordPause = 16 * time.Minute

// Issuer gets a temporary key by any method but [config.Keys].
type Issuer func(context.Context, config.Credentials) (Key, error)

// Keeper hands out the key for each call. It is safe for concurrent use.
type Keeper struct {
	clock *renewal.Clock
	issue Issuer
	login atomic.Pointer[login]
}

// NewKeeper makes no call to the cloud.
func NewKeeper(credentials config.Credentials, clock *renewal.Clock, issue Issuer) *Keeper {
	return newKeeper(credentials, clock, issue, usualPauses)
}

func newKeeper(credentials config.Credentials, clock *renewal.Clock, issue Issuer, pauses pauseTable) *Keeper {
	k := &Keeper{clock: clock, issue: issue}
	l := &login{method: credentials.Method}
	if credentials.Method == config.Keys || credentials.Method == "" {
		key := Key{Access: credentials.AccessKey, Secret: credentials.SecretKey, Token: credentials.SecurityToken}
		l.keys = renewal.Permanent(guardedKey{key, newBreaker(pauses)})
	} else {
		l.keys = k.temporaryKeys(credentials)
	}
	k.login.Store(l)
	return k
}

// Candidate returns a Keeper for validating new credentials.
func (k *Keeper) Candidate(credentials config.Credentials) *Keeper {
	return newKeeper(credentials, k.clock, k.issue, candidatePauses)
}

// Adopt switches to a candidate's credentials and its current key.
func (k *Keeper) Adopt(candidate *Keeper) { k.login.Store(candidate.login.Load()) }

// Key returns the current key for inspection. Signing needs a [Permit].
func (k *Keeper) Key(ctx context.Context) (Key, error) {
	credential, err := k.login.Load().keys.Get(ctx)
	if err != nil {
		return Key{}, err
	}
	return credential.Value.Key, nil
}

// Permit allows one request to be signed and sent. Report must follow exactly once.
type Permit struct {
	Key
	Method     config.Method
	credential *renewal.Credential[guardedKey]
	probe      bool
}

// Permit waits until there is a key, and until a new key's first call has returned.
func (k *Keeper) Permit(ctx context.Context) (*Permit, error) {
	l := k.login.Load()
	credential, err := l.keys.Get(ctx)
	if err != nil {
		return nil, err
	}
	probe, err := credential.Value.breaker.admit(ctx)
	if err != nil {
		return nil, err
	}
	return &Permit{Key: credential.Value.Key, Method: l.method, credential: credential, probe: probe}, nil
}

// Report takes the request's error, or nil if it succeeded.
func (p *Permit) Report(outcome error) {
	if refused := p.credential.Value.breaker.report(p.probe, outcome); refused || outcome == nil {
		p.credential.SetRefused(refused)
	}
}

type guardedKey struct {
	Key
	breaker *breaker
}

type login struct {
	method config.Method
	keys   *renewal.Cache[guardedKey]
}

func (k *Keeper) temporaryKeys(credentials config.Credentials) *renewal.Cache[guardedKey] {
	return renewal.New(k.clock, renewal.Source[guardedKey]{
		Noun: "temporary key",
		Issue: func(ctx context.Context) (guardedKey, time.Time, error) {
			key, err := k.issue(ctx, credentials)
			return guardedKey{key, newBreaker(usualPauses)}, key.Expires, err
		},
		Same: func(a, b guardedKey) bool { return slices.Equal(a.Secrets(), b.Secrets()) },
		PauseAfter: func(err error) time.Duration {
			if credentials.Method == config.Password && cloud.Is(err, cloud.Unauthenticated) {
				return passwordPause
			}
			return 0
		},
	})
}
