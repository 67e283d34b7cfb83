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
