// Package parallel runs independent reads side by side, and keeps their results in order.
package parallel

import (
	"context"

	"hawser.io/hawser/internal/process/panics"
)

// limit is how many items are worked on at once. At 150 ms a call, that many fill the cloud clients' default rate limit.
const limit = 32

// Map returns what do gives for each item, in the order of the items. An error stops no other item, and Map returns the first to occur.
func Map[T, R any](ctx context.Context, items []T, do func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	var group panics.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(ctx, func() (err error) {
			results[i], err = do(item)
			return err
		})
	}
	err := group.Wait()
	return results, err
}
