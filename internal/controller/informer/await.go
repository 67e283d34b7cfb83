package informer

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Await waits until every condition holds, or ctx ends.
// [cache.WaitForCacheSync] looks only every 100 ms, while a small cluster is listed in a tenth of that.
func Await(ctx context.Context, conditions ...cache.InformerSynced) error {
	const shortestPause, longestPause = 2 * time.Millisecond, 100 * time.Millisecond
	began := time.Now()
	for slices.ContainsFunc(conditions, func(holds cache.InformerSynced) bool { return !holds() }) {
		select {
		case <-time.After(min(max(time.Since(began)/8, shortestPause), longestPause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
