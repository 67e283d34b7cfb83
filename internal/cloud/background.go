package cloud

import (
	"context"
	"errors"
)

// ErrYielded is the cause with which background work is cancelled to make way for urgent work.
// It is soon done again, so a listing that it has begun is worth finishing.
var ErrYielded = errors.New("made way for more urgent work")

type backgroundKey struct{}

// InBackground marks work that nobody is waiting for. Its calls yield to all others at the rate limit.
func InBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// IsBackground reports whether ctx comes from [InBackground].
func IsBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }
