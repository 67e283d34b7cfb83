package traffic

import (
	"sync"
	"time"
)

// LoadResult is the outcome of a load.
type LoadResult struct {
	// Answers counts the successes by name.
	Answers  map[string]int
	Failures []error
}

// Load repeats a request from a few goroutines, a few hundred times a second, until stop is called.
// It ends by itself after a few minutes. stop may be called more than once.
func (c Client) Load(ask func(Client) (Reply, error)) (stop func() LoadResult) {
	const clients, pace, longest = 4, 10 * time.Millisecond, 3 * time.Minute
	var mu sync.Mutex
	var running sync.WaitGroup
	result, done := LoadResult{Answers: map[string]int{}}, make(chan struct{})
	for range clients {
		running.Go(func() {
			for began := time.Now(); time.Since(began) < longest; {
				reply, err := ask(c)
				mu.Lock()
				if err != nil {
					result.Failures = append(result.Failures, err)
				} else {
					result.Answers[reply.Name]++
				}
				mu.Unlock()
				select {
				case <-done:
					return
				case <-time.After(pace):
				}
			}
		})
	}
	stop = sync.OnceValue(func() LoadResult {
		close(done)
		running.Wait()
		return result
	})
	c.t.Cleanup(func() { stop() })
	return stop
}
