package listing

import (
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Attempts prevents duplicate creates. Its retry tokens derive from the Service's UID, so that the cloud recognises a
// create that the next leader repeats.
type Attempts struct {
	// Lost holds, by UID, the creates that may have made an object which is not known yet.
	Lost mirror.LostWrites
	// suffix separates the tokens of different kinds of object.
	suffix string

	mu     sync.Mutex
	tokens map[string]tokens
}

type tokens struct {
	spent int
	// inherited is set while every token so far had been spent before this process tried it.
	inherited bool
}

// NewAttempts takes the suffix of the tokens, and how long listings may take to show a new object.
func NewAttempts(suffix string, settle time.Duration) *Attempts {
	return &Attempts{Lost: mirror.LostWrites{Settle: settle}, suffix: suffix, tokens: map[string]tokens{}}
}

// Create calls send with the Service's token. The first is the bare UID, which Oracle's controller uses too.
// Calls for one Service must not overlap.
func (a *Attempts) Create(uid string, send func(token string) error) error {
	const mostSkipped = 20
	a.mu.Lock()
	state := a.tokens[uid]
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.tokens[uid] = state
	}()
	for skipped := 0; ; skipped++ {
		token := uid + a.suffix
		if state.spent > 0 {
			token += fmt.Sprint("-", state.spent)
		}
		err := send(token)
		used := api.HasCode(err, api.SpentToken)
		// A spent token means that an earlier create went through, and its object is deleted or not listed yet. One
		// wait covers all tokens that were spent before this process tried them.
		skip := used && state.inherited && skipped < mostSkipped
		first := state.spent == 0 && a.Lost.Last(uid).IsZero()
		state.inherited = used && (state.inherited || first)
		if err == nil || used {
			state.spent++
		}
		if used && !skip || cloud.Is(err, cloud.OutcomeUnknown) {
			a.Lost.Record(uid)
		}
		if !used {
			return err
		}
		if !skip {
			return cloud.PendingCreate(a.Lost.Settle)
		}
	}
}

// Horizon returns the time from which a listing proves that the Service has no such object, and a
// [cloud.Pending] if that is still to come.
func (a *Attempts) Horizon(uid string) (time.Time, error) {
	return a.Lost.SettledAt(uid), a.Lost.Pending(uid, time.Now())
}

// Forget drops the state of a deleted Service.
func (a *Attempts) Forget(uid string) {
	a.Lost.Forget(uid)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tokens, uid)
}
