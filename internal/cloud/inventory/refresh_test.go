package inventory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARefreshAcceptsNoOldListingAtAnySize(t *testing.T) {
	for _, size := range []int{3, 5000, 20000} {
		synctest.Test(t, func(t *testing.T) {
			p, nodes := fleet(size)
			inv := New(p)
			_, err := inv.Describe(t.Context(), nodes[0])
			require.NoError(t, err)
			resized := *p.listed[0]
			resized.Type = "larger"
			p.listed[0] = &resized
			time.Sleep(6 * time.Second)
			server, err := inv.Describe(t.Context(), nodes[0])
			require.NoError(t, err)
			require.Equal(t, "larger", server.Type, size)
		})
	}
}

func TestAListingThatHungIsNotFreshForHavingBeenSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, nodes := fleet(3)
		p.stall = 40 * time.Second
		inv := New(p)
		_, err := inv.Identify(t.Context(), nodes[0])
		require.NoError(t, err)

		resized := *p.listed[0]
		resized.Type = "larger"
		p.listed[0] = &resized
		server, err := inv.Identify(t.Context(), nodes[0])
		require.NoError(t, err)
		require.Equal(t, "larger", server.Type)

		for _, node := range nodes {
			_, err = inv.Identify(t.Context(), node)
			require.NoError(t, err)
		}
		require.Equal(t, 2, p.lists, "where listings are always slow, Nodes still share one")
	})
}
