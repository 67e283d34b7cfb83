package nodes

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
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
