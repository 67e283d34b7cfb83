package credentials

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/config"
)

const (
	// renewAhead stays within the last ten minutes of an agency's key, before which the next does not exist.
	renewAhead = 9 * time.Minute
	// retireAhead covers a call's way to the cloud and the error of [Clock].
	retireAhead = 90 * time.Second

	// The pause after a renewal doubles between these bounds while renewals do not help.
	firstPause = time.Second
	lastPause  = time.Minute
	// passwordPause outlasts the 15 minutes over which IAM, by default, counts wrong passwords to lock a user.
	passwordPause = 16 * time.Minute
)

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
	k := &Keeper{clock: clock, issue: issue}
	k.Rotate(credentials)
	return k
}

// Rotate puts other credentials to use at once, whatever the cloud thought of the last ones.
func (k *Keeper) Rotate(credentials config.Credentials) {
	l := &login{credentials: credentials, clock: k.clock, issue: k.issue}
	if credentials.Method == config.Keys || credentials.Method == "" {
		l.held = &held{Key: Key{Access: credentials.AccessKey, Secret: credentials.SecretKey, Token: credentials.SecurityToken}, breaker: newBreaker()}
	}
	k.login.Store(l)
}

// Key returns the present key, for what it tells. Signing needs a [Permit].
func (k *Keeper) Key(ctx context.Context) (Key, error) {
	h, err := k.login.Load().key(ctx)
	if err != nil {
		return Key{}, err
	}
	return h.Key, nil
}

// Permit allows one request to be signed and sent. Report must follow exactly once.
type Permit struct {
	Key
	// Method is how the key was got.
	Method config.Method
	held   *held
	scout  bool
}

// Permit waits for a key if there is none, and for the first verdict on a new one.
func (k *Keeper) Permit(ctx context.Context) (*Permit, error) {
	l := k.login.Load()
	h, err := l.key(ctx)
	if err != nil {
		return nil, err
	}
	scout, err := h.breaker.admit(ctx)
	if err != nil {
		return nil, err
	}
	return &Permit{Key: h.Key, Method: l.credentials.Method, held: h, scout: scout}, nil
}

// Report takes the request's error, or nil if it succeeded.
func (p *Permit) Report(outcome error) {
	if refused := p.held.breaker.report(p.scout, outcome); refused || outcome == nil {
		p.held.refused.Store(refused)
	}
}

// held is a key and its history.
type held struct {
	Key
	breaker *breaker
	// renew and retire are by the cloud's clock, and zero for a key from the file.
	renew, retire time.Time
	refused       atomic.Bool
}

// login is one set of credentials and the key that they last gave.
type login struct {
	credentials config.Credentials
	clock       *Clock
	issue       Issuer

	mu   sync.Mutex
	held *held
	// renewal is closed when the one under way ends, and nil if there is none.
	renewal chan struct{}
	failure error
	pause   time.Duration
	resume  time.Time
}

// key renews in the background while the old key serves, and makes callers wait only when it does not.
func (l *login) key(ctx context.Context) (*held, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.held; h != nil && (h.renew.IsZero() || l.clock.Now().Before(h.renew) && !h.refused.Load()) {
		return h, nil
	}
	if l.renewal == nil && !time.Now().Before(l.resume) {
		l.renewal = make(chan struct{})
		go l.renew(context.WithoutCancel(ctx))
	}
	if renewal := l.renewal; renewal != nil && (!l.usable() || l.held.refused.Load()) {
		l.mu.Unlock()
		select {
		case <-renewal:
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	switch {
	case l.usable():
		return l.held, nil
	case l.failure != nil:
		return nil, fmt.Errorf("getting a temporary key: %w", l.failure)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("waiting for a temporary key: %w", ctx.Err())
	}
	return nil, fmt.Errorf("the temporary key ends at %s, and no later one has been issued", l.held.Expires.UTC().Format(time.RFC3339))
}

func (l *login) usable() bool { return l.held != nil && l.clock.Now().Before(l.held.retire) }

func (l *login) renew(ctx context.Context) {
	key, err := l.issue(ctx, l.credentials)

	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.renewal)
	l.renewal, l.failure = nil, err
	l.pause = min(max(2*l.pause, firstPause), lastPause)
	switch {
	case err != nil:
		if l.credentials.Method == config.Password && cloud.Is(err, cloud.Unauthenticated) {
			l.pause = passwordPause
		}
		if l.usable() {
			klog.FromContext(ctx).Error(err, "The temporary key cannot be renewed and stays in use", "expires", l.held.Expires)
		}
	case l.held == nil || !l.held.same(key):
		now := l.clock.Now()
		life := key.Expires.Sub(now)
		if life > 0 && (l.held == nil || !l.held.refused.Load()) {
			l.pause = 0
		}
		l.held = &held{
			Key: key, breaker: newBreaker(),
			renew: key.Expires.Add(-min(renewAhead, life/2)), retire: key.Expires.Add(-min(retireAhead, life/4)),
		}
	}
	l.resume = time.Now().Add(l.pause)
}
