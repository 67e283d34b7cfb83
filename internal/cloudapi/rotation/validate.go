package rotation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// patience bounds one read with its retries, during which the file is not followed.
const patience = 10 * time.Second

// Read is a cheap call with which a client of type C shows that it has one permission.
type Read[C any] struct {
	// Permission is in the cloud's own words.
	Permission string
	Call       func(context.Context, C) error
}

func (r Read[C]) with(ctx context.Context, client C) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.Call(ctx, client)
}

// Validate returns nil if the candidate may replace the client in use: one read has succeeded, and
// none is forbidden that works today. It makes one call at a time, and stops when the key is refused.
func Validate[C any](ctx context.Context, candidate, inUse C, reads []Read[C]) error {
	var proven bool
	var failure error
	for _, read := range reads {
		err := read.with(ctx, candidate)
		switch {
		case err == nil:
			proven = true
		case cloud.Is(err, cloud.Unauthenticated):
			return err
		case cloud.Is(err, cloud.Forbidden) && mayWork(read.with(ctx, inUse)):
			return fmt.Errorf("%w; allow %s, or if that is meant to go, revoke the last credentials or restart Hawser", err, read.Permission)
		}
		failure = cmp.Or(failure, err)
	}
	if proven {
		return nil
	}
	return failure
}

// mayWork is true after an outage too, which does not show that the credentials in use lack the permission.
func mayWork(outcome error) bool {
	return !cloud.Is(outcome, cloud.Unauthenticated, cloud.Forbidden, cloud.Invalid)
}
