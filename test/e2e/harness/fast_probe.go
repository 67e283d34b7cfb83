package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
)

// On Huawei Cloud a new pool is probed fast, until one more write gives its health check the lasting settings.

// fastPools returns the pools that are still owed that write.
func fastPools(box *sandbox.Sandbox) []sim.Pool {
	if box.Cloud == nil {
		return nil
	}
	return slices.DeleteFunc(box.Cloud.State().Pools, func(pool sim.Pool) bool {
		return pool.Monitor == nil || pool.Monitor.Delay != 1 || pool.Monitor.MaxRetries != 1
	})
}

// CheckFastProbesEnded fails while a pool is probed fast that has a healthy member, or may get one because it is younger than patience.
// It does not wait for the others, which takes a minute. Only the pools of the Service with that UID count, or all if it is empty.
func CheckFastProbesEnded(box *sandbox.Sandbox, uid types.UID, patience time.Duration) error {
	for _, pool := range fastPools(box) {
		healthy := slices.ContainsFunc(pool.Members, func(m sim.Member) bool { return m.Health == sim.HealthOnline })
		if strings.Contains(pool.Description, string(uid)) && (healthy || time.Since(pool.Monitor.Created) < patience) {
			return fmt.Errorf("the pool %s is still probed fast", pool.Name)
		}
	}
	return nil
}
