package orphans_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/controller/orphans"
)

func TestTheClustersGroupComesOffAServerThatIsNoNodeOnlyByID(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		web := a.Service("web", manageGroup, "true")
		web.Converge()
		left, alsoLeft := a.server("node-2"), a.server("node-3")
		a.Nodes = a.Nodes[:1]
		require.Contains(t, a.sweep(nil, web.Service, heldLease()), "--id "+left)
		require.Empty(t, a.Writes())

		a.sweep(func(l *orphans.Live) { l.Sweep.IDs = []string{left} }, web.Service, heldLease())
		require.Len(t, a.port(left).SecurityGroupIDs, 1)
		require.Len(t, a.port(alsoLeft).SecurityGroupIDs, 2)
		require.Len(t, a.port(a.server("node-1")).SecurityGroupIDs, 2)

		require.NotContains(t, a.sweep(nil), "group attachment", "without a Service it goes with the group")
	})
}
