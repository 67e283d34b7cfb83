package routes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/process/panics"
)

// parallelCalls bounds the calls that wait for the rate limit together, so that the wait does not use up their patience.
const parallelCalls = 8

// background runs at most one job for each table or port, and keeps one that hangs from holding up the rest.
type background struct {
	patience time.Duration
	running  sync.Map
}

// run returns the job's result, or stops waiting for it. The job is not cancelled, since the cloud would go on anyway.
func (b *background) run(ctx context.Context, id string, job func() error) error {
	late := fmt.Errorf("the cloud has not answered within %s; Hawser keeps trying", b.patience)
	_, busy := b.running.LoadOrStore(id, nil)
	if busy {
		return late
	}
	result := make(chan error, 1)
	go func() {
		err := panics.Catch(ctx, job)
		b.running.Delete(id)
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(b.patience):
		return late
	}
}

// forEach calls do for several ids at a time, and returns the results by id.
func forEach[T any](ids []string, do func(id string) T) map[string]T {
	results := make(map[string]T, len(ids))
	slots := make(chan struct{}, parallelCalls)
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, id := range ids {
		slots <- struct{}{}
		calls.Go(func() {
			result := do(id)
			<-slots
			mu.Lock()
			defer mu.Unlock()
			results[id] = result
		})
	}
	calls.Wait()
	return results
}
