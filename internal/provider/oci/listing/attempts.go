package listing

import (
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Attempts keeps a Service from getting two of something. Its retry tokens follow from the Service's UID, so that
// the cloud knows a create again when the next leader repeats it.
type Attempts struct {
	// Suffix keeps the tokens of one kind of object apart from another's.
	Suffix string
	Settle time.Duration

	mu       sync.Mutex
	attempts map[string]attempt
}

type attempt struct {
	// spent counts the tokens that have been used up.
	spent int
	// unclear is when a create last ended without telling whether there is an object.
	unclear time.Time
	// inherited is set while every token so far had been spent before this process tried it.
	inherited bool
}

func (a *Attempts) edit(uid string, change func(*attempt)) attempt {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.attempts == nil {
		a.attempts = map[string]attempt{}
	}
	current := a.attempts[uid]
	if change(&current); current != (attempt{}) {
		a.attempts[uid] = current
	} else {
		delete(a.attempts, uid)
	}
	return current
}

// Create calls send with the Service's token. The first is the bare UID, which Oracle's controller uses too.
func (a *Attempts) Create(uid string, send func(token string) error) error {
	const mostSkipped = 20
	for skipped := 0; ; skipped++ {
		before, token := a.edit(uid, func(*attempt) {}), uid+a.Suffix
		if before.spent > 0 {
			token += fmt.Sprint("-", before.spent)
		}
		err := send(token)
		used := api.HasCode(err, api.SpentToken)
		// A spent token says that an earlier create went through. Its object is either deleted or not listed yet.
		// One wait settles that for all tokens that earlier lives of the Service have spent.
		skip := used && before.inherited && skipped < mostSkipped
		a.edit(uid, func(at *attempt) {
			at.inherited = used && (before.inherited || before == attempt{})
			if err == nil || used {
				at.spent++
			}
			if used && !skip || cloud.Is(err, cloud.OutcomeUnknown) {
				at.unclear = time.Now()
			}
		})
		if !used {
			return err
		}
		if !skip {
			return cloud.PendingCreate(a.Settle)
		}
	}
}

// Doubt records that a create may have made an object which is not known.
func (a *Attempts) Doubt(uid string) { a.edit(uid, func(at *attempt) { at.unclear = time.Now() }) }

// Horizon returns the time from which a listing proves that the Service has no such object, or a
// [cloud.Pending] if that is still to come.
func (a *Attempts) Horizon(uid string) (time.Time, error) {
	unclear := a.edit(uid, func(*attempt) {}).unclear
	if unclear.IsZero() {
		return unclear, nil
	}
	horizon := unclear.Add(a.Settle)
	if wait := time.Until(horizon); wait > 0 {
		return horizon, cloud.PendingCreate(wait)
	}
	return horizon, nil
}

// Forget is for a Service that has gone.
func (a *Attempts) Forget(uid string) { a.edit(uid, func(at *attempt) { *at = attempt{} }) }
