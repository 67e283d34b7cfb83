package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counter's fetches take a second of the test's virtual time, and yield their own number.
type counter struct {
	fetches, cancelled atomic.Int32
	broken             atomic.Bool
}

var errBroken = errors.New("broken")

func (c *counter) fetch(ctx context.Context) (int32, error) {
	n := c.fetches.Add(1)
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		c.cancelled.Add(1)
		return 0, ctx.Err()
	}
	if c.broken.Load() {
		return 0, errBroken
	}
	return n, nil
}

func TestCallersShareAFetchUnlessItStartedTooEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		var callers sync.WaitGroup
		ask := func(notBefore time.Time, want int32) {
			for range 20 {
				callers.Go(func() {
					got, started, err := v.Get(t.Context(), notBefore)
					assert.NoError(t, err)
					assert.Equal(t, want, got)
					assert.False(t, started.Before(notBefore))
				})
			}
		}
		ask(time.Time{}, 1)
		time.Sleep(time.Second / 2)
		ask(time.Now(), 2)
		callers.Wait()
		ask(time.Time{}, 2)
		callers.Wait()
		assert.EqualValues(t, 2, c.fetches.Load())
	})
}

func TestFutureTimeCostsOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _, err := New(new(counter).fetch).Get(t.Context(), time.Now().Add(time.Hour))
		require.NoError(t, err)
		assert.EqualValues(t, 1, got)
	})
}

func TestFetchOutlivesTheCallerThatStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := New(new(counter).fetch)
		hasty, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		go func() {
			_, _, err := v.Get(hasty, time.Time{})
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		got, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)
		assert.EqualValues(t, 1, got)
	})
}

func TestAbandonedFetchIsCancelledAndFailsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		hasty, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		_, _, err := v.Get(hasty, time.Time{})
		require.ErrorIs(t, err, context.DeadlineExceeded)

		got, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)
		assert.EqualValues(t, 2, got)
		assert.EqualValues(t, 1, c.cancelled.Load())
	})
}

func TestFailureBacksOffAndKeepsTheLastValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		_, _, ok := v.Peek()
		require.False(t, ok)
		_, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)

		c.broken.Store(true)
		for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			_, _, err = v.Get(t.Context(), time.Now())
			require.ErrorIs(t, err, errBroken)
		}
		assert.LessOrEqual(t, c.fetches.Load(), int32(11))
		kept, _, ok := v.Peek()
		assert.True(t, ok)
		assert.EqualValues(t, 1, kept)

		c.broken.Store(false)
		time.Sleep(lastPause)
		_, _, err = v.Get(t.Context(), time.Now())
		assert.NoError(t, err)
	})
}

func TestPrefetchDoesNotWaitAndItsFetchServesTheNextCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		began := time.Now()
		v.Prefetch(t.Context(), began)
		require.Zero(t, time.Since(began))

		<-time.After(600 * time.Millisecond)
		got, _, err := v.Get(t.Context(), began)
		require.NoError(t, err)
		require.EqualValues(t, 1, got)
		require.Equal(t, time.Second, time.Since(began))

		v.Prefetch(t.Context(), began)
		synctest.Wait()
		require.EqualValues(t, 1, c.fetches.Load(), "a value that is fresh enough is not fetched again")
	})
}
