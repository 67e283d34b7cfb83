package routes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/process/panics"
)

// The number of parallel calls starts small, so that waiting for the rate limit does not use up the timeout of a call.
// It grows while calls are quick, and shrinks again when they are not.
const (
	fewestCalls, mostCalls = 8, 64
	quickCall              = time.Second
)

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
	type outcome struct {
		id     string
		result T
		took   time.Duration
	}
	results, outcomes := make(map[string]T, len(ids)), make(chan outcome)
	for running, limit := 0, fewestCalls; len(ids) > 0 || running > 0; running-- {
		for ; len(ids) > 0 && running < limit; running++ {
			id := ids[0]
			ids = ids[1:]
			go func() {
				began := time.Now()
				result := do(id)
				outcomes <- outcome{id, result, time.Since(began)}
			}()
		}
		ended := <-outcomes
		results[ended.id] = ended.result
		if ended.took < quickCall {
			limit = min(limit+1, mostCalls)
		} else {
			limit = max(limit/2, fewestCalls)
		}
	}
	return results
}
