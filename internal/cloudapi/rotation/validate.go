package rotation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// readTimeout bounds one read with its retries. The file is not polled meanwhile.
const readTimeout = 10 * time.Second

// Read is a cheap call that tests one permission of a client.
type Read[C any] struct {
	// Permission is the cloud's name for it.
	Permission string
	Call       func(context.Context, C) error
}

func (r Read[C]) run(ctx context.Context, client C) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return r.Call(ctx, client)
}

// Validate returns nil if the candidate may replace the client in use: at least one read succeeds, and no read
// that works today is forbidden. It makes one call at a time, and stops as soon as the key is refused.
func Validate[C any](ctx context.Context, candidate, inUse C, reads []Read[C]) error {
	var proven bool
	var failure error
	for _, read := range reads {
		err := read.run(ctx, candidate)
		switch {
		case err == nil:
			proven = true
		case cloud.Is(err, cloud.Unauthenticated):
			return err
		case cloud.Is(err, cloud.Forbidden) && mayWork(read.run(ctx, inUse)):
			return fmt.Errorf("%w; allow %s, or if that is meant to go, revoke the last credentials or restart Hawser", err, read.Permission)
		}
		failure = cmp.Or(failure, err)
	}
	if proven {
		return nil
	}
	return failure
}

// mayWork is also true after an outage, which proves nothing about the permission.
func mayWork(outcome error) bool {
	return !cloud.Is(outcome, cloud.Unauthenticated, cloud.Forbidden, cloud.Invalid)
}
