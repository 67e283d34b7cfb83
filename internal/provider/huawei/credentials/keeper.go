package credentials

import (
	"context"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// passwordPause outlasts the 15 minutes over which IAM, by default, counts wrong passwords to lock a user.
const passwordPause = 16 * time.Minute

// Clock is the cloud's time. The zero value is this machine's.
type Clock = renewal.Clock

// Issuer gets a temporary key by any method but [config.Keys].
type Issuer func(context.Context, config.Credentials) (Key, error)

// Keeper hands out the key for each call. It is safe for concurrent use.
type Keeper struct {
	clock *Clock
	issue Issuer
	login atomic.Pointer[login]
}

// NewKeeper makes no call.
func NewKeeper(credentials config.Credentials, clock *Clock, issue Issuer) *Keeper {
	return newKeeper(credentials, clock, issue, usualPauses)
}

func newKeeper(credentials config.Credentials, clock *Clock, issue Issuer, pauses pauseTable) *Keeper {
	k := &Keeper{clock: clock, issue: issue}
	l := &login{method: credentials.Method}
	if credentials.Method == config.Keys || credentials.Method == "" {
		key := Key{Access: credentials.AccessKey, Secret: credentials.SecretKey, Token: credentials.SecurityToken}
		l.keys = renewal.Permanent(held{key, newBreaker(pauses)})
	} else {
		l.keys = k.temporaryKeys(credentials)
	}
	k.login.Store(l)
	return k
}

// Candidate returns a Keeper in which other credentials can be tried. It makes no call.
func (k *Keeper) Candidate(credentials config.Credentials) *Keeper {
	return newKeeper(credentials, k.clock, k.issue, trialPauses)
}

// Adopt puts a candidate's credentials to use, with the key that they have been given.
func (k *Keeper) Adopt(candidate *Keeper) { k.login.Store(candidate.login.Load()) }

// Key returns the present key, for what it tells. Signing needs a [Permit].
func (k *Keeper) Key(ctx context.Context) (Key, error) {
	lease, err := k.login.Load().keys.Get(ctx)
	if err != nil {
		return Key{}, err
	}
	return lease.Value.Key, nil
}

// Permit allows one request to be signed and sent. Report must follow exactly once.
type Permit struct {
	Key
	// Method is how the key was got.
	Method config.Method
	lease  *renewal.Credential[held]
	scout  bool
}

// Permit waits for a key if there is none, and for the first verdict on a new one.
func (k *Keeper) Permit(ctx context.Context) (*Permit, error) {
	l := k.login.Load()
	lease, err := l.keys.Get(ctx)
	if err != nil {
		return nil, err
	}
	scout, err := lease.Value.breaker.admit(ctx)
	if err != nil {
		return nil, err
	}
	return &Permit{Key: lease.Value.Key, Method: l.method, lease: lease, scout: scout}, nil
}

// Report takes the request's error, or nil if it succeeded.
func (p *Permit) Report(outcome error) {
	if refused := p.lease.Value.breaker.report(p.scout, outcome); refused || outcome == nil {
		p.lease.SetRefused(refused)
	}
}

// held is a key and its history.
type held struct {
	Key
	breaker *breaker
}

// login is one set of credentials and the keys that they give.
type login struct {
	method config.Method
	keys   *renewal.Cache[held]
}

func (k *Keeper) temporaryKeys(credentials config.Credentials) *renewal.Cache[held] {
	return renewal.New(k.clock, renewal.Source[held]{
		Noun: "temporary key",
		Issue: func(ctx context.Context) (held, time.Time, error) {
			key, err := k.issue(ctx, credentials)
			return held{key, newBreaker(usualPauses)}, key.Expires, err
		},
		Same: func(a, b held) bool { return a.same(b.Key) },
		PauseAfter: func(err error) time.Duration {
			if credentials.Method == config.Password && cloud.Is(err, cloud.Unauthenticated) {
				return passwordPause
			}
			return 0
		},
	})
}
