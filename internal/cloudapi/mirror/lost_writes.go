package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// LostWrites remembers writes that got no answer, under a key such as the Service's UID. Such a write may still take effect.
// Until a late enough listing shows whether it did, repeating a create could make a duplicate, and finishing a deletion could leak one.
type LostWrites struct {
	// Settle is how long listings may take to show a write.
	Settle time.Duration

	mu sync.Mutex
	at map[string]time.Time
}

// Record notes that a write has just been lost.
func (l *LostWrites) Record(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.at == nil {
		l.at = map[string]time.Time{}
	}
	l.at[key] = time.Now()
}

// Forget drops the key.
func (l *LostWrites) Forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.at, key)
}

// Last returns when a write was last lost, or the zero time.
func (l *LostWrites) Last(key string) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.at[key]
}

// SettledAt returns when listings will show the lost writes, or the zero time if there are none.
func (l *LostWrites) SettledAt(key string) time.Time {
	last := l.Last(key)
	if last.IsZero() {
		return last
	}
	return last.Add(l.Settle)
}

// Pending returns a [cloud.Pending] if listed is before [LostWrites.SettledAt], else nil.
func (l *LostWrites) Pending(key string, listed time.Time) error {
	if wait := l.SettledAt(key).Sub(listed); wait > 0 {
		return cloud.PendingCreate(wait)
	}
	return nil
}

// FailedSteps remembers, by UID, the Services whose mirrored objects may be wrong because a step failed.
type FailedSteps struct {
	// Creates holds the failed creates whose outcome is unknown.
	Creates LostWrites
	failed  sync.Map
}

// Has reports whether a step has failed since the last [FailedSteps.Clear].
func (f *FailedSteps) Has(uid string) bool {
	_, failed := f.failed.Load(uid)
	return failed
}

// Clear notes that the Service's objects have been read again. It leaves Creates as it is.
func (f *FailedSteps) Clear(uid string) { f.failed.Delete(uid) }

// Watch makes the steps record their failures.
func (f *FailedSteps) Watch(uid string, steps []cloud.Step) {
	for i, step := range steps {
		steps[i].Apply = func(ctx context.Context) error {
			err := step.Apply(ctx)
			if err == nil {
				return nil
			}
			f.failed.Store(uid, true)
			interrupted := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
			// A mark that arrives late gives the Service an object, as a create does.
			if (step.Verb == cloud.Create || step.MovesMark) && (interrupted || cloud.Is(err, cloud.OutcomeUnknown)) {
				f.Creates.Record(uid)
			}
			return err
		}
	}
}
