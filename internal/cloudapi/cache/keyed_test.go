package cache

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestKeysThatNobodyAsksForAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetched []string
		k := NewKeyed(time.Hour, func(_ context.Context, key string) (int, error) {
			fetched = append(fetched, key)
			return len(key), nil
		})
		get := func(key string) {
			n, err := k.Get(t.Context(), key, time.Time{})
			require.NoError(t, err)
			require.Equal(t, len(key), n)
		}
		get("idle")
		for range 4 {
			get("in use")
			time.Sleep(45 * time.Minute)
		}
		require.Equal(t, []string{"in use"}, k.Keys())
		get("idle")
		require.Equal(t, []string{"idle", "in use", "idle"}, fetched)
	})
}
