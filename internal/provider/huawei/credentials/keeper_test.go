package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// These tests run in synctest bubbles, where a sleep moves a fake clock and takes no time.

var errRefused = &cloud.Error{Kind: cloud.Unauthenticated, Op: "ecs List", Message: "bad signature"}

func pair(access string) config.Credentials {
	return config.Credentials{Method: config.Keys, AccessKey: config.NewSecret(access), SecretKey: config.NewSecret("s")}
}

// storm makes 50 calls at once, each of which takes a second, and returns how many were sent.
func storm(ctx context.Context, k *Keeper, outcome error) int {
	var sent atomic.Int32
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			if permit, err := k.Permit(ctx); err == nil {
				sent.Add(1)
				time.Sleep(time.Second)
				permit.Report(outcome)
			}
		})
	}
	all.Wait()
	return int(sent.Load())
}

func TestWrongKeyIsTriedFiveTimesUntilItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, sent := NewKeeper(pair("wrong"), &renewal.Clock{}, nil), 0
		for range 100 {
			sent += storm(t.Context(), k, errRefused)
			time.Sleep(time.Minute)
		}
		assert.Equal(t, 5, sent)
		_, err := k.Permit(t.Context())
		require.ErrorContains(t, err, "until the credentials change")
		require.ErrorIs(t, err, errRefused)

		k.Adopt(k.Candidate(pair("right")))
		started := time.Now()
		assert.Equal(t, 50, storm(t.Context(), k, nil))
		assert.Equal(t, 2*time.Second, time.Since(started), "after the probes, all go at once")
	})
}

func TestKeyThatWorkedComesBackAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, sent := NewKeeper(pair("a"), &renewal.Clock{}, nil), 0
		storm(t.Context(), k, nil)
		time.Sleep(trustPeriod)
		for range 10 {
			sent += storm(t.Context(), k, errRefused)
			time.Sleep(time.Minute)
		}
		assert.Equal(t, 5, sent)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 50, storm(t.Context(), k, nil))
	})
}

func TestCallsThatHangKeepNoOtherFromTryingTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := NewKeeper(pair("a"), &renewal.Clock{}, nil)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		for range 4 {
			_, err := k.Permit(ctx)
			require.NoError(t, err)
		}
		_, err := k.Permit(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded, "more calls at once could lock a wrong key")
	})
}

func TestOtherFailuresHoldNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, 50, storm(t.Context(), NewKeeper(pair("a"), &renewal.Clock{}, nil), &cloud.Error{Kind: cloud.OutcomeUnknown}))
	})
}

// issuer gives the keys k1, k2 and so on, each for an hour, and takes a second to do so.
type issuer struct {
	calls   atomic.Int32
	failure atomic.Pointer[cloud.Error]
}

func (i *issuer) keeper(method config.Method) *Keeper {
	return NewKeeper(config.Credentials{Method: method}, &renewal.Clock{}, func(context.Context, config.Credentials) (Key, error) {
		n := i.calls.Add(1)
		time.Sleep(time.Second)
		if err := i.failure.Load(); err != nil {
			return Key{}, err
		}
		return Key{Access: config.NewSecret(fmt.Sprint("k", n)), Expires: time.Now().Add(time.Hour)}, nil
	})
}

func access(t *testing.T, k *Keeper) string {
	t.Helper()
	key, err := k.Key(t.Context())
	require.NoError(t, err)
	return key.Access.Reveal()
}

func TestKeyIsRenewedOnceAheadOfItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		k := i.keeper(config.OIDC)
		assert.Equal(t, 50, storm(t.Context(), k, nil))
		time.Sleep(50 * time.Minute)
		assert.Equal(t, "k1", access(t, k))
		time.Sleep(2 * time.Minute)
		assert.Equal(t, "k1", access(t, k), "nobody waits for the renewal")
		assert.Equal(t, 50, storm(t.Context(), k, nil))
		assert.Equal(t, "k2", access(t, k))
		assert.EqualValues(t, 2, i.calls.Load())
	})
}

func TestOldKeyServesWhileRenewalFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		k := i.keeper(config.OIDC)
		access(t, k)
		i.failure.Store(&cloud.Error{Op: "iam Login", Message: "down"})
		for range 58 * 60 {
			require.Equal(t, "k1", access(t, k))
			time.Sleep(time.Second)
		}
		assert.Less(t, i.calls.Load(), int32(20), "renewals back off")
		time.Sleep(2 * time.Minute)
		_, err := k.Key(t.Context())
		require.ErrorContains(t, err, "iam Login: down")

		i.failure.Store(nil)
		time.Sleep(renewal.LastPause)
		assert.NotEqual(t, "k1", access(t, k))
	})
}

func TestRefusedTemporaryKeyIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		k := i.keeper(config.OIDC)
		permit, err := k.Permit(t.Context())
		require.NoError(t, err)
		permit.Report(errRefused)
		assert.Equal(t, "k2", access(t, k))
	})
}

func TestWrongPasswordIsSentOnceInAQuarterOfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		i.failure.Store(errRefused)
		k := i.keeper(config.Password)
		for range 16 {
			assert.Zero(t, storm(t.Context(), k, nil))
			time.Sleep(time.Minute)
		}
		assert.EqualValues(t, 1, i.calls.Load())
	})
}

func TestCallerThatGivesUpLeavesTheRenewalToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		k := i.keeper(config.OIDC)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := k.Key(ctx)
		require.True(t, errors.Is(err, context.DeadlineExceeded), err)
		assert.Equal(t, "k1", access(t, k))
	})
}

func TestOnlyChangedAndValidCredentialsAreReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "cloud-config")
		write := func(lines string) {
			require.NoError(t, os.WriteFile(path, []byte("[Global]\nregion=r1\naccess-key=a\n"+lines), 0o600))
			time.Sleep(5 * time.Second)
			synctest.Wait()
		}
		write("secret-key=first")
		running, err := config.Load(path)
		require.NoError(t, err)
		logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		var rotated []string
		go Follow(klog.NewContext(t.Context(), logger), path, running, func(c config.Credentials) rotation.Validator {
			rotated = append(rotated, c.SecretKey.Reveal())
			return func(context.Context) error { return nil }
		})
		synctest.Wait()

		write("secret-key=first # again")
		write(`secret-key="broken`)
		write("secret-key=second\nproject-id=p2")
		assert.Equal(t, []string{"second"}, rotated)
		log := logger.GetSink().(ktesting.Underlier).GetBuffer()
		assert.Len(t, log.Data(), 3, "each is said once")
		assert.Regexp(t, `(?s)stay in use.*line 4.*need a restart.*Global.project-id.*Reloaded`, log.String())
	})
}
