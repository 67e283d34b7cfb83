package bench

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/calls"
)

var idleTime = flag.Duration("idle", 90*time.Second, "how long to watch the idle controller; a multiple of 45 s holds whole drift checks")

// largeSeries has no peer. That takes its members from pods, which these Services lack, and reads each server alone at each refresh.
func largeSeries(n size) series {
	nodes := n.of(5000)
	var cluster *largeCluster
	return series{setting: largeSetting, works: []work{
		{"large", "5,000 new Nodes, then 1,000 Services", func(s *testEnv) result {
			cluster = newLargeCluster(s)
			return cluster.setUp(nodes)
		}, largeFloor(nodes / nodesPerService)},
		{"idle", "Those, idle", func(*testEnv) result { return cluster.idle() }, nil},
	}}
}

// largeFloor lets five writes for each Service pass the rate limit.
func largeFloor(services int) floor {
	return func(cloud timings) time.Duration { return max(creationFloor(cloud), atClientLimit(5*services)) }
}

// idle watches a cluster in which only the kubelets' heartbeats change. The controller must write nothing.
func (c *largeCluster) idle() result {
	sinceStart := c.usage().PeakMemory
	require.NoError(c.t, c.controller.ResetPeakMemory())
	writesBefore, heartbeats := c.clusterWrites(), 0
	r := c.phase(func() time.Time {
		heartbeats = c.postHeartbeats(*idleTime)
		return time.Now()
	})
	require.Zero(c.t, r.writes(), r.byOperation())
	require.Equal(c.t, heartbeats, c.clusterWrites()-writesBefore, "writes to the cluster")
	require.NoError(c.t, c.verifyFleet())
	r.remark = fmt.Sprintf("%s of a core; %d MiB resident, %d MiB at the peak, and %d MiB at the peak of the set-up",
		r.shareOfCore(), r.usage.Memory>>20, r.usage.PeakMemory>>20, sinceStart>>20)
	return r
}

func (r result) shareOfCore() string {
	return fmt.Sprintf("%.1f%%", 100*r.usage.CPU.Seconds()/r.took.Seconds())
}

func TestIdleClusterCostsOnlyListings(t *testing.T) {
	const period = 500 * time.Millisecond
	c := newLargeCluster(newTestEnv(t, largeSetting, hawser(frequentRefresh, fmt.Sprint("--drift-check-period=", period)), timings{}))
	c.setUp(50)
	made := func(operation string) int {
		return count(c.Cloud.Calls(), func(call calls.Call) bool { return call.Operation == operation })
	}
	got := c.phase(func() time.Time {
		return c.await("four drift checks and two refreshes", func() error {
			if checks, listings := made("ListAllMembers"), made("ListServersDetails"); checks < 4 || listings < 2 {
				return fmt.Errorf("there were %d and %d", checks, listings)
			}
			return nil
		})
	})

	// One more of each may have begun before the phase.
	checks := int(got.took/period) + 2
	most := map[string]int{"ListServersDetails": int(got.took/(2*time.Second)) + 2, "ListPorts": 2 * checks, "ShowSecurityGroup": checks}
	for _, kind := range []string{"LoadBalancers", "Listeners", "Pools", "AllMembers", "HealthMonitors", "IpGroups", "Certificates", "Publicips"} {
		most["List"+kind] = checks
	}
	seen := map[string]int{}
	for _, call := range got.calls {
		seen[call.Operation]++
	}
	// Any other read is one of the quotas, or part of the search for orphans after every tenth drift check.
	rarely := checks/10 + 1
	require.Zero(t, got.writes(), got.byOperation())
	for _, operation := range slices.Sorted(maps.Keys(seen)) {
		require.LessOrEqual(t, seen[operation], cmp.Or(most[operation], rarely), "%s in %s:\n%s", operation, got.took, got.byOperation())
	}
}
