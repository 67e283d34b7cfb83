package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// FailedWrites remembers the Services for which a step has failed, so that the mirror may be wrong.
// The zero value is ready for use.
type FailedWrites struct {
	mu     sync.Mutex
	doubts map[string]Doubt
}

// Doubt is what is unknown about one Service.
type Doubt struct {
	// Failed is set when its objects must be read again.
	Failed bool
	// Unclear is when a create last ended without an answer. Only a later listing can show its result.
	Unclear time.Time
}

// Of returns the doubt about a Service.
func (d *FailedWrites) Of(uid string) Doubt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.doubts[uid]
}

// Set replaces the doubt about a Service.
func (d *FailedWrites) Set(uid string, doubt Doubt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.doubts == nil {
		d.doubts = map[string]Doubt{}
	}
	d.doubts[uid] = doubt
	if doubt == (Doubt{}) {
		delete(d.doubts, uid)
	}
}

// Watch makes the steps record their failures.
func (d *FailedWrites) Watch(uid string, steps []cloud.Step) {
	for i, step := range steps {
		steps[i].Apply = func(ctx context.Context) error {
			err := step.Apply(ctx)
			if err != nil {
				doubt := d.Of(uid)
				doubt.Failed = true
				if step.Verb == cloud.Create && (cloud.Is(err, cloud.OutcomeUnknown) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
					doubt.Unclear = time.Now()
				}
				d.Set(uid, doubt)
			}
			return err
		}
	}
}
