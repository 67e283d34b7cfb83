package routes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/process/panics"
)

// parallelCalls is small, so that waiting for the rate limit does not use up the timeout of a call.
const parallelCalls = 8

// jobs runs at most one call at a time for each table or port, so that one which hangs does not hold up the rest.
type jobs struct {
	timeout time.Duration
	running sync.Map
}

// runJob returns the job's result, or gives up waiting. The job is not cancelled, since the cloud would go on anyway.
func runJob[T any](ctx context.Context, j *jobs, id string, job func() (T, error)) (none T, _ error) {
	late := fmt.Errorf("the cloud has not answered within %s; Hawser keeps trying", j.timeout)
	if _, busy := j.running.LoadOrStore(id, nil); busy {
		return none, late
	}
	var result T
	done := make(chan error, 1)
	go func() {
		err := panics.Catch(ctx, func() (err error) {
			result, err = job()
			return err
		})
		j.running.Delete(id)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-time.After(j.timeout):
		return none, late
	}
}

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
