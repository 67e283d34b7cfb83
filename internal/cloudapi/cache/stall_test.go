package cache

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

func TestListingPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := klog.NewContext(t.Context(), klog.Logger{})
		var items []int
		v := New(func(context.Context) (int, error) { return items[0], nil })
		_, _, err := v.Get(ctx, time.Time{})
		require.ErrorContains(t, err, "index out of range")

		items = []int{7}
		time.Sleep(firstPause)
		got, _, err := v.Get(ctx, time.Time{})
		require.NoError(t, err)
		assert.Equal(t, 7, got)
	})
}

func TestAFetchRunsOnWhenItsLastCallerYields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		yielding, cancel := context.WithTimeoutCause(t.Context(), time.Second/2, cloud.ErrPreempted)
		defer cancel()
		_, _, err := v.Get(yielding, time.Time{})
		require.Error(t, err)

		got, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)
		assert.EqualValues(t, 1, got)
	})
}

func TestACallerThatTakesAnyValueWaitsForNoRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v := New(c.fetch)
		_, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)
		c.broken.Store(true)
		go func() { _, _, _ = v.Get(t.Context(), time.Now()) }()

		for range 20 {
			time.Sleep(100 * time.Millisecond)
			asked := time.Now()
			got, _, err := v.Get(t.Context(), time.Time{})
			require.NoError(t, err)
			assert.EqualValues(t, 1, got)
			assert.Zero(t, time.Since(asked))
		}
	})
}

func TestASlowFetchHoldsUpOnlyItsFirstCallersAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		v, began := New(c.fetch), time.Now()
		for range 10 {
			_, _, err := v.Within(t.Context(), time.Time{}, SlowAfter)
			require.ErrorIs(t, err, ErrSlow)
		}
		assert.Equal(t, SlowAfter, time.Since(began))

		got, _, err := v.Get(t.Context(), time.Time{})
		require.NoError(t, err)
		assert.EqualValues(t, 1, got)
	})
}

func TestAnOlderValueStandsInForASlowFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := New(new(counter).fetch)
		for range 2 {
			got, err := v.GetOrStale(t.Context(), time.Now())
			require.NoError(t, err)
			assert.EqualValues(t, 1, got)
		}
		time.Sleep(time.Second)
		got, _, _ := v.Peek()
		assert.EqualValues(t, 2, got)
	})
}
