package listing

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

func TestTheTokensOfEarlierLivesCostOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, spent := NewAttempts("", 5*time.Second), []string{"uid", "uid-1", "uid-2"}
		var sent []string
		send := func(token string) error {
			sent = append(sent, token)
			if slices.Contains(spent, token) {
				return &cloud.Error{Kind: cloud.Conflict, Code: api.SpentToken}
			}
			return nil
		}
		require.ErrorAs(t, a.Create("uid", send), new(*cloud.Pending))
		_, err := a.Horizon("uid")
		require.ErrorAs(t, err, new(*cloud.Pending), "the first token's balancer may not be listed yet")
		time.Sleep(a.Lost.Settle)
		require.NoError(t, a.Create("uid", send))
		require.Equal(t, append(spent, "uid-3"), sent)
	})
}
