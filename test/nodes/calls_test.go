package nodes

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/poll"
)

func TestFollowingServersCostsFewCalls(t *testing.T) {
	onEveryConsole(t, func(t *testing.T, f *fixture, c console) {
		const count, idleMinutes = 200, 10
		// The subnet is public, so OCI's VNICs are read one by one.
		mostAtStart, mostPerMinute := 2, 4
		if _, isOCI := c.(*oci); isOCI {
			mostAtStart, mostPerMinute = count+5, 60
		}
		for i := range count {
			f.join(f.launch(serverSpec{name: fmt.Sprint("worker-", i), public: true}), kubelet{})
		}
		f.simulator.ResetCalls()
		f.start()
		f.pass(20 * time.Second)
		for _, node := range f.allNodes() {
			require.False(t, cloud.Uninitialized(node), node.Name)
		}
		atStart := len(f.simulator.Calls())

		f.simulator.ResetCalls()
		f.pass(idleMinutes * time.Minute)
		perMinute := float64(len(f.simulator.Calls())) / idleMinutes
		t.Logf("%d calls to initialise %d Nodes, then %.1f a minute", atStart, count, perMinute)
		require.LessOrEqual(t, atStart, mostAtStart)
		require.LessOrEqual(t, perMinute, float64(mostPerMinute))
	})
}

func TestNodesThatWaitForABetterMatchShareOneMoreListing(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.uuidIsID, h.vpcID, h.groupID, h.routesEnabled = false, "", "", false
		for i := range 200 {
			f.addNode(fmt.Sprint("worker-", i))
		}
		f.simulator.ResetCalls()
		f.start()
		poll.Options{Timeout: time.Minute, Interval: time.Second}.UntilTrue(t, "every Node to be initialised", func() bool {
			synctest.Wait()
			return !slices.ContainsFunc(f.allNodes(), cloud.Uninitialized)
		})
		// A listing takes two calls. There is one at the start, one after the wait, and one for the routine refresh.
		require.LessOrEqual(t, len(f.simulator.Calls()), 6)
	})
}
